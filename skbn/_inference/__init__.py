"""Inference on flat arrays. Only this layer knows numba."""
