"""Many pictures of one place, on the page and through the API."""

from doubles import write_raster
from PIL import Image
from rasterio import Affine
from surveys import car_park, film, ground, view
from web.using import ask, expect, ready, saved, shown

from lookdown.imagery import open_picture


def test_a_video_gives_its_count_and_the_frames_that_show_it(serve, visit, tmp_path):
    field = ground((800, 300), [*car_park(100, 100, 2, 1), *car_park(600, 100, 1, 1)])
    path = film(tmp_path / "a.mp4", (view(field, x, 150, size=(320, 240)) for x in range(160, 640, 30)))
    page = visit(client := serve())
    expect(page.locator("#suggestions button").first).to_be_attached()
    page.set_input_files("#files", path)
    ready(page)
    ask(page, "How many cars?")
    expect(shown(page)).to_have_text("3")
    expect(page.locator("#time-text")).to_have_text("0:00.0 · 2 of 3 objects")
    with page.expect_response(lambda response: "/tiles/" in response.url and "time=" in response.url):
        page.click("#later")
    expect(page.locator("#time-text")).to_contain_text("1 of 3")
    assert open_picture(saved(page, "Video")).duration == 1.6
    image = client.upload(path)
    last = client.ask(image).json()["boxes"][-1]
    frames = [client.get(f"/v1/images/{image}/thumbnail?time={time}").content for time in (0, last["time"])]
    assert last["seen"][1] == 1.5 and frames[0] != frames[1]


def test_two_dates_are_swiped_and_give_their_new_cars(serve, visit, tmp_path):
    (folder := tmp_path / "dates").mkdir()
    for name, east, cars in [("after", 0, 3), ("before", 0, 1), ("far", 900, 0)]:
        place = Affine(0.1, 0, 500_000 + east, 0, -0.1, 6e6)
        write_raster(
            folder / f"{name}.tif",
            Image.fromarray(ground((300, 200), car_park(100, 60, cars, 1))),
            transform=place,
        )
    ready(page := visit(client := serve(folder=folder)))
    page.select_option("#before", label="far.tif")
    expect(page.locator(".notice")).to_contain_text("after.tif and far.tif do not overlap")
    page.select_option("#before", label="before.tif")
    expect(page.locator(".leaflet-earlier-pane .leaflet-tile-loaded")).to_have_count(1)
    clip = page.locator(".leaflet-earlier-pane").get_attribute("style")
    page.fill("#swipe-share", "0.9")
    assert page.locator(".leaflet-earlier-pane").get_attribute("style") != clip
    ask(page, "How many cars are new?")
    expect(shown(page)).to_have_text("2")
    found = client.post("/v1/detect", json={"image": "before.tif", "before": "after.tif"}).json()
    assert [one["label"] for one in found["boxes"]] == ["gone car"] * 2
