"""Two real workers of one Ray, on loopback."""

import ipaddress
import json
import os
import socket
import sys
import threading
from pathlib import Path

import psutil
import pytest
import tiny
from cluster.parts import Traced, crash, height_server, kill_when, records, run, write_folder, write_mosaic
from doubles import StubDetector, StubModel, scene, write_raster
from evaluate.sheets import read_lines, write_questions

import lookdown
from lookdown import LookdownError
from lookdown.cluster import Cluster, ray_pool
from lookdown.cluster.connection import connected
from lookdown.evaluate.runs import Run

ray = pytest.importorskip("ray")


@pytest.fixture(scope="module")
def address():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAY_OVERRIDE_RESOURCES", '{"CPU": 2, "GPU": 0}')
        patch.setenv("PYTHONPATH", str(Path(__file__).parents[1]), prepend=":")
        with connected("local"):
            yield ray.get_runtime_context().gcs_address


def answers_of(folder):
    lines = read_lines(folder / "predictions.jsonl")
    return sorted((line | {"seconds": 0} for line in lines), key=lambda line: line["question_id"])


def test_local_listens_on_loopback_only_and_runs_no_dashboard(address):
    with Cluster("auto") as cluster:
        results = cluster.map(lambda: abs, [-1, -2])
        next(results)
        commands, hosts = [], []
        for process in [psutil.Process(), *psutil.Process().children(recursive=True)]:
            seen = process.as_dict(["cmdline", "net_connections"]) if process.is_running() else {}
            commands += seen.get("cmdline") or []
            hosts += [one.laddr.ip for one in seen.get("net_connections") or [] if one.status == "LISTEN"]
    assert len(hosts) > 4
    assert all(ipaddress.ip_address(host.removeprefix("::ffff:")).is_loopback for host in hosts)
    programs = {Path(part).name for part in commands}
    assert "gcs_server" in programs and "dashboard.py" not in programs


def test_a_folder_gives_the_same_though_a_worker_is_killed(address, tmp_path, capfd):
    folder = write_folder(tmp_path / "in", 14)
    for n in range(8):  # enough for images to travel in twos
        (folder / f"bad{n}.jpg").write_text("not a picture")
    questions, detector = ("How many cars?", "Is it red or blue?"), Traced(tmp_path / "trace", kills=1)
    team = {"model": StubModel(), "partner": StubModel(name="other"), "policy": "paper"}
    spread = lookdown.ask(folder, questions, detector=detector, ray="auto", **team)
    assert spread == lookdown.ask(folder, questions, detector=StubDetector(), **team)
    assert [answer.answer for answer in spread[::2]] == [*map(str, range(14)), *[""] * 8]
    assert len(spread[3].opinions) == 2
    assert (detector.folder / "killed-0").exists() and detector.calls == 0
    assert len(detector.loads()) == len(set(detector.loads())) == 3
    assert capfd.readouterr() == ("", "")


def test_the_tiles_of_a_mosaic_give_the_same_though_a_worker_is_killed(address, tmp_path):
    path, options = write_mosaic(tmp_path / "a.tif"), {"tile_side": 128, "limit": 5}
    detector = Traced(tmp_path / "trace", kills=1, **options)
    (spread,) = lookdown.detect(path, detector=detector, ray="auto")
    assert [spread] == lookdown.detect(path, detector=StubDetector(**options))
    assert sorted(found.label for found in spread.boxes) == ["car"] * 45 + ["truck"]
    assert (detector.folder / "killed-0").exists() and detector.calls == 0
    assert [load.split(":")[1] for load in detector.loads()] == ["1"] * 3  # threads


def test_a_general_models_search_of_a_mosaic_is_spread(address, tmp_path):
    path, model = write_raster(tmp_path / "a.tif", scene((3000, 900), red=[(50, 50, 99, 99)])), StubModel()
    spread = lookdown.ask(path, "Is there a car?", model=model, detector=None, ray="auto")
    assert len(model.calls) == 1  # the whole picture
    assert spread == lookdown.ask(path, "Is there a car?", model=model, detector=None)
    assert spread[0].boxes[0].box.width < 1024


