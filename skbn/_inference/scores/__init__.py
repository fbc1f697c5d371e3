"""Kernels that count rows and score families, for learning graphs."""
