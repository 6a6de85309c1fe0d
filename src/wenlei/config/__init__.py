"""Settings, presets, and loading them."""
