"""What a person does on the page, and reads from it."""

import csv
import json

import pytest
from doubles import scene
from web.parts import encoded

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


def saved_rows(page):
    return list(csv.DictReader(saved(page, "CSV").read_text("utf-8-sig").splitlines()))


def saved_features(page):
    return json.loads(saved(page, "GeoJSON").read_text())["features"]


def open_image(page, name):
    page.bring_to_front()  # a tab behind another draws once a second
    page.locator("#shelf .open").filter(has_text=name).click()
    expect(page.locator("#title")).to_contain_text(f"{name} · ")
    ready(page)


def ask_all(page, question="How many cars are there?"):
    page.check("#all")
    ask(page, question)
    expect(page.locator("#table-question")).to_have_text(question)
