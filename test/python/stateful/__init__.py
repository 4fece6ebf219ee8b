"""Sequences of calls whose Python arguments change, each compared with the undecorated function."""
