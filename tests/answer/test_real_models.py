"""The default models, with their real weights, on real imagery."""

import pytest

from lookdown import Lookdown


@pytest.fixture(scope="module")
def engine(data):
    return Lookdown()


@pytest.mark.parametrize(
    ("image", "expected"),
    [
        ("ucmerced/test/beach/beach90.jpg", {"Is there a beach?": "yes", "Is there a building?": "no"}),
        ("geotiffs/neon_forest_rgb.tif", {"Is this a forest or a city?": "forest"}),
        (
            "visdrone/images/0000001_02999_d_0000005.jpg",
            {"Is there a car?": "yes", "Is it day or night?": "day"},
        ),
        (
            "dji-exif/DJI_0018.JPG",
            {"How high was the drone?": "39.8 m", "What is the GSD?": "1.72 cm per pixel"},
        ),
    ],
)
def test_answers(engine, data, image, expected):
    assert {answer.question: answer.answer for answer in engine.ask(data / image, expected)} == expected


def test_a_full_car_park_is_counted(engine, data):
    count, presence = engine.ask(
        data / "ucmerced/train/parkinglot/parkinglot19.jpg", ["How many cars?", "Any cars?"]
    )
    assert 60 < count.value < 110 and count.range[0] < count.value < count.range[1]
    assert presence.answer == "yes"
