"""Labels of any value, written as each format's own tools write them, come back as they were."""

import csv
import io
import json

import numpy as np
import pytest
from doubles import scene, write_raster
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from rasterio import Affine

from lookdown import Box, Detection, Findings, write_geojson

few = settings(max_examples=15)
labels = st.tuples(
    st.sampled_from(["car", "bus"]),
    st.integers(0, 150),
    st.integers(0, 50),
    st.integers(2, 50),
    st.integers(2, 50),
)
"""Class, left, top, width and height."""


def apart(label):
    return label[1] // 8


def edges(written):
    return [(name, x, y, x + width, y + height) for name, x, y, width, height in written]


@pytest.mark.parametrize("kind", ["mot", "uavdt", "au-air"])
@few
@given(
    frames=st.lists(st.lists(labels, min_size=1, max_size=3, unique_by=apart), min_size=1, max_size=3),
    style=st.sampled_from("de"),
)
def test_boxes_through_a_video(new_folder, kind, frames, style):
    folder, rows, records = new_folder(), [], []
    for frame, objects in enumerate(frames, 1):
        folder.image(f"M01/{frame:06}.jpg")
        records.append({"image_name": f"{frame:06}.jpg", "bbox": []})
        for name, x, y, width, height in objects:
            number, box = ["car", "bus"].index(name), {"left": x, "top": y, "width": width, "height": height}
            records[-1]["bbox"].append(box | {"class": number})
            mot, uavdt = (
                [x + 1, y + 1, width, height, 1, number + 1, 1],
                [*box.values(), 1, 1, 2 * number + 1],
            )
            rows.append(
                ",".join(format(value, style) for value in [frame, 1, *(mot if kind == "mot" else uavdt)])
            )
    if kind == "au-air":
        folder.text("labels.json", {"categories": ["car", "bus"], "annotations": records})
    else:
        folder.text("M01/gt/gt.txt" if kind == "mot" else "M01_gt_whole.txt", "\n".join(rows))
    assert list(folder.objects(every=1, classes="car,bus").values()) == list(map(edges, frames))


PLACES = {  # a corner, and about 10 cm in the system's unit
    "EPSG:32633": (500_000, 6_000_000, 0.1),
    "EPSG:32756": (330_000, 6_250_000, 0.1),
    "EPSG:3857": (-13_000_000, 4_500_000, 0.1),
    "EPSG:2263": (990_000, 200_000, 0.3),
    "EPSG:4326": (-70.5, -33.4, 1e-6),
}


@few
@given(
    st.lists(labels, min_size=1, max_size=4, unique_by=apart),
    st.sampled_from(list(PLACES)),
    st.floats(-180, 180),
)
def test_exported_geojson_gives_the_same_pixels_in_any_system_and_at_any_angle(
    new_folder, written, crs, angle
):
    folder, (east, north, step) = new_folder(), PLACES[crs]
    folder.root.mkdir()
    cos, sin = step * np.cos(np.radians(angle)), step * np.sin(np.radians(angle))
    transform = Affine(cos, sin, east, sin, -cos, north)
    image = write_raster(folder.root / "site.tif", scene((200, 100)), crs=crs, transform=transform)
    boxes = tuple(Detection(Box(*box), name, 1) for name, *box in edges(written))
    write_geojson(
        folder.root / "site.geojson",
        [Findings(image=image.as_posix(), confidence=1, unsure=False, model="m", boxes=boxes)],
    )
    assert folder.objects()["site.tif"] == [pytest.approx(one, abs=0.05) for one in edges(written)]


@few
@given(st.lists(st.integers(0, 3), min_size=10, max_size=10).filter(any), st.booleans())
def test_a_masks_areas_are_its_shares_of_pixels(new_folder, stripes, coloured):
    folder, names = new_folder(), ["background", "road", "roof", "tree"]
    colours = np.uint8([(0, 0, 0), (200, 10, 10), (10, 200, 10), (10, 10, 200)])
    indices = np.tile(np.repeat(np.uint8(stripes), 20), (100, 1))
    folder.image("images/a.jpg")
    Image.fromarray(colours[indices] if coloured else indices).save(folder.image("masks/a.png"))
    folder.text("palette.json", dict(zip(names, colours.tolist(), strict=True)) if coloured else names)
    expected = {names[number]: stripes.count(number) / 10 for number in set(stripes) - {0}}
    assert folder.read().annotations[0].areas == pytest.approx(expected)


texts = st.text("aB9é中 ,;|\t\"'\\{<\n\u2028=#", max_size=12).map(lambda text: f"a{text}z")


@pytest.mark.parametrize("kind", ["jsonl", "csv", "tsv", "llava"])
@few
@given(pairs=st.lists(st.tuples(texts, texts), min_size=1, max_size=3))
def test_questions_and_answers_keep_their_words(new_folder, kind, pairs):
    folder = new_folder()
    folder.image("a.jpg")
    records = [{"image": "a.jpg", "question": question, "answer": answer} for question, answer in pairs]
    if kind == "jsonl":
        folder.text("a.jsonl", "\n".join(json.dumps(record, ensure_ascii=False) for record in records))
    elif kind == "llava":
        turns = [
            {"from": who, "value": text}
            for pair in pairs
            for who, text in zip(("human", "gpt"), pair, strict=True)
        ]
        folder.text("a.json", [{"image": "a.jpg", "conversations": turns}])
    else:
        table = csv.DictWriter(
            text := io.StringIO(), list(records[0]), dialect="excel" + "-tab" * (kind == "tsv")
        )
        table.writeheader()
        table.writerows(records)
        folder.text(f"a.{kind}", text.getvalue())
    assert [(one.question, one.answer) for one in folder.read().annotations[0].questions] == pairs
