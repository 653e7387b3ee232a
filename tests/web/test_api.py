import csv
import io
import json
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import rasterio
from doubles import StubDetector, StubModel, scene, write_raster
from PIL import Image
from web.parts import HeldModel, SlowDetector, about, data_url, encoded, refusal, wait_until

from lookdown import Lookdown
from lookdown.datasets.load import load_annotations
from lookdown.web import tiles

CARS = [(20, 20, 60, 40), (200, 100, 240, 120), (300, 220, 340, 240)]
STREET = scene((400, 300), red=CARS, green=[(100, 200, 110, 220)])


def events(response):
    lines = (line.removeprefix("data: ") for line in response.iter_lines() if line)
    return (json.loads(line) for line in lines if line != "[DONE]")


def result(client, image, question="How many cars are there?", **more):
    *_, last = events(client.ask(image, question, stream=True, **more))
    return {"image": image, "answer": last["result"], "counted": last["counted"]}


def test_ask_and_detect_give_the_engines_json(serve, tmp_path):
    client, engine = serve(), Lookdown(StubModel(), StubDetector())
    path = write_raster(tmp_path / "street.tif", STREET)
    image, named = client.upload(path, "street.tif"), {"image": "street.tif"}
    questions = ["How many cars are there?", "What is this?"]
    expected = [answer.to_dict() | named for answer in engine.ask(path, questions, (0, 0, 250, 150))]
    body = {"image": image, "questions": questions, "region": [0, 0, 250, 150]}
    assert client.post("/v1/ask", json=body).json() == expected
    assert expected[0]["answer"] == "2"
    assert client.ask(image, "Which?", choices=["blue", "red"]).json()["answer"] == "red"
    found = client.post("/v1/detect", json={"image": image, "classes": ["person"]}).json()
    assert found == engine.detect(path, "person").to_dict() | named
    assert {"/v1/ask", "/v1/detect", "/health"} <= set(client.get("/openapi.json").json()["paths"])


def test_a_turned_photo_is_upright_on_every_route(serve):
    exif = Image.Exif()
    exif[0x0112] = 6
    photo = encoded(scene((60, 40), red=[(0, 0, 16, 16)]), "JPEG", exif=exif, quality=100, subsampling=0)
    client = serve(model := StubModel())
    info = client.send_file(photo).json()
    assert (info["width"], info["height"]) == (40, 60)
    for image in (info["id"], data_url(photo)):
        assert [found["box"] for found in client.ask(image).json()["boxes"]] == [[24, 0, 40, 16]]
    client.openai().chat.completions.create(model="any", messages=[about(photo, "Describe it.")])
    tile = Image.open(io.BytesIO(client.get(f"/v1/images/{info['id']}/tiles/0/0/0").content))
    for seen in (model.calls[-1][0], tile):
        assert seen.getpixel((35, 4))[0] > 240 > seen.getpixel((4, 4))[0]


def test_a_dji_mpo_is_one_photo(serve):
    photo = encoded(STREET, "MPO", save_all=True, append_images=[STREET.resize((160, 120))], quality=100)
    client = serve()
    info = client.send_file(photo, "DJI_0001.JPG").json()
    assert (info["width"], info["height"]) == (400, 300)
    assert [client.ask(image).json()["answer"] for image in (info["id"], data_url(photo))] == ["3", "3"]


def test_waiting_questions_about_one_image_share_a_pass_and_nothing_else(serve):
    client = serve(model := HeldModel())
    ids = [client.upload(STREET, f"{number}.png") for number in range(6)]
    with ThreadPoolExecutor(8) as pool:
        pool.submit(client.ask, data_url(scene((64, 64))), "What is this?")
        assert model.entered.wait(30)
        colours = ["red", "blue"] * 3
        asked = [pool.submit(client.ask, key, f"Is it {colours[n]} {n}?") for n, key in enumerate(ids)]
        client.wait_for_requests(7)
        assert client.get(f"/v1/images/{ids[0]}/tiles/0/0/0").is_success  # while the model is busy
        model.gate.set()
    answers = [future.result().json() for future in asked]
    assert [(one["image"], one["answer"]) for one in answers] == [
        (f"{number}.png", "no" if number % 2 else "yes") for number in range(6)
    ]
    assert [len(prompts) for _, prompts in model.calls] == [1, 6]


def test_one_clients_mistake_in_a_batch_fails_nobody_else(serve):
    client = serve(model := HeldModel())
    mine, theirs = client.upload(STREET, "mine.png"), client.upload(STREET, "theirs.png")
    with ThreadPoolExecutor(3) as pool:
        pool.submit(client.ask, mine, "What is this?")
        assert model.entered.wait(30)
        bad, good = (
            pool.submit(client.ask, theirs, region=[900, 900, 999, 999]),
            pool.submit(client.ask, mine),
        )
        client.wait_for_requests(3)
        model.gate.set()
    assert good.result().json()["answer"] == "3"
    assert refusal(bad.result(), 400).startswith("theirs.png: region 900,900,999,999 is outside")


