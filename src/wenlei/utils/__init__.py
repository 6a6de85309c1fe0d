"""Localisation, errors, threads and progress."""
