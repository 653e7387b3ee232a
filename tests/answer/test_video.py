import json

import numpy as np
import pytest
from doubles import PAINT, StubDetector, StubModel
from PIL import Image, ImageDraw
from shapely.geometry import shape
from surveys import car_park, film, ground, position, srt, view

import lookdown
from lookdown import Box, LookdownError
from lookdown.imagery import open_picture
from lookdown.imagery.georeference import EARTH
from lookdown.imagery.video.telemetry import Telemetry, cues_of
from lookdown.language.over_time import read_of_video

CARS = [*car_park(100, 100, 3, 1), *car_park(500, 180, 4, 1), *car_park(900, 120, 2, 1)]
FIELD, SIZE = ground((1100, 400), CARS), (320, 240)
THERE_AND_BACK = [*range(160, 940, 20), *range(940, 140, -20)]


def ask(path, *questions, model=None, **options):
    return lookdown.ask(path, *questions, model=model, detector=StubDetector(**options))


@pytest.fixture(scope="module")
def flight(tmp_path_factory):
    """The top of its frames is 10 degrees off north, which its subtitles do not say."""
    texts = [
        "[latitude: {1:.6f}] [longitude: {0:.6f}] [rel_alt: 40.0]".format(*position(x, 180))
        for x in THERE_AND_BACK
    ]
    frames = (view(FIELD, x, 180, 10, SIZE) for x in THERE_AND_BACK)
    return film(tmp_path_factory.mktemp("video") / "flight.MP4", frames, subtitles=texts)


def test_coming_back_counts_nothing_twice_and_the_track_places_each_car(flight, tmp_path):
    detector = StubDetector()
    questions = (
        "How many cars are in the video?",
        "At most how many cars at once?",
        "How long is the longest car?",
    )
    count, peak, length = lookdown.ask(flight, *questions, model=None, detector=detector)
    assert (count.answer, count.unsure, peak.value, len(peak.boxes)) == ("9", False, 4, 4)
    assert length.value == pytest.approx(5, abs=0.7) and detector.calls < len(THERE_AND_BACK) / 5
    lookdown.write_geojson(tmp_path / "a.geojson", [count])
    *cars, track = json.loads((tmp_path / "a.geojson").read_text())["features"]
    spots = sorted(shape(one["geometry"]).centroid.coords[0] for one in cars)
    assert all(
        EARTH.inv(*spot, *position(*Box(*car).centre))[2] < 1 for spot, car in zip(spots, CARS, strict=True)
    )
    assert track["geometry"]["type"] == "LineString" and set(track["properties"]["heights"]) == {40}
    for _ in range(2):  # it replaces its own
        lookdown.write_annotated(tmp_path / "a.mp4", [count])
    drawn, plain = (
        np.asarray(open_picture(one).at(2).read().image, int) for one in (tmp_path / "a.mp4", flight)
    )
    assert 100 < (abs(drawn - plain).max(2) > 60).sum() < 3000
    with pytest.raises(LookdownError, match="an input"):
        lookdown.write_annotated(flight, [count])


def test_what_moves_is_followed_and_timed(tmp_path):
    def frame(step):
        image = view(FIELD, 200 + step, 180, size=SIZE)
        for start in (0, 22):  # two cars in one lane
            x = 12 * (step - start) - 40
            ImageDraw.Draw(image).rectangle((x, 170, x + 40, 186), PAINT["blue"])
        if 33 <= step < 55:
            ImageDraw.Draw(image).rectangle((250 - step, 2 * step, 260 - step, 2 * step + 10), PAINT["green"])
        return image

    path = film(tmp_path / "road.mov", map(frame, range(65)))
    questions = (
        "How many cars?",
        "How many cars are moving?",
        "When does a person appear?",
        "When is a truck seen?",
    )
    cars, moving, person, truck, colours = ask(path, *questions, "How many blue cars?", model=StubModel())
    assert [one.answer for one in (cars, moving, truck, colours)] == ["5", "2", "never", "2"] and cars.unsure
    assert (person.answer, person.boxes[0].time, person.boxes[0].seen) == ("3.3 s", 3.3, (3.3, 5.4))


def test_a_cut_off_file_gives_what_can_be_read_and_says_so(flight, tmp_path):
    whole = flight.read_bytes()
    (tmp_path / "a.mp4").write_bytes(whole[: len(whole) // 4])
    (tmp_path / "b.mp4").write_bytes(whole[:40])
    Image.new("RGB", SIZE).save(tmp_path / "c.png")
    cut, lost, _ = ask(tmp_path, "How many cars?")
    assert (cut.answer, cut.unsure) == ("7", True) and "cut off: only the first 0:0" in cut.note
    assert "b.mp4: the video is damaged" in lost.error and cut.total.count is None
    with pytest.raises(LookdownError, match="no subtitles with a position"):
        lookdown.write_geojson(tmp_path / "a.geojson", [cut])


@pytest.mark.parametrize(
    ("text", "place"),
    [
        ("[focal_len : 240] [latitude : 31.45] [longtitude : 74.39] [altitude: 213.9]", (74.39, 31.45, None)),
        ("HOME(-1.2,42.4) 2018.08.19\r\nGPS(-1.2218,42.4668,11) BAROMETER:1.9", (-1.2218, 42.4668, 1.9)),
        (
            "F/3.2, SS 160, EV 0, GPS (8.2090, 47.4692, 18), D 49.21m, H 45.60m, H.S 0.2m/s",
            (8.209, 47.4692, 45.6),
        ),
        ("GPS(36.6146,-6.1120,0.0M) BAROMETER:0.3M", (None, None, 0.3)),
        ("GPS(36.6146,-116.1120,0.0M)", (-116.112, 36.6146, None)),
        ("HOME(-1.2,42.4) GPS(N/A,N/A,3) Hb:2", (None, None, 2)),
        ("[latitude: 0.000000] [longitude: 0.000000]", (None, None, None)),
    ],
)
def test_a_dialect_is_read_or_left_unplaced_but_never_guessed(text, place):
    flight = Telemetry.of(cues_of(srt([text] * 3, 1))).at(1, SIZE)
    assert (flight.longitude, flight.latitude, flight.altitude) == pytest.approx(place)


def test_a_leap_of_the_position_is_left_out():
    texts = [f"[latitude: {40 if n == 4 else 46 + n / 1e5}] [longitude: 8.0]" for n in range(9)]
    assert Telemetry.of(cues_of(srt(texts, 1))).at(4, SIZE).latitude == pytest.approx(46.00004)


@pytest.mark.parametrize(
    ("text", "kind", "things"),
    [
        ("At most how many people are visible at once?", "peak", "people"),
        ("What is the maximum number of red cars in one frame?", "peak", "red cars"),
        ("When are the most boats in view?", "peak", "boats"),
        ("how many cars at the same time", "peak", "cars"),
        ("At what time does the first truck come into view?", "first", "truck"),
        ("When is the bus last seen?", "last", "bus"),
        ("How many different cars pass through in this video?", "all", "cars"),
    ],
)
def test_questions_about_time_are_read(text, kind, things):
    timed = read_of_video(text)
    assert (timed.kind, timed.question.lower()) == (kind, f"how many {things}?")
