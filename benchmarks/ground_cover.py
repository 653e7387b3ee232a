"""Ground cover by name and from five random points a class, against labels.

python benchmarks/ground_cover.py DATA flood|buildings|dubai

The shipped starter has learnt from the buildings and from Dubai. For those, give `--weights` made by
training/cover/make_weights.py with `--without buildings,dubai-seg`.
"""

import argparse
import json
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
from PIL import Image
from rasterio.features import geometry_mask

from lookdown import Lookdown
from lookdown.imagery import open_picture
from lookdown.imagery.zones import read_zones
from lookdown.models.loading import load_segmenter
from lookdown.models.runtime.hardware import choose_hardware
from lookdown.models.segmenters.learnt import STARTER_WEIGHTS, StarterSegmenter


def flood(data):
    for path in sorted(data.glob("flood/val/images/*")):
        water = np.array(Image.open(data / "flood/val/masks" / f"{path.stem}.png").convert("L")) > 127
        yield path, {"water": water, "not-water": ~water}


def buildings(data):
    for path in sorted(data.glob("buildings/*.tif")):
        with open_picture(path) as picture:
            shapes = [zone.on(picture) for zone in read_zones(path.with_suffix(".geojson"))]
            rest = geometry_mask(shapes, picture.size[::-1], (1, 0, 0, 0, 1, 0))
        yield path, {"building": ~rest, "not-building": rest}


def dubai(data):
    palette = json.loads((data / "dubai-seg/palette.json").read_text())
    for path in sorted(data.glob("dubai-seg/images/tile[123]*"))[2:]:
        mask = np.array(Image.open(data / "dubai-seg/masks" / f"{path.stem}.png").convert("RGB"))
        names = ("water", "building", "road", "vegetation", "land")
        yield path, {name: (mask == palette[name]["rgb"]).all(-1) for name in names}


def points(truths, random):
    marks = {}
    for name, truth in truths.items():
        if truth.mean() > 0.005:
            marks[name] = [(x, y, x + 1, y + 1) for y, x in random.choice(np.argwhere(truth), 5).tolist()]
    return marks


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("set", choices=["flood", "buildings", "dubai"])
    parser.add_argument("--weights", type=Path, default=STARTER_WEIGHTS)
    parser.add_argument("--segmenter", help="A trained one, to score as well.")
    parser.add_argument("--every", type=int, default=1)
    given, random = parser.parse_args(), np.random.default_rng(0)
    starter = StarterSegmenter(choose_hardware(), given.weights)
    engines = {"by name": Lookdown(None, None, segmenter=starter)}
    if given.segmenter:
        engines["trained"] = Lookdown(None, None, segmenter=load_segmenter(given.segmenter))
        engines["trained"].segmenter.cells = starter.cells  # each tile is encoded once
    engines["by name"].segment(Image.new("RGB", (32, 32)))
    rows, seconds = defaultdict(list), defaultdict(list)
    for path, truths in list(globals()[given.set](given.data))[:: given.every]:
        names, labelled = [name for name in truths if "not-" not in name], np.any([*truths.values()], axis=0)
        engines["five marks"] = engines["by name"].like_ground(path, points(truths, random))
        for way, engine in engines.items():
            began = time.process_time()
            (cover,) = engine.segment(path, names)
            seconds[way].append((time.process_time() - began, labelled.size / 1e6))
            for number, one in enumerate(cover.classes, 1):
                found, true = (cover.mask.read() == number) & labelled, truths[one.label]
                share, (low, high) = 100 * true.mean(), one.range or (0, 0)
                error, sure = abs((one.share or 0) - share), not one.unsure
                figures = (found & true).sum(), (found | true).sum(), error, low <= share <= high, high - low
                rows[way, one.label].append((*figures, sure, sure and error <= 5))
    for (way, name), each in rows.items():
        shared, either, error, holds, width, sure, right = np.array(each, float).T
        print(
            f"{way}, {name}: IoU {100 * shared.sum() / either.sum():.1f}, share off by {error.mean():.1f},"
            f" range of {width.mean():.0f} holds for {holds.sum():.0f} of {len(each)},"
            f" {right.sum():.0f} of {sure.sum():.0f} sure ones right"
        )
    for way, each in seconds.items():
        taken, pixels = np.array(each).T
        print(f"{way}: {np.median(taken):.2f} CPU s a picture, {taken.sum() / pixels.sum():.2f} a megapixel")


if __name__ == "__main__":
    main()
