"""What the first release stored opens whole. See version-1/README.md."""

import json

import pytest
from doubles import StubDetector, StubModel
from evaluate.sheets import read_lines, write_lines
from reliability.stored import STORED, output_of, unpack

import lookdown
from lookdown.datasets.load import load_annotations, load_questions
from lookdown.datasets.output import json_lines

RECORDED = json.loads((STORED / "recorded.json").read_text())


@pytest.fixture
def stored(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return unpack(tmp_path)


def assert_holds(now, then):
    """Later versions may add keys."""
    if isinstance(then, dict):
        for key, value in then.items():
            assert_holds(now[key], value)
    else:
        assert now == pytest.approx(then, abs=1e-3)


@pytest.mark.parametrize("name", ["dataset", "dataset-reviewed"])
def test_a_dataset(stored, name):
    for split, images in [("train", 1), ("val", 1), ("test", 2)]:
        data = load_questions(name, split)
        records = map(json.loads, json_lines(data.questions).splitlines())
        for now, then in zip(records, read_lines(stored / name / f"{split}.jsonl"), strict=True):
            assert_holds(now, then)
        assert len(labelled := load_annotations(name, split)) == images
        assert {one.image for one in labelled} == {data.image_path(one).as_posix() for one in data.questions}
    assert (data.box_scale, data.categories.is_a("truck", "wagon")) == ("hundredths", True)


def test_a_run_is_compared_and_goes_on_without_asking_again(stored):
    then = json.loads((stored / "run" / "scores.json").read_text())
    lookdown.eval("dataset", "rescored", predictions="run/predictions.jsonl")
    cells = [row["cells"][1] for row in lookdown.compare(["run", "rescored"])["rows"]]
    assert cells and all(cell["difference"] == 0 and cell["difference_interval"] == [0, 0] for cell in cells)
    model, detector = StubModel(), StubDetector()
    now = lookdown.eval("dataset", "run", model=model, detector=detector)
    assert (model.calls, detector.calls) == ([], 0)
    assert_holds(now, {key: then[key] for key in ("overall", "by_type", "by_task", "blind", "intervals")})


def test_a_run_that_was_killed_in_the_middle_of_a_line_goes_on(stored):
    then = read_lines(log := stored / "run" / "predictions.jsonl")
    write_lines(log, [one | {"answer": "kept"} for one in then[:5]])
    with log.open("ab") as file:
        file.write('{"question_id": 5, "answer": "é'.encode()[:-1])
    lookdown.eval("dataset", "run", model=StubModel(), detector=StubDetector())
    now = [one["answer"] for one in read_lines(log)]
    assert (len(now), now.count("kept")) == (len(then), 5)


def test_the_decisions_on_a_dataset_still_apply(stored):
    then = read_lines(stored / "dataset-reviewed" / "test.jsonl")
    assert_holds(lookdown.review("dataset", write=True), RECORDED["checks"])
    for now, record in zip(read_lines(stored / "dataset-reviewed" / "test.jsonl"), then, strict=True):
        assert_holds(now, record)


def test_the_decisions_on_a_dataset_apply_after_its_records_are_renumbered(stored):
    for name in ("train", "val", "test", "review"):
        records = read_lines(path := stored / "dataset" / f"{name}.jsonl")
        write_lines(path, [one | {"question_id": 40 - one["question_id"]} for one in records])
    assert_holds(lookdown.review("dataset", write=True), RECORDED["checks"])


def test_the_ratings_of_a_run_still_apply(stored):
    assert_holds(lookdown.review("run", write=True), RECORDED["ratings"])


@pytest.mark.parametrize("recipe", ["head", "adapter", "detector"])
def test_a_model_folder_gives_the_same_output(stored, recipe):
    assert_holds(output_of(stored / recipe), RECORDED[recipe])
