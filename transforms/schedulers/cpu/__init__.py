"""The schedulers for a CPU, where a block is a tile that one thread sweeps in vectors."""
