"""What is true of a CPU or a GPU. Nothing here imports the rest of the compiler, or MLIR."""
