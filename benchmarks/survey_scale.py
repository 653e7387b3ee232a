"""How a survey's total grows with its photos, and how long the page waits for it. Times are CPU seconds.

python benchmarks/survey_scale.py pixels 100      # made-up photos, aligned by their pixels
python benchmarks/survey_scale.py layout 10000    # everything after the pixels, with made-up ties
python benchmarks/survey_scale.py page 2000       # the page's routes, over GeoTIFFs of 25 boxes each
"""

import argparse
import math
import os
import resource
import sys
import tempfile
import time
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import surveys
from doubles import StubDetector, scene, write_raster
from photos import drone_photo

import lookdown
from lookdown import Box, Detection


@contextmanager
def timed(what):
    start = time.process_time()
    yield
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"{what}: {time.process_time() - start:.1f} s, {peak:.2f} GiB so far", flush=True)


def stops(count):
    """Lines there and back, with 70% and 60% of overlap. Every other line's heading is reversed."""
    side = math.ceil(math.sqrt(count))
    for line, step in (divmod(number, side) for number in range(count)):
        yield 250 + 150 * (side - 1 - step if line % 2 else step), 200 + 160 * line, 0, 180 * (line % 2)


def pixels(count, folder):
    route = list(stops(count))
    width, height = np.max(route, 0)[:2] + np.array([250, 200])
    cars = [car for car in surveys.car_park(10, 10, width // 25 - 1, height // 60 - 1) if hash(car) % 3 == 0]
    surveys.fly(folder, surveys.ground((width, height), cars), route, gps_error=3)
    engine = lookdown.Lookdown(None, StubDetector())
    found = [engine.detect(path) for path in sorted(folder.iterdir())]
    with timed(f"{count} photos"):
        print(len(cars), "cars:", lookdown.total(found))


def layout(count, folder):
    from lookdown.imagery import Flight
    from lookdown.imagery.camera_placing import from_flight
    from lookdown.perceive.alignment.layout import Layout
    from lookdown.perceive.alignment.places import Shot
    from lookdown.perceive.alignment.ties import Tie
    from lookdown.perceive.identities import identify

    route, random, size = np.array(list(stops(count))), np.random.default_rng(0), (500, 400)
    shots, boxes, cars = [], [], set()
    for x, y, _, yaw in route.tolist():
        at = surveys.position(*random.normal((x, y), 30))
        shots.append(Shot(size, from_flight(Flight(*at, 50, yaw=yaw, pitch=-90, focal_pixels=500), size), at))
        own = [
            (a, b)
            for a in range((x - 161) // 90 * 90, x + 232, 90)
            for b in range((y - 111) // 90 * 90, y + 155, 90)
        ]
        cars |= set(own)
        corners = ((a - x + 250, b - y + 200) for a, b in own)
        boxes.append([Detection(Box(a, b, a + 18, b + 45), "car", 0.9) for a, b in corners])

    def find_ties(pairs):
        ties = {}
        for first, second in pairs:
            shift = route[first, :2] - route[second, :2]
            if (abs(shift) < 0.8 * np.array(size)).all():
                points = random.uniform(np.maximum(0, -shift), size - np.maximum(0, shift), (150, 2))
                matrix = np.array([[1, 0, shift[0]], [0, 1, shift[1]], [0, 0, 1.0]])
                ties[first, second] = Tie(points, random.normal(points + shift, 0.5), matrix)
        return ties

    with timed(f"{count} photos laid out"):
        laid_out = Layout.of(shots, set(pairwise(range(count))), find_ties)
    with timed(f"{sum(map(len, boxes))} boxes merged"):
        seen = identify(laid_out, boxes, [Box(0, 0, *size)] * count)
    print(len(cars), "cars:", seen.identities.max() + 1)


def page(count, folder, photos=False):
    from rasterio import Affine
    from starlette.testclient import TestClient

    from lookdown.store.project import Project
    from lookdown.web.app import create_app

    (pictures := folder / "pictures").mkdir()
    cars = [(x, y, x + 8, y + 18) for x in range(5, 100, 20) for y in range(1, 100, 20)]
    for number, (x, y, *_) in enumerate(stops(count)):
        image, east, south = scene((100, 100), red=cars), (x - 250) // 150 * 80, (y - 200) // 160 * 80
        if photos:
            drone_photo(pictures / f"{number}.jpg", image, *surveys.position(east * 5, south * 5)[::-1])
        else:
            write_raster(
                pictures / f"{number}.tif",
                image,
                transform=Affine(0.1, 0, 5e5 + east / 10, 0, -0.1, 6e6 - south / 10),
            )
    project = Project(folder / "project")
    app = create_app(lookdown.Lookdown(None, StubDetector()), folder, project, folder=pictures)
    with TestClient(app, "http://localhost", headers={"Authorization": f"Bearer {project.key}"}) as client:
        ids = [one["id"] for one in client.get("/project").raise_for_status().json()["pictures"]]
        for when in ("at the server's start", "once the positions are read"):
            with timed(f"map, {when}"):
                client.post("/project/footprints", json=ids).raise_for_status()
        with timed("asking"):
            job = client.post(
                "/project/jobs", json={"question": "How many cars?", "image": ids[0], "all": True}
            ).json()
            while project.job(job).state == "running":
                time.sleep(1)
        for route in (f"jobs/{job}/total", f"jobs/{job}/ground", f"download/geojson?table={job}"):
            with timed(route):
                print(client.get(f"/project/{route}").raise_for_status().text[:90])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["pixels", "layout", "page"])
    parser.add_argument("count", type=int)
    parser.add_argument("--photos", action="store_true", help="for the page: drone photos with no texture")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryDirectory() as cache:
        os.environ["LOOKDOWN_CACHE"] = cache
        globals()[arguments.part](arguments.count, Path(scratch), *[True] * arguments.photos)
