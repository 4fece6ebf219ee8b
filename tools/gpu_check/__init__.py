"""Checks and times compiled Programs on a real GPU, on a machine that need not have the compiler."""
