import json
import os
import socket
import subprocess
import sys

import pytest
import tiny
from doubles import scene
from PIL import Image


def test_ask_prints_the_answer_json(run, tmp_path):
    (tmp_path / "q.txt").write_bytes("\ufeffIs it wet?\r\n\r\nIs it day or night?\r\n".encode())
    model = tiny.general_model(tmp_path / "model")
    status, out, _ = run("ask", "a.tif", "How many cars?", "--questions", "q.txt", "--model", model, "--json")
    count, wet, light = map(json.loads, out.splitlines())
    assert status == 0
    assert list(count) == [
        "image",
        "question",
        "answer",
        "value",
        "range",
        "reading",
        "confidence",
        "unsure",
        "model",
        "boxes",
    ]
    assert (count["answer"], count["value"], count["reading"]) == ("2", 2, "How many cars are there?")
    assert count["boxes"][0] == {"box": [10, 10, 40, 30], "label": "car", "score": 0.95}
    assert wet["answer"] in ("yes", "no") and light["answer"] in ("day", "night")


def test_detect_writes_its_files(run, tmp_path):
    status, out, _ = run("detect", "a.tif", "--json", "--geojson", "o/a.geojson", "--annotated", "o/a.png")
    assert (status, list(json.loads(out))) == (0, ["image", "confidence", "unsure", "model", "boxes"])
    assert len(json.loads((tmp_path / "o/a.geojson").read_text())["features"]) == 2
    with Image.open(tmp_path / "o/a.png") as drawn:
        assert drawn.getpixel((170, 49)) != drawn.getpixel((170, 45))


def test_a_folder_goes_on_past_a_bad_file(run, tmp_path):
    (tmp_path / "in").mkdir()
    for name in ("a.tif", "c.tif"):
        (tmp_path / "in" / name).write_bytes((tmp_path / "a.tif").read_bytes())
    (tmp_path / "in/b.jpg").touch()
    status, out, err = run("ask", "in", "How many cars?", "--csv", "t.csv", "--annotated", "drawn")
    assert (status, err) == (1, "error: in/b.jpg: the file is empty\n")
    assert len(out.splitlines()) == 3
    assert "Total for 'How many cars?': 2 (unsure). The images' counts add up to 4." in out
    assert len((tmp_path / "t.csv").read_text().splitlines()) == 4
    assert len(list((tmp_path / "drawn").iterdir())) == 2


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["ask", "nothing.jpg", "Why?"], "nothing.jpg: No such file"),
        (["ask", "text.jpg", "Why?"], "text.jpg: not an image"),
        (["ask", "a.tif"], "no question"),
        (["ask", "a.tif", ""], "empty"),
        (["ask", "a.tif", "--questions", "nothing.txt"], "nothing.txt: No such file"),
        (["ask", "a.tif", "Why?", "--region", "500,0,600,9"], "a.tif: region 500,0,600,9 is outside"),
        (["ask", "a.tif", "Why?", "--region", "left"], "four numbers"),
        (["ask", "a.tif", "Why?", "--bands", "9"], "no band 9"),
        (["ask", "a.tif", "Why?", "--model", "./nothing/at/all"], "no such folder"),
        (["ask", "a.tif", "Why?", "--model", "none"], "only a general model"),
        (["ask", "empty", "Why?"], "no pictures"),
        (["detect", "a.tif", "trucck"], "did you mean truck?"),
        (["detect", "a.tif", "--annotated", "a.tif"], "is an input"),
        (["detect", "a.tif", "--annotated", "a.pdf"], "end the name"),
        (["detect", "a.tif", "--csv", "a.tif/t.csv"], "cannot be written"),
        (["detect", ".", "--annotated", "drawn"], "outside"),
        (["detect", "plain.png", "--geojson", "a.geojson"], "needs a georeferenced"),
    ],
)
def test_a_mistake_gets_one_line(run, tmp_path, arguments, cause):
    (tmp_path / "text.jpg").write_text("words")
    (tmp_path / "empty").mkdir()
    scene((9, 9)).save(tmp_path / "plain.png")
    status, out, err = run(*arguments)
    assert (status, out, len(err.splitlines())) == (1, "", 1)
    assert cause in err


def test_no_network_gets_one_line(tmp_path):
    scene((9, 9)).save(tmp_path / "a.png")
    command = [sys.executable, "-m", "lookdown", "ask", tmp_path / "a.png", "Why?"]
    with socket.socket() as hub:
        hub.bind(("127.0.0.1", 0))  # and never listens
        offline = {"HF_ENDPOINT": f"http://127.0.0.1:{hub.getsockname()[1]}", "HF_HUB_CACHE": str(tmp_path)}
        result = subprocess.run(command, capture_output=True, text=True, env=os.environ | offline)
    assert (result.returncode, len(result.stderr.splitlines())) == (1, 1)
    assert "cannot be reached" in result.stderr


def test_help_does_not_import_torch():
    command = [sys.executable, "-X", "importtime", "-m", "lookdown", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "ask" in result.stdout and "typer" in result.stderr
    assert "torch" not in result.stderr
