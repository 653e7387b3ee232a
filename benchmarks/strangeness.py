"""The share of pictures that a detector from `train` finds unfamiliar.

python benchmarks/strangeness.py DETECTOR FOLDER[:ENLARGEMENT]... [--pictures 20]
"""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image

from lookdown.imagery import list_pictures, open_picture
from lookdown.models.loading import load_detector
from lookdown.models.protocols import Look
from lookdown.perceive.tile_runner import Viewing
from lookdown.perceive.tiling import scan

parser = argparse.ArgumentParser()
parser.add_argument("detector")
parser.add_argument("folders", nargs="+")
parser.add_argument("--pictures", type=int, default=20)
options = parser.parse_args()
detector = load_detector(options.detector)
for name in options.folders:
    folder, _, enlargement = name.partition(":")
    found = []
    for path in np.random.default_rng(1).permutation(list_pictures(Path(folder)))[: options.pictures]:
        image = Image.open(path).convert("RGB")
        with open_picture(
            image.resize([round(side * float(enlargement or 1)) for side in image.size])
        ) as picture:
            found.append(scan(Viewing(picture, picture.bounds), detector, Look(()), 1).strangeness)
    spread = np.quantile(found, [0, 0.5, 1]).round(2)
    print(f"{name}: {sum(one > 1 for one in found)} of {len(found)} doubted; least, median, most {spread}")
