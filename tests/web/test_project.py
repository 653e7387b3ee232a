"""Nobody's work is lost."""

import hashlib
import json
import os
import re
import sqlite3
from contextlib import closing, contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest
import rasterio
from doubles import StubDetector, scene, write_raster
from reliability.processes import started
from web.parts import SlowDetector, drag, encoded, on_screen, refusal, serve_stubs, wait_until
from web.using import (
    CARS,
    SIZE,
    STREET,
    add,
    ask_all,
    expect,
    open_image,
    ready,
    saved,
    saved_features,
    saved_rows,
    shown,
)

from lookdown import LookdownError
from lookdown.store.project import Project
from lookdown.store.project_choice import project_for
from lookdown.web.pictures import File


@pytest.fixture
def flight(tmp_path):
    """Three pictures in a row, with 4, 2 and 1 cars. The first two share one."""
    (folder := tmp_path / "flight").mkdir()
    for name, east, cars in (
        ("a", 0, CARS),
        ("b", 80, [(100, 600, 160, 630), CARS[2]]),
        ("c", 300, CARS[:1]),
    ):
        place = rasterio.Affine(0.1, 0, 500_000 + east, 0, -0.1, 6_000_000)
        write_raster(folder / f"{name}.tif", scene(SIZE, red=cars), transform=place)
    return folder


@contextmanager
def running(folder, port=0):
    """A server in a process of its own, which is killed at the end."""
    with started(serve_stubs, (folder, port)) as (_, errors):
        found = next(filter(None, (re.search(r"(http://[^/]+:(\d+))(\S+)", line) for line in errors)))
        yield SimpleNamespace(url=found[1], port=int(found[2]), link=found[3])


def draw(page, *boxes):
    page.click("#tool-correct")
    page.click("#tool-draw")
    for box in boxes:
        drag(page, SIZE, box)


def total(page):
    return page.locator("#table-total b")


def test_two_tabs_corrections_outlive_a_kill_and_a_move_and_every_download_agrees(visit, flight):
    with running(flight) as server:
        first = visit(server)
        ask_all(first)
        expect(total(first)).to_contain_text("Total on the ground: 6")
        first.click("#show-image")
        second = visit(server, beside=first)
        for tab in (second, first):
            open_image(tab, "a.tif")
        draw(first, (100, 500, 160, 530), (300, 500, 360, 530), (500, 600, 560, 630))
        expect(shown(second)).to_have_text("7")
        second.bring_to_front()
        second.check("#checked")
        expect(first.locator(".badge")).to_have_text("checked")
        open_image(second, "b.tif")
        second.click("#tool-correct")
        second.mouse.click(*on_screen(second, SIZE, 600, 400))
        expect(shown(second)).to_have_text("1")
        open_image(first, "c.tif")
        draw(first, (700, 500, 760, 530))
        expect(shown(first)).to_have_text("2")
    expect(first.locator("#offline")).to_contain_text("does not answer")

    moved = flight.rename(flight.with_name("flight, day 1"))
    (moved / "c.tif").rename(moved / "d.tif")
    os.utime(moved / "a.tif", (0, 0))
    with running(moved, server.port) as again:
        expect(first.locator("#title")).to_contain_text("d.tif")
        second.reload()
        expect(second.locator("#title")).to_contain_text("b.tif")
        (page := visit(again)).click("#show-table")
        expect(page.locator("#table-body strong")).to_have_text(["7", "1", "2"])
        expect(page.locator("#table-body .badge")).to_have_text(["checked", "corrected", "corrected"])
        expect(total(page)).to_contain_text("Total on the ground: 9")
        rows = [(row["image"], row["answer"]) for row in saved_rows(page)]
        assert rows == [("a.tif", "7"), ("b.tif", "1"), ("d.tif", "2"), ("Total on the ground", "9")]
        features = [one["properties"] for one in saved_features(page)]
        assert (len(features), sum(one["drawn_by_hand"] for one in features)) == (9, 4)
        report = saved(page, "Report").read_text()
        page.click("#show-survey")
        expect(page.locator("#ground .spot")).to_have_text(["7", "1", "2"])
        page.locator("#ground .spot").last.click()
        expect(page.locator("#title")).to_contain_text("d.tif")
    (page := page.context.new_page()).set_content(report)
    text = " ".join(page.inner_text("body").split())
    assert "How many cars are there? 9 " in text and "1 of 3" in text and str(moved) not in report


