"""An output replaces an earlier one of its kind, the user's own file only if told to, and never an input."""

import json
import os
import shutil
from pathlib import Path

import pytest
from doubles import StubDetector, scene
from evaluate.sheets import run_on
from PIL import Image

import lookdown
from lookdown import LookdownError
from lookdown.answer import exports, loaded_models

OUTPUTS = [("--csv", "o.csv"), ("--geojson", "o.geojson"), ("--report", "o.html")]
OUTPUTS += [("--annotated", f"o{suffix}") for suffix in exports.ANNOTATED_SUFFIXES]
LABELS = {
    "type": "FeatureCollection",
    "features": [
        {
            "type": "Feature",
            "geometry": {"type": "Point", "coordinates": [1, 2]},
            "properties": {"label": "car"},
        }
    ],
}
VRT = """<VRTDataset rasterXSize="200" rasterYSize="100">
<VRTRasterBand dataType="Byte" band="1"><SimpleSource>
<SourceFilename relativeToVRT="1">{}</SourceFilename></SimpleSource></VRTRasterBand></VRTDataset>"""


def users_own(name):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix in exports.ANNOTATED_SUFFIXES:
        tags = Image.Exif()
        tags[271] = "DJI"
        scene((30, 20)).save(path, exif=tags)
    else:
        path.write_text(json.dumps(LABELS) if "json" in path.suffix else "image,cars\na.tif,2\n")
    return path


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture
def refused(run, monkeypatch):
    """Asserts that a command stops before it loads a detector, and changes no file."""

    def check(cause, *arguments):
        before = files()
        with monkeypatch.context() as patch:
            patch.setattr(loaded_models, "load_detector", lambda *_: pytest.fail("the work began"))
            status, out, err = run(*arguments)
        assert (status, out, len(err.splitlines())) == (1, "", 1) and cause in err
        assert files() == before

    return check


@pytest.fixture
def flight(run):
    for name in ("flight/a.tif", "flight/east/b.tif"):
        Path(name).parent.mkdir(exist_ok=True)
        shutil.copy("a.tif", name)


@pytest.mark.parametrize(("option", "name"), OUTPUTS)
def test_the_users_file_goes_only_with_overwrite_and_our_own_without(run, refused, option, name):
    before = users_own(name).read_bytes()
    refused("--overwrite", "ask", "a.tif", "How many cars?", option, name)
    assert run("ask", "a.tif", "How many cars?", option, name, "--overwrite")[0] == 0
    ours = Path(name).read_bytes()
    assert run("detect", "a.tif", "truck", option, name)[0] == 0
    assert len({before, ours, Path(name).read_bytes()}) == 3


@pytest.mark.parametrize(("option", "name"), OUTPUTS[:4])
def test_an_empty_file_is_filled_and_a_damaged_one_kept(run, refused, option, name):
    Path(name).write_bytes(b"\x89PNG\r\n\x1a\n\xff")
    refused("--overwrite", "detect", "a.tif", option, name)
    Path(name).write_bytes(b"")
    assert run("detect", "a.tif", option, name)[0] == 0 and Path(name).stat().st_size


def test_an_output_of_another_kind_or_with_the_users_edits_is_kept(run, refused):
    run("detect", "a.tif", "--csv", "o.csv", "--geojson", "o.json")
    refused("--overwrite", "detect", "a.tif", "--geojson", "o.csv")
    refused("--overwrite", "detect", "a.tif", "--csv", "o.json")
    Path("o.csv").write_bytes(Path("o.csv").read_bytes().replace(b"\r\n", b",checked\r\n"))
    Path("o.json").write_text(json.dumps(json.loads(Path("o.json").read_text()), indent=1))
    refused("--overwrite", "detect", "a.tif", "--csv", "o.csv")
    refused("--overwrite", "detect", "a.tif", "--geojson", "o.json")


def test_what_the_last_release_wrote_is_replaced(run, flight):
    header = "image,question,answer,boxes,confidence,unsure,lower_bound,model,note,error"
    Path("o.csv").write_text(f"\ufeff{header}\r\n", "utf-8", newline="")
    found = {"box": [1, 1, 2, 2], "label": "car", "score": 0.9, "image": "a", "model": "m", "unsure": False}
    Path("o.json").write_text(
        json.dumps(LABELS | {"features": [LABELS["features"][0] | {"properties": found}]})
    )
    Path("drawn").mkdir()
    scene((9, 9)).save("drawn/a.tif.annotated.jpg")
    before = files()
    assert run("detect", "flight", "--csv", "o.csv", "--geojson", "o.json", "--annotated", "drawn")[0] == 0
    assert sum(files()[path] != content for path, content in before.items()) == 3


