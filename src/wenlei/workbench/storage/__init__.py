"""A workbench directory: an append-only log of changes, from which the classes and labels are derived."""
