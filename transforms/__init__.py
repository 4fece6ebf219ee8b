"""The passes, from traced IR to `gpu`, `vector`, `scf` and `arith`."""
