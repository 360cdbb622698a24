"""What a user of OpenVINO would write in place of `bittrue run`: MODEL THREADS IMAGE..."""

import json
import sys

import numpy as np
import openvino
from PIL import Image

MEAN = np.array([0.485, 0.456, 0.406], np.float32)
STD = np.array([0.229, 0.224, 0.225], np.float32)


def main(model: str, threads: str, *paths: str) -> None:
    options = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": int(threads)}
    request = openvino.Core().compile_model(model, "CPU", options).create_infer_request()
    for path in paths:
        image = Image.open(path).convert("RGB")
        width, height = (side * 256 // min(image.size) for side in image.size)
        left, top = (width - 224) // 2, (height - 224) // 2
        image = image.resize((width, height), Image.Resampling.BILINEAR)
        pixels = np.asarray(image.crop((left, top, left + 224, top + 224)), np.float32)
        x = ((pixels / 255 - MEAN) / STD).transpose(2, 0, 1)[None]
        logits = request.infer([x])[0][0]
        print(json.dumps({"input": path, "top": np.argsort(-logits)[:5].tolist()}))


if __name__ == "__main__":
    main(*sys.argv[1:])
