"""Word vector training and I/O."""
