"""Scores counts with no labels and no options, on labelled pictures that the detector has not learnt from.

python benchmarks/first_counts.py LABELLED_FOLDER [--only PATTERN] [--weights FILE]

Each class of a picture is one case. A box is right if its centre is on an object that no better box took.
"""

import argparse
import time
from collections import defaultdict
from pathlib import Path
from statistics import fmean

import numpy as np

from lookdown import Box, Lookdown
from lookdown.core.boxes import corners, in_ignored
from lookdown.datasets.load import load_annotations
from lookdown.language.nouns import plural
from lookdown.models.detectors.starter_maps import StarterMaps
from lookdown.models.runtime.hardware import choose_hardware

ASKED_AS = {"pedestrian": "person", "people": "person", "human": "person", "van": "car", "minibus": "car"}
POINT = 6


def right_ones(boxes, truths):
    free, middles = np.ones(len(truths), bool), (truths[:, :2] + truths[:, 2:]) / 2
    for centre in (boxes[:, :2] + boxes[:, 2:]) / 2:
        under = free & ((truths[:, :2] <= centre) & (centre <= truths[:, 2:])).all(1)
        if under.any():
            free[np.where(under, ((middles - centre) ** 2).sum(1), np.inf).argmin()] = False
    return int((~free).sum())


def scored(answer, truths, ignored):
    boxes = corners([one.box for one in answer.boxes])
    boxes, true = boxes[~in_ignored(boxes, ignored)], len(truths)
    low, high = np.subtract(answer.range or (np.nan, np.nan), len(answer.boxes) - len(boxes))
    error = abs(len(boxes) - true)
    return {
        "F1": 200 * right_ones(boxes, corners(truths)) / (len(boxes) + true),
        "error %": 100 * error / true,
        "error": error,
        "ranged %": 100 * bool(answer.range),
        "held %": 100 * (low <= true <= high) if answer.range else None,
        "sure %": 100 * (not answer.unsure),
        "sure right %": None if answer.unsure else 100 * (error <= 0.1 * true),
    }


def main(folder, only, but_every, classes, weights):
    engine, cases = Lookdown(None), defaultdict(list)
    if weights:
        engine.detector.starter.maps = StarterMaps(choose_hardware(), weights)
    for number, annotation in enumerate(load_annotations(folder)):
        if not Path(annotation.image).match(only) or (but_every and number % but_every == 0):
            continue
        truths = defaultdict(list)
        for one in annotation.objects:
            point = Box(one.x1 - POINT, one.y1 - POINT, one.x2 + POINT, one.y2 + POINT)
            truths[ASKED_AS.get(one.label, one.label)].append(point if one.is_point else one.box)
        for name in (name for name in truths if not classes or name in classes):
            start = time.perf_counter()
            (answer,) = engine.ask(annotation.image, f"How many {plural(name)} are there?")
            case = scored(answer, truths[name], annotation.ignored)
            cases[name].append(case | {"seconds": time.perf_counter() - start})
    for name, rows in {**cases, "all": [row for each in cases.values() for row in each]}.items():
        columns = {key: [row[key] for row in rows if row[key] is not None] for key in rows[0]}
        print(
            f"{name:20} {len(rows):4}", *(f"{key} {fmean(one):.1f};" for key, one in columns.items() if one)
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--but-every", type=int, help="leave out every n-th picture, from the first")
    parser.add_argument("--only", default="*", help="the pictures' names")
    parser.add_argument("--classes", nargs="*")
    parser.add_argument("--weights", type=Path, help="of a starter that was trained without these pictures")
    main(**vars(parser.parse_args()))
