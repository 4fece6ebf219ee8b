"""The schedulers for a GPU, where a block's threads share out its elements."""
