"""Gather the demo's photos from scikit-image, and ImageNet's class names.

Usage: python examples/photos.py FOLDER
"""

import shutil
import sys
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from PIL import Image
from skimage import data

# These come inside the package. The cat and the cup are left out, to be new to the model.
CALIBRATION = (
    *("astronaut.png", "motorcycle_left.png", "motorcycle_right.png", "rocket.jpg", "camera.png"),
    *("coins.png", "grass.png", "ihc.png", "retina.jpg", "hubble_deep_field.jpg"),
)
CROPS = 10

folder = Path(sys.argv[1])
(folder / "calibration").mkdir(parents=True, exist_ok=True)
photos = Path(data.data_dir)
shutil.copyfile(photos / "chelsea.png", folder / "cat.png")
shutil.copyfile(photos / "coffee.png", folder / "coffee.png")
shutil.copyfile(hf_hub_download("microsoft/resnet-50", "config.json"), folder / "classes.json")

random = np.random.default_rng(0)
for name in CALIBRATION:
    photo = Image.open(photos / name)
    for index in range(CROPS):
        side = int(min(photo.size) * random.uniform(0.4, 1))
        left, top = (int(random.integers(size - side + 1)) for size in photo.size)
        crop = photo.resize((256, 256), box=(left, top, left + side, top + side))
        crop.save(folder / "calibration" / f"{Path(name).stem}-{index}.png")
