import base64
import io
import json
import math
import re

import numpy as np
import pytest
import rasterio
from doubles import StubDetector, StubModel, scene, write_raster
from markupsafe import Markup
from photos import drone_photo
from PIL import Image

import lookdown
from lookdown.answer.situation_report import situation_report
from lookdown.core.answers import Total

CARS = [(10, 10, 40, 30), (150, 50, 190, 70)]
QUESTION = "How many cars are there?"


def ask(path, *questions, scores=None, **options):
    models = {"model": StubModel(), "detector": StubDetector(scores=scores)}
    return lookdown.ask(path, *questions or [QUESTION], **models, **options)


def section(page, heading):
    return Markup(page.partition(f"<h2>{heading}")[2].partition("<h2>")[0]).striptags()


def dots(page):
    paths = "".join(re.findall(r'class="dots" d="([^"]*)"', page))
    return np.array(re.findall(r"M([\d.]+),([\d.]+)", paths), dtype=float)


def at(east):
    return {"transform": rasterio.Affine(0.1, 0, 500_000 + east, 0, -0.1, 6_000_000)}


def write_zones(path, **edges):
    features = [
        {
            "type": "Feature",
            "properties": {"name": name},
            "geometry": {
                "type": "Polygon",
                "coordinates": [
                    [[500_000 + x, 6_000_000 - y] for x, y in [(a, 0), (b, 0), (b, 10), (a, 10), (a, 0)]]
                ],
            },
        }
        for name, (a, b) in edges.items()
    ]
    crs = {"type": "name", "properties": {"name": "EPSG:32633"}}
    path.write_text(json.dumps({"type": "FeatureCollection", "crs": crs, "features": features}))
    return path


@pytest.fixture
def strip(tmp_path):
    """Three cars, of which both pictures show the middle one, and one near miss."""
    (folder := tmp_path / "strip").mkdir()
    write_raster(folder / "a.tif", scene((200, 100), red=CARS, blue=[(60, 60, 90, 80)]), **at(0))
    write_raster(folder / "b.tif", scene((200, 100), red=[(50, 50, 90, 70), (150, 10, 180, 30)]), **at(10))
    return folder


def test_the_map_has_north_up_a_true_scale_and_the_dots_on_their_objects(tmp_path):
    # Flying east, the top of the photo is east. The cars are 20 m apart along that line.
    cars = scene((500, 400), red=[(240, 90, 260, 110)], blue=[(240, 290, 260, 310)])
    photo = drone_photo(tmp_path / "a.jpg", cars, GimbalYawDegree="+90.00")
    page = situation_report(ask(photo))
    west, east = sorted(dots(page).tolist())
    length, metres = re.search(r'class="scale" d="M10,19v6h([\d.]+).*\n.*>(\d+) m<', page).groups()
    assert math.dist(west, east) / float(length) * int(metres) == pytest.approx(20, abs=0.1)
    assert west[1] == pytest.approx(east[1], abs=0.5)
    background = Image.open(io.BytesIO(base64.b64decode(re.search(r'href="data:[^,]*,([^"]*)', page)[1])))
    colours = [background.getpixel((round(2 * x), round(2 * y))) for x, y in (east, west)]
    assert colours == [pytest.approx((255, 0, 0), abs=20), pytest.approx((0, 0, 255), abs=20)]
    assert "46.50000° N, 92.25000° W" in page and not re.search(r'(src|href)="(?!data:)', page)


def test_a_total_counts_shared_objects_once_and_says_what_was_checked(strip):
    answers = ask(strip, scores={"blue": 0.45})
    page = situation_report(answers, checked=answers[1:])
    assert "3 range 3 to 4 unsure 1 of 2 answers checked by a person" in section(page, "Unsure findings")
    assert "a.tif" in section(page, "Unsure answers") and "b.tif" not in section(page, "Unsure answers")
    assert f"b.tif {QUESTION} 2 checked by a person" in section(page, "Sure answers")
    assert page.count('alt="A close-up"') == 4 and str(strip) not in page
    given = situation_report(answers, totals={QUESTION: Total(4, 4, False, "", range=(4, 5))})
    assert f"{QUESTION} 4 range 4 to 5" in section(given, "Findings") and "No answer was checked" in given


def test_each_zone_has_a_row_and_overlapping_ones_are_not_added_up(strip, tmp_path):
    zones = write_zones(tmp_path / "z.json", **{"<West>": (0, 5), "East": (12, 30), "Far": (90, 99)})
    lookdown.write_report(report := tmp_path / "r.html", ask(strip, within=zones), zones)
    page = report.read_text("utf-8")
    assert re.search("<West> 1 .*East 2 .*Far in no picture", section(page, "Zones"))
    assert "all zones 3 unsure Without 1 of the 3 zones" in section(page, "Unsure findings")
    assert page.count('class="zone"') == 2 and "<West>" not in page
    write_zones(zones, West=(0, 20), East=(12, 30))
    lookdown.write_report(report, ask(strip, within=zones), zones)
    assert "all zones" not in report.read_text("utf-8")


def test_what_is_unknown_unplaced_or_unreadable_is_never_a_number(strip):
    scene((200, 100), red=CARS).save(strip / "plain.png")
    (strip / "broken.jpg").write_bytes(b"no picture")
    page = situation_report(ask(strip, QUESTION, "How many tents?"))
    assert f"{QUESTION} unknown" in (doubted := section(page, "Unsure findings"))
    assert "How many tents? unknown" in doubted and str(strip) not in page
    assert re.search(
        r"plain.png. The file has no map .* broken.jpg \(unreadable\)", section(page, "Not on a map")
    )


def test_regions_stay_apart_and_far_pictures_get_their_own_maps(strip):
    write_raster(strip / "far.tif", scene((200, 100), yellow=CARS), **at(90_000))
    page = situation_report(lookdown.detect(strip, detector=StubDetector()))
    assert re.search("car 4 .*truck 2", section(page, "Findings")) and page.count("<svg") == 2
    (whole,), (part,) = ask(strip / "a.tif"), ask(strip / "a.tif", region=(0, 0, 50, 50))
    page = situation_report([whole, part])
    assert f"{QUESTION} 3 {QUESTION} pixels 0, 0, 50, 50 1" in section(page, "Findings")


def test_a_range_is_in_the_unit_that_was_asked_for(strip):
    (answer,) = ask(strip / "b.tif", "How long is the largest car in feet?")
    low, high = re.search(r"range (\S+) to (\S+) ft", situation_report([answer])).groups()
    assert [float(low), float(high)] == pytest.approx(np.array(answer.range) / 0.3048, rel=0.01)


def test_the_range_of_roughly_placed_photos_does_not_trust_their_merge(tmp_path):
    for name, latitude in {"a": 46.5, "b": 46.5, "far": 46.51}.items():
        drone_photo(tmp_path / f"{name}.jpg", scene((200, 100), red=CARS), latitude)
    assert f"{QUESTION} 4 range 4 to 6 unsure" in section(situation_report(ask(tmp_path)), "Unsure findings")


def test_its_reader_is_told_of_no_options(tmp_path):
    page = situation_report(ask(write_raster(tmp_path / "a.tif", scene((99, 99))), "How many trees?"))
    assert "No detector at hand finds trees." in page and "--like" not in page
