import json
import os
import re
import shutil
import subprocess
import sys
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from lookdown import LookdownError, build
from lookdown.datasets.load import has_split, load_annotations, load_questions

CAR, BUS = ("car", [20, 10, 40, 20]), ("bus", [100, 50, 60, 30])


@pytest.fixture
def flights(folder):
    names = [f"flight{flight}_{frame:03}.jpg" for flight in range(10) for frame in range(3)]
    folder.coco("labels.json", {name: [CAR, BUS][: 1 + n % 2] for n, name in enumerate(names)})
    return folder


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def lookdown(*arguments, **environment):
    command = [sys.executable, "-m", "lookdown", "build", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment, check=False)


def test_made_splits_keep_sequences_whole_and_follow_the_seed(flights):
    splits = flights.splits()
    assert Counter(splits.values()) == {"train": 24, "val": 3, "test": 3}
    assert len({(name.partition("_")[0], split) for name, split in splits.items()}) == 10
    assert splits != flights.splits(seed=1)


def test_split_lists_are_kept(flights):
    flights.text("ImageSets/Main/trainval.txt", "flight0_000\nflight0_001\n")
    flights.text("ImageSets/Main/val.txt", ".\\images\\flight0_001.jpg\r\n")
    splits = flights.splits()
    assert (splits["flight0_000.jpg"], splits["flight0_001.jpg"]) == ("train", "val")


def test_a_training_copy_of_a_test_image_is_reported_and_left_out(folder):
    folder.coco("train.json", {"a.jpg": [CAR], "b.jpg": [CAR]})
    folder.coco("test.json", {"c.jpg": [CAR]})
    shutil.copy(folder.root / "images/c.jpg", folder.root / "images/a.jpg")
    assert folder.splits() == {"b.jpg": "train", "c.jpg": "test"}
    assert len(folder.splits(keep_duplicates=True)) == 3
    assert (
        "images/a.jpg" in build(folder.root, folder.output).report.read_text().partition('id="left-out"')[2]
    )


@pytest.mark.parametrize("seed", range(4))
def test_copies_share_a_made_split(flights, seed):
    for flight in range(1, 8):
        shutil.copy(flights.root / "images/flight0_000.jpg", flights.root / f"images/flight{flight}_001.jpg")
    collection = flights.read(seed=seed)
    assert (len(collection.annotations), collection.log.duplicates) == (30, [])


def test_the_command_gives_the_same_bytes_in_every_process(flights):
    for number in ("1", "2"):
        run = lookdown(
            flights.root, "-o", flights.root.with_name(number), "--export", "llava,trl", PYTHONHASHSEED=number
        )
        assert run.returncode == 0, run.stderr
    assert "Labels with no image: 0. Images with no labels: 0." in run.stdout
    assert contents(flights.root.with_name("1")) == contents(flights.root.with_name("2"))


def test_a_mistake_is_one_line(folder):
    run = lookdown(folder.root, "-o", folder.output)
    assert (run.returncode, run.stdout, run.stderr) == (
        1,
        "",
        f"error: {folder.root}: no such file or folder\n",
    )


def test_nothing_is_overwritten_unasked_and_other_files_always_stay(flights):
    build(flights.root, flights.output, export="llava")
    (flights.output / "notes.txt").write_text("mine")
    before = contents(flights.output)
    with pytest.raises(LookdownError, match="--overwrite"):
        build(flights.root, flights.output, seed=1)
    with pytest.raises(LookdownError, match="part of the input"):
        build(flights.output, flights.output, overwrite=True)
    assert contents(flights.output) == before
    build(flights.root, flights.output, seed=1, overwrite=True)
    after = contents(flights.output)
    assert after["notes.txt"] == b"mine"
    assert after["train.jsonl"] != before["train.jsonl"]
    assert "train.llava.json" not in after


def test_an_interrupted_build_leaves_nothing_and_spoils_nothing(flights):
    def interrupt(what, done, total):
        if what.startswith("Writing"):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        build(flights.root, flights.output / "deep", progress=interrupt)
    assert list(flights.root.parent.iterdir()) == [flights.root]
    before = contents(build(flights.root, flights.output))
    with pytest.raises(KeyboardInterrupt):
        build(flights.root, flights.output, seed=1, overwrite=True, progress=interrupt)
    assert contents(flights.output) == before


@pytest.mark.parametrize("inside", [".", "built"])
def test_a_dataset_inside_its_source_is_not_read_back_as_labels(flights, inside):
    first = build(flights.root, flights.root / inside)
    assert build(flights.root, flights.root / inside, overwrite=True).questions == first.questions


def test_hugging_face_opens_the_files_when_later_rows_fill_other_columns(flights, tmp_path):
    import datasets

    flights.lines(
        "test.jsonl", [{"image": "images/flight9_002.jpg", "captions": ["A road.", "Cars."], "altitude": 9.5}]
    )
    dataset = build(flights.root, flights.output, export=["trl"])
    for ending in ("jsonl", "trl.jsonl"):
        files = {split: str(dataset.folder / f"{split}.{ending}") for split in dataset.questions}
        loaded = datasets.load_dataset(
            "json", data_files=files, cache_dir=str(tmp_path / "cache"), chunksize=2000
        )
        assert loaded.num_rows == dataset.questions
    assert Path(loaded["test"][0]["images"][0]).is_file()


