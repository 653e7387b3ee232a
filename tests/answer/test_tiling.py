import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
import rasterio
from doubles import StubDetector, scene, write_raster
from hypothesis import given, settings
from hypothesis import strategies as st

from lookdown import Box, Detection, Lookdown
from lookdown.perceive.merging import View, merge
from lookdown.perceive.tiling import tiles


def boxes_in(image, detector=None):
    return sorted(tuple(one.box) for one in Lookdown(None, detector or StubDetector()).detect(image).boxes)


def grid(step, size):
    return sorted(
        (x, y, x + size, y + size) for x in range(4, 20 * step, step) for y in range(4, 20 * step, step)
    )


@pytest.mark.parametrize("shift", range(-120, 80, 13))
def test_neighbours_on_a_seam_stay_two_whole_boxes(shift):
    cars = [(490 + shift, 100, 530 + shift, 120), (490 + shift, 122, 530 + shift, 142)]
    assert boxes_in(scene((900, 600), red=cars)) == cars


@st.composite
def scenes(draw):
    width, height = draw(st.integers(100, 900)), draw(st.integers(100, 900))
    placed = []
    for _ in range(draw(st.integers(1, 25))):
        x, y, most = (
            draw(st.integers(1, width - 9)),
            draw(st.integers(1, height - 9)),
            draw(st.sampled_from([20, 60, 500])),
        )
        box = (x, y, min(width, x + draw(st.integers(6, most))), min(height, y + draw(st.integers(6, most))))
        if not any(
            Box(box[0] - 2, box[1] - 2, box[2] + 2, box[3] + 2).within(Box(*other)) for other in placed
        ):
            placed.append(box)
    return (width, height), sorted(placed)


@settings(max_examples=100)
@given(scenes())
def test_objects_of_any_size_come_back_once_and_whole(made):
    size, cars = made
    found = np.array(boxes_in(scene(size, red=cars), StubDetector(tile_side=160)))
    assert len(found) == len(cars)
    for car in cars:  # a large one may have been measured from further off
        assert abs(found - car).max(axis=1).min() <= 0.08 * max(Box(*car).width, Box(*car).height)


@given(st.integers(1, 9000), st.integers(64, 1000))
def test_tiles_cover_the_region_and_overlap(length, side):
    row = tiles(Box(7, 0, 7 + length, 10), side, side * 0.2)
    assert (row[0].x1, row[-1].x2) == (7, 7 + length)
    assert all(tile.width <= side * 1.1 + 1 for tile in row)
    assert all(left.x2 - right.x1 >= side * 0.2 - 1e-6 for left, right in pairwise(row))


@pytest.mark.parametrize(("step", "size"), [(25, 12), (70, 40), (24, 22)])
def test_a_count_is_never_capped(step, size):
    image = scene((20 * step + 8, 20 * step + 8), red=grid(step, size))
    (answer,) = Lookdown(None, StubDetector(limit=100)).ask(image, "How many cars?")
    assert (answer.answer, answer.lower_bound) == ("400", False)
    assert sorted(tuple(one.box) for one in answer.boxes) == grid(step, size)


def test_a_detector_that_runs_out_gives_a_lower_bound():
    (answer,) = Lookdown(None, StubDetector(limit=10)).ask(
        scene((128, 128), red=grid(6, 4)), "How many cars?"
    )
    assert answer.unsure and answer.to_dict()["lower_bound"] is True
    assert 10 <= int(answer.answer) < 400


def test_one_object_under_two_names_is_one_box():
    left, right = Box(0, 0, 500, 500), Box(400, 0, 900, 500)
    views = [
        View(
            left,
            1,
            1,
            [Detection(Box(420, 10, 460, 30), "car", 0.9), Detection(Box(480, 90, 500, 120), "car", 0.9)],
        ),
        View(right, 1, 1, [Detection(Box(421, 10, 461, 31), "truck", 0.8)]),
    ]
    # The second car is a scrap at the seam, where the right view sees the whole spot and finds nothing.
    assert merge(views, Box(0, 0, 900, 500), lambda _: True) == views[0].detections[:1]


def test_a_picture_is_resampled_to_the_detectors_ground_resolution(tmp_path):
    path, detector = (
        write_raster(tmp_path / "a.tif", scene((1000, 1000), red=[(100, 100, 140, 120)])),
        StubDetector(),
    )
    detector.ground_resolution, detector.multi_scale = 0.2, False
    assert np.allclose(boxes_in(path, detector), [(100, 100, 140, 120)], atol=2)
    assert detector.calls == 1


MOSAIC_SCAN = """
import sys
from doubles import StubDetector
from lookdown import Lookdown
detector = StubDetector()
boxes = Lookdown(None, detector).detect(sys.argv[1]).boxes
peak = int(next(line for line in open("/proc/self/status") if "VmHWM" in line).split()[1]) // 1024
print((*boxes[0].box, len(boxes), detector.calls, peak))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
def test_a_huge_mosaic_is_read_by_window_and_blank_tiles_cost_nothing(tmp_path):
    path, shape = tmp_path / "huge.tif", {"width": 20_000, "height": 20_000, "count": 3, "dtype": "uint8"}
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine.scale(0.1, -0.1)}
    with rasterio.open(
        path, "w", **shape, **place, tiled=True, compress="deflate", sparse_ok=True
    ) as dataset:
        dataset.write(np.full((40, 40), 255, np.uint8), 1, window=((19_900, 19_940), (19_800, 19_840)))
    run = subprocess.run(
        [sys.executable, "-c", MOSAIC_SCAN, path],
        capture_output=True,
        text=True,
        check=True,
        cwd=Path(__file__).parents[1],
    )
    *box, count, calls, megabytes = map(float, run.stdout.strip("()\n").split(","))
    assert (box, count) == ([19_800, 19_900, 19_840, 19_940], 1)
    assert calls <= 6
    assert megabytes < 700
