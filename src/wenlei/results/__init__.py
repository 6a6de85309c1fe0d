"""Predictions, explanations and metrics, as plain data."""
