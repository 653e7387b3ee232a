"""Examples and corrections on the page, with the real encoder."""

import numpy as np
import pytest
from camps import CAMP, PONDS, SIZE, TENTS, ColourNamer, around, field
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from web.parts import drag, on_screen
from web.using import add, ask, ask_all, expect, open_image, ready, shown

from lookdown import Box, Detection, Lookdown
from lookdown.models.protocols import TileResult
from lookdown.store.records import KeptLayer, Mark
from lookdown.web.project.teaching import learn


@pytest.fixture(scope="module", autouse=True)
def encoder():
    """Loaded before any page waits for it, as `serve` does."""
    Lookdown(None).like(CAMP, around(*TENTS))


class Careless:
    """Takes ponds for tents, if less surely, and misses the tents on the right."""

    name, labels, tile_side, threshold, aerial = "careless", ("tent",), 512, 0.5, True

    def detect(self, tile, labels, min_score):
        red, _, blue = map(np.asarray, tile.split())
        found = []
        for mask, score in ((ndimage.binary_opening(red > 240), 0.9), ((blue > 120) & (red < 5), 0.8)):
            parts, count = ndimage.label(mask)
            for y, x in ndimage.center_of_mass(mask, parts, range(1, count + 1)):
                found += [Detection(Box(*around((x, y))[0]), "tent", score)] * bool(x < 300)
        return TileResult(found)


def test_marked_classes_are_counted_and_the_api_takes_them_too(serve, visit):
    page = visit(client := serve())
    add(page, CAMP)
    ready(page)
    page.click("#tool-examples")
    for box in around(*TENTS[:3], PONDS[1]):
        drag(page, SIZE, box)
    page.mouse.click(*on_screen(page, SIZE, *PONDS[1]))
    page.fill("#like-name", "new tents")
    page.click("#next-class")
    for box in around(PONDS[0], PONDS[2]):
        drag(page, SIZE, box)
    page.check("#counter")
    drag(page, SIZE, *around(PONDS[1]))
    page.fill("#like-name", "ponds")
    page.click("#count-like")
    expect(page.locator(".card .answer strong")).to_have_text(["2", "7"])
    page.get_by_role("button", name="How many new tents are there?").click()
    expect(page.locator("#label")).to_have_value("new tent")

    like = ["tent=20,20,60,60", "pond=220,30,260,70"]
    assert client.ask(client.upload(CAMP), "How many ponds?", like=like).json()["answer"] == "3"


def test_corrections_teach_the_picture_and_the_folder(serve, visit, tmp_path):
    (folder := tmp_path / "camps").mkdir()
    CAMP.save(folder / "a.png")
    field([(100, 100), (340, 200)], [(200, 60), (60, 220)]).save(folder / "b.png")
    ask_all(page := visit(serve(detector=Careless(), folder=folder)), "How many tents are there?")
    counts = page.locator("#table-body strong")
    expect(counts).to_have_text(["8", "3"])
    open_image(page, "a.png")
    page.click("#tool-correct")
    page.select_option("#teach", "one")
    page.mouse.click(*on_screen(page, SIZE, *PONDS[0]))
    expect(shown(page)).to_have_text("5")
    page.click("#undo")
    expect(shown(page)).to_have_text("8")
    page.select_option("#teach", "all")
    page.mouse.click(*on_screen(page, SIZE, *PONDS[0]))
    expect(shown(page)).to_have_text("5")
    page.click("#tool-draw")
    drag(page, SIZE, *around(TENTS[2]))
    expect(page.locator(".card.selected")).to_contain_text("Learnt from corrections: 1 found, 2 dropped")
    page.click("#show-table")
    expect(counts).to_have_text(["7", "2"])


def test_one_click_picks_the_group_that_an_unknown_name_means(serve, visit):
    page = visit(client := serve(ColourNamer(), detector="auto"))
    add(page, CAMP)
    ready(page)
    ask(page, "How many haystacks are there?")
    expect(shown(page)).to_have_text("unknown", timeout=60_000)
    expect(page.locator(".card")).not_to_contain_text("--like")
    groups = client.project.entries()[0].answer.groups
    ponds = next(n for n, group in enumerate(groups) if any(group[0].contains(*at) for at in PONDS))
    expect(choice := page.get_by_alt_text(f"Group {ponds + 1}")).to_have_js_property("naturalWidth", 256)
    choice.click()
    expect(shown(page)).to_have_text("3")


@settings(max_examples=40)
@given(st.data())
def test_a_lesson_never_undoes_a_person_and_can_be_taken_back(data):
    boxes = [Box(50 * n, 0, 50 * n + 40, 40) for n in range(8)]
    some, flag = st.lists(st.sampled_from(boxes), unique=True), st.booleans()
    marks = [Mark(Detection(box, "tent", 0.9), removed=data.draw(flag)) for box in data.draw(some)]
    for mark in marks:
        mark.drawn = mark.added = data.draw(flag)
    layer = KeptLayer("tent", Box(0, 0, 400, 40), marks, unsure=True)
    before = [mark.found.box for mark in layer.standing]
    drawn = {mark.found.box for mark in layer.standing if mark.drawn}
    removed = {mark.found.box for mark in marks if mark.removed}
    for source in data.draw(st.lists(st.sampled_from("ab"), max_size=4)):
        learn(layer, source, set(data.draw(some)), [Detection(box, "object", 0.6) for box in data.draw(some)])
        now = [mark.found.box for mark in layer.standing]
        assert drawn <= set(now) and removed.isdisjoint(now) and len(now) == len(set(now))
    for source in "ab":
        learn(layer, source, set(), [])
    assert [mark.found.box for mark in layer.standing] == before
