import json
from dataclasses import replace

import numpy as np
import pytest
from doubles import PAINT, StubDetector, StubSegmenter, scene, write_raster
from photos import drone_photo
from rasterio import Affine
from shapely.geometry import shape
from surveys import car_park, fly, ground, position, view

import lookdown
from lookdown import Box, Detection
from lookdown.imagery.georeference import EARTH

CARS = car_park(200, 180, 23, 4)
PARK = ground((1000, 700), CARS)
LINES = [(x, 220, 0, 0) for x in (300, 480, 660)] + [(x, 400, 3, 183) for x in (660, 480, 300)]
"""The second one's headings are reversed."""


def count_cars(folder, **options):
    return lookdown.ask(folder, "How many cars?", model=None, detector=StubDetector(**options))


def features(answers, folder):
    lookdown.write_geojson(folder / "cars.geojson", answers)
    return json.loads((folder / "cars.geojson").read_text())["features"]


def raster(path, pixels, east):
    return write_raster(path, pixels, transform=Affine(0.1, 0, 5e5 + east, 0, -0.1, 6e6))


def test_pixels_overrule_a_reversed_line_and_each_car_is_once_on_the_map(tmp_path):
    answers = count_cars(fly(tmp_path / "in", PARK, LINES, gps_error=3))
    whole = answers[0].total
    assert (whole.count, whole.unsure, whole.range) == (92, False, (92, 92)) and whole == lookdown.total(
        answers
    )
    assert "overrule" in whole.note and "00003.jpg" in whole.note and "00002.jpg" not in whole.note
    made = features(answers, tmp_path)
    assert sorted(one["properties"]["id"] for one in made) == list(range(1, 93))
    truth = np.array([position(*Box(*car).centre) for car in CARS])
    spots = np.array([shape(one["geometry"]).centroid.coords[0] for one in made])
    assert EARTH.inv(*truth.mean(0), *spots.mean(0))[2] < 3
    assert np.ptp(spots, axis=0) == pytest.approx(np.ptp(truth, axis=0), rel=0.25)
    for about in (one["properties"] for one in made):
        assert about["images"] == [
            one.image for one in answers if about["id"] in [box.id for box in one.boxes]
        ]


def test_photos_with_no_position_are_aligned_in_any_order_and_a_stray_one_is_named(tmp_path):
    stops = [(x, y, 40 * n, None) for n, (x, y, *_) in enumerate(LINES[::2] + LINES[1::2])]
    folder = fly(tmp_path / "in", ground((1000, 700), CARS[20:72]), stops)
    assert count_cars(folder)[0].total.count == 52
    view(ground((500, 400), CARS[:1], seed=1), 250, 200).save(folder / "other.png")
    whole = count_cars(folder)[0].total
    assert (whole.count, whole.unsure, whole.range) == (53, True, (52, 53)) and "other.png" in whole.note


def test_a_photo_with_no_position_is_placed_by_its_neighbours_and_a_wild_fix_is_set_aside(tmp_path):
    folder = fly(tmp_path / "in", PARK, [*LINES[:3], (660, 400, 0, None), (480, 400, 0, 0)])
    drone_photo(folder / "00005.jpg", view(PARK, 300, 400), 46.6, -92.25)
    answers = count_cars(folder)
    assert answers[0].total.count == 92 and "00005.jpg" in answers[0].total.note
    spots = [shape(one["geometry"]).centroid.coords[0] for one in features(answers, tmp_path)]
    assert max(EARTH.inv(*position(485, 290), *spot)[2] for spot in spots) < 35


def test_a_box_that_other_views_do_not_confirm_is_doubtful(tmp_path):
    answers = count_cars(fly(tmp_path / "in", PARK, [(480 + 20 * n, 300, 0, 0) for n in range(5)]))
    count, ghost = answers[0].total.count, Detection(Box(240, 28, 258, 73), "car", 0.9)
    for score, counted in [(0.9, count), (1.0, count + 1)]:  # the second is a person's
        boxes = (*answers[0].boxes, replace(ghost, score=score))
        changed = [replace(answers[0], answer=str(len(boxes)), boxes=boxes, range=None), *answers[1:]]
        whole = lookdown.total(changed)
        assert (whole.count, whole.unsure, whole.range[1]) == (counted, score < 1, count + 1)
        assert sum("doubtful" in one["properties"] for one in features(changed, tmp_path)) == (score < 1)


def test_at_a_seam_neighbours_stay_apart_and_pieces_are_joined(tmp_path):
    buses = [(x, y, x + 25, y + 110) for x in (472, 503) for y in (10, 130, 250)]
    cut = [(x, y, x + 45, y + 18) for x, y in ((478, 400), (460, 425), (495, 450))]
    both = scene((1000, 500), red=buses + cut)
    (folder := tmp_path / "in").mkdir()
    raster(folder / "a.tif", both.crop((0, 0, 500, 500)), 0)
    raster(folder / "b.tif", both.crop((500, 0, 1000, 500)), 50)
    answers = count_cars(folder)
    assert (answers[0].total.count, answers[0].total.sum, answers[0].total.unsure) == (9, 12, False)
    joined = [
        one["properties"]["box"] for one in features(answers, tmp_path) if one["properties"]["images"][1:]
    ]
    assert [x2 - x1 for x1, _, x2, _ in joined] == pytest.approx([45] * 3, abs=0.2)


@pytest.mark.parametrize("step", [337, 489, 500])
def test_a_full_car_park_loses_nothing_where_only_one_picture_covers_it(tmp_path, step):
    whole = scene((1000, 400), red=car_park(10, 20, 32, 6))
    for left in (0, step):
        raster(tmp_path / f"{left}.tif", whole.crop((left, 0, left + 500, 400)), left / 10)
    assert count_cars(tmp_path)[0].total.count == 192


def test_a_logo_does_not_tie_photos_and_a_lower_bound_is_kept(tmp_path):
    for number in range(2):
        drone_photo(tmp_path / f"{number}.jpg", view(PARK, 480, 300), *position(3000 * number, 0)[::-1])
    whole = count_cars(tmp_path, limit=1)[0].total
    assert whole.count == whole.sum > 0 and whole.lower_bound


def test_cover_and_zones_go_by_the_aligned_ground(tmp_path):
    pixels = PARK.copy()
    pixels[60:160, 300:700] = PAINT["blue"]
    folder = fly(tmp_path / "in", pixels, [LINES[0], (480, 220, 0, 180), LINES[2]])
    (water,) = lookdown.segment(folder, "water", segmenter=StubSegmenter())[0].cover_total.classes
    assert (water.area, water.share) == pytest.approx((400, 100 * 400 / (86 * 40)), rel=0.03)
    ring = [position(x, y) for x, y in [(396, 170), (521, 170), (521, 232), (396, 232), (396, 170)]]
    (zones := tmp_path / "zone.geojson").write_text(json.dumps({"type": "Polygon", "coordinates": [ring]}))
    answers = lookdown.ask(
        folder, "How many cars?", within=zones, model=None, detector=StubDetector(sees=["red"])
    )
    assert [one.value for one in answers] == [5, 5, 5] and answers[0].total.count == 5
