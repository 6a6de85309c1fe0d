"""Import of files, and export of files and models."""
