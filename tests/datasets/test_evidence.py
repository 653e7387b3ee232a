import base64
import io
import json
import re

import numpy as np
import pytest
from doubles import scene
from evaluate.sheets import read_lines, write_lines
from PIL import Image

import lookdown
from lookdown.datasets.evidence import Evidence
from lookdown.datasets.load import load_questions


def build(folder, tasks):
    """Forty pictures, each with two cars at the top left and one at the bottom right."""
    (source := folder / "source").mkdir(exist_ok=True)
    coco = {"images": [], "annotations": [], "categories": [{"id": 1, "name": "car"}]}
    for n in range(40):
        cars = [(20 + n, 20, 50 + n, 40), (20, 60 + n, 50, 80 + n), (340, 250, 370, 270)]
        scene((400, 300), red=cars).save(source / f"{n}.png")
        coco["images"].append({"id": n, "file_name": f"{n}.png"})
        coco["annotations"] += [{"image_id": n, "category_id": 1, "bbox": [*b[:2], 30, 20]} for b in cars]
    (source / "labels.json").write_text(json.dumps(coco))
    return lookdown.build(source, folder / "data", tasks=tasks, split=(0, 0, 1), overwrite=True).folder


@pytest.mark.parametrize("tasks", ["count,region_vqa", "count,region_vqa,detection"])
def test_a_count_is_shown_with_the_objects_that_it_counted(tmp_path, tasks):
    data = load_questions(build(tmp_path, tasks))
    counts, evidence = [one for one in data.questions if one.type.endswith("count")], Evidence(data)
    assert {one.answer for one in counts} >= {"2", "3"}
    assert [str(len(evidence(one))) for one in counts] == [one.answer for one in counts]


def test_a_wrong_count_in_a_report_shows_the_true_boxes(tmp_path):
    replies = [{"question_id": n, "answer": "9"} for n in range(40)]
    predictions = write_lines(tmp_path / "said.jsonl", replies)
    lookdown.eval(build(tmp_path, "count"), tmp_path / "run", predictions=predictions)
    encoded = re.search('image/jpeg;base64,([^"]*)', (tmp_path / "run" / "report.html").read_text())[1]
    edge = np.asarray(Image.open(io.BytesIO(base64.b64decode(encoded))), int)[248:250, 345:365]
    assert edge[..., 1].mean() > 150


def test_the_review_sample_does_not_depend_on_the_other_questions(tmp_path):
    def counts(tasks):
        sample = read_lines(build(tmp_path, tasks) / "review.jsonl")
        return [one["image"] for one in sample if one["task"] == "count"]

    assert counts("count") == counts("count,detection")
