import csv
import json
import re
import zipfile

import pytest
from doubles import StubDetector, StubModel, scene, write_raster
from PIL import Image
from web.parts import SlowDetector, drag, encoded, on_screen

from lookdown.datasets.load import load_annotations
from lookdown.imagery import open_picture
from lookdown.models.detectors import by_example

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=20_000)

SIZE = (1200, 800)
CARS = [(100, 200, 160, 230), (300, 300, 360, 330), (570, 385, 630, 415), (900, 600, 960, 630)]
STREET = scene(SIZE, red=CARS)


def add(page, content, name="street.png"):
    expect(page.locator("#suggestions button").first).to_be_attached()
    page.set_input_files("#files", {"name": name, "mimeType": "image/png", "buffer": encoded(content)})


def ready(page):
    expect(page.locator(".leaflet-tile-loaded").first).to_be_visible()
    expect(page.locator("#ask")).to_be_enabled()


def ask(page, question):
    page.fill("#question", question)
    page.click("#ask")


def shown(page):
    return page.locator(".card.selected .answer strong")


def saved(page, button):
    with page.expect_download() as download:
        page.get_by_role("button", name=button, exact=True).click()
    return download.value.path()


def test_upload_ask_draw_correct_and_download(serve, visit, tmp_path):
    path, page = write_raster(tmp_path / "street.tif", STREET), visit(serve())
    add(page, path, "street.tif")
    ready(page)
    page.get_by_role("button", name="How many cars are there?").click()
    expect(shown(page)).to_have_text("4")
    expect(page.locator(".card")).to_contain_text("95% confidence")

    page.click("#tool-region")
    drag(page, SIZE, (50, 150, 700, 500))
    ask(page, "How many cars are there?")
    expect(shown(page)).to_have_text("3")

    page.click("#tool-correct")
    page.mouse.click(*on_screen(page, SIZE, 130, 215))
    expect(shown(page)).to_have_text("2")
    drag(page, SIZE, (800, 100, 860, 130))
    expect(page.locator(".notice")).to_contain_text("outside")
    for box in (missed := (400, 200, 460, 230), (400, 420, 460, 450)):
        drag(page, SIZE, box)
    page.click("#undo")
    expect(shown(page)).to_have_text("3")

    page.reload()  # nothing is lost
    expect(page.locator(".card.selected")).to_contain_text("1 added, 1 removed")
    features = json.loads(saved(page, "GeoJSON").read_text())["features"]
    with open_picture(path) as picture:
        rings = (zip(*one["geometry"]["coordinates"][0], strict=True) for one in features)
        pixels = [picture.georeference.to_pixels(*ring) for ring in rings]
    expected = [pytest.approx(box, abs=3) for box in (CARS[1], missed, CARS[2])]
    assert sorted((min(xs), min(ys), max(xs), max(ys)) for xs, ys in pixels) == expected
    assert {one["properties"]["image"] for one in features} == {"street.tif"}

    zipfile.ZipFile(saved(page, "Annotations")).extractall(tmp_path / "marked")
    (annotation,) = load_annotations(tmp_path / "marked")
    assert sorted(tuple(found.box) for found in annotation.objects) == expected
    assert Image.open(saved(page, "Picture")).size == SIZE


def test_it_works_by_keyboard_at_tablet_width(serve, visit):
    page = visit(serve(), size=(768, 1024))
    add(page, STREET)
    ready(page)
    keys = page.keyboard
    keys.press("/")
    keys.type("How many cars?\n")
    expect(shown(page)).to_have_text("4")
    keys.press("Tab")
    for key in ("c", "n", "Delete"):
        keys.press(key)
    expect(shown(page)).to_have_text("3")
    for key in ("r", "0", "Enter", "Shift+ArrowRight", "Shift+ArrowDown", "Enter"):
        keys.press(key)
        expect(page.locator(".leaflet-pan-anim")).to_have_count(0)
    keys.type("How many cars?\n")
    expect(shown(page)).to_have_text("1")
    assert page.evaluate("document.documentElement.scrollWidth") == 768
    for control in ("#map", "#question", "#save-zip"):
        expect(page.locator(control)).to_be_in_viewport(ratio=0.99)


