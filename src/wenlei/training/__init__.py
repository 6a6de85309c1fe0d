"""Fitting models, with trainer.py as the entry point. Only this package needs PyTorch and scikit-learn."""
