"""How far lengths, widths and areas are from the truth, taken from boxes and from SAM's outlines of them.

python benchmarks/box_measures.py DATA... [--objects 300] [--slip 0.05]

DATA is a folder of the sample data: buildings, dota or nwpu-vhr10. Each edge of a true box is moved at random
by about `slip` of its side, as a detector's is.
"""

import argparse
import json
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import shapely

from lookdown import Box, Detection
from lookdown.imagery import open_picture
from lookdown.models.loading import DEFAULT_OUTLINER, load_outliner
from lookdown.perceive.extents import extents
from lookdown.perceive.outlining import outlined
from lookdown.perceive.tile_runner import Viewing


def true_outlines(folder):
    """Pairs of a picture and a polygon in its pixels."""
    for file in sorted(folder.glob("*.geojson")):
        with open_picture(path := file.with_suffix(".tif")) as picture:
            for feature in json.loads(file.read_text())["features"]:
                ring = np.array(feature["geometry"]["coordinates"][0])
                yield path, np.column_stack(picture.georeference.to_pixels(*ring.T))
    for file in sorted(folder.glob("labelTxt/*.txt")):
        for row in map(str.split, file.read_text().splitlines()[2:]):
            yield folder / "images" / f"{file.stem}.jpg", np.array(row[:8], float).reshape(-1, 2)
    for file in folder.glob("annotations.json"):
        coco = json.loads(file.read_text())
        paths = {image["id"]: folder / "images" / image["file_name"] for image in coco["images"]}
        for row in coco["annotations"]:
            yield paths[row["image_id"]], np.reshape(row["segmentation"][0], (-1, 2))


def _in_runs(everything, objects, random, length=10):
    """Neighbours are taken together, since they share the work."""
    everything = sorted(everything, key=lambda pair: (pair[0], pair[1][0, 1] // 200, pair[1][0, 0]))
    runs = [everything[start : start + length] for start in range(0, len(everything), length)]
    return [pair for number in random.permutation(len(runs))[: objects // length] for pair in runs[number]]


def sampled(folder, objects, slip):
    """By picture, pairs of a true shape and a box. What the picture's edge cuts is left out."""
    random, everything, chosen = np.random.default_rng(0), list(true_outlines(folder)), defaultdict(list)
    for path, ring in _in_runs(everything, objects, random):
        shape = shapely.make_valid(shapely.Polygon(ring))
        box = Box(*shape.bounds)
        moved = Box(*(box + slip * random.normal(size=4) * ([box.width, box.height] * 2)).tolist())
        with open_picture(path) as picture:
            if box.within(picture.bounds) == box:
                chosen[path].append((shape, Detection(moved.within(picture.bounds), "object", 1)))
    return chosen


def report(name, truths, found):
    has_outline = np.array([bool(one.outline) for one in found])
    shapes = np.array(
        [shapely.Polygon(one.outline) if one.outline else shapely.box(*one.box) for one in found]
    )
    for dimension in ("length", "width", "area"):
        truth = extents(np.array(truths), has_outline, dimension).value
        low, value, high = extents(shapes, has_outline, dimension)
        held, error = np.mean((low <= truth) & (truth <= high * 1.001)), np.median(abs(value / truth - 1))
        ends = np.quantile(truth / value, [0.05, 0.95]).round(2)
        print(f"  {name}, {dimension}: median error {error:.0%}; range holds {held:.0%}; truth/value {ends}")


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("data", nargs="+", type=Path)
    parser.add_argument("--objects", type=int, default=300)
    parser.add_argument("--slip", type=float, default=0.05)
    options, outliner = parser.parse_args(), load_outliner(DEFAULT_OUTLINER)
    for folder in options.data:
        chosen, found, seconds = sampled(folder, options.objects, options.slip), [], 0
        truths, boxes = zip(*(pair for pairs in chosen.values() for pair in pairs), strict=True)
        for path, pairs in chosen.items():
            with open_picture(path) as picture:
                picture.read(side=64)
                seconds -= time.process_time()
                found += outlined(Viewing(picture, picture.bounds), [box for _, box in pairs], outliner, {})
                seconds += time.process_time()
        share, each = np.mean([bool(one.outline) for one in found]), 1000 * seconds / len(found)
        print(f"{folder.name}: {len(found)} objects, {share:.0%} outlined, {each:.0f} ms of CPU each")
        report("boxes", truths, boxes)
        report("outlines", truths, found)


if __name__ == "__main__":
    main()
