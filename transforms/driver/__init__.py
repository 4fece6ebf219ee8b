"""Runs the passes, and turns what they leave into something that the runtime can launch."""
