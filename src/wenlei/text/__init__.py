"""Text preprocessing and features, shared by training and prediction."""
