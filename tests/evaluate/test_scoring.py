"""Small cases worked out on paper, from files to scores.json."""

import json
import subprocess
import sys

import pytest
from evaluate.sheets import read_lines, run_on, write_lines, write_questions

import lookdown
from lookdown import LookdownError

approx = pytest.approx


def asked(task, *answers, **fields):
    return [{"task": task, "answer": answer, **fields} for answer in answers]


def test_rsvqa_bins_predictions_and_names_the_variant_without_counts(tmp_path):
    counts = ["0", *["between 0 and 10"] * 2, "between 10 and 100", "more than 1000", "between 100 and 1000"]
    questions = [
        *asked("vqa", *counts, type="count"),
        *asked("vqa", "yes", "no", "no", type="presence"),
        *asked("vqa", "urban", type="rural_urban"),
    ]
    replies = [
        "None",
        "ten",
        "11",
        "It is between 10 and 100.",
        "1,001",
        "-500",
        "Yes.",
        "north",
        None,
        "Urban",
    ]
    scores = run_on(tmp_path, questions, replies)
    assert scores["by_type"] == approx({"count": 400 / 6, "presence": 100 / 3, "rural_urban": 100})
    assert (scores["overall"], scores["average"]) == approx((60, 200 / 3))
    assert scores["without_counts"] == approx({"overall": 50, "average": 200 / 3})
    assert (scores["missing"], scores["matching"]["rule"]) == (1, "lookdown-1")
    assert json.loads((tmp_path / "run" / "scores.json").read_text()) == scores


def test_areas_are_binned_and_plain_counts_are_not(tmp_path):
    questions = [
        *asked("vqa", "0m2", "between 10m2 and 100m2", type="area"),
        *asked("vqa", "3", "3", type="count"),
    ]
    scores = run_on(tmp_path, questions, ["0", "57 m²", "4", "three"])
    assert scores["by_type"] == {"area": 100, "count": 50}


def test_counts_without_a_number_stay_in_the_mean_error(tmp_path):
    scores = run_on(tmp_path, asked("count", "3", "10", "0", "5"), ["three", "13", "No cars.", "many"])
    expected = {"accuracy": 50, "mae": 2, "present_accuracy": 100 / 3, "present_mae": 8 / 3}
    assert scores["by_task"]["count"] == approx(expected)
    assert scores["breakdowns"]["count_difficulty"]["easy"]["count"] == {"score": 50, "questions": 2}


@pytest.mark.parametrize("task", ["classification", "vqa", "region_vqa", "region_classification"])
def test_the_dictionary_has_a_direction(tmp_path, task):
    questions = [*asked(task, "car", type="narrow"), *asked(task, "vehicle", type="broad")]
    assert run_on(tmp_path, questions, ["vehicle", "car"])["by_type"] == {"narrow": 100, "broad": 0}


def test_altitude_by_class_integer_and_decimal(tmp_path):
    questions = [
        *asked("vqa", "low", type="altitude_class"),
        *asked("vqa", "20", "60", type="altitude_integer"),
        *asked("vqa", "19.9", type="altitude_decimal"),
    ]
    vqa = run_on(tmp_path, questions, ["Low.", "19.9 m", "70", "20"])["by_task"]["vqa"]
    assert [vqa[f"altitude_{kind}"] for kind in ("class", "integer", "decimal")] == [100, 50, 0]


def test_detailed_classification(tmp_path):
    questions = asked("detailed_classification", "road, tree", "road, water")
    metrics = run_on(tmp_path, questions, ["Roads and trees", "tree, road, lava"])["by_task"]
    # 3 of the 5 named are right, of 4 true. AP: road 1, tree 1/2, water 1/2 (its share of the images).
    assert metrics["detailed_classification"] == approx(
        {"precision": 60, "recall": 75, "f1": 200 / 3, "map": 200 / 3, "macro_f1": 100 * (1 + 2 / 3) / 3}
    )


