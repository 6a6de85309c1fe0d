"""Unsupervised clustering of texts. It uses only NumPy and Numba, so it works in an install for serving."""
