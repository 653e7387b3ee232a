import json

import numpy as np
import pytest
import tiny
from doubles import StubSegmenter, scene, write_raster
from PIL import Image
from pycocotools import mask as runs

import lookdown
from lookdown import Box, Lookdown, LookdownError
from lookdown.core.masks import MISSING
from lookdown.datasets.cover_labels import CoverLabels, cover_annotations
from lookdown.datasets.load import load_questions

TRIANGLE = [10, 10, 70, 10, 10, 50]


def shores(folder, count=6):
    for n in range(count):
        image, split = scene((96, 64), blue=[(0, 0, 16 + 8 * n, 64)]), "val" if n == 3 else "train"
        for part in ("images", "masks"):
            (folder / split / part).mkdir(parents=True, exist_ok=True)
        write_raster(folder / split / "images" / f"{'abcdef'[n]}.tif", image)
        Image.fromarray(np.array(image)[..., 2] == 255).save(folder / split / "masks" / f"{'abcdef'[n]}.png")
    (folder / "classes.txt").write_text("water\n")
    return folder


def test_from_masks_to_a_scored_segmenter(tmp_path):
    data, base = shores(tmp_path / "data"), tiny.cell_encoder(tmp_path / "base")
    result = lookdown.train(
        "segmenter", data, tmp_path / "model", base=base, steps=60, batch=64, learning_rate=0.01
    )
    assert result.score > 80 and list(result.figures) == ["water"]
    unseen = scene((96, 64), blue=[(48, 0, 96, 64)])
    (answer,) = Lookdown(None, None, segmenter=result.folder).ask(unseen, "What share is flooded?")
    assert answer.value == pytest.approx(50, abs=4) and answer.range[0] < 50 < answer.range[1]
    with pytest.raises(LookdownError, match="--segmenter"):
        Lookdown(None, result.folder).detect(unseen)


def test_eval_gives_iou_and_share_errors_beside_blind_ones(tmp_path):
    data = shores(tmp_path / "data")
    Image.fromarray(np.tile(np.arange(96) < 80, (64, 1))).save(
        data / "val/masks/d.png"
    )  # it shows 40 columns
    water = lookdown.eval(data, tmp_path / "run", segmenter=StubSegmenter())["by_class"]["water"]
    expected = {
        "iou": 50,
        "share_error": 4000 / 96,
        "blind_iou": 8000 / 96,
        "in_range": 0,
        "sure_and_right": 0,
    }
    assert {key: water[key] for key in expected} == pytest.approx(expected, abs=1.5)
    assert "water" in (tmp_path / "run" / "report.html").read_text()


def test_build_asks_shares_and_areas_of_masks(tmp_path):
    questions = load_questions(shores(tmp_path / "data"), "val").questions
    answers = {one.type: one.answer for one in questions}
    assert (answers["cover_share"], answers["cover_area"]) == ("42", "26")


def coco(segmentation):
    labels = [
        {"id": 1, "image_id": 1, "category_id": 1, "bbox": [10, 10, 60, 40], "segmentation": segmentation}
    ]
    labels.append({"id": 2, "image_id": 1, "category_id": 1, "bbox": [80, 50, 10, 10], "segmentation": []})
    images = [{"id": 1, "file_name": "a.tif", "width": 96, "height": 64}]
    return json.dumps({"images": images, "annotations": labels, "categories": [{"id": 1, "name": "pond"}]})


def on_the_map(points):
    return [[5e5 + x / 10, 6e6 - y / 10] for x, y in np.reshape(points + points[:2], (-1, 2)).tolist()]


(RUNS,) = runs.frPyObjects([TRIANGLE], 64, 96)
HOLED = {
    "type": "Polygon",
    "coordinates": [
        on_the_map([10, 10, 70, 10, 70, 50, 10, 50]),
        on_the_map([20, 15, 60, 15, 60, 45, 20, 45]),
    ],
}
FILES = {
    "coco": ("labels.json", coco([TRIANGLE])),
    "runs": ("labels.json", coco(RUNS | {"counts": RUNS["counts"].decode()})),
    "yolo": ("a.txt", "0 " + " ".join(str(value / (96, 64)[n % 2]) for n, value in enumerate(TRIANGLE))),
    "dota": ("a.txt", "40 10 70 30 40 50 10 30 pond 0"),
    "labelme": (
        "a.json",
        json.dumps(
            {
                "imagePath": "a.tif",
                "shapes": [{"label": "pond", "points": np.reshape(TRIANGLE, (3, 2)).tolist()}],
            }
        ),
    ),
    "geojson": (
        "a.geojson",
        json.dumps(
            {
                "type": "FeatureCollection",
                "crs": {"type": "name", "properties": {"name": "EPSG:32633"}},
                "features": [{"type": "Feature", "properties": {"class": "pond"}, "geometry": HOLED}],
            }
        ),
    ),
}


@pytest.mark.parametrize("kind", FILES)
def test_readers_keep_shapes(tmp_path, kind):
    write_raster(tmp_path / "a.tif", scene((96, 64)))
    (tmp_path / "classes.txt").write_text("pond\n")
    (tmp_path / FILES[kind][0]).write_text(FILES[kind][1])
    ((annotation,),) = cover_annotations(tmp_path).values()
    numbers = CoverLabels(annotation, ["pond"]).read(Box(0, 0, 96, 64), (96, 64))
    assert (numbers == 1).sum() == pytest.approx(1200, rel=0.03)
    assert (numbers == MISSING).sum() == 100 * (kind in ("coco", "runs"))  # the box without an outline


def test_boxes_alone_train_no_segmenter(tmp_path):
    write_raster(tmp_path / "a.tif", scene((96, 64)))
    (tmp_path / "a.txt").write_text("0 0.5 0.5 0.2 0.2")
    with pytest.raises(LookdownError, match="no masks or polygons"):
        lookdown.train("segmenter", tmp_path, tmp_path / "model")


@pytest.mark.parametrize("family", ["segformer", "mask2former", "clipseg"])
def test_transformers_segmenters_load_and_are_never_sure(tmp_path, family):
    engine = Lookdown(None, None, segmenter=tiny.segmenter(tmp_path, family))
    (cover,) = engine.segment(scene((90, 50), blue=[(0, 0, 30, 50)]), ["water", "snow"])
    assert [one.share is None for one in cover.classes] == [False, family != "clipseg"]
    assert cover.unsure and "not been measured" in cover.note and cover.mask.read().shape == (50, 90)