def test_uploads_and_an_unfinished_scan_outlive_a_kill_and_a_closed_tab(visit):
    with running(None) as server:
        page = visit(server)
        expect(page.locator("#suggestions button").first).to_be_attached()
        pictures = [encoded(scene((200 + n, 300), red=CARS[:1])) for n in range(16)]
        page.set_input_files(
            "#files", [{"name": f"{n}.png", "mimeType": "", "buffer": one} for n, one in enumerate(pictures)]
        )
        expect(page.locator("#shelf li")).to_have_count(16)
        ask_all(page)
        expect(page.locator(".work")).to_be_visible()
    page.close()
    with running(None) as server:
        (page := visit(server)).click("#show-table")
        expect(total(page)).to_contain_text("Sum: 16")
        expect(page.locator("#table-body img").first).to_be_visible()


def test_every_table_stays_and_asking_again_does_only_what_is_new(serve, visit, flight):
    page = visit(serve(detector=(detector := SlowDetector(tile_side=1200)), folder=flight))
    ask_all(page)
    expect(total(page)).to_contain_text(": 6")
    page.locator("#table-body").get_by_text("c.tif").click()
    ready(page)
    draw(page, (700, 500, 760, 530))
    expect(shown(page)).to_have_text("2")
    detector.tile_side = 64
    ask_all(page, "How many trucks?")
    page.get_by_role("button", name="Cancel").click()
    expect(page.locator("#table-total")).to_contain_text("0 of 3 images")
    page.locator(".card .question").last.click()
    expect(total(page)).to_contain_text(": 7")

    add(page, STREET, "unplaced.png")
    expect(page.locator("#title")).to_contain_text("unplaced.png")
    detector.tile_side, detector.calls = 1200, 0
    ask_all(page)
    expect(total(page)).to_contain_text("Sum: 12")
    assert detector.calls == 1 and page.locator(".card").count() == 2
    assert [bool(one["geometry"]) for one in saved_features(page)] == [True] * 8 + [False] * 4
    expect(page.locator(".notice")).to_contain_text("no position: the boxes of unplaced.png")
    page.get_by_role("button", name="Remove unplaced.png").click()
    expect(total(page)).to_contain_text("Total on the ground: 7")


def test_the_project_needs_the_link_and_can_be_deleted(serve, visit, flight):
    page = visit(client := serve(folder=flight))
    add(page, STREET)
    expect(page.locator("#title")).to_contain_text("street.png")
    ask_all(page, "Is there a zebra?")
    expect(page.locator("#table-body tr")).to_have_count(4)
    (upload,) = client.project.uploads.iterdir()
    for path in ("/project", f"/project/v1/images/{upload.name}/thumbnail", "/project/download/csv?table=1"):
        assert refusal(client.get(path), 401)
    assert refusal(client.ask(upload.name), 404) and client.ask("a.tif").json()["answer"] == "4"
    for path in ("/", "/?token=wrong"):
        expect(visit(client, path).locator("p")).to_contain_text("Open the whole link")

    client.get(client.link)
    assert "another project" in refusal(
        client.delete("/project", headers={"Lookdown-Project": "earlier"}), 409
    )
    page.on("dialog", lambda dialog: dialog.accept())
    page.click("#menu-button")
    page.click("#delete")
    expect(page.locator("#shelf .name")).to_have_text(["a.tif", "b.tif", "c.tif"])
    assert page.locator(".card").count() == 0 and not upload.exists()
    assert b"zebra" not in (client.project.folder / "project.sqlite").read_bytes()


KEEP = """(entries) => new Promise((resolve) => {
    const opening = indexedDB.open("lookdown", 1);
    opening.onupgradeneeded = () => {
        const store = opening.result.createObjectStore("entries", { keyPath: "key" });
        entries.forEach((entry) => store.put(entry));
    };
    opening.onsuccess = () => resolve(opening.result.close());
})"""


def test_what_a_browser_kept_with_0_2_0_is_imported_once(serve, visit, flight):
    """The file is what that version's page stored, but for versions, which go by path and time."""
    kept = json.loads(Path(__file__).with_name("kept_by_0.2.0.json").read_text())
    for entry in kept:
        if (path := flight / entry["answer"]["image"]).exists():
            entry["version"] = File.on_disk(path, "").version
        elif path.suffix == ".png":
            entry["version"] = hashlib.sha256(encoded(STREET)).hexdigest()
    elsewhere = kept[0] | {"key": 1, "version": "0" * 32}
    page = visit(client := serve(folder=flight), "/health")
    page.evaluate(KEEP, [*kept, elsewhere])
    page.goto(client.url + client.link)
    expect(page.locator(".notice")).to_contain_text(f"{len(kept)} answers from this browser moved")
    expect(page.locator(".notice")).to_contain_text("still holds 1 about other folders")
    client.get(client.link)
    client.post("/project/import", json=kept).raise_for_status()  # as a second tab would
    page.reload()
    expect(page.locator(".card .answer strong")).to_have_text(["A field.", "3", "4"])
    page.click("#show-table")
    expect(page.locator("#table-body strong")).to_have_text(["4", "2", "1"])
    expect(page.locator("#table-body .badge")).to_have_text(["corrected", "checked"])
    expect(page.locator("#shelf li").last).to_contain_text("missing")
    add(page, STREET)
    ready(page)
    expect(page.locator("#shelf li").last).not_to_contain_text("missing")
    expect(shown(page)).to_have_text("5")


