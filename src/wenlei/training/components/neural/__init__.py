"""The attention network, its training loop and its export. Needs PyTorch."""
