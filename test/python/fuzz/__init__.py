"""A fuzzer of whole programs. `python -m fuzz --help`, from `test/python`, describes its long mode."""
