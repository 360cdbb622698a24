"""ONNX to a small float graph. Nothing outside this package sees ONNX nodes."""
