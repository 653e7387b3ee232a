import base64

import pytest
import rasterio
import tiny
from doubles import StubDetector, scene, write_raster
from pyproj import Transformer
from web.parts import drag, on_screen, refusal
from web.using import add, ask, expect, ready, saved, saved_features, shown

SIZE = (400, 300)
SHORE = scene(SIZE, blue=[(0, 0, 100, 300)], red=[(20, 20, 60, 40), (300, 220, 340, 240)])


def zone(name, x1, x2):
    to_degrees = Transformer.from_crs(32633, 4326, always_xy=True).transform
    ring = [
        to_degrees(5e5 + x / 10, 6e6 - y / 10) for x, y in [(x1, 0), (x2, 0), (x2, 300), (x1, 300), (x1, 0)]
    ]
    return {
        "type": "Feature",
        "properties": {"Name": name},
        "geometry": {"type": "Polygon", "coordinates": [ring]},
    }


def test_the_api_segments_and_gives_a_row_for_each_zone(serve, tmp_path):
    client = serve(detector=StubDetector(sees=["red"]))
    image = client.upload(write_raster(tmp_path / "shore.tif", SHORE), "shore.tif")
    cover = client.post("/v1/segment", json={"image": image, "classes": ["water"], "mask": "tif"}).json()
    with rasterio.MemoryFile(base64.b64decode(cover["mask"].partition(",")[2])) as file, file.open() as mask:
        assert cover["value"] == pytest.approx(100 * mask.read(1).mean()) == pytest.approx(24.3, abs=0.3)
    body = {
        "image": image,
        "within": {"type": "FeatureCollection", "features": [zone("west", 0, 200), zone("", 200, 400)]},
    }
    answers = client.post(
        "/v1/ask", json=body | {"questions": ["What share is water?", "How many cars?"]}
    ).json()
    assert [(one["zone"], round(one["value"])) for one in answers] == [
        ("west", 49),
        ("west", 1),
        (2, 0),
        (2, 1),
    ]
    assert [
        len(one["boxes"]) for one in client.post("/v1/detect", json=body | {"classes": ["car"]}).json()
    ] == [1, 1]
    for wrong in ({}, {"features": 3}, {"features": [None]}, {"type": "Point", "coordinates": [0, 0]}):
        assert "within" in refusal(client.post("/v1/segment", json=body | {"within": wrong}), 400)


def test_the_page_shows_cover_and_follows_each_mark(serve, visit, tmp_path):
    page = visit(serve(segmenter=tiny.first_guess(tmp_path / "guess")))
    add(page, write_raster(tmp_path / "shore.tif", SHORE), "shore.tif")
    ready(page)
    page.click("#tool-ground")
    drag(page, SIZE, (50, 100, 50, 280))
    page.check("#ground-not")
    page.mouse.click(*on_screen(page, SIZE, 250, 150))
    expect(page.locator("#legend")).to_contain_text("water 2")
    ask(page, "How many square metres are flooded?")
    expect(shown(page)).to_contain_text("m2")
    assert float(shown(page).inner_text().split()[0]) == pytest.approx(300, abs=20)
    expect(page.locator("img.cover")).to_have_count(1)
    assert {one["properties"]["label"] for one in saved_features(page)} == {"flooded ground"}
    with rasterio.open(saved(page, "Mask")) as mask:
        assert mask.read(1)[150, [50, 250]].tolist() == [1, 0]