TWO_CARS = asked("detection", "{<0><0><10><20>}{<50><50><60><70>}", category="car", box_scale="hundredths")


def test_boxes_without_confidences_get_precision_recall_and_f1(tmp_path):
    scores = run_on(tmp_path, TWO_CARS * 2, ["{<0><0><10><20>}{<0><0><10><20>}", None])
    assert scores["by_task"]["detection"] == approx(
        {"precision": 50, "recall": 25, "f1": 100 / 3, "ap50": 12.5}
    )
    assert scores["headlines"]["detection"] == "f1"
    assert scores["overall"] is None


def test_scored_boxes_are_ranked_and_ignored_regions_cost_nothing(tmp_path):
    boxes = [
        ([0, 0, 20, 20], 0.9),
        ([160, 0, 170, 10], 0.85),
        ([60, 0, 80, 20], 0.8),
        ([100, 50, 120, 70], 0.2),
    ]
    reply = {"boxes": [{"box": box, "score": score, "weak": score < 0.5} for box, score in boxes]}
    scores = run_on(tmp_path, [TWO_CARS[0] | {"ignored": "{<150><0><200><30>}"}], [reply])
    assert scores["by_task"]["detection"] == approx(
        {"ap50": 100 * (51 + 50 * 2 / 3) / 101, "precision": 50, "recall": 50, "f1": 50}
    )


def test_grounding_reads_the_declared_dialect_and_never_guesses(tmp_path):
    questions = asked("grounding", *["{<0><0><100><100>}"] * 3, box_scale="pixels")
    replies = ["[0, 0, 500, 500]", "[0, 0, 490, 500]", "[900, 0, 1000, 100] [0, 0, 500, 1000]"]
    declared = run_on(tmp_path, questions, replies, dialect="qwen3-vl")
    undeclared = run_on(tmp_path, questions, replies)
    assert declared["by_task"]["grounding"] == approx({"accuracy": 100 / 3, "mean_iou": 33})
    assert undeclared["by_task"]["grounding"]["accuracy"] == 0
    assert "--dialect" in undeclared["notes"][0]


def test_true_boxes_need_a_declared_scale(tmp_path):
    questions, replies = asked("grounding", "{<0><0><50><50>}"), [{"boxes": [[0, 0, 100, 50]]}]
    with pytest.raises(LookdownError, match="--source-box-scale"):
        run_on(tmp_path, questions, replies)
    scores = run_on(tmp_path, questions, replies, source_box_scale="hundredths")
    assert scores["by_task"]["grounding"]["mean_iou"] == 100


def test_training_data_gives_a_blind_score_and_the_domains(tmp_path):
    write_questions(tmp_path / "seen.jsonl", asked("vqa", "yes", "yes", "no", source="city"))
    questions = [
        *asked("vqa", "yes", "no", source="city", altitude=20),
        *asked("vqa", "no", "no", source="farm", altitude=80),
    ]
    scores = run_on(tmp_path, questions, ["yes", "no", "no", "yes"], train=tmp_path / "seen.jsonl")
    assert (scores["overall"], scores["blind"]["overall"]) == (75, 25)
    assert scores["intervals"]["overall"] == [25, 100]
    for name, bands in {"domain": ("in-domain", "out-of-domain"), "altitude": ("low", "high")}.items():
        assert [scores["breakdowns"][name][band]["vqa"]["score"] for band in bands] == [100, 50]


def test_an_interval_claims_no_certainty_that_few_images_cannot_give(tmp_path):
    scores = run_on(tmp_path, [*asked("vqa", *["yes"] * 8), *asked("count", "1")], ["no"] * 8 + ["1"])
    assert scores["intervals"]["by_task"]["vqa"]["accuracy"] == approx([0, 36.94], abs=0.01)  # 0 of 8
    assert "count" not in scores["intervals"]["by_task"]


