import pytest
from doubles import StubDetector, StubModel, scene
from evaluate.sheets import write_questions

import lookdown
from lookdown.evaluate.reports.score_text import headline_places

COUNTS = [
    {"task": "count", "question": "How many cars are there?", "category": "car", "answer": "1"},
    {"task": "count", "question": "How many tents are there?", "category": "tent", "answer": "0"},
]
OTHERS = [
    {"type": "presence", "question": "Is there a car?", "answer": "yes"},
    {"type": "presence", "question": "Is there a tent?", "answer": "yes"},
    {"type": "weather", "question": "What is the weather?", "answer": "fog"},
    {"task": "caption", "question": "Describe the image.", "answer": "A car."},
]


@pytest.fixture
def evaluate(tmp_path):
    scene((200, 100), red=[(10, 10, 40, 30)]).save(tmp_path / "a.png")

    def run(name, questions, **models):
        data = write_questions(tmp_path / "questions.jsonl", [one | {"image": "a.png"} for one in questions])
        return lookdown.eval(data, tmp_path / name, detector=StubDetector(), **models)

    return run


def test_what_no_detector_answers_is_in_no_score_but_a_class_that_it_lacks_is_wrong(evaluate, tmp_path):
    scores = evaluate("alone", COUNTS + OTHERS)
    assert headline_places(scores) == [("by_task", "count", "accuracy"), ("by_task", "count", "mae")]
    assert (scores["overall"], scores["average"]) == (None, None)
    assert scores["by_type"] == {"count": 50, "presence": 50}
    assert (scores["failed"], scores["beyond_detector"]) == (2, 2)
    page = (tmp_path / "alone" / "report.html").read_text()
    assert "2 of 6 questions are of kinds that no detector answers" in page
    assert "What is the weather?" not in page and "Is there a tent?" in page
    assert evaluate("both", COUNTS + OTHERS, model=StubModel())["overall"] is not None
    rows = lookdown.compare([tmp_path / "both", tmp_path / "alone"], tmp_path / "compared")["rows"]
    paired = [row["place"][1] for row in rows if row["cells"][1]]
    assert paired == ["count", "count", "presence"]


@pytest.mark.parametrize(("questions", "places"), [(OTHERS, [("by_type", "presence")]), (OTHERS[2:], [])])
def test_with_no_whole_task_the_types_lead(evaluate, questions, places):
    assert headline_places(evaluate("run", questions)) == places
