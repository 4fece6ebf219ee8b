"""One file for each flag of `fuser-opt`."""