def test_eval_of_a_real_model_gives_the_same(address, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = tiny.general_model(Path("model"))
    questions = [{"question": "Is it wet?", "answer": "yes", "image": f"{n // 2}.png"} for n in range(8)]
    data = write_questions(Path("data/questions.jsonl"), questions)
    Path("data/3.png").write_text("not a picture")
    lookdown.eval(data, "one", model=model)
    lookdown.eval(data, "two", model=model, ray="auto")
    for alone, spread in zip(answers_of(Path("one")), answers_of(Path("two")), strict=True):
        assert spread == pytest.approx(alone, abs=0.01)  # this process may have more threads
    assert sum("error" in line for line in answers_of(Path("two"))) == 2


def test_a_killed_ask_goes_on(address, tmp_path, journals):
    folder = write_folder(tmp_path / "in", 5)
    with height_server(holds=5) as server:
        arguments = ("ask", folder, "Describe it.", "--model", server.url, "--json", "--ray", address)
        kill_when(lambda: len(server.requests) == 5 and records(journals) == 4, *arguments)
        status, out, errors = run(*arguments)
    assert (status, errors, len(server.requests), records(journals)) == (0, "", 6, 0)
    assert [json.loads(line)["answer"] for line in out.splitlines()] == [
        f"{100 + n} pixels" for n in range(5)
    ]


def test_a_killed_eval_goes_on(address, tmp_path):
    write_folder(tmp_path / "in", 5)
    questions = [{"image": f"{n:02}.png", "answer": f"{100 + n} pixels"} for n in range(5)]
    data, output = write_questions(tmp_path / "in" / "questions.jsonl", questions), tmp_path / "run"
    with height_server(holds=5) as server:
        arguments = ("eval", data, "-o", output, "--model", server.url, "--ray", address)
        kill_when(lambda: len(server.requests) == 5 and len(Run(output).answers()) == 4, *arguments)
        scores = lookdown.eval(data, output, model=server.url, ray="auto")
    assert (scores["overall"], len(server.requests)) == (100, 6)
    assert [line["question_id"] for line in answers_of(output)] == list(range(5))


def test_a_mistake_on_a_worker_reads_as_it_does_here(address, tmp_path):
    folder, messages = write_folder(tmp_path / "in", 1), []
    for where in (None, "auto"):
        with pytest.raises(LookdownError) as mistake:
            lookdown.detect(folder, "zeppelins", detector=StubDetector(), ray=where)
        messages.append(str(mistake.value))
    assert messages[0] == messages[1]


def test_a_file_that_only_this_process_sees_is_named(address, tmp_path):
    with write_mosaic(tmp_path / "a.tif").open("rb") as file:
        number = os.dup2(file.fileno(), 900, inheritable=False)
    try:
        with pytest.raises(LookdownError, match=r"^/dev/fd/900: No such file or directory$"):
            lookdown.detect(f"/dev/fd/{number}", detector=StubDetector(), ray="auto")
    finally:
        os.close(number)


def test_an_item_that_kills_every_worker_ends_the_run(address, monkeypatch):
    monkeypatch.setattr(ray_pool, "RETRIES", 1)
    with Cluster("auto") as cluster, pytest.raises(LookdownError, match="keep dying"):
        list(cluster.map(lambda: crash, [1]))


def test_a_model_that_cannot_be_sent_is_refused(tmp_path):
    detector = StubDetector()
    detector.lock = threading.Lock()
    with pytest.raises(LookdownError, match="give its name"):
        lookdown.detect(write_folder(tmp_path / "in", 2), detector=detector, ray="local")


@pytest.mark.parametrize("wrong", ["", "lokal", "ray://127.0.0.1:1", "127.0.0.1:port", "127.0.0.1:99999"])
def test_a_malformed_address_is_refused(wrong):
    with pytest.raises(LookdownError, match="HOST:PORT"):
        Cluster(wrong)


def test_an_address_where_nothing_listens_is_refused():
    with socket.socket() as own, pytest.raises(LookdownError, match="cannot be reached"):
        own.bind(("127.0.0.1", 0))
        Cluster(f"127.0.0.1:{own.getsockname()[1]}")


def test_without_ray_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray.data", None)
    with pytest.raises(LookdownError, match=r"pip install 'lookdown\[ray\]'"):
        Cluster("local")


@pytest.mark.parametrize(
    ("machines", "share"),
    [
        ([{"CPU": 2}], (2, 1, 0)),
        ([{"CPU": 8}], (4, 2, 0)),
        ([{}, {"CPU": 64}, {"CPU": 10}], (18, 4, 0)),
        ([{"CPU": 8}, {"CPU": 16, "GPU": 1}, {"CPU": 24, "GPU": 4}], (5, 6, 1)),
        ([{"CPU": 2, "GPU": 4}], (2, 1, 1)),
    ],
)
def test_workers_share_the_machines(machines, share):
    assert ray_pool.Share.of(machines) == ray_pool.Share(*share)
