"""The default detector, with its real weights."""

import numpy as np
import pytest
import rasterio
from doubles import StubDetector, scene, write_raster
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.cbook import get_sample_data
from PIL import Image

from lookdown import Box, Detection, Lookdown
from lookdown.answer import loaded_models
from lookdown.models.detectors.looking_twice import LookingTwice
from lookdown.models.protocols import Look, TileResult
from lookdown.models.runtime.hardware import choose_hardware

FOUR_CARS = "geotiffs/usgs_hro_rgba.tif"


@pytest.fixture
def engine(monkeypatch):
    monkeypatch.setattr(loaded_models, "load_model", lambda *_: pytest.fail("a general model was loaded"))
    return Lookdown()


def test_cars_are_counted_from_above_with_no_general_model(engine, data):
    count, presence = engine.ask(data / FOUR_CARS, ["How many vehicles are there?", "Is there a car?"])
    assert (count.value, count.model, presence.answer) == (4, "starter", "yes")
    assert count.range[0] <= 4 <= count.range[1] <= 6


def test_the_scale_is_found_where_the_file_has_none(engine, data):
    ground = Image.open(data / FOUR_CARS).convert("RGB")
    far, near = (engine.detect(ground.resize((383 * n, 232 * n), Image.BICUBIC), "car").boxes for n in (1, 6))
    assert len(far) == len(near) == 4
    assert all(any(one.box.contains(*np.divide(other.box.centre, 6)) for one in far) for other in near)


def test_a_photo_from_the_ground_goes_to_the_everyday_detector(engine):
    found = engine.detect(Image.open(get_sample_data("grace_hopper.jpg")), ["person", "tie"])
    assert sorted(one.label for one in found.boxes) == ["person", "tie"]
    assert found.model == "facebook/detr-resnet-50" and found.unsure


def test_what_a_pixel_would_hide_is_unknown(engine, tmp_path):

    pixels = np.random.default_rng(0).integers(1, 255, (3, 64, 64), np.uint8)
    coarse = write_raster(tmp_path / "a.tif", pixels, transform=rasterio.Affine(10, 0, 5e5, 0, -10, 6e6))
    (answer,) = engine.ask(coarse, "How many cars are there?")
    assert answer.answer == "unknown" and "10 m a pixel" in answer.note


def test_finding_none_is_not_sure_by_itself():
    (answer,) = Lookdown(None).ask(scene((200, 200), green=[(0, 0, 200, 90)]), "How many airplanes?")
    assert (answer.value, answer.unsure) == (0, True)


def test_a_second_look_finds_what_looks_like_the_surest_boxes(engine, data):
    cars = engine.detect(data / FOUR_CARS, "car").boxes

    class SeesThree(StubDetector):
        def detect(self, tile, labels, min_score):
            faint = Detection(Box(200, 10, 215, 40), "car", 0.45)  # on bare road
            return TileResult([Detection(one.box, "car", 0.6) for one in cars[1:]] + [faint])

    found = Lookdown(None, LookingTwice(SeesThree(), choose_hardware())).detect(data / FOUR_CARS, "car").boxes
    assert len(found) == 4 and all(any(one.box.contains(*car.box.centre) for one in found) for car in cars)


class Pair(StubDetector):
    """One member sees red and blue cars, and the other blue ones alone."""

    general_purpose = True

    def __init__(self, score):
        super().__init__()
        self.first = StubDetector(sees=("red", "blue"), scores={"red": score, "blue": score})
        self.second = StubDetector(sees=("blue",), scores={"blue": score})

    def plan(self, picture, labels):
        return [Look(labels, "first"), Look(labels, "second")]


@pytest.mark.parametrize(("score", "count"), [(0.9, 2), (0.4, 1)])
def test_what_two_detectors_see_counts_once_and_for_more(score, count):
    cars = scene((300, 200), red=[(10, 10, 50, 30)], blue=[(100, 100, 140, 120)])
    assert len(Lookdown(None, Pair(score)).detect(cars, "car").boxes) == count


@pytest.mark.parametrize(("faint", "unsure"), [(2, False), (3, True)])
def test_a_count_is_sure_while_its_range_is_within_a_tenth(faint, unsure):
    red, blue = (
        [(12 * n, y, 12 * n + 8, y + 16) for n in range(count)] for count, y in ((20, 9), (faint, 50))
    )
    engine = Lookdown(None, StubDetector(scores={"blue": 0.4}))
    (answer,) = engine.ask(scene((300, 100), red=red, blue=blue), "How many cars?")
    assert (answer.value, answer.range, answer.unsure) == (20, (20, 20 + faint), unsure)


class ByTileSize(StubDetector):
    """Like a real detector, it sees something else in a small crop."""

    def detect(self, tile, labels, min_score):
        return super().detect(tile, labels, min_score) if min(tile.size) > 300 else TileResult([])


PARKED = scene((900, 700), red=[(x, y, x + 40, y + 20) for x in range(5, 850, 70) for y in range(5, 680, 90)])


@settings(max_examples=12)
@given(st.integers(0, 700), st.integers(0, 500), st.integers(30, 200), st.integers(30, 200))
def test_a_region_has_the_whole_pictures_boxes(x, y, width, height):
    engine, region = Lookdown(None, ByTileSize()), Box(x, y, x + width, y + height)
    whole = {one for one in engine.detect(PARKED, "car").boxes if region.contains(*one.box.centre)}
    assert set(engine.detect(PARKED, "car", region=region).boxes) == whole
