"""Killed, or out of disk: nothing finished is lost, and nothing half-written passes for whole."""

import json
import random
import shutil
from itertools import count

import httpx2
import numpy as np
import pytest
from doubles import scene, write_raster
from evaluate.chat_server import chat_server
from evaluate.sheets import read_lines, write_lines, write_questions
from reliability.processes import command, run, started, url_in
from reliability.writers import decide, reduce, replace_files

import lookdown
from lookdown import LookdownError
from lookdown.datasets.drafting import SCRATCH, recover
from lookdown.datasets.load import load_questions
from lookdown.datasets.manifest import MANIFEST
from lookdown.evaluate.runs import Run
from lookdown.web.reviews.checks import Decision
from lookdown.web.reviews.journal import Journal

RUN_FILES = {".lock", "predictions.jsonl", "report.html", "resamples.json", "run.json", "scores.json"}


def contents(folder):
    return {path.name: path.is_file() and path.read_bytes() for path in folder.glob("*")}


def shown(folder):
    return {name: content for name, content in contents(folder).items() if name != SCRATCH}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    folder = tmp_path_factory.mktemp("building") / "source"
    folder.mkdir()
    for number in range(3):
        scene((40, 30 + number)).save(folder / f"{number}.png")
        (folder / f"{number}.txt").write_text("0 0.5 0.5 0.2 0.2\n")
    return folder


@pytest.fixture(scope="module")
def builds(source):
    """The files of an earlier build, and of the one that replaces it."""
    options = {"old": {"tasks": "count", "export": "llava"}, "new": {"tasks": "count", "seed": 1}}
    return [
        contents(lookdown.build(source, source.with_name(name), **one).folder)
        for name, one in options.items()
    ]


def build_again(source, output, **hardship):
    return run(command, "build", source, "-o", output, "--tasks=count", "--seed=1", "--overwrite", **hardship)


def assert_whole_or_refused(folder, *wholes):
    if shown(folder) not in wholes:
        assert not (folder / MANIFEST).exists()
        for data in (folder, *folder.glob("train.jsonl")):
            with pytest.raises(LookdownError, match="not written to the end"):
                load_questions(data)


def test_a_kill_at_any_step_of_a_replacement_leaves_the_old_dataset_or_the_new(builds, tmp_path):
    old, new = (files | {"notes.txt": b"mine"} for files in builds)
    kept = []
    for step in count():
        replace_files(folder := tmp_path / str(step), old)
        replacement = {name: new[name] for name in new if ".json" in name}
        outcome = run(replace_files, folder, replacement, kill_at=step)
        wholes = old, {name: old[name] for name in old if ".json" not in name} | replacement
        assert_whole_or_refused(folder, *wholes)
        recover(folder)
        kept.append(wholes.index(contents(folder)))
        if not outcome.killed:
            break
    assert outcome.status == 0 and kept == sorted(kept) and set(kept) == {0, 1}


@pytest.mark.parametrize("replaces", [False, True])
def test_a_build_that_is_killed_again_and_again_ends_as_a_straight_one(source, builds, replaces):
    folder, moments = source.with_name(f"killed-{replaces}"), random.Random(replaces)
    if replaces:
        shutil.copytree(source.with_name("old"), folder)
    for step in moments.sample(range(4, 32), 3):
        assert build_again(source, folder, kill_at=step).killed
        assert_whole_or_refused(folder, *builds)
    assert build_again(source, folder).status == 0
    assert contents(folder) == builds[1]
    assert not list(source.parent.glob(".*"))


def test_two_builds_do_not_share_a_folder(source, tmp_path):
    def start_another(*_):
        with pytest.raises(LookdownError, match="another run is writing"):
            lookdown.build(source, tmp_path)

    assert load_questions(lookdown.build(source, tmp_path, tasks="count", progress=start_another)).questions


@pytest.mark.parametrize("room", [0, 200, 5000])
def test_a_build_on_a_full_disk_says_so_and_keeps_the_old_dataset(source, builds, tmp_path, room):
    folder = shutil.copytree(source.with_name("old"), tmp_path / "data")
    assert (
        f"{folder}: cannot be written: File too large"
        in build_again(source, folder, file_bytes=room).refusal()
    )
    assert contents(folder) == builds[0]


