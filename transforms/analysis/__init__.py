"""Analyses that several passes share. None changes the IR."""
