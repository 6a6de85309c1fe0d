"""Reading files into corpora, and writing tables."""
