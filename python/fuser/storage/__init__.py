"""Compiled code on disk: saved Programs, and the entries of the disk cache."""
