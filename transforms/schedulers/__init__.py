"""One scheduler per kind of kernel. Each gives the reference tensor's loops, and a style for the tiles'."""