def test_a_dropped_file_opens_and_a_finger_draws_a_region(serve, visit):
    page = visit(serve(), size=(1024, 768), has_touch=True)
    expect(page.locator("#welcome")).to_be_visible()
    transfer = page.evaluate_handle(
        """(bytes) => {
            const transfer = new DataTransfer();
            transfer.items.add(new File([new Uint8Array(bytes)], "street.png"));
            return transfer;
        }""",
        list(encoded(STREET)),
    )
    page.dispatch_event("#welcome", "drop", {"dataTransfer": transfer})
    ready(page)
    page.tap("#tool-region")
    screen = page.context.new_cdp_session(page)
    for kind, spots in (("Start", [(50, 150)]), ("Move", [(450, 400)]), ("End", [])):
        points = [dict(zip("xy", on_screen(page, SIZE, *spot), strict=True)) for spot in spots]
        screen.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})
    expect(page.locator("#region")).to_be_visible()
    ask(page, "How many cars?")
    expect(shown(page)).to_have_text("2")


def test_a_folder_gives_a_sortable_table(serve, visit, tmp_path):
    (folder := tmp_path / "flight").mkdir()
    for name, count in {"a": 10, "b": 2, "c": 9}.items():
        scene((400, 300), red=[(n * 30, 50, n * 30 + 20, 60) for n in range(count)]).save(
            folder / f"{name}.png"
        )
    (folder / "d.png").write_text("broken")
    page = visit(serve(folder=folder))
    page.check("#all")
    ask(page, "How many cars are there?")
    expect(page.locator("#table-total")).to_contain_text("4 images, 1 unreadable. Sum: 21")
    expect(page.locator("#table-body img")).to_have_count(3)
    page.click("#sort-Answer")
    page.click("#sort-Answer")
    expect(page.locator("#table-body strong")).to_have_text(["10", "9", "2", "No answer"])
    rows = csv.DictReader(saved(page, "CSV").read_text("utf-8-sig").splitlines())
    assert [row["answer"] for row in rows] == ["10", "2", "9", ""]
    page.locator("#table-body").get_by_text("c.png").click()
    expect(shown(page)).to_have_text("9")


def test_a_long_scan_shows_progress_and_can_be_cancelled(serve, visit):
    page = visit(client := serve(detector=(detector := SlowDetector(tile_side=64))))
    add(page, Image.effect_noise((1000, 1000), 20))
    ready(page)
    ask(page, "How many cars?")
    expect(page.locator("#work-text")).to_contain_text(re.compile(r"Scanning: \d+ of 4\d\d"))
    page.click("#cancel")
    client.wait_for_requests(0)
    ask(page, "What is this?")
    expect(shown(page)).to_have_text("A field.")
    assert detector.calls < 300 and page.locator(".notice").count() == 0


def test_marked_examples_are_what_is_counted(serve, visit, monkeypatch):
    given = []

    def detector_of(picture, boxes):
        given.extend(boxes)
        return StubDetector(sees=("blue",))

    monkeypatch.setattr(by_example, "ExampleDetector", detector_of)
    page = visit(serve())
    add(page, scene(SIZE, red=CARS[:1], blue=CARS[1:]))
    ready(page)
    page.click("#tool-examples")
    for box in CARS[:3]:
        drag(page, SIZE, box)
    page.mouse.click(*on_screen(page, SIZE, 130, 215))
    page.fill("#like-name", "cars")
    page.click("#count-like")
    expect(shown(page)).to_have_text("3")
    assert [tuple(box) for box in given] == [pytest.approx(box, abs=3) for box in CARS[1:3]]


def test_text_stays_text_and_reaches_no_other_browser(serve, visit):
    markup = "<img src=x onerror=alert(1)>"
    client = serve(StubModel(markup), partner=StubModel("a lake", "partner"))
    page = visit(client)
    add(page, b"no picture", f"{markup}.png")
    expect(page.locator(".notice")).to_contain_text(f"{markup}.png: not a JPEG")
    add(page, STREET, f"{markup}.png")
    ready(page)
    ask(page, f"What is {markup}")
    expect(page.locator(".opinions b")).to_have_text([markup, "a lake"])
    expect(page.locator(".badge")).to_have_text("unsure")
    assert page.locator("img[src=x]").count() == 0
    other = visit(client)
    expect(other.locator("#welcome")).to_be_visible()
    add(other, STREET)
    ready(other)
    assert other.locator(".card").count() == 0 and markup not in other.inner_text("body")


def test_the_api_docs_need_no_internet(serve, visit):
    expect(visit(serve(), "/docs").get_by_text("/v1/detect").first).to_be_visible()
