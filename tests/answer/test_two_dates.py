import json

import numpy as np
import pytest
import rasterio
from doubles import PAINT, StubDetector, StubSegmenter, write_raster
from PIL import Image, ImageDraw
from rasterio import Affine, warp
from surveys import car_park, ground, view

import lookdown
from lookdown import LookdownError
from lookdown.language.changes import read_change

STAY, GONE, NEW, UNSHARED = (
    car_park(*at) for at in [(150, 40, 3, 1), (150, 200, 1, 1), (250, 200, 2, 1), (10, 10, 2, 1)]
)
SIZE = (400, 320)


def flooded(cars, width):
    pixels = ground(SIZE, cars)
    pixels[120:170, 150 : 150 + width] = PAINT["blue"]
    return Image.fromarray(pixels)


@pytest.fixture
def dates(tmp_path):
    """The earlier lacks the western quarter, is coarser, is in degrees, and is placed 1.2 m too far east."""
    after = write_raster(tmp_path / "after.tif", flooded(STAY + NEW + UNSHARED, 200))
    place, degrees = (
        Affine(0.1, 0, 500_011.2, 0, -0.1, 6e6),
        Affine(2.2e-6, 0, 15.00017, 0, -1.3e-6, 54.14812),
    )
    source, bands = (
        np.moveaxis(np.asarray(flooded(STAY + GONE, 100))[:, 100:], -1, 0),
        np.zeros((3, 250, 230), np.uint8),
    )
    warp.reproject(
        source, bands, src_transform=place, src_crs="EPSG:32633", dst_transform=degrees, dst_crs="EPSG:4326"
    )
    return after, write_raster(
        tmp_path / "before.tif",
        bands + (bands.any(0) & (bands == 0)),
        crs="EPSG:4326",
        transform=degrees,
        nodata=0,
    )


def test_objects_and_ground_are_compared_on_common_ground_whatever_the_grids(dates, tmp_path):
    after, before = dates
    models = {
        "model": None,
        "detector": StubDetector(sees=["red"]),
        "segmenter": StubSegmenter(),
        "before": before,
    }
    questions = [
        "How many cars are new?",
        "How many cars are gone?",
        "How many cars?",
        "How much more water is there?",
    ]
    new, gone, now, water = lookdown.ask(after, questions, **models)
    assert [(one.value, one.unsure) for one in (new, gone, now)] == [(2, False), (1, False), (7, False)]
    assert gone.boxes[0].box == pytest.approx(GONE[0], abs=2.5) and "both dates show: 7" in new.note
    assert (water.value, water.unit) == (pytest.approx(50, rel=0.1), "m2")
    (found,) = lookdown.detect(after, "cars", **models)
    assert sorted(one.label for one in found.boxes) == ["gone car", "new car", "new car"]
    lookdown.write_mask(tmp_path / "mask.tif", lookdown.segment(after, "water", **models))
    with rasterio.open(tmp_path / "mask.tif") as mask:
        assert mask.read(1)[145, [200, 300]].tolist() == [0, 1] and mask.tags()["CLASS_1"] == "new water"


def test_pictures_that_do_not_overlap_are_refused(dates, tmp_path):
    far = write_raster(tmp_path / "far.tif", flooded([], 1), transform=Affine(0.1, 0, 501_000, 0, -0.1, 6e6))
    with pytest.raises(LookdownError, match="do not overlap"):
        lookdown.ask(dates[0], "What changed?", before=far, model=None, detector=None)
    with pytest.raises(LookdownError, match="no common ground"):
        lookdown.segment(flooded([], 1), "change", before=Image.fromarray(ground((300, 300), seed=5)))


def test_light_and_a_shift_are_no_change_and_marks_pick_the_changes_that_matter(tmp_path):
    field = ground((220, 220))
    before = Image.fromarray(
        (np.asarray(view(field, 114, 107, 2, (192, 192))) * 0.6 + [70, 60, 40]).astype(np.uint8)
    )
    engine, after = lookdown.Lookdown(None, None, before=before), view(field, 110, 110, size=(192, 192))
    assert engine.ask(after, "How much changed?")[0].value < 1
    pen = ImageDraw.Draw(after)
    for x in (20, 120):
        pen.rectangle((x, 20, x + 44, 64), "white")
        pen.ellipse((x, 115, x + 50, 165), "black")
    path = write_raster(tmp_path / "after.tif", after)
    spots = ([42, 42, 140, 140, 90], [42, 142, 45, 145, 96])
    (answer,) = engine.ask(path, "What changed?")
    assert answer.mask.read()[spots].tolist() == [1, 1, 1, 1, 0] and answer.value == pytest.approx(23, abs=8)
    lookdown.write_geojson(tmp_path / "a.geojson", [answer])
    assert len(json.loads((tmp_path / "a.geojson").read_text())["features"]) >= 4
    (cover,) = engine.like(path, ["change=20,20,64,64", "not-change=25,120,65,160"]).segment(path, "change")
    assert cover.mask.read()[spots].tolist() == [1, 1, 0, 0, 0]


@pytest.mark.parametrize(
    ("text", "reading"),
    [
        ("What has changed since last year?", ("changed", "what", "")),
        ("What percentage of the area changed?", ("changed", "amount", "")),
        ("How many buildings are new, or gone?", ("changed", "count", "buildings")),
        ("How many houses were destroyed in the flood?", ("gone", "count", "houses")),
        ("Are there any new red cars on the left?", ("new", "whether", "red cars on the left")),
        ("How many fewer tents are there than before?", ("less", "count", "tents")),
        ("How many hectares of forest were lost?", ("gone", "amount", "forest")),
        ("How many cars were there before?", ("earlier", "count", "cars")),
        ("Are there more cars than trucks?", None),
        ("What share is built up?", None),
        ("How many cars are on the left?", None),
    ],
)
def test_questions_about_change_are_told_from_others(text, reading):
    change = read_change(text)
    assert (change and change[:3]) == reading
