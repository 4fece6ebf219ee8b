"""What lowering does differently for a GPU."""
