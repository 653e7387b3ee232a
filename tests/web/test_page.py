import re
import zipfile

import pytest
from doubles import StubModel, scene, write_raster
from PIL import Image
from web.parts import SlowDetector, drag, encoded, on_screen
from web.using import (
    CARS,
    SIZE,
    STREET,
    add,
    ask,
    ask_all,
    expect,
    ready,
    saved,
    saved_features,
    saved_rows,
    shown,
)

from lookdown.datasets.load import load_annotations
from lookdown.imagery import open_picture


def choose_next(page, key):
    """The corners of the box that is then shown as the current one, to the nearest ten."""
    page.keyboard.press(key)
    if current := page.locator("#map canvas").get_attribute("data-current"):
        return tuple(round(float(edge) / 10) * 10 for edge in current.split(","))
    return choose_next(page, key)  # the boxes are still on their way


def counted(serve, visit, picture=STREET, **options):
    add(page := visit(serve(), **options), picture)
    ready(page)
    ask(page, "How many cars?")
    expect(page.locator("#checked")).to_be_visible()
    return page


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
    page.click("#tool-draw")
    drag(page, SIZE, (800, 100, 860, 130))
    expect(page.locator(".notice")).to_contain_text("outside")
    for box in (missed := (400, 200, 460, 230), (400, 420, 460, 450)):
        drag(page, SIZE, box)
    expect(shown(page)).to_have_text("4")
    expect(page.locator(".notice")).to_have_count(0)
    page.click("#undo")
    expect(shown(page)).to_have_text("3")

    page.reload()  # nothing is lost
    expect(page.locator(".card.selected")).to_contain_text("1 added, 1 removed")
    features = saved_features(page)
    with open_picture(path) as picture:
        rings = (zip(*one["geometry"]["coordinates"][0], strict=True) for one in features)
        pixels = [picture.georeference.to_pixels(*ring) for ring in rings]
    expected = [pytest.approx(box, abs=3) for box in (CARS[1], missed, CARS[2])]
    assert sorted((min(xs), min(ys), max(xs), max(ys)) for xs, ys in pixels) == expected
    assert {one["properties"]["image"] for one in features} == {"street.tif"}
    assert [one["properties"]["drawn_by_hand"] for one in features] == [False, False, True]
    whole, region = saved_rows(page)
    assert (whole["zone"], whole["answer"], region["answer"]) == ("whole image", "4", "3")
    assert region["zone"] == features[0]["properties"]["zone"] and region["zone"].startswith("region ")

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
    for key in ("Escape", "c"):
        keys.press(key)
    choose_next(page, "n")
    keys.press("Delete")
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
    assert [row["answer"] for row in saved_rows(page)] == ["10", "2", "9", "", "21"]
    page.locator("#table-body").get_by_text("c.png").click()
    expect(shown(page)).to_have_text("9")


def test_a_long_scan_shows_progress_and_can_be_cancelled(serve, visit):
    page = visit(client := serve(detector=(detector := SlowDetector(tile_side=64))))
    add(page, Image.effect_noise((1000, 1000), 20))
    ready(page)
    ask(page, "How many cars?")
    expect(page.locator(".work")).to_contain_text(re.compile(r"Scanning: \d+ of 4\d\d"))
    page.get_by_role("button", name="Cancel").click()
    client.wait_for_requests(0)
    ask(page, "What is this?")
    expect(shown(page)).to_have_text("A field.")
    assert detector.calls < 300 and page.locator(".notice").count() == 0


def test_text_stays_text(serve, visit):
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


def test_the_api_docs_need_no_internet(serve, visit):
    expect(visit(serve(), "/docs").get_by_text("/v1/detect").first).to_be_visible()


def test_a_pan_or_a_slip_adds_no_box(serve, visit):
    page = counted(serve, visit, has_touch=True)
    page.click("#tool-correct")
    before = on_screen(page, SIZE, 0, 0)
    drag(page, SIZE, (700, 100, 800, 200))
    assert on_screen(page, SIZE, 0, 0) != before
    expect(page.locator(".leaflet-pan-anim")).to_have_count(0)
    page.click("#fit")
    page.click("#tool-draw")
    screen, (x, y) = page.context.new_cdp_session(page), on_screen(page, SIZE, 700, 100)
    for kind, points in (("Start", [{"x": x, "y": y}]), ("Move", [{"x": x + 8, "y": y + 8}]), ("End", [])):
        screen.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})
    page.click("#tool-correct")
    page.keyboard.down("Shift")
    drag(page, SIZE, (700, 500, 760, 530))
    expect(shown(page)).to_have_text("5")
    page.reload()
    expect(page.locator(".why")).to_contain_text("1 added, 0 removed")


