"""ONNX graphs: reading, building, importing and describing them."""
