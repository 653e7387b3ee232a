"""Counts a made-up flight, beside detecting every frame and tracking with ByteTrack. Times are CPU seconds.

    python benchmarks/video_count.py MOSAIC --cars aerial-cars    # real cars, the default detector
    python benchmarks/video_count.py MOSAIC                       # painted cars, a perfect detector

A window flies over the mosaic and part of the way back. Some cars are parked, and some drive across.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from doubles import PAINT, StubDetector
from surveys import film, view

import lookdown
from lookdown.imagery import open_picture


def cut_outs(folder):
    """The labelled cars of the validation frames that lie along a road from left to right."""
    cars = []
    for path in sorted(folder.glob("images/val/Munich*"))[::3]:
        image, rows = Image.open(path), np.loadtxt(folder / "labels/val" / f"{path.stem}.txt")
        for x, y, w, h in rows[rows[:, 0] == 0, 1:] * (image.size * 2):
            if w > 1.6 * h:
                cars.append(
                    np.asarray(image.crop((x - w / 2, y - h / 2, x + w / 2, y + h / 2)).resize((32, 16)))
                )
    return cars


def flight(mosaic, cars, size, seconds, rate, speed, seed, parked):
    """Gives the frames, and the set that then holds the cars which were wholly in view."""
    random, (width, height), shown = np.random.default_rng(seed), size, set()
    ground = np.asarray(open_picture(mosaic).read().image).clip(41, 214)
    reach, top = width + speed * seconds * 2 / 3, ground.shape[0] // 2 - height // 2
    lanes = top + np.arange(40, height - 50, 36)
    fleet = [(x, y, 0) for y in lanes[::2] for x in np.arange(40, reach, 45) if random.random() < 0.06]
    # Against the flight, and so fast that the way back does not catch up with them.
    fleet += [(random.uniform(width / 2, reach), y, -random.uniform(1.1, 2) * speed) for y in lanes[1::4]]
    fleet = [car for car in fleet if not (parked and car[2])]
    looks = [cars[n] for n in random.integers(len(cars), size=len(fleet))]

    def frames():
        for now in np.arange(0, seconds, 1 / rate):
            middle = width / 2 + 30 + speed * min(now, seconds * 4 / 3 - now), top + height / 2
            pixels = ground[:, : int(reach) + 100].copy()
            for number, (start, y, pace) in enumerate(fleet):
                if 0 <= (x := round(start + pace * now)) < pixels.shape[1] - 32:
                    pixels[y : y + 16, x : x + 32] = looks[number]
                    shown.update([number] * bool(abs(x + 16 - middle[0]) < width / 2))
            yield view(pixels, *middle, 1.5 * np.sin(now), size)

    return frames(), shown


def every_frame(path, engine, rate):
    import supervision
    from trackers import ByteTrackTracker

    video, ids = open_picture(path), set()
    tracker = ByteTrackTracker(frame_rate=rate, track_activation_threshold=0.1, high_conf_det_threshold=0.1)
    for frame in video.frames():
        found = engine.detect(video.picture_of(frame), "car").boxes
        boxes, scores = (
            np.reshape([one.box for one in found], (-1, 4)),
            np.array([one.score for one in found]),
        )
        ids.update(tracker.update(supervision.Detections(boxes, confidence=scores)).tracker_id.tolist())
    return len(ids - {-1})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mosaic", type=Path)
    parser.add_argument("--cars", type=Path)
    parser.add_argument("--height", type=int, default=1080)
    parser.add_argument("--seconds", type=float, default=15)
    parser.add_argument("--rate", type=int, default=30)
    parser.add_argument("--speed", type=float, default=100, help="pixels a second; 15 m/s at 15 cm a pixel")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--parked", action="store_true", help="without the cars that drive")
    parser.add_argument("--alone", action="store_true", help="without the peer")
    parser.add_argument("--keep", type=Path, help="where to leave the video")
    given = parser.parse_args()
    cars = cut_outs(given.cars) if given.cars else [np.full((16, 32, 3), PAINT["red"])]
    engine = lookdown.Lookdown(None) if given.cars else lookdown.Lookdown(None, StubDetector(sees=["red"]))
    engine.detect(Image.effect_noise((64, 64), 50), "car")
    size = given.height * 16 // 9, given.height
    frames, shown = flight(
        given.mosaic, cars, size, given.seconds, given.rate, given.speed, given.seed, given.parked
    )
    with tempfile.TemporaryDirectory() as scratch:
        path = film(given.keep or Path(scratch, "flight.mp4"), frames, given.rate)
        print(f"{given.seconds} s of video, {len(shown)} cars put in")
        ways = {"Lookdown": lambda: len(engine.detect(path, "car").boxes)}
        ways |= {} if given.alone else {"Every frame": lambda: every_frame(path, engine, given.rate)}
        for name, count in ways.items():
            start = time.process_time()
            print(f"{name}: {count()} cars in {time.process_time() - start:.1f} s", flush=True)


if __name__ == "__main__":
    main()
