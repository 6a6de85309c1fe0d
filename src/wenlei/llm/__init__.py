"""Labelling texts through an OpenAI-compatible endpoint. Only `transport` imports the optional `openai` package."""
