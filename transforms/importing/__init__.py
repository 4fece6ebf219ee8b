"""Reads upstream's `tensor` and `linalg` ops as ours, for `--import-upstream`."""
