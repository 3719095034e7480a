"""Frames and arrays, as users hold them, to the typed columns that the kernels read."""
