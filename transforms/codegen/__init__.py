"""From lowered MLIR in upstream dialects to machine code: an object for the CPU, PTX for a GPU."""
