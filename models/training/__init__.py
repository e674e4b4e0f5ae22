"""One training stage per model, the training loop that they share, and export to ONNX."""
