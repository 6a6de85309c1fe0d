"""The fitted components that turn documents into logits."""
