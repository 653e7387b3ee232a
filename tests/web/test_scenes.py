"""Many pictures of one place, on the page and through the API."""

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