@pytest.mark.parametrize("stream", [True, False])
def test_closing_the_connection_cancels_a_scan(serve, stream):
    client = serve(detector=(detector := SlowDetector(tile_side=64)))
    noise = Image.effect_noise((1000, 1000), 20)  # about 400 tiles
    body = {"image": client.upload(noise), "question": "How many cars?", "stream": stream}
    if stream:
        with client.stream("POST", "/v1/ask", json=body) as response:
            progress = next(events(response))["progress"]
            assert (progress["what"], progress["done"]) == ("Scanning", 1) and progress["total"] >= 400
    else:
        with pytest.raises(Exception, match="timed out"):
            client.post("/v1/ask", json=body, timeout=0.5)
    assert client.ask(data_url(STREET), "What is this?").json()["answer"] == "A field."
    assert detector.calls < 100


@pytest.mark.parametrize("overviews", [False, True])
def test_tiles_show_a_mosaic_in_place_at_every_level(serve, tmp_path, monkeypatch, overviews):
    monkeypatch.setattr(tiles, "_NEEDS_OVERVIEWS", 1_000_000)
    pixels = np.moveaxis(np.array(scene((4501, 2303), red=[(4000, 2000, 4200, 2200)])), -1, 0).copy()
    pixels[:, :400, :400] = 0
    (folder := tmp_path / "maps").mkdir()
    path = write_raster(folder / "big.tif", pixels, nodata=0, tiled=True)
    if overviews:
        with rasterio.open(path, "r+") as dataset:
            dataset.build_overviews([2, 4, 8])
    client, before = serve(folder=folder), path.read_bytes()

    def colour(level, x, y):
        (column, x), (row, y) = divmod(x >> level, 512), divmod(y >> level, 512)
        content = client.get(f"/v1/images/big.tif/tiles/{level}/{column}/{row}").content
        return pytest.approx(Image.open(io.BytesIO(content)).getpixel((x, y)), abs=25)

    for level in range(5):
        assert colour(level, 4100, 2100) == (255, 0, 0)
        assert colour(level, 3950, 1950) == (90, 110, 80)
        assert colour(level, 200, 200) == (20, 24, 31)
    assert "outside" in refusal(client.get("/v1/images/big.tif/tiles/0/9/0"), 404)
    assert len(list(client.scratch.iterdir())) == (not overviews)
    assert [*folder.iterdir()] == [path] and path.read_bytes() == before


def test_names_questions_and_answers_stay_text_in_csv(serve):
    client = serve(StubModel("@SUM(1)"))
    results = [result(client, client.upload(STREET, "=1+1.png"), "+what is this")]
    text = client.post("/v1/export/csv", json={"results": results}).content.decode("utf-8-sig")
    assert list(csv.reader(io.StringIO(text)))[1][:3] == ["'=1+1.png", "'+what is this", "'@SUM(1)"]


def test_geojson_needs_a_position_and_a_picture_does_not(serve):
    client = serve()
    body = {"results": [result(client, client.upload(STREET))]}
    assert refusal(client.post("/v1/export/geojson", json=body), 400).startswith("a.png: GeoJSON needs")
    drawn = Image.open(io.BytesIO(client.post("/v1/export/jpg", json=body).content))
    assert np.abs(np.subtract(drawn.getpixel((220, 99)), STREET.getpixel((220, 99)), dtype=int)).max() > 60
    wait_until(lambda: len(list(client.scratch.iterdir())) == 1)


def test_annotations_say_where_nobody_looked(serve, tmp_path):
    client = serve()
    first, second = client.upload(STREET, "../a.png"), client.upload(STREET.rotate(180), "a.png")
    results = [
        result(client, first, region=[0, 0, 250, 150]),
        result(client, first, "How many cars are on the left?"),  # overlaps the one before
        result(client, second, "How many people are there?"),
    ]
    content = client.post("/v1/export/zip", json={"results": results}).content
    zipfile.ZipFile(io.BytesIO(content)).extractall(tmp_path / "marked")
    people, cars = sorted(load_annotations(tmp_path / "marked"), key=lambda one: len(one.objects))
    assert sorted((found.label, found.box) for found in cars.objects) == [("car", box) for box in CARS[:2]]
    assert [(crowd.label, crowd.box) for crowd in cars.crowds] == [
        ("car", (250, 0, 400, 150)),
        ("car", (200, 150, 400, 300)),
        ("person", (0, 0, 400, 300)),
    ]
    assert [(crowd.label, crowd.box) for crowd in people.crowds] == [("car", (0, 0, 400, 300))]


def test_a_conditional_count_is_not_filed_under_the_plain_class(serve):
    client = serve()
    assert result(client, data_url(STREET), "How many red cars are there?")["counted"]["label"] == "red car"
    assert result(client, data_url(STREET), "Is there a car?")["counted"] is None


def test_a_total_counts_what_two_images_share_once(serve, tmp_path):
    client = serve()
    paths = [write_raster(tmp_path / f"{n}.tif", STREET, tiled=bool(n)) for n in range(2)]
    results = [result(client, client.upload(path)) for path in paths]
    assert [client.post("/v1/total", json={"results": results}).json()[k] for k in ("count", "sum")] == [3, 6]
    results.append(result(client, client.upload(STREET, "plain.png")))
    assert client.post("/v1/total", json={"results": results}).json()["note"].startswith("plain.png has no")