@pytest.mark.parametrize(
    "arguments",
    [
        "detect a.tif --annotated a.tif",
        "detect outer.vrt --annotated a.tif",
        "detect a.tif --annotated symbolic.tif",
        "detect symbolic.tif --annotated a.tif",
        "detect a.tif --annotated hard.tif",
        "detect a.tif --csv a.tfw",
        "detect flight --csv flight/east/b.tfw",
        "detect flight/a.tif --like 10,10,40,30 --like-in a.tif --annotated a.tif",
        "detect a.tif --detector model --geojson model/config.json",
        "ask a.tif --questions q.txt --csv q.txt",
        "ask a.tif --questions q.txt --report q.txt",
    ],
)
def test_an_input_is_never_replaced(refused, flight, arguments):
    Path("inner.vrt").write_text(VRT.format("a.tif"))
    Path("outer.vrt").write_text(VRT.format("inner.vrt"))
    Path("symbolic.tif").symlink_to("a.tif")
    Path("hard.tif").hardlink_to("a.tif")
    for name in ("a.tfw", "flight/east/b.tfw", "model/config.json", "q.txt"):
        users_own(name)
    refused("is an input", *arguments.split(), "--overwrite")


def test_a_link_is_judged_by_its_target_which_is_never_written(run, refused):
    before = users_own("mine.csv").read_bytes()
    for link, target in [("o.csv", "mine.csv"), ("broken.csv", "absent.csv"), ("loop.csv", "loop.csv")]:
        Path(link).symlink_to(target)
        refused("--overwrite", "detect", "a.tif", "--csv", link)
        assert run("detect", "a.tif", "--csv", link, "--overwrite")[0] == 0
    assert Path("mine.csv").read_bytes() == before and not Path("absent.csv").exists()
    os.mkfifo("pipe")
    refused("a device or a pipe", "detect", "a.tif", "--csv", "pipe", "--overwrite")
    Path("here").symlink_to(".")
    refused("another output", "detect", "a.tif", "--csv", "new", "--geojson", "here/new")


def test_each_picture_of_a_folder_is_checked_first(run, refused, flight):
    users_own("drawn/east/b.tif.annotated.jpg")
    refused("b.tif.annotated.jpg: exists", "detect", "flight", "--annotated", "drawn")
    assert run("detect", "flight", "--annotated", "drawn", "--overwrite")[0] == 0
    assert run("detect", "flight", "--annotated", "drawn")[0] == 0


@pytest.mark.parametrize("stopped", [False, True])
def test_the_users_file_with_the_name_of_a_partial_one_stays(run, flight, monkeypatch, stopped):
    mine = users_own("o.partial.csv")
    before = mine.read_bytes()

    def stop_at_the_second(line):
        if stopped and "b.tif" in line:
            raise LookdownError("stopped")

    monkeypatch.setattr("lookdown.cli.results.show", stop_at_the_second)
    assert run("detect", "flight", "--csv", "o.csv", "--geojson", "o.json", "--overwrite")[0] == stopped
    assert mine.read_bytes() == before and Path("o.partial.json").exists() == stopped


def test_a_file_that_appears_during_the_work_stays(run, monkeypatch):
    monkeypatch.setattr("lookdown.cli.results.show", lambda _: users_own("o.json"))
    assert run("detect", "a.tif", "--geojson", "o.json")[0] == 1
    assert json.loads(Path("o.json").read_text()) == LABELS


@pytest.mark.parametrize(("option", "name"), OUTPUTS[:4])
def test_python_has_the_same_rules(run, option, name):
    write, found = getattr(lookdown, f"write_{option[2:]}"), lookdown.detect("a.tif", detector=StubDetector())
    before = users_own(name).read_bytes()
    with pytest.raises(LookdownError, match="--overwrite"):
        write(name, found)
    with pytest.raises(LookdownError, match="is an input"):
        write("a.tif", found, overwrite=True)
    assert Path(name).read_bytes() == before
    write(name, found, overwrite=True)
    write(name, found)
    assert Path(name).read_bytes() != before


def test_compare_replaces_only_a_comparison(run, refused, tmp_path):
    for name in ("first", "other"):
        run_on(tmp_path, [{"answer": "yes", "image": "0.png"}], ["yes"], name)
    for output in ("first", "first/report.html"):
        refused("is an input", "compare", "first", "-o", output, "--overwrite")
    users_own("mine.html")
    users_own("folder/compare.json")
    for output in ("mine.html", "folder", "other/report.html"):
        refused("--overwrite", "compare", "first", "-o", output)
        assert run("compare", "first", "-o", output, "--overwrite")[0] == 0
        assert run("compare", "first", "first", "-o", output)[0] == 0
    refused("not a page from lookdown gap", "gap", "first", "other", "-o", "mine.html")


def test_build_spares_labels_in_a_folder_of_its_source(refused):
    Path("data/labels").mkdir(parents=True)
    shutil.copy("a.tif", "data")
    Path("data/labels/train.jsonl").write_text('{"image": "a.tif", "question": "Wet?", "answer": "no"}\n')
    refused("part of the input", "build", "data", "-o", "data/labels", "--overwrite")
