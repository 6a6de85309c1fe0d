"""Header detection and column inference."""
