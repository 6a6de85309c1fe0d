"""The components that an ensemble can have, and how each is fitted."""
