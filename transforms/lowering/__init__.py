"""Turns scheduled kernels into loops, and those into PTX or machine code."""
