"""F1 and count error with a few marked examples, as means over pictures.

python benchmarks/count_by_example.py LABELLED_FOLDER [CLASS...] --pictures 40

Each picture is asked for its commonest class. A box is right if its centre is on an object.
"""

import argparse
import random
import time
from collections import Counter, defaultdict

import numpy as np

from lookdown import Box, Lookdown
from lookdown.core.boxes import corners, ious
from lookdown.datasets.load import load_annotations

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder")
parser.add_argument("classes", nargs="*")
parser.add_argument("--split")
parser.add_argument("--examples", type=int, default=3)
parser.add_argument("--pictures", type=int, default=40, help="the size of the random sample")
parser.add_argument("--point-size", type=float, default=12, help="the side of the box marked around a point")
args = parser.parse_args()

engine, draw, half, cases = Lookdown(None), random.Random(0), args.point_size / 2, []
for picture in load_annotations(args.folder, args.split):
    wanted = [one for one in picture.objects if one.label in args.classes or not args.classes]
    for name, _ in Counter(one.label for one in wanted).most_common(1):
        truths = [
            Box(*np.add(one.box, [-half, -half, half, half] if one.is_point else 0).tolist())
            for one in wanted
            if one.label == name
        ]
        whole = [box for box in truths if box.within(Box(1, 1, picture.width - 1, picture.height - 1)) == box]
        if len(whole) >= args.examples and len(truths) >= args.examples + 2:
            cases.append((picture.image, name, truths, draw.sample(whole, args.examples)))

rows = defaultdict(list)
for image, name, truths, examples in draw.sample(cases, min(len(cases), args.pictures)):
    start = time.process_time()
    found = [one.box for one in engine.like(image, examples).detect(image).boxes]
    seconds, missed, fits = time.process_time() - start, list(truths), []
    for box in found:
        if under := [truth for truth in missed if truth.contains(*box.centre)]:
            overlaps = ious(corners([box]), corners(under))[0]
            missed.remove(under[overlaps.argmax()])
            fits += [overlaps.max()] * bool(ious(corners([box]), corners(examples)).max() < 0.7)
    f1, error = (
        2 * (len(truths) - len(missed)) / (len(found) + len(truths)),
        abs(len(found) / len(truths) - 1),
    )
    rows[name].append((len(truths), f1, error, np.median(fits or [np.nan]), seconds))
for name, each in [*sorted(rows.items()), ("all", [row for some in rows.values() for row in some])]:
    count, f1, error, fit, seconds = np.nanmean(each, 0)
    print(
        f"{name}: {len(each)} pictures of {count:.0f} objects, F1 {100 * f1:.0f}, count error {error:.0%},"
        f" IoU {fit:.2f}, {seconds:.1f} CPU s"
    )
