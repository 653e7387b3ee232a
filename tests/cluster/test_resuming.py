import json
import os
import resource
import subprocess
from pathlib import Path

import pytest
from cluster.parts import command, height_server, kill_when, records, run, write_folder, write_mosaic
from doubles import StubDetector, StubModel, scene

import lookdown
from lookdown import LookdownError
from lookdown.answer import loaded_models
from lookdown.cli.app import app
from lookdown.store import resume
from lookdown.store.resume import SavedResults


class Stopping(StubDetector):
    stop_at = None

    def detect(self, tile, labels, min_score):
        if self.calls == self.stop_at:
            raise KeyboardInterrupt
        return super().detect(tile, labels, min_score)


@pytest.fixture
def detector(tmp_path, monkeypatch):
    """What the folder `weights` loads as, which was trained on the folder `base`."""
    monkeypatch.chdir(tmp_path)
    for name, config in {"weights": {"model": {"base": "base"}}, "base": {}}.items():
        Path(name).mkdir()
        Path(name, "config.json").write_text(json.dumps(config))
    stub = Stopping()
    monkeypatch.setattr(loaded_models, "load_detector", lambda *_: stub)
    monkeypatch.setattr(loaded_models, "load_model", lambda *_: StubModel())
    return stub


def count(detector, path, question="How many cars?", stop_at=None, **options):
    detector.calls, detector.stop_at = 0, stop_at
    return lookdown.ask(path, question, **{"model": None, "detector": "weights"} | options)


def stop(detector, path, after, **options):
    with pytest.raises(KeyboardInterrupt):
        count(detector, path, stop_at=after, **options)


def test_a_stopped_folder_goes_on_and_leaves_nothing(detector, journals):
    folder = write_folder(Path("in"), 6)
    files, whole = sorted(folder.iterdir()), count(detector, folder)
    stop(detector, folder, 2)
    stop(detector, folder, 1)
    assert count(detector, folder) == whole
    assert detector.calls == 2  # the first image is blank
    assert sorted(folder.iterdir()) == files and not records(journals)


@pytest.mark.parametrize("path", ["in/a.tif", "in"])
def test_a_stopped_mosaic_goes_on_at_its_tile(detector, journals, path):
    Path("in").mkdir()
    write_mosaic("in/a.tif")
    detector.tile_side = 128
    whole, tiles = count(detector, path), detector.calls
    stop(detector, path, 10)
    assert count(detector, path) == whole
    assert detector.calls == tiles - 10 and not records(journals)
    stop(detector, path, 10)
    write_mosaic("in/a.tif", shift=20)
    assert count(detector, path) == count(detector, path) != whole


def test_a_mosaic_is_scanned_anew_when_a_part_of_its_vrt_changes(detector):
    write_mosaic("part.tif")
    source = '<SourceFilename relativeToVRT="1">part.tif</SourceFilename><SourceBand>{0}</SourceBand>'
    band = (
        f'<VRTRasterBand dataType="Byte" band="{{0}}"><SimpleSource>{source}</SimpleSource></VRTRasterBand>'
    )
    bands = "".join(map(band.format, (1, 2, 3)))
    Path("a.vrt").write_text(f'<VRTDataset rasterXSize="900" rasterYSize="600">{bands}</VRTDataset>')
    detector.tile_side = 128
    stop(detector, "a.vrt", 10)
    write_mosaic("part.tif", shift=20)
    assert count(detector, "a.vrt")[0].boxes == count(detector, "part.tif")[0].boxes


def _repaint_keeping_the_date():
    before = Path("in/01.png").stat()
    scene((300, 101), red=[(10, 10, 20, 40), (50, 10, 60, 40)]).save("in/01.png")
    os.utime("in/01.png", ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize(
    ("change", "options", "done_again"),
    [
        (_repaint_keeping_the_date, {}, 1),
        (lambda: Path("in/02.pgw").write_text("1\n0\n0\n-1\n0\n0\n"), {}, 1),
        (lambda: Path("weights/model.safetensors").write_text("new"), {}, 3),
        (lambda: Path("base/model.safetensors").write_text("new"), {}, 3),
        (lambda: None, {"question": "How many trucks?"}, 3),
        (lambda: None, {"region": (0, 0, 25, 50)}, 3),
        (lambda: None, {"bands": [3, 2, 1]}, 3),
        (lambda: None, {"precision": "float32"}, 3),
        (lambda: None, {"model": "base"}, 3),
    ],
)
def test_nothing_stale_is_reused(detector, change, options, done_again):
    folder = write_folder(Path("in"), 5)
    stop(detector, folder, 3)
    change()
    resumed = count(detector, folder, **options)
    assert detector.calls == 1 + done_again
    assert resumed == count(detector, folder, **options)


def test_a_loaded_model_is_not_taken_for_another_of_its_name(detector, journals):
    detector.stop_at = 2
    with pytest.raises(KeyboardInterrupt):
        lookdown.detect(write_folder(Path("in"), 5), detector=detector)
    assert not journals.exists()


def test_results_outlast_a_failure_to_write_the_table(detector, journals, monkeypatch):
    def full(*_, **options):
        raise LookdownError("No space left on device")

    write_folder(Path("in"), 4)
    arguments = ["detect", "in", "--detector", "weights", "--csv", "out.csv"]
    detector.stop_at = 1
    app(arguments, standalone_mode=False)
    assert len(Path("out.partial.csv").read_text().splitlines()) == 3
    detector.stop_at = None
    with monkeypatch.context() as patched, pytest.raises(LookdownError):
        patched.setattr("lookdown.answer.exports.write_csv", full)
        app(arguments, standalone_mode=False)
    app(arguments, standalone_mode=False)
    assert detector.calls == 3 and len(Path("out.csv").read_text().splitlines()) == 5
    assert not Path("out.partial.csv").exists() and not records(journals)


def test_without_a_cache_folder_it_works_and_says_so(detector, journals, caplog):
    journals.write_text("a file is in the way")
    assert [answer.answer for answer in count(detector, write_folder(Path("in"), 3))] == ["0", "1", "2"]
    assert len(caplog.records) == 1 and "LOOKDOWN_CACHE" in caplog.text


def test_what_was_abandoned_long_ago_is_removed(monkeypatch):
    SavedResults("recent").save("key", ["\udcff"])
    with monkeypatch.context() as patched:
        patched.setattr("time.time", lambda: 0)
        SavedResults("old").save("key", ["a"])
    resume._opened.cache_clear()  # as in the next run
    assert [SavedResults(name).get("key", list[str]) for name in ("old", "recent")] == [None, ["\udcff"]]


def test_a_killed_command_and_a_full_disk_lose_nothing(tmp_path, journals):
    folder = write_folder(tmp_path / "in", 6)
    with height_server(holds=3) as server:
        arguments = ("ask", folder, "Describe it.", "--model", server.url, "--json")
        kill_when(lambda: len(server.requests) == 3, *arguments)
        assert records(journals) == 2
        room = 2000  # for no result
        full = subprocess.run(
            command(*arguments),
            capture_output=True,
            text=True,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
        )
        assert full.returncode == 1 and len(full.stdout.splitlines()) == 2
        assert full.stderr.count("\n") == 1 and "cannot be written" in full.stderr
        earlier = len(server.requests)
        status, out, _ = run(*arguments)
    assert status == 0 and [request.image.height for request in server.requests[earlier:]] == [
        102,
        103,
        104,
        105,
    ]
    assert [json.loads(line)["answer"] for line in out.splitlines()] == [
        f"{100 + n} pixels" for n in range(6)
    ]
