import json

import numpy as np
import pytest
import shapely
from doubles import PAINT, StubDetector, StubModel, StubOutliner, scene, write_raster
from PIL import ImageDraw
from shapely import affinity

import lookdown
from lookdown import Box, Detection, Lookdown, LookdownError
from lookdown.answer import loaded_models
from lookdown.answer.measuring.corrections import Corrected
from lookdown.imagery import open_picture
from lookdown.models.loading import DEFAULT_OUTLINER, load_outliner
from lookdown.perceive.outlining import outlined
from lookdown.perceive.tile_runner import Viewing


def turned(x, y, length, width, angle):
    return affinity.rotate(shapely.box(x - length / 2, y - width / 2, x + length / 2, y + width / 2), angle)


# At 0.1 m a pixel. The slim car has the larger box, and the wide one the larger area.
SLIM, WIDE, TRUCK = turned(100, 100, 120, 20, 45), turned(300, 100, 80, 50, 0), turned(60, 255, 90, 30, 30)


def painted(size, **shapes_by_colour):
    image = scene(size)
    for colour, shapes in shapes_by_colour.items():
        for shape in shapes:
            ImageDraw.Draw(image).polygon(shapely.get_coordinates(shape).ravel().tolist(), PAINT[colour])
    return image


@pytest.fixture
def yard(tmp_path):
    return write_raster(tmp_path / "yard.tif", painted((400, 300), red=[SLIM, WIDE], yellow=[TRUCK]))


@pytest.mark.parametrize(
    ("question", "value", "boxes_outlined"),
    [
        ("How long is the truck?", 9, 1),
        ("How wide is the truck?", 3, 1),
        ("What is the total area of the cars?", 64, 2),
        ("How long is the largest car?", 8, 2),
        ("How many cars are larger than 33 square metres?", 1, 2),
        ("How many cars are longer than 50 m?", 0, 0),
        ("How many cars are right of the truck?", 2, 0),
    ],
)
def test_only_the_things_whose_size_matters_are_outlined_and_only_once(yard, question, value, boxes_outlined):
    outliner = StubOutliner()
    engine = Lookdown(None, StubDetector(), outliner=outliner)
    assert [engine.ask(yard, question)[0].value for _ in range(2)] == [pytest.approx(value, rel=0.07)] * 2
    assert sum(map(len, outliner.windows)) == boxes_outlined


@pytest.mark.parametrize("seed", range(2))
def test_outlines_lie_on_their_things_and_neighbours_share_a_window(seed):
    random, outliner = np.random.default_rng(seed), StubOutliner()
    spots = [(x, y) for x in range(25, 400, 50) for y in range(25, 300, 50)]
    things = [turned(*spot, random.uniform(30, 40), 20, random.uniform(0, 180)) for spot in spots]
    things.append(turned(600, 150, 250, 100, 20))
    found = [Detection(Box(*thing.bounds), "car", 1) for thing in things]
    with open_picture(painted((750, 300), red=things)) as picture:
        made = outlined(Viewing(picture, picture.bounds), found, outliner, {})
    assert [one.box for one in made] == [one.box for one in found]
    assert shapely.hausdorff_distance([shapely.Polygon(one.outline) for one in made], things).max() < 4
    assert len(outliner.windows) < 0.7 * len(things)


@pytest.mark.parametrize("box", [(280, 90, 320, 110), (200, 20, 400, 180), (200, 200, 260, 260)])
def test_a_mask_that_is_too_large_too_small_or_empty_leaves_the_box(yard, box):
    found = [Detection(Box(*box), "car", 1)]
    with open_picture(yard) as picture:
        assert outlined(Viewing(picture, picture.bounds), found, StubOutliner(), {}) == found


def test_a_persons_box_stays_where_it_is(yard):
    drawn = Detection(Box(10, 215, 112, 295), "truck", 1)
    corrected = [Corrected("truck", Box(0, 0, 400, 300), (drawn,), sure=True)]
    engine = Lookdown(None, StubDetector(), outliner=StubOutliner())
    (answer,) = engine.ask(yard, "How wide is the truck?", corrected=corrected)
    assert (answer.boxes[0].box, answer.value) == (drawn.box, pytest.approx(3, rel=0.07))


def test_geojson_holds_outlines_but_not_of_a_general_models_tiles(yard, tmp_path):
    outliner = StubOutliner()
    found = lookdown.detect(yard, "truck", detector=StubDetector(), outliner=outliner, outlines=True)
    lookdown.write_geojson(tmp_path / "a.geojson", found)
    (feature,) = json.loads((tmp_path / "a.geojson").read_text())["features"]
    with open_picture(yard) as picture:
        ring = picture.georeference.to_pixels(*np.transpose(feature["geometry"]["coordinates"][0]))
    assert shapely.Polygon(np.transpose(ring)).hausdorff_distance(TRUCK) < 3
    blind = StubDetector(aerial=False, sees=())
    (seen,) = lookdown.ask(
        yard, "Any trucks?", model=StubModel(), detector=blind, outliner=outliner, outlines=True
    )
    assert seen.boxes and len(outliner.windows) == 1


@pytest.mark.parametrize(
    ("options", "wanted"),
    [
        ({}, True),
        ({"model": None}, True),
        ({"detector": "mine"}, True),
        ({"outliner": None}, False),
        ({"model": None, "detector": "mine"}, False),
        ({"detector": StubDetector()}, False),
    ],
)
def test_who_gets_the_default_and_what_happens_without_a_network(yard, monkeypatch, caplog, options, wanted):
    asked_for = []

    def offline(name, _):
        asked_for.append(name)
        raise LookdownError("Hugging Face cannot be reached")

    monkeypatch.setattr(loaded_models, "load_detector", lambda *_: StubDetector())
    monkeypatch.setattr(loaded_models, "load_outliner", offline)
    engine = Lookdown(**options)
    assert engine.ask(yard, "How many cars?")[0].value == 2 and not asked_for
    for answer in engine.ask(yard, ["How wide is the truck?", "What is the area of the truck?"]):
        assert answer.unsure and "Measured on boxes" in answer.note
    assert (asked_for, "cannot be reached" in caplog.text) == ([DEFAULT_OUTLINER] * wanted, wanted)
    with pytest.raises(LookdownError, match="cannot be reached"):
        Lookdown(**options | {"outliner": "another"}).ask(yard, "How wide is the truck?")


def test_sam_outlines_a_turned_thing(yard):
    engine = Lookdown(None, StubDetector(), outliner=load_outliner(DEFAULT_OUTLINER))
    (answer,) = engine.ask(yard, "What is the area of the truck?")
    assert answer.value == pytest.approx(27, rel=0.1) and answer.range[0] < 27 < answer.range[1]