def test_a_sample_is_seeded_nested_and_covers_rare_tasks(tmp_path):
    questions = [*asked("vqa", *["yes"] * 60, image="a.png"), *asked("count", "1", image="a.png")]
    replies = ["yes", "no"] * 30 + ["1"]
    first, again, other = (run_on(tmp_path, questions, replies, limit=9, seed=seed) for seed in (1, 1, 2))
    assert first["questions_by_task"] == {"count": 1, "vqa": 8}
    assert first["run"]["sample"] == again["run"]["sample"] != other["run"]["sample"]


@pytest.mark.parametrize(
    "text",
    [
        '\ufeff{"question_id": "0", "answer": true}\r\n\r\n{"question_id": 1.0, "answer": 3}',
        '[\n{"Question_ID": 0, "Answer": "yes"},\n{"question_id": 1, "answer": 3.0, "model": null}\n]',
        '{"question_id": 0, "prompt": "?", "text": "Yes"}\n{"question_id": 1, "text": "3"}\n',
        '{"question_id": 0, "answer": null}\n' + '{"question_id": 0, "answer": "yes"}\n' * 2
        + '{"question_id": 1, "answer": "3\u2028"}',
    ],
)  # fmt: skip
def test_predictions_as_other_tools_write_them(tmp_path, text):
    (tmp_path / "theirs.json").write_bytes(text.encode())
    data = write_questions(tmp_path / "data.jsonl", asked("vqa", "yes", "3"))
    assert lookdown.eval(data, tmp_path / "run", predictions=tmp_path / "theirs.json")["overall"] == 100


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "theirs.jsonl: holds no predictions"),
        ('{"question_id": 0, "answer": "a"}\n{"question_id"', "theirs.jsonl:2: not a line of JSON"),
        ('{"id": 0, "answer": "a"}', "theirs.jsonl:1: needs question_id and answer, but has id, answer"),
        ('{"question_id": 0, "answer": "a"}\n{"question_id": 0, "answer": "b"}', "two different answers"),
        ('{"question_id": 0, "answer": "yes", "prediction": "no"}', "both 'answer' and 'prediction'"),
        ('{"question_id": "q7", "answer": "a"}', "no question_id is the data's"),
        ('{"question_id": 0, "answer": "a", "confidence": 80}', "theirs.jsonl:1: .*confidence"),
    ],
)
def test_bad_predictions_are_named_and_nothing_is_written(tmp_path, text, message):
    (tmp_path / "theirs.jsonl").write_text(text)
    data = write_questions(tmp_path / "data.jsonl", asked("vqa", "yes"))
    with pytest.raises(LookdownError, match=message):
        lookdown.eval(data, tmp_path / "run", predictions=tmp_path / "theirs.jsonl")
    assert not (tmp_path / "run").exists()


def test_records_that_cannot_be_asked_are_reported(tmp_path):
    theirs = write_questions(tmp_path / "theirs.jsonl", asked("vqa", "yes"))
    (tmp_path / "data.csv").write_text(
        "question_id,image,question,answer\n0,0.png,Is it?,yes\n1,gone.png,Is it?,no"
    )
    (note,) = lookdown.eval(tmp_path / "data.csv", tmp_path / "run", predictions=theirs)["notes"]
    assert "in no score: 1" in note and "gone.png" in note


def test_other_files_in_the_output_folder_are_never_overwritten(tmp_path):
    data = write_questions(tmp_path / "data.jsonl", asked("vqa", "yes"))
    own = write_lines(
        tmp_path / "mine" / "predictions.jsonl", [{"question_id": 0, "answer": "yes", "why": "!"}]
    )
    other = write_lines(tmp_path / "other.jsonl", [{"question_id": 0, "answer": "no"}])
    with pytest.raises(LookdownError, match="not from lookdown eval"):
        lookdown.eval(data, own.parent, predictions=other)
    assert lookdown.eval(data, own.parent, predictions=own)["overall"] == 100
    with pytest.raises(LookdownError, match="answers of another run"):
        lookdown.eval(data, own.parent, predictions=other)
    assert read_lines(own) == [{"question_id": 0, "answer": "yes", "why": "!"}]


