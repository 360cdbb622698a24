"""ONNX to a small float graph. Nothing outside this package sees ONNX nodes."""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # ONNX Runtime reads it once, on import
