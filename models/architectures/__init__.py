"""PyTorch definitions of the trained models."""
