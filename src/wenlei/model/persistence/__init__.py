"""The model file: its schema, migrations and export."""
