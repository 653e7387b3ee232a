"""How often the range of a measure taken from a box holds that of the object's true outline.

python benchmarks/box_measures.py COCO.json...
"""

import json
import sys
from pathlib import Path

import numpy as np
import shapely

from lookdown.perceive.extents import extents

rows = [row for name in sys.argv[1:] for row in json.loads(Path(name).read_text())["annotations"]]
outlines = shapely.make_valid([shapely.Polygon(np.reshape(row["segmentation"][0], (-1, 2))) for row in rows])
outlined = np.ones(len(outlines), bool)
for dimension in ("length", "width", "area"):
    truth = extents(outlines, outlined, dimension).value
    low, value, high = extents(shapely.envelope(outlines), ~outlined, dimension)
    held, error = np.mean((low <= truth) & (truth <= high * 1.001)), np.median(abs(value / truth - 1))
    print(f"{dimension}: the range holds {held:.0%} of {len(truth)}; the median error is {error:.0%}")
