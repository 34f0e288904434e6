"""Running a network: in PyTorch, and as int8 in ONNX Runtime."""
