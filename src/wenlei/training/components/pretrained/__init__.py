"""A Hugging Face encoder, as a distillation teacher or as a model component. Running one needs PyTorch."""
