"""F1 of the changed pixels, with no training.

python benchmarks/change.py FOLDER             # it holds before/, after/ and masks/, with equal names
python benchmarks/change.py FOLDER --unchanged # each later picture against itself, in other light
"""

import argparse
import time
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

import lookdown


def in_other_light(image, kind, random):
    """Dusk, haze or autumn, with noise and a shift of a few pixels."""
    pixels = np.asarray(image) / 255
    if kind == 0:
        pixels = pixels**1.6 * [1.1, 0.95, 0.8]
    elif kind == 1:
        haze = cv2.resize(random.uniform(0.25, 0.55, (3, 3)), image.size, interpolation=cv2.INTER_CUBIC)[
            ..., None
        ]
        pixels = cv2.GaussianBlur(pixels, (0, 0), 0.8) * (1 - haze) + 0.85 * haze
    else:
        green = (pixels @ [-8, 16, -8]).clip(0, 1)[..., None]
        pixels = 0.85 * pixels * (1 + green * [0.5, 0.05, 0])
    shift = np.column_stack([np.eye(2), random.uniform(-5, 5, 2)])
    pixels = cv2.warpAffine(pixels, shift, image.size, borderMode=cv2.BORDER_REFLECT)
    return Image.fromarray((random.normal(pixels, 0.012).clip(0, 1) * 255).astype(np.uint8))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--unchanged", action="store_true")
    parser.add_argument("--every", type=int, default=1, help="take every n-th pair")
    given, engine = parser.parse_args(), lookdown.Lookdown(None, None)
    sums, random = defaultdict(lambda: np.zeros(2)), np.random.default_rng(1)
    for number, path in enumerate(sorted(given.folder.glob("after/*"))[:: given.every]):
        before, start = given.folder / "before" / path.name, time.process_time()
        if given.unchanged:
            before = in_other_light(Image.open(path).convert("RGB"), number % 3, random)
        (cover,) = engine.since(before).segment(path, "change")
        found, truth = (
            cover.mask.read() == 1,
            np.asarray(Image.open(given.folder / "masks" / f"{path.stem}.png").convert("L")) > 127,
        )
        truth = truth & (not given.unchanged)
        sums["LEVIR" if path.name.startswith("levir") else "SZTAKI"] += (
            2 * (found & truth).sum(),
            found.sum() + truth.sum(),
        )
        seconds, assumed = time.process_time() - start, "taken to" in cover.note
        print(
            f"{path.stem}: {found.mean():.1%} found, {truth.mean():.1%} true, {seconds:.1f} CPU s",
            "(not aligned)" * assumed,
        )
    for source, (shared, all_marked) in sums.items() if not given.unchanged else ():
        print(f"{source}: F1 {100 * shared / all_marked:.1f}")


if __name__ == "__main__":
    main()
