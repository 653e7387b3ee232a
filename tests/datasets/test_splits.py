"""Splits that Lookdown makes must not test on a neighbour of a training image."""

import hashlib
from collections import Counter
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pytest
from photos import drone_photo
from PIL import ExifTags, Image

from lookdown import build
from lookdown.datasets.load import load_annotations

START = datetime(2024, 5, 1, 12, 58)


def hashed(number):
    return hashlib.sha256(str(number).encode()).hexdigest()


def ground(seed, width=96):
    cells = np.random.default_rng(seed).integers(0, 255, (8, width // 12, 3), np.uint8)
    return Image.fromarray(cells).resize((width, 96), Image.Resampling.BICUBIC)


def frames(folder, names, save=lambda path, number: None):
    for number, name in enumerate(names):
        save(folder.image(name, (32, 32)), number)
        folder.text(name.replace(".jpg", ".txt"), "0 0.5 0.5 0.2 0.2")


def in_order(folder, names, **options):
    splits = folder.splits(**options)
    return [splits[name] for name in names]


def beside_train(splits):
    return sum(split == "test" and "train" in splits[max(n - 1, 0) : n + 2] for n, split in enumerate(splits))


@pytest.mark.parametrize(
    ("name", "most"),
    [
        (lambda n: f"DJI_{START + timedelta(seconds=2 * n):%Y%m%d%H%M%S}_{n:04}_D.jpg", 0),
        (lambda n: f"{START + timedelta(seconds=n // 4):%Y-%m-%d_%H-%M-%S}_{n % 4 * 250:03}.jpg", 0),
        (lambda n: f"{hashed(n)[:8]}-frame_{n:04}.jpg", 0),
        (lambda n: f"{hashed(n)[:8]}-IMG_{n:04}.jpg", 4),
        (lambda n: f"frame{n}_{hashed(n)[:32]}.jpg", 4),
        (lambda n: f"{1714568280 + 2 * n}_{n}.jpg", 4),
        (lambda n: f"frame_{n // 4:04}_cam{n % 4}.jpg", 4),
    ],
)
def test_one_flight_however_its_frames_are_named(folder, name, most):
    frames(folder, names := list(map(name, range(200))))
    splits = in_order(folder, names)
    assert 16 <= splits.count("test") <= 24
    assert beside_train(splits) <= most
    assert set(in_order(folder, names, split_by="sequence")) == {"train"} or "cam" in names[0]


def test_videos_are_told_apart_behind_a_hash(folder):
    frames(folder, names := [f"{hashed(n)[:8]}-clip{n // 10}_{n % 10}.jpg" for n in range(100)])
    assert len(set(zip(np.arange(100) // 10, in_order(folder, names), strict=True))) == 10


def test_flights_are_told_apart_by_the_cameras_clock(folder):
    def save(path, number):
        exif, taken = Image.Exif(), START + timedelta(hours=number // 6, seconds=5 * number)
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = f"{taken:%Y:%m:%d %H:%M:%S}"
        ground(number).save(path, exif=exif)

    frames(folder, names := [f"{hashed(n)[:12]}.jpg" for n in range(60)], save)
    splits = in_order(folder, names)
    assert len(set(zip(np.arange(60) // 6, splits, strict=True))) == 10
    assert Counter(splits) == {"train": 48, "val": 6, "test": 6}
    assert "close in time" in folder.said()


def test_two_visits_to_one_strip_are_cut_by_position(folder):
    def save(path, number):
        drone_photo(path, ground(number), latitude=46.5 + number % 40 * 0.0003)

    frames(folder, names := [f"DJI_{n:04}.jpg" for n in range(80)], save)
    splits = in_order(folder, names)
    assert splits[:40] == splits[40:]
    assert (splits.count("test"), beside_train(splits[:40])) == (8, 0)
    assert "in order of position" in folder.said()


def test_a_video_is_followed_by_its_looks_alone(folder):
    strip = ground(0, 96 + 2 * 100)
    names = [f"{hashed(n)[:12]}.jpg" for n in range(100)]
    frames(folder, names, lambda path, n: strip.crop((2 * n, 0, 2 * n + 96, 96)).save(path))
    splits = in_order(folder, names)
    assert (splits.count("test"), beside_train(splits)) == (10, 0)
    assert "in order of likeness" in folder.said()


def test_near_copies_in_a_sources_own_splits_are_reported_and_kept(folder):
    names = ["train/a.jpg", "train/b.jpg", "test/c.jpg", "test/d.jpg"]
    frames(folder, names, lambda path, n: ground(n).save(path))
    ground(1).resize((64, 64)).point(lambda value: 0.8 * value).save(folder.root / "test/d.jpg", quality=40)
    dataset = build(folder.root, folder.output)
    assert dataset.log.near_copies == [("survey: test/d.jpg", "test", "survey: train/b.jpg", "train")]
    assert dataset.images["train"] == dataset.images["test"] == 2
    assert "test/d.jpg" in dataset.report.read_text().partition("Near copies across splits")[2]


def test_a_built_dataset_keeps_its_splits_when_the_source_would_now_get_others(folder):
    frames(folder, [f"{n}.jpg" for n in range(20)])
    before = folder.splits()
    dataset = build(folder.root, folder.output)
    folder.text("test.txt", "\n".join(before))
    assert {Path(one.image).name: one.split for one in load_annotations(dataset)} == before


def test_a_picture_in_two_file_types_is_one_image(folder):
    folder.text("a.txt", "0 0.5 0.5 0.2 0.2")
    folder.text("b.txt", "0 0.5 0.5 0.2 0.2")
    for name, seed in (("a.png", 0), ("a.tif", 0), ("b.png", 1), ("b.tif", 2)):
        ground(seed).save(folder.root / name)
    assert list(folder.objects()) == ["a.tif"]
    assert "b could be survey/b.png or survey/b.tif" in folder.said()


@pytest.mark.parametrize("seed", range(4))
def test_the_longest_of_three_videos_is_for_training(folder, seed):
    frames(
        folder,
        [f"{video}_{n}.jpg" for video, length in zip("abc", (3, 9, 4), strict=True) for n in range(length)],
    )
    assert folder.splits(seed=seed)["b_0.jpg"] == "train"


def test_two_label_files_about_one_video_give_it_the_same_splits(folder):
    images = {f"frame_{n}.jpg": [("car", [1, 1, 9, 9])] for n in range(20)}
    dataset = build([folder.coco("a.json", images), folder.coco("b.json", images)], folder.output)
    assert (dataset.images, dataset.log.duplicates) == ({"train": 32, "val": 4, "test": 4}, [])


def test_one_picture_in_two_classes_is_reported(folder):
    folder.image("lake/b.jpg").write_bytes(folder.image("forest/a.jpg").read_bytes())
    assert "labelled unlike their copy: 1, such as a.jpg and b.jpg" in folder.said()


def test_near_copies_are_found_among_too_many_pictures_for_every_pair(folder, monkeypatch):
    monkeypatch.setattr("lookdown.datasets.likeness._ALL_PAIRS", 20)
    monkeypatch.setattr("lookdown.datasets.likeness._SET", 20)
    names = [f"{split}/{n}.jpg" for split in ("train", "test") for n in range(50)]
    frames(folder, names, lambda path, n: ground(n % 50).save(path, quality=40 + n // 2))
    found = build(folder.root, folder.output).log.near_copies
    assert [one.image.replace("test", "train") for one in found] == [one.same_as for one in found]
    assert len(found) == 50
