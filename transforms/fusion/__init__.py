"""Which tensors go to memory, and which share a kernel."""