def test_keys_step_through_overlapping_boxes_and_remove_the_current_one(serve, visit):
    outer, inner = (500, 300, 700, 500), (580, 380, 620, 420)
    page = counted(serve, visit, scene(SIZE, red=[outer, CARS[0]], blue=[inner]).copy())
    page.click("#tool-correct")
    seen = [choose_next(page, "n") for _ in range(3)]
    assert sorted(seen) == [CARS[0], outer, inner] and choose_next(page, "p") == seen[1]
    while choose_next(page, "n") != outer:
        pass
    page.keyboard.press("Delete")
    expect(shown(page)).to_have_text("2")
    expect(page.locator("#map canvas")).to_have_attribute("data-current", "")
    page.keyboard.press("Delete")
    assert sorted(choose_next(page, "n") for _ in range(2)) == [CARS[0], inner]


def test_checking_is_for_counts_and_lasts_until_a_change(serve, visit, tmp_path):
    page = counted(serve, visit, write_raster(tmp_path / "a.tif", STREET))
    page.check("#checked")
    expect(page.locator(".badge")).to_have_text("checked")
    page.keyboard.press("d")
    drag(page, SIZE, (700, 100, 760, 130))
    expect(page.locator(".badge")).to_have_text("corrected")
    expect(page.locator("#checked")).not_to_be_checked()
    with page.expect_response("**/entries/*"):
        page.fill("#label", "taxi")
        page.keyboard.press("Enter")
    assert [one["properties"]["label"] for one in saved_features(page)] == ["taxi"] * 5
    ask(page, "Where are the trucks?")
    expect(shown(page)).to_have_text("none found")
    assert page.locator("#checked").count() == 0 and page.is_disabled("#tool-correct")


def test_notes_name_the_pages_own_tools_and_an_empty_download_says_so(serve, visit, tmp_path):
    add(page := visit(serve()), write_raster(tmp_path / "a.tif", STREET))
    ready(page)
    for question in ("How much of the area is snow?", "How many tents?"):
        ask(page, question)
        expect(page.locator(".card.selected")).to_contain_text(question)
    assert "--" not in page.inner_text("#answers") and "with Examples" in page.inner_text(".card.selected")
    page.click("#save-geojson")
    expect(page.locator(".notice")).to_contain_text("Nothing to download: there are no boxes")


DROP = """(files) => {
    const entry = (path, bytes) => ({
        name: path.split("/").at(-1), fullPath: path, isFile: true,
        file: (take) => take(new File([new Uint8Array(bytes)], path.split("/").at(-1))),
    });
    const inside = Object.entries(files).map(([path, bytes]) => entry(path, bytes));
    const folder = { createReader: () => ({ readEntries: (take) => take(inside.splice(0)) }) };
    const dataTransfer = { items: [{ webkitGetAsEntry: () => folder }] };
    dispatchEvent(Object.assign(new Event("drop"), { dataTransfer }));
}"""


def test_a_dropped_folder_keeps_its_paths_and_its_faults_make_one_notice(serve, visit, tmp_path):
    expect((page := visit(serve())).locator("#suggestions button").first).to_be_attached()
    page.evaluate(DROP, {"/flight/notes.txt": [1]})
    expect(page.locator(".notice")).to_contain_text("Nothing was added")
    small = Image.effect_noise((80, 60), 30).convert("RGB")
    files = {f"/flight/day {n}/a.png": encoded(scene((90 + n, 60))) for n in (10, 2)}
    files["/flight/cut.jpg"] = encoded(small, "JPEG")[:-200]
    files["/flight/cut.tif"] = encoded(write_raster(tmp_path / "a.tif", small))[:-200]
    page.evaluate(DROP, {path: list(content) for path, content in files.items()})
    expect(page.locator(".notice")).to_contain_text(
        "2 files were not added. flight/cut.jpg: the image is damaged"
    )
    names = ["flight/day 2/a.png", "flight/day 10/a.png"]
    expect(page.locator("#shelf .name")).to_have_text(names)
    ask_all(page)
    expect(page.locator("#table-body .row")).to_have_text(names)
    expect(page.locator(".notice")).to_have_count(0)


@pytest.mark.parametrize("width", [390, 768])
def test_everything_fits_a_small_screen(serve, visit, width):
    page = counted(serve, visit, size=(width, 800))
    add(page, STREET.rotate(180), f"{'long' * 20}.png")
    expect(page.locator("#scope")).to_be_visible()
    ask_all(page)
    for view in ("table", "survey", "image"):
        page.click(f"#show-{view}")
        page.keyboard.press("c")
        controls = page.locator("button:visible:not(.open), input:visible, td:visible").all()
        edges = [(box := one.bounding_box())["x"] + box["width"] for one in controls]
        assert max(edges) <= width == page.evaluate("document.documentElement.scrollWidth")
    assert (
        page.evaluate("(({ scrollHeight, clientHeight }) => scrollHeight - clientHeight)(answers.parentNode)")
        == 0
    )
