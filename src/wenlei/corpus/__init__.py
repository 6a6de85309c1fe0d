"""The in-memory corpus: its schema, labels, data checks and splits."""
