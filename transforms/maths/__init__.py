"""The routines that `--expand-arithmetic` puts in place of `arith` and `math` ops."""
