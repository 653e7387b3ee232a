import json

import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import lookdown
from lookdown.core.boxes import Box, Detection
from lookdown.datasets.load import load_questions
from lookdown.evaluate.metrics.detection import ImageBoxes, Ranking, ap50, match

LABELS = ["bus", "car", "van"]


def square(x, y=0, side=10):
    return Box(x, y, x + side, y + side)


def random_scene(random):
    def somewhere(side):
        return square(*random.integers(0, 120, 2).tolist(), side)

    truths = [(LABELS[random.integers(3)], somewhere(20)) for _ in range(random.integers(0, 200))]
    near = [(label, Box(*(box + random.integers(-5, 6, 4)).tolist())) for label, box in truths * 2]
    stray = [(LABELS[random.integers(3)], somewhere(12)) for _ in range(30)]
    found = [
        Detection(box, label, round(random.random(), 2))  # rounded, so that scores tie
        for label, box in near + stray
        if random.random() < 0.8
    ]
    return ImageBoxes(found, truths, [somewhere(40) for _ in range(random.integers(3))])


def coco_ap50(images):
    def record(number, label, box, **more):
        size = [box.x1, box.y1, box.width, box.height]
        return {"image_id": number, "category_id": LABELS.index(label), "bbox": size, "area": box.area} | more

    truths, found = [], []
    for number, image in enumerate(images):
        truths += [record(number, label, box, iscrowd=0) for label, box in image.truths]
        truths += [record(number, label, box, iscrowd=1) for box in image.ignored for label in LABELS]
        found += [record(number, one.label, one.box, score=one.score) for one in image.found]
    coco = COCO()
    coco.dataset = {
        "info": {},
        "images": [{"id": number} for number in range(len(images))],
        "categories": [{"id": number} for number in range(len(LABELS))],
        "annotations": [truth | {"id": number} for number, truth in enumerate(truths, 1)],
    }
    coco.createIndex()
    run = COCOeval(coco, coco.loadRes(found), "bbox")
    run.params.maxDets, run.params.iouThrs = [10_000], np.array([0.5])
    run.params.areaRng = [[0, 1e10]]
    run.evaluate()
    run.accumulate()
    return dict(zip(LABELS, run.eval["precision"][0, :, :, 0, 0].mean(axis=0), strict=True))


@pytest.mark.parametrize("seed", range(4))
def test_ap50_agrees_with_pycocotools(seed):
    random = np.random.default_rng(seed)
    images = [random_scene(random) for _ in range(5)]
    assert ap50(images) == pytest.approx(coco_ap50(images), abs=1e-9)


def test_ap50_of_hit_miss_hit():
    # Precision is 1 up to recall 0.5 (51 steps), then 2/3 (50 steps).
    found = [Detection(square(x), "car", score) for x, score in [(0, 0.9), (50, 0.8), (20, 0.7)]]
    scores = ap50([ImageBoxes(found, [("car", square(0)), ("car", square(20))])])
    assert scores == {"car": pytest.approx((51 + 50 * 2 / 3) / 101)}


@pytest.mark.parametrize("ranked", [True, False])
def test_four_hundred_boxes_are_not_capped(ranked):
    grid = [square(20 * x, 20 * y) for x in range(20) for y in range(20)]
    found = [Detection(box, "car", 1 - ranked * number / 1000) for number, box in enumerate(grid)]
    assert ap50([ImageBoxes(found, [("car", box) for box in grid])]) == {"car": 1}


def test_boxes_without_confidences_score_the_same_in_any_order():
    found, truths = [square(x) for x in (0, 50, 70, 90)], [square(0), square(20)]
    for boxes in (found, found[::-1]):
        assert Ranking([match(boxes, [1] * 4, truths)], ranked=False).average_precision() == 1 / 4 * 1 / 2


def test_a_weight_counts_an_image_that_often():
    good = match([square(0)], [0.5], [square(0)])
    poor = match([square(50), square(0)], [0.9, 0.2], [square(0), square(20)])
    weighted = Ranking([good, poor, good]).average_precision(np.array([1.0, 2.0, 0.0]))
    assert weighted == pytest.approx(Ranking([good, poor, poor]).average_precision())


@pytest.mark.parametrize("built", [False, True])
@pytest.mark.parametrize(("lefts", "f1"), [([10], 100), ([10, 60, 61], 100), ([60], 0), ([10, 120], 200 / 3)])
def test_a_difficult_object_is_neither_hit_nor_miss(tmp_path, built, lefts, f1):
    (data := tmp_path / "test").mkdir()
    Image.new("RGB", (200, 100)).save(data / "a.png")
    rows = [f"{x} 10 {x + 30} 10 {x + 30} 40 {x} 40 ship {hard}\n" for x, hard in ((10, 0), (60, 1))]
    (data / "a.txt").write_text("".join(rows))
    data = lookdown.build(data, tmp_path / "built") if built else data
    answer = "".join(f"{{<{x}><10><{x + 30}><40>}}" for x in lefts)
    replies = [{"question_id": q.question_id, "answer": answer} for q in load_questions(data).questions]
    (tmp_path / "replies.jsonl").write_text("\n".join(map(json.dumps, replies)))
    scores = lookdown.eval(data, tmp_path / "run", predictions=tmp_path / "replies.jsonl")
    assert scores["by_task"]["detection"]["f1"] == pytest.approx(f1, abs=0.01)
