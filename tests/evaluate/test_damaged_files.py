"""Whatever is wrong with a question or a prediction, it is scored or named in one line."""

import json

import pytest
from damage import spoilt
from evaluate.sheets import write_lines
from hypothesis import given, settings
from PIL import Image

from lookdown import LookdownError
from lookdown.datasets.load import load_questions
from lookdown.evaluate.predictions import MISSING, read_predictions
from lookdown.evaluate.reports.gallery import mistakes
from lookdown.evaluate.score.question_sample import QuestionSample
from lookdown.evaluate.score.scoring import score

BOX = "{<10><20><30><40>}"
ASKED = {"image": "a.png", "question": "Which?", "question_id": 1, "width": 200, "height": 100}
BOXED = ASKED | {"answer": BOX, "box_scale": "hundredths", "ignored": [[100, 0, 200, 50]]}
FOUND = {
    "question_id": 1,
    "answer": BOX,
    "boxes": [{"box": [20, 20, 60, 40], "score": 0.9}],
    "shown": [20, 10],
}
SAID = {"question_id": 1, "answer": "3", "confidence": 0.5, "seconds": 0.1, "model": "a", "dialect": "pixels"}
PAIRS = {
    "count": (ASKED | {"answer": "3", "altitude": 30, "region": [1, 2, 30, 40]}, SAID),
    "vqa": (ASKED | {"answer": "between 0 and 10", "type": "count", "choices": ["0"]}, SAID),
    "detection": (BOXED | {"category": "car"}, FOUND),
    "grounding": (BOXED, SAID | {"answer": "{<20><20><60><40>}", "shown": [20, 10]}),
}


def scores_of(folder):
    sheet, answers = (
        QuestionSample(load_questions(folder / "questions.jsonl")),
        read_predictions(folder / "answers.jsonl"),
    )
    aligned = [answers.get(str(question.question_id), MISSING) for question in sheet.questions]
    scored = score(sheet, aligned)
    mistakes(sheet, aligned, scored.credit)
    return json.loads(json.dumps(scored.scores, allow_nan=False, ensure_ascii=False).encode())


def write_pair(folder, task):
    Image.new("RGB", (200, 100)).save(folder / "a.png")
    records = {"questions.jsonl": PAIRS[task][0] | {"task": task}, "answers.jsonl": PAIRS[task][1]}
    for name, record in records.items():
        write_lines(folder / name, [record])
    return records


@pytest.mark.parametrize("name", ["questions.jsonl", "answers.jsonl"])
@pytest.mark.parametrize("task", PAIRS)
def test_a_damaged_record_is_scored_or_named(tmp_path, task, name):
    records, scores = write_pair(tmp_path, task), scores_of(tmp_path)
    assert scores["by_task"][task][scores["headlines"][task]] == 100

    @settings(max_examples=100)
    @given(spoilt(records[name]))
    def check(content):
        (tmp_path / name).write_bytes(content)
        try:
            scores = scores_of(tmp_path)
        except LookdownError as error:
            assert "\n" not in str(error)
            return
        for task, headline in scores["headlines"].items():
            assert 0 <= (scores["by_task"][task][headline] or 0) <= 100

    check()
