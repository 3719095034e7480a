"""Compiled kernels: the work that grows with the rows."""