class Session:
    """The page's routes, for one picture."""

    def __init__(self, client, picture):
        self.client = client
        client.get(client.link)
        self.picture = client.post("/project/v1/images", content=encoded(picture)).json()

    def ask(self, question, **more):
        job = self.client.post(
            "/project/jobs", json={"image": self.picture, "question": question} | more
        ).json()
        wait_until(lambda: self.client.project.job(job).state != "running")
        return self.entry(*self.client.project.answered(job).values())

    def entry(self, number):
        return next(one for one in self.client.get("/project").json()["entries"] if one["id"] == number)

    def correct(self, entry, **change):
        return self.client.post(f"/project/entries/{entry['id']}", json=change)


@pytest.mark.parametrize("aerial", [True, False])
def test_a_corrected_layer_answers_later_questions(serve, aerial):
    picture = scene(SIZE, red=CARS, yellow=[(50, 700, 150, 740)])
    session = Session(serve(detector=(detector := StubDetector(aerial=aerial))), picture)
    cars, left = session.ask("How many cars?"), "How many cars are on the left?"
    before = session.ask(left)["answer"]["value"]
    for box in ([100, 500, 160, 530], [200, 500, 260, 530]):
        session.correct(cars, add=box)
    assert session.ask(left)["answer"]["value"] == before + 2
    assert session.ask("Are there more than 5 cars?")["answer"]["unsure"] is not aerial
    assert "another tab" in refusal(session.correct(cars, checked=True, seen=cars["revision"]), 409)
    session.correct(cars, checked=True, seen=session.entry(cars["id"])["revision"])
    calls, answer = detector.calls, session.ask("Are there more than 5 cars?")["answer"]
    part = session.ask("How many cars?", region=[0, 450, 400, 800])
    assert (answer["answer"], answer["unsure"], part["answer"]["answer"], detector.calls) == (
        "yes",
        False,
        "2",
        calls,
    )
    assert [drawn for *_, drawn in session.client.get(f"/project/entries/{part['id']}").json()["boxes"]] == [
        True
    ] * 2
    assert session.ask("How many vehicles?")["answer"]["answer"] == "7"
    session.correct(session.ask("car count"), box=0)
    assert session.entry(cars["id"])["answer"]["answer"] == "5"


def test_a_correction_tells_only_of_its_own_class_and_region(serve):
    session = Session(serve(), scene(SIZE, red=CARS[:2], blue=CARS[2:]))
    session.correct(session.ask("How many red cars?"), box=0)
    session.correct(session.ask("How many vehicles?"), add=[700, 100, 760, 130])
    assert session.ask("How many cars?")["answer"]["answer"] == "4"
    session.correct(session.ask("How many cars?", region=[0, 0, 400, 400]), box=0)
    assert session.ask("How many cars?")["answer"]["answer"] == "3"
    session.correct(session.ask("How many tents?"), add=[100, 250, 140, 290])
    assert session.ask("How many tents are in the top left?")["answer"]["answer"] == "1"


def test_a_file_that_changes_is_another_picture(serve, flight):
    client = serve(folder=flight)
    session = Session(client, flight / "c.tif")
    session.correct(session.ask("How many cars?"), box=0)
    write_raster(flight / "c.tif", STREET.rotate(180))
    assert "c.tif is missing" in refusal(client.get(f"/project/v1/images/{session.picture}/thumbnail"), 404)
    places = [(one["name"], one["place"]) for one in client.get("/project").json()["pictures"]]
    assert sorted(places)[2:] == [("c.tif", "folder"), ("c.tif", "missing")]


def test_each_folder_has_its_own_project_and_a_later_format_is_refused(tmp_path):
    first = project_for(tmp_path / "a", {"1", "2"})
    first.name_pictures({"1": "a.jpg", "2": "b.jpg"})
    assert project_for(tmp_path / "b", {"3"}).folder != first.folder
    assert (
        project_for(tmp_path / "a", set()).folder == project_for(tmp_path / "c", {"2"}).folder == first.folder
    )
    with closing(sqlite3.connect(first.folder / "project.sqlite")) as file:
        file.execute("PRAGMA user_version = 2")
    with pytest.raises(LookdownError, match="format is version 2"):
        Project(first.folder)
