"""What lowering does differently for a CPU."""
