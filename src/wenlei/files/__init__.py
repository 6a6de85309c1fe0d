"""Byte-level I/O: atomic writes, compression, decoding, pipes and downloads."""
