"""Kills and full disks: nothing finished is lost, and nothing half-written passes for whole."""

import json
import random
import time
from itertools import islice, pairwise

import pytest
from safetensors.torch import load_file
from train import children, runs, samples
from train.launched import StepClock

from lookdown import LookdownError
from lookdown.models.loading import load_model
from lookdown.train.engine import checkpoints, loop
from lookdown.train.engine.checkpoints import ModelFolder

STEPS = 15


def assert_whole(folder):
    for path in folder.glob("[!.]*"):
        if path.suffix == ".safetensors":
            assert load_file(path)
        elif path.suffix == ".json":
            assert json.loads(path.read_text())
        elif path.suffix == ".jsonl":
            assert len(samples.read_lines(path)) == 24
    if (folder / "model.safetensors").exists():
        assert load_model(str(folder)).specialist
    else:
        with pytest.raises(LookdownError):
            load_model(str(folder))


def assert_same_folder(folder, straight):
    assert runs.same_run(folder, straight)
    assert {path.name for path in folder.iterdir()} == {path.name for path in straight.iterdir()}
    assert (folder / "validation.jsonl").read_text() == (straight / "validation.jsonl").read_text()


@pytest.mark.parametrize("recipe", ["head", "adapter"])
def test_killed_at_random_moments(recipe, train, setups, tmp_path):
    (data, options), chance, reached = setups[recipe], random.Random(0), 0
    folder = tmp_path / "killed"
    for steps in (0, 0, 2, 3, 2, 4, 3, 4):
        process, told = children.start(recipe, data, folder, steps=STEPS, **options)
        taken = list(islice(told, steps))
        time.sleep(chance.uniform(0, 0.02 if steps else 0.6))
        process.kill()
        process.join()
        if taken := taken + list(told):
            assert taken[0] >= reached  # only the step in hand is done again
            reached = taken[-1]
        assert_whole(folder)
    assert reached > STEPS / 2
    train(recipe, folder, steps=STEPS)
    train(recipe, tmp_path / "straight", steps=STEPS)
    assert_same_folder(folder, tmp_path / "straight")


def test_a_disk_that_is_full_at_any_stage(train, setups, tmp_path):
    (data, options), folder = setups["head"], tmp_path / "full"

    def refused(largest_file):
        process, told = children.start(
            "head", data, folder, steps=STEPS, largest_file=largest_file, **options
        )
        *_, error = told
        process.join()
        assert_whole(folder)
        assert not list(folder.glob(".*.*"))
        return error.removeprefix(f"{folder}/").partition(": cannot be written: ")[0]

    assert [refused(size) for size in (100, 10_000, 1_000_000)] == [
        "config.json",
        "cache.safetensors",
        "resume.safetensors",
    ]
    with pytest.raises(KeyboardInterrupt):
        train("head", folder, steps=STEPS, watcher=runs.Notes(stop_at=4))
    before = {path.name: path.read_bytes() for path in folder.iterdir()}
    assert refused(100) == "model.safetensors"
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == before
    train("head", folder, steps=STEPS)
    train("head", tmp_path / "straight", steps=STEPS)
    assert_same_folder(folder, tmp_path / "straight")


@pytest.mark.parametrize("name", ["model.safetensors", "validation.jsonl", "history.json"])
def test_a_checkpoint_that_was_begun_is_finished(name, train, tmp_path, monkeypatch):
    """Its step is not taken again, which under a budget in minutes would give other weights."""
    write = checkpoints._write

    def stopping(path, content):
        if path.name == name:
            raise KeyboardInterrupt
        write(path, content)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(checkpoints, "_write", stopping)
        train("adapter", tmp_path / "stopped", steps=1)
    train("adapter", tmp_path / "stopped", steps=1, watcher=(notes := runs.Notes()))
    train("adapter", tmp_path / "straight", steps=1)
    assert not notes.steps
    assert_same_folder(tmp_path / "stopped", tmp_path / "straight")


@pytest.mark.parametrize(("cost", "gap"), [(0, loop.SAVE_EVERY), (3, 100)])
def test_a_state_that_is_slow_to_write_is_saved_less_often(cost, gap, train, tmp_path, monkeypatch):
    clock, saves = StepClock(0), []

    def slow(folder, network, optimizer, history):
        saves.append((clock.now, history.is_at_its_best))
        clock.now += cost

    class Ticking(runs.Notes):
        def stepped(self, *_):
            clock.now += gap / 3.5

    monkeypatch.setattr(ModelFolder, "save_for_resuming", slow)
    train("adapter", tmp_path, steps=30, batch=1, clock=clock, watcher=Ticking())
    waits = [at - before - cost for (before, _), (at, forced) in pairwise(saves) if not forced]
    assert waits and all(gap <= wait < 1.3 * gap for wait in waits)