def test_the_report_is_one_page_and_shows_text_as_text(tmp_path):
    markup = "<script>alert(1)</script>"
    questions = [*asked("vqa", "yes", question=markup, type=markup, source=markup), *TWO_CARS]
    run_on(tmp_path, questions, [{"answer": markup, "confidence": 0.9, "model": markup}, "none"], name=markup)
    page = (tmp_path / "run" / "report.html").read_text()
    assert "<script" not in page and "&lt;script&gt;" in page
    assert page.count('src="') == page.count('src="data:') == 4  # two plots and two mistakes


def test_the_command_scores_a_file_without_torch(tmp_path):
    data = write_questions(tmp_path / "data.jsonl", asked("vqa", "yes", "no"))
    theirs = write_lines(tmp_path / "theirs.jsonl", [{"question_id": 0, "answer": "yes"}])
    command = ["-m", "lookdown", "eval", data, "--predictions", theirs, "-o", tmp_path / "run", "--json"]
    done = subprocess.run([sys.executable, "-X", "importtime", *command], capture_output=True, text=True)
    assert json.loads(done.stdout)["overall"] == 50
    assert "No prediction for 1 of 2 questions" in done.stderr
    assert " torch\n" not in done.stderr and " numpy\n" in done.stderr


def test_the_true_answers_of_rsvqa_score_100_beside_the_blind_guess(data, tmp_path):
    test = data / "rsvqa-lr" / "test.jsonl"
    theirs = write_lines(tmp_path / "truth.jsonl", read_lines(test))
    scores = lookdown.eval(test, tmp_path / "run", predictions=theirs)
    assert scores["questions_by_type"] == {"comp": 4002, "count": 2947, "presence": 2955, "rural_urban": 100}
    assert scores["overall"] == 100 and 60 < scores["blind"]["overall"] < 85
    assert "published" in (tmp_path / "run" / "report.html").read_text()


def test_a_run_forgives_spelling_names_its_rule_and_keeps_the_replies_as_they_were(tmp_path):
    right = [("yes", "Yes."), ("yes", "It is, yes"), ("3", "three")]
    pairs = [*right, ("no", "north"), ("no", ""), ("3", "13")]
    questions = [{"answer": truth, "type": str(number)} for number, (truth, _) in enumerate(pairs)]
    scores = run_on(tmp_path, questions, [reply for _, reply in pairs])
    assert list(scores["by_type"].values()) == [100, 100, 100, 0, 0, 0]
    assert "Matching rule lookdown-1" in (tmp_path / "run" / "report.html").read_text()
    kept = read_lines(tmp_path / "run" / "predictions.jsonl")
    assert [line["answer"] for line in kept] == [reply for _, reply in pairs]


def test_a_box_with_null_for_its_label_is_still_a_box(tmp_path):
    question = {"task": "grounding", "answer": "{<10><20><30><40>}", "box_scale": "pixels"}
    reply = {"boxes": [{"box": [10, 20, 30, 40], "label": None, "score": float("nan")}]}
    assert run_on(tmp_path, [question], [reply])["by_task"]["grounding"]["accuracy"] == 100


def test_sure_answers_are_scored_apart(tmp_path):
    marks = [("yes", False), ("yes", False), ("no", False), ("no", True)]
    replies = [{"answer": answer, "unsure": unsure} for answer, unsure in marks]
    scores = run_on(tmp_path, [{"answer": "yes"}] * 4, replies)
    assert scores["sure"] == approx({"coverage": 75, "accuracy": 200 / 3})
    assert run_on(tmp_path, [{"answer": "yes"}], ["yes"], "unmarked")["sure"] is None
