"""Comparing models, checking for regressions and finding label errors."""
