import json
import os
import subprocess
import sys
from ipaddress import ip_address
from pathlib import Path

import devices
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from train import runs, samples
from train.launched import count_work

from lookdown.train.engine import loop
from lookdown.train.engine.recipe import halves_of
from lookdown.train.engine.stepping import shared_out

EXACT = {"steps": 5, "precision": "float32"}
SPLITTABLE = {"detector": {"batch": 16}}


def launch(*command):
    """As the manual says to keep the launcher off the network."""
    launcher = [sys.executable, "-m", "accelerate.commands.launch", "--multi_gpu", "--num_processes", "2"]
    launcher += ["--rdzv_backend", "c10d", "--rdzv_conf", "store_type=file"]
    environment = os.environ | {
        "TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1",
        "OMP_NUM_THREADS": "1",
        "PYTHONPATH": os.pathsep.join([str(Path(__file__).parents[1]), *sys.path]),
    }
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*launcher, *command], env=environment, **pipes) as process:
        try:
            said = process.communicate(timeout=900)
        finally:
            process.terminate()  # it ends its workers
    return subprocess.CompletedProcess(command, process.returncode, *said)


@pytest.fixture(scope="module", autouse=True)
def device():
    with devices.using("cuda" if torch.cuda.device_count() > 1 else "cpu"):
        yield


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    """As each launched process has. More round differently, which the detector's optimizer amplifies."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("processes")


@pytest.fixture(scope="module")
def launched(root, setups, train):
    """Gives what each of two processes saw of a run."""

    def run(recipe, **options):
        data, usual = setups[recipe]
        return recipe, str(data), usual | options

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(loop, "SAVE_EVERY", 0)
        train("head", root / "begun alone", **EXACT, watcher=runs.Notes(stop_at=3))
    other_data = [str(setups["adapter"][0]), str(samples.land_questions(root / "other", (6, 3, 3)))]
    plan = {recipe: run(recipe, **EXACT | SPLITTABLE.get(recipe, {})) for recipe in runs.RECIPES} | {
        "failing": run("adapter", **EXACT, fails_in=1),
        "begun alone": run("head", **EXACT),
        "stopped": run("head", **EXACT, stop_at=3),
        "idle": run("adapter", **EXACT, batch=1),
        "other data": run("adapter", **EXACT, data_of_each=other_data),
        "timed": run("head", minutes=1, clocks=[(0.5, 31), (0, 0)]),
    }
    (root / "plan.json").write_text(json.dumps(plan))
    done = launch("-m", "train.launched", root / "plan.json")
    assert done.returncode == 0, done.stderr
    return lambda name: [torch.load(root / f"{name}.{rank}.pt") for rank in (0, 1)]


@pytest.fixture
def weights(monkeypatch):
    return runs.spy_on_training(monkeypatch.setattr)


@pytest.mark.parametrize("recipe", runs.RECIPES)
def test_two_processes_share_the_work_and_end_as_one_does(
    recipe, launched, root, train, weights, tmp_path, monkeypatch
):
    work = count_work(monkeypatch.setattr)
    train(recipe, tmp_path, **EXACT | SPLITTABLE.get(recipe, {}))
    main, other = launched(recipe)
    runs.assert_same_within_rounding(root / recipe, main, tmp_path, weights)
    assert main["last"].equal(other["last"]) and main["score"] == other["score"]
    assert max(main["flops"], other["flops"]) < 0.75 * work["flops"]
    assert max(main["encoded"], other["encoded"]) <= 0.6 * work["encoded"]


def test_only_the_main_process_writes_and_talks(launched, root):
    main, other = launched("head")
    assert "in 2 processes" in main["said"][0] and main["steps"] == [1, 2, 3, 4, 5]
    assert not (other["said"] or other["steps"] or (root / "elsewhere").exists())


def test_nothing_listens_to_the_network(launched):
    addresses = [address for seen in launched("head") for address in seen["listening"]]
    assert addresses and all(ip_address(address).is_loopback for address in addresses)


def test_a_run_goes_on_with_another_number_of_processes(launched, root, train, weights, tmp_path):
    train("head", tmp_path, **EXACT)
    straight, (main, other) = dict(weights), launched("begun alone")
    assert main["steps"] == [3, 4, 5] and main["last"].equal(other["last"])
    runs.assert_same_within_rounding(root / "begun alone", main, tmp_path, straight)
    train("head", root / "stopped", **EXACT, watcher=(notes := runs.Notes()))
    assert notes.steps == [3, 4, 5]
    runs.assert_same_within_rounding(root / "stopped", weights, tmp_path, straight)


def test_a_process_may_have_no_part(launched, root, train, weights, tmp_path):
    train("adapter", tmp_path, **EXACT, batch=1)
    main, other = launched("idle")
    assert (
        other["flops"] == 0
        and "The batch has work for only 1 of the 2 processes; see --batch." in main["said"]
    )
    assert main["last"].equal(other["last"])
    runs.assert_same_within_rounding(root / "idle", main, tmp_path, weights)


def test_only_the_main_clock_counts(launched, root):
    main, other = launched("timed")
    assert any("the budget allows" in line for line in main["said"]) and 1 < len(main["steps"]) < 20
    assert main["last"].equal(other["last"]) and runs.history_of(root / "timed")["finished"]


def test_a_failure_in_one_process_stops_both(launched):
    assert [seen["error"] for seen in launched("failing")] == ["a.png: damaged"] * 2
    assert [seen["error"] for seen in launched("stopped")] == ["stopped", "process 0: stopped"]
    assert all("not the same in every process" in seen["error"] for seen in launched("other data"))


def test_the_command_says_an_error_once_and_a_result_once(setups, tmp_path):
    data, options = setups["detector"]
    command = [
        "-m",
        "lookdown",
        "train",
        "detector",
        data,
        "-o",
        tmp_path,
        "--base",
        options["base"],
        "--json",
    ]
    done = launch(*command, "--steps", "1")
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["steps"] == 1 and done.stderr.count("Training on") == 1
    refused = launch(*command, "--steps", "2")
    assert refused.returncode and refused.stderr.count("holds a run with --steps 1") == 1


def test_a_launch_that_started_only_one_process_is_pointed_out(train, tmp_path, monkeypatch):
    monkeypatch.setenv("ACCELERATE_USE_CPU", "True")
    monkeypatch.setenv("MASTER_ADDR", "127.0.0.1")
    train("adapter", tmp_path, steps=1, watcher=(notes := runs.Notes()))
    assert "starts more only with --multi_gpu" in notes.said[0]


@given(st.lists(st.integers(1, 9), min_size=1, max_size=9), st.integers(1, 9))
def test_sharing_loses_nothing_and_leaves_nobody_idle_without_need(sizes, count):
    parts = [[(part, item) for item in range(size)] for part, size in enumerate(sizes)]
    shared = shared_out(parts, halves_of, count)
    assert [item for part in shared for item in part] == [item for part in parts for item in part]
    assert len(shared) >= min(count, sum(sizes))
    assert shared == parts or len(parts) % count
