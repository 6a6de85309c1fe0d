"""Choosing which documents an LLM labels, and turning its answers into a review table or training data."""
