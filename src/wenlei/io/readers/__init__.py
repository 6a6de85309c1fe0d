"""Format parsers: bytes to rows."""