def test_a_built_dataset_and_its_llava_export_can_be_built_from(flights, tmp_path):
    def essence(dataset):
        return sorted((q.task, q.question, q.answer) for q in load_questions(dataset, "train").questions)

    first = build(flights.root, flights.output, export="llava")
    assert essence(build(first, tmp_path / "again")) == essence(first)
    assert essence(build(first.folder / "train.llava.json", tmp_path / "llava")) == essence(first)


def test_loading_a_source_gives_what_building_it_gives(flights):
    dataset = build(flights.root, flights.output)
    built, direct = load_questions(dataset), load_questions(flights.root)
    assert built.split == direct.split == "test"
    assert [(q.question_id, q.question, built.image_path(q)) for q in built.questions] == [
        (q.question_id, q.question, direct.image_path(q)) for q in direct.questions
    ]
    assert has_split(dataset, "val")
    assert not has_split(dataset.folder / "test.jsonl", "train")


def test_a_built_dataset_remembers_how_it_was_made(flights):
    dataset = build(flights.root, flights.output, seed=5, box_scale="hundredths", categories={"bus": "coach"})
    loaded = load_questions(dataset, "val")
    assert (loaded.box_scale, loaded.categories.is_a("bus", "coach")) == ("hundredths", True)
    assert {Path(a.image) for a in load_annotations(dataset, "val")} == set(
        map(loaded.image_path, loaded.questions)
    )
    (dataset.folder / "lookdown-dataset.json").write_text('{"format_version": 2}')
    with pytest.raises(LookdownError, match="format version 2"):
        load_questions(dataset)


def test_a_question_file_is_loaded_whole_or_refused(folder):
    image = folder.image("images/a.png")
    record = {"image": "a.png", "question": "Wet?", "answer": True}
    loaded = load_questions(folder.lines("q.jsonl", [record, record]))
    assert [(q.question_id, q.answer, loaded.image_path(q)) for q in loaded.questions] == [
        (0, "yes", image),
        (1, "yes", image),
    ]
    with pytest.raises(LookdownError, match=r"q\.jsonl, line 2: question is missing"):
        load_questions(folder.lines("q.jsonl", [record, {"image": "a.png"}]))
    with pytest.raises(LookdownError, match="two records have the question_id 4"):
        load_questions(folder.lines("q.jsonl", [record | {"question_id": 4}] * 2))
    mixed = folder.lines("q.jsonl", [record | {"split": "train"}, record | {"split": "Test"}])
    assert [q.question_id for q in load_questions(mixed, "train").questions] == [0]


def test_the_report_stands_alone_and_keeps_users_text_as_text(folder):
    folder.image("a.png")
    attack = "<script>alert(1)</script>"
    folder.lines(
        "q.jsonl",
        [{"image": name, "question": attack, "answer": attack, "type": attack} for name in ("a.png", "<b>")],
    )
    page = build(folder.root, folder.output).report.read_text()
    assert "<script" not in page
    assert "no image &lt;b&gt;" in page
    assert page.count("src=") == page.count('src="data:') == 1


class ChatServer(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        message = {"role": "assistant", "content": "<think>Hm.</think>Traffic seen from above."}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [{"message": message}]}).encode())

    def log_message(self, *_):
        pass


def test_every_caption_from_a_served_model_is_up_for_review(flights):
    with HTTPServer(("127.0.0.1", 0), ChatServer) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/v1#any"
        run = lookdown(flights.root, "-o", flights.output, "--tasks", "caption,count", "--writer", url)
        server.shutdown()
    assert run.returncode == 0, run.stderr
    review = [json.loads(line) for line in (flights.output / "review.jsonl").read_text().splitlines()]
    captions = [
        (record["answer"], record["model_generated"]) for record in review if record["task"] == "caption"
    ]
    assert captions == [("Traffic seen from above.", True)] * 30
    assert 20 <= len(review) - 30 < 25


def test_the_summary_names_a_label_file_without_an_image(folder):
    row = "20 10 60 10 60 30 20 30 small-vehicle 0\n"
    for name, header in [("a.png", "imagesource:GoogleEarth\ngsd:0.25\n"), ("b.jpg", ""), ("c.TIF", "")]:
        folder.image(f"images/{name}")
        folder.text(f"labelTxt/{name[0]}.txt", header + row)
    folder.text("labelTxt/d.txt", row)
    run = lookdown(folder.root, "-o", folder.output, "--split=1,0,0", "--tasks=count")
    assert re.search(r"train +3 .*Objects: 3\..*Labels with no image: 1\.", run.stdout, re.DOTALL)
    assert "label with no image: survey/labelTxt/d.txt" in run.stderr
