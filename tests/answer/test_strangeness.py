from dataclasses import replace

import pytest
from doubles import StubDetector, scene

from lookdown import Lookdown
from lookdown.perceive.detected_layer import UNFAMILIAR


class StartledByGreen(StubDetector):
    def detect(self, tile, labels, min_score):
        result = super().detect(tile, labels, min_score)
        return replace(
            result, strangeness=3 if any(one.label == "person" for one in result.detections) else 0.5
        )


@pytest.mark.parametrize(("strange_tiles", "doubted"), [(0, False), (1, False), (3, True)])
def test_a_picture_is_doubted_when_much_of_it_is_unfamiliar(strange_tiles, doubted):
    people = [(x, 50, x + 10, 60) for x in (200, 650, 1100)[:strange_tiles]]
    cars = [(x, y, x + 40, y + 20) for x in (200, 650, 1100) for y in (100, 800)]
    image, engine = scene((1300, 900), red=cars, green=people), Lookdown(None, StartledByGreen())
    for result in (*engine.ask(image, ["How many cars?", "Is there a truck?"]), engine.detect(image, "car")):
        assert (result.unsure, UNFAMILIAR in (result.note or "")) == (doubted, doubted)
