"""Tiling and merging by themselves, on boxes that need no picture."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lookdown import Box, Detection
from lookdown.perceive.merging import View, merge
from lookdown.perceive.tiling import tiles

REGION, SIDE, OVERLAP = Box(0, 0, 896, 896), 512, 128


def views_of(detections, frames=None):
    """Each tile sees the part of every object that lies in it."""
    return [
        View(
            tile,
            1,
            1,
            [Detection(part, d.label, d.score) for d in detections if (part := d.box.within(tile))],
        )
        for tile in frames or tiles(REGION, SIDE, OVERLAP)
    ]


def counted(views):
    merged = merge(views, REGION, lambda found: found.score >= 0.5)
    return sorted(found.box for found in merged if found.score >= 0.5)


@st.composite
def parked(draw):
    """Cars on a grid of 45 x 25, so at least two pixels apart, around where four tiles meet."""
    left, top = draw(st.integers(300, 345)), draw(st.integers(340, 365))
    cells = draw(st.sets(st.tuples(st.integers(0, 5), st.integers(0, 7)), min_size=1, max_size=20))
    places = [(left + 45 * column, top + 25 * row) for column, row in sorted(cells)]
    sizes, scores = st.tuples(st.integers(8, 43), st.integers(8, 23)), st.floats(0.5, 1)
    return [
        Detection(Box(x, y, x + size[0], y + size[1]), "car", draw(scores))
        for x, y in places
        for size in [draw(sizes)]
    ]


@pytest.mark.parametrize("shift", [0, -10, -22, 22, -106, -125, -146])
def test_two_cars_on_the_edge_of_a_tile_stay_two_whole_boxes(shift):
    cars = [Box(490 + shift, 100, 530 + shift, 120), Box(490 + shift, 122, 530 + shift, 142)]
    assert tiles(REGION, SIDE, OVERLAP)[:2] == [(0, 0, 512, 512), (384, 0, 896, 512)]
    assert counted(views_of([Detection(car, "car", 0.9) for car in cars])) == cars


@given(parked(), st.permutations(tiles(REGION, SIDE, OVERLAP)))
def test_each_car_comes_back_once_and_whole_in_any_order_of_tiles(cars, frames):
    assert counted(views_of(cars, frames)) == sorted(car.box for car in cars)


@given(parked(), parked())
def test_weak_boxes_never_change_the_counted_ones(cars, others):
    weak = [Detection(one.box, "car", one.score / 3) for one in others]
    assert counted(views_of(cars + weak)) == sorted(car.box for car in cars)


@given(st.tuples(st.integers(130, 4000), st.integers(130, 4000)), st.floats(0, 1), st.floats(0, 1))
def test_what_is_no_larger_than_the_overlap_lies_whole_in_some_tile(size, across, down):
    x, y = 9 + int(across * (size[0] - OVERLAP)), 5 + int(down * (size[1] - OVERLAP))
    thing = Box(x, y, x + OVERLAP, y + OVERLAP)
    assert any(
        thing.within(tile) == thing for tile in tiles(Box(9, 5, 9 + size[0], 5 + size[1]), SIDE, OVERLAP)
    )