@pytest.fixture
def evaluation(tmp_path):
    """Runs eval on a server's model, and checks that no saved answer is lost or asked for again."""
    questions = [{"question": f"Is it {n}?", "answer": "yes", "image": f"{n // 2}.png"} for n in range(12)]
    data, log = (
        write_questions(tmp_path / "questions.jsonl", questions),
        tmp_path / "run" / "predictions.jsonl",
    )

    def saved():
        return Run(log.parent).answers().keys()

    def evaluate(**hardship):
        before = saved()
        server.requests.clear()
        outcome = run(command, "eval", data, "-o", log.parent, "--model", server.url, **hardship)
        assert before <= saved()
        assert not any(f"Is it {n}?" in request.text for request in server.requests for n in before)
        if (scores := log.with_name("scores.json")).exists():
            assert json.loads(scores.read_text())["overall"] == 75 and len(saved()) == 12
        return outcome

    with chat_server(lambda request: "no" if "it 1" in request.text else "yes") as server:
        yield evaluate


def assert_finished(folder):
    assert set(contents(folder)) == RUN_FILES
    assert sorted(line["question_id"] for line in read_lines(folder / "predictions.jsonl")) == list(range(12))


@pytest.mark.parametrize("seed", range(2))
def test_an_eval_that_is_killed_again_and_again_asks_nothing_twice(evaluation, tmp_path, seed):
    for step in sorted(random.Random(seed).sample(range(3, 26), 4)):
        assert evaluation(kill_at=step).killed
    assert evaluation().status == 0
    assert_finished(tmp_path / "run")


def test_an_eval_on_a_full_disk_says_so_and_goes_on_once_there_is_room(evaluation, tmp_path):
    for room, file in [(0, "run.json"), (700, "unfinished.sqlite"), (13_000, "resamples.json")]:
        assert f"{file}: cannot be written: " in evaluation(file_bytes=room).refusal()
    assert evaluation().status == 0
    finished = contents(tmp_path / "run")
    assert evaluation(file_bytes=700).refusal()
    assert contents(tmp_path / "run") == finished
    assert_finished(tmp_path / "run")


def test_results_that_cannot_be_printed_are_one_line(tmp_path):
    data = write_questions(tmp_path / "questions.jsonl", [{"answer": "yes"}])
    answers = write_lines(tmp_path / "answers.jsonl", [{"question_id": 0, "answer": "yes"}])
    outcome = run(command, "eval", data, "--predictions", answers, "-o", tmp_path / "run", output="/dev/full")
    assert outcome.status == 1 and outcome.errors.endswith("error: No space left on device\n")


@pytest.mark.parametrize("share", [0.5, 0.9, 0.999])
def test_a_mosaics_reduced_copy_is_whole_or_not_there(tmp_path, share):
    noise = np.random.default_rng(0).integers(0, 256, (1, 1200, 1200), dtype=np.uint8)
    reduce(mosaic := write_raster(tmp_path / "a.tif", noise), whole := tmp_path / "whole")
    outcome = run(reduce, mosaic, tmp_path / "cut", file_bytes=int(share * whole.stat().st_size))
    assert "cannot store an overview of the image: File too large" in outcome.errors
    assert set(tmp_path.iterdir()) == {mosaic, whole}


def decided(path):
    return [decision.question_id for decision in Journal(path, Decision).read()]


def test_a_killed_review_keeps_every_decision_that_it_accepted(source, builds):
    folder = shutil.copytree(source.with_name("new"), source.with_name("reviewed"))
    for done in range(2):
        with (
            started(command, ["review", folder, "--port=0"]) as (_, errors),
            httpx2.Client(base_url=url_in(errors), timeout=120, trust_env=False) as client,
        ):
            waiting = [key for key, seen in client.get("/review/queue?name=A").json() if not seen]
            assert len(waiting) == 3 - done
            assert client.post(
                f"/review/items/{waiting[0]}", json={"name": "A", "verdict": "reject"}
            ).is_success
    assert lookdown.review(folder, write=True)["rejected"] == 2


def test_a_journal_cut_off_anywhere_keeps_its_whole_lines_and_takes_more(tmp_path):
    decide(path := tmp_path / "decisions.jsonl", range(2))
    whole = path.read_bytes()
    for end in range(len(whole)):
        path.write_bytes(whole[:end])
        finished = list(range(whole[: end + 1].count(b"\n")))
        assert decided(path) == finished
        decide(path, [9])
        assert decided(path) == [*finished, 9]


def test_a_decision_that_does_not_fit_on_the_disk_is_refused_and_spoils_no_other(tmp_path):
    decide(path := tmp_path / "decisions.jsonl", [0])
    outcome = run(decide, path, [1, 2], file_bytes=int(2.5 * path.stat().st_size))
    assert "the decision was not saved: File too large" in outcome.errors
    decide(path, [3])
    assert decided(path) == [0, 1, 3]
