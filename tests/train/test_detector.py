import json

import numpy as np
import pytest
from doubles import write_raster
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps
from train import samples

import lookdown
from lookdown import Box, Lookdown
from lookdown.core.boxes import corners, ious
from lookdown.datasets.annotations import Annotation, Object
from lookdown.evaluate.metrics.detection import Matches
from lookdown.perceive.detected_layer import UNFAMILIAR
from lookdown.train.detection import fitting
from lookdown.train.detection.chips import chips_of
from lookdown.train.detection.crops import Cropper
from lookdown.train.detection.labelled_pictures import PictureLabeller
from lookdown.train.detection.loss import targets_of


def config_of(result):
    return json.loads((result.folder / "config.json").read_text())["model"]


def test_from_a_labelled_folder_to_counts_on_a_large_picture(train, tmp_path):
    data = samples.yolo_folder(tmp_path / "data", size=(256, 256), side=28)
    result = train("detector", tmp_path / "model", data, steps=120, learning_rate=0.01)
    assert (config_of(result)["zoom"], config_of(result)["object_sizes"]["car"]) == (0.5, 28)
    image, things = samples.dotted(99, (2600, 2000), 28)
    cars = corners([box for kind, box in things if kind == 0])
    (answer,) = Lookdown(None, result.folder).ask(image, "How many cars are there?")
    assert int(answer.answer) == pytest.approx(len(cars), rel=0.03) and len(cars) > 200
    assert "In validation" not in (answer.note or "") and UNFAMILIAR not in (answer.note or "")
    own = image.crop((0, 0, 500, 500))
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (300, 300, 3), np.uint8))
    cut_off = own.crop((0, 0, 1000, 500))  # black, as a mosaic is where it has no data
    found = [Lookdown(None, result.folder).detect(one) for one in (own, cut_off, noise, ImageOps.invert(own))]
    assert [UNFAMILIAR in (one.note or "") for one in found] == [False, False, True, True]
    assert (ious(cars, corners([found.box for found in answer.boxes])).max(1) > 0.5).mean() > 0.97
    scores = lookdown.eval(data, tmp_path / "run", detector=result.folder)
    assert scores["by_task"]["detection"]["ap50"] > 90


def test_a_detector_that_failed_validation_is_never_sure(train, tmp_path):
    engine = Lookdown(None, train("detector", tmp_path, steps=1).folder)
    image = samples.dotted(99)[0]
    for result in (
        *engine.ask(image, ["How many cars are there?", "Is there a tent?"]),
        engine.detect(image),
    ):
        assert result.unsure and "In validation" in result.note


def test_one_mosaic_with_points_is_enough(train, tmp_path):
    image, things = samples.dotted(0, (600, 400))
    (tmp_path / "data").mkdir()
    write_raster(tmp_path / "data" / "site.tif", image)
    with lookdown.imagery.open_picture(tmp_path / "data" / "site.tif") as picture:
        places = [picture.georeference.to_lonlat(*Box(*box).centre) for kind, box in things if kind == 1]
        resolution = max(picture.georeference.resolution(300, 200))
    points = [{"type": "Point", "coordinates": np.ravel(place).tolist()} for place in places]
    features = [{"type": "Feature", "properties": {"class": "tent"}, "geometry": one} for one in points]
    collection = {"type": "FeatureCollection", "features": features}
    (tmp_path / "data" / "site.geojson").write_text(json.dumps(collection))
    result = train("detector", tmp_path / "model", tmp_path / "data", steps=120, learning_rate=0.01)
    assert result.score > 90 and result.figures["tent"]["objects"] < len(points) / 3
    assert config_of(result)["ground_resolution"] == pytest.approx(resolution)


def scene_of(tmp_path, image, *annotations):
    image.save(tmp_path / "a.png")
    made = [Annotation(str(tmp_path / "a.png"), **fields) for fields in annotations]
    return PictureLabeller(made).scene(made[0])


@pytest.fixture(scope="module")
def cropper(tmp_path_factory):
    image, objects = Image.new("RGB", (300, 200)), []
    for box in [(20, 30, 60, 50), (150, 100, 170, 150), (270, 170, 300, 200)]:
        image.paste("white", box)
        objects.append(Object("car", *box))
    scene = scene_of(tmp_path_factory.mktemp("crops"), image, {"objects": objects, "exhaustive": True})
    return Cropper(list(chips_of(scene, 0.8)), pictures=1)


@given(st.integers(0, 10**6))
def test_boxes_follow_their_pixels_through_every_change(cropper, seed):
    crop = cropper.draw(np.random.default_rng(seed))
    bright = np.asarray(crop.image.convert("L")) > 130
    for x1, y1, x2, y2 in crop.marks.boxes.round().astype(int):
        assert bright[y1:y2, x1:x2].mean() > 0.75
    for x1, y1, x2, y2 in np.concatenate([crop.marks.boxes, crop.marks.unknown]).round().astype(int):
        bright[max(y1 - 2, 0) : y2 + 2, max(x1 - 2, 0) : x2 + 2] = False
    assert not bright.any()


def test_what_nobody_labelled_is_not_taught_as_empty(tmp_path):
    cars = {"objects": [Object("car", 8, 8, 16, 16)], "source": "cars", "exhaustive": True}
    people = {"objects": [Object("person", 0, 0, 4, 4)], "source": "people", "exhaustive": True}

    def known(fields):
        marks = scene_of(tmp_path, Image.new("RGB", (64, 64)), fields, people).marks
        return targets_of([marks], 64).known[0]

    assert known(cars)[..., 0].all() and not known(cars)[..., 1].any()
    for doubt in (
        {"ignored": [Box(40, 40, 64, 64)]},
        {"crowds": [Object("car", 40, 40, 64, 64)]},
        {"uncounted": ("car",)},
        {"exhaustive": False},
    ):
        assert known(cars | doubt)[:6, :6, 0].all() and not known(cars | doubt)[10:, 10:, 0].any()


def test_each_class_gets_its_own_threshold():
    def images(true, false):
        return [Matches(np.array([true] * 3 + [false] * 2), np.array([True] * 3 + [False] * 2), 3)] * 50

    faint, bold, unseen = fitting.judge_classes([images(0.4, 0.15), images(0.85, 0.6), []])
    assert 0.15 < faint.threshold <= 0.4 and 0.6 < bold.threshold <= 0.85
    assert (faint.exact, bold.mean_error, unseen.objects) == (100, 0, 0)
