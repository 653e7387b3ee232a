import json

import pytest
from evaluate.sheets import run_on, write_questions

import lookdown
from lookdown import LookdownError

TYPES = ["count", "presence", "comp", "rural_urban"]
QUESTIONS = [{"answer": "yes", "type": TYPES[n % 4], "image": f"{n // 4}.png"} for n in range(80)]


def run_with(folder, run, right, **options):
    run_on(folder, QUESTIONS, ["yes" if right(n) else "no" for n in range(80)], run, **options)
    return folder / run


def overall(comparison):
    return next(row["cells"] for row in comparison["rows"] if row["place"] == ["overall"])


def test_pairing_finds_a_gain_that_separate_intervals_hide(tmp_path):
    # The images differ widely, but the second run has one more right on every one.
    first = run_with(tmp_path, "first", lambda n: n < 40 and n % 4 < 3)
    second = run_with(tmp_path, "second", lambda n: n < 40 or n % 4 == 3)
    base, other = overall(lookdown.compare([first, second], tmp_path / "both"))
    assert base["interval"][1] > other["interval"][0]
    assert (other["difference"], other["difference_interval"]) == (25, pytest.approx([25, 25]))
    page = (tmp_path / "both" / "report.html").read_text()
    assert "Radar chart" in page and "better +25.0" in page
    assert 'Co-LLaVA 7B</td><td><span class="tag">published' in page and "not the whole test split" in page


def test_seeds_give_a_mean_and_a_deviation(tmp_path):
    seeds = [run_with(tmp_path, f"head-seed{s}", lambda n, s=s: n < 32 + 8 * s) for s in range(3)]
    named = [run_with(tmp_path, run, lambda n: n < 60, name="adapter") for run in ("a", "b")]
    comparison = lookdown.compare([*seeds, *named])
    head, adapter = overall(comparison)
    assert [column["label"] for column in comparison["columns"]] == ["head", "adapter"]
    assert (head["mean"], head["deviation"], adapter["difference"]) == (50, 10, 25)


def test_runs_of_one_model_name_stay_apart_unless_listed_as_seeds(tmp_path):
    runs = [tmp_path / "before", tmp_path / "after"]
    for run, right in zip(runs, (20, 60), strict=True):
        run_with(tmp_path, "run", lambda n, right=right: n < right).rename(run)
    assert [cell["mean"] for cell in overall(lookdown.compare(runs))] == [25, 75]
    assert [cell["mean"] for cell in overall(lookdown.compare([runs]))] == [50]


def test_runs_on_other_questions_are_not_paired(tmp_path):
    runs = [run_with(tmp_path, "all", bool), run_with(tmp_path, "some", bool, limit=10)]
    comparison = lookdown.compare(runs, tmp_path / "both.html")
    assert overall(comparison)[1]["difference"] is None
    assert "answered other questions" in (tmp_path / "both.html").read_text()


def test_mistakes_get_a_message(tmp_path):
    run = run_with(tmp_path, "run", bool)
    with pytest.raises(LookdownError, match="is an input"):
        lookdown.compare([run], run)
    with pytest.raises(LookdownError, match="give a folder that lookdown eval finished"):
        lookdown.compare([run, tmp_path / "absent"])
    (run / "scores.json").write_text(json.dumps({"format_version": 2}))
    with pytest.raises(LookdownError, match="version 2"):
        lookdown.compare([run])


def test_best_and_blind_are_of_runs_with_the_same_questions(tmp_path):
    train = write_questions(tmp_path / "train.jsonl", [{"answer": "yes", "image": "0.png"}])
    runs = {"low": ("yes no no no", 1), "high": ("yes no no no", 2), "other": ("yes yes yes no", 4)}
    for run, (answers, right) in runs.items():
        replies = answers.split()[:right] + ["maybe"] * (4 - right)
        run_on(tmp_path, [{"answer": answer} for answer in answers.split()], replies, run, train=train)
    comparison = lookdown.compare([tmp_path / run for run in runs], tmp_path / "all.html")
    cells = comparison["rows"][0]["cells"]
    assert [(cell["best"], cell["blind"]) for cell in cells] == [(False, 25), (True, 25), (False, 75)]
    page = (tmp_path / "all.html").read_text()
    assert "<b>50.0</b>" in page and "<b>100.0</b>" not in page and "blind 75.0" in page
    assert lookdown.compare([tmp_path / "low", tmp_path / "high"])["rows"][0]["blind"] == 25
