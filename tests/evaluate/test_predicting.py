import json
import os
import shutil
import subprocess
import sys
import threading

import pytest
from evaluate.chat_server import chat_server, refusal
from evaluate.sheets import read_lines, write_lines, write_questions
from PIL import Image

import lookdown
from lookdown import Box, Detection, LookdownError
from lookdown.core.locking import only_writer
from lookdown.core.prompts import Reply
from lookdown.evaluate.predict.participants import Participants
from lookdown.evaluate.runs import Run
from lookdown.models.protocols import TileResult

PRESENCE = [{"question": f"Is there a car {n}?", "answer": "yes", "image": f"{n // 2}.png"} for n in range(6)]


class Scripted:
    """A model whose replies are a function of the prompt's text."""

    input_side = 100

    def __init__(self, reply=lambda text: "yes", name="scripted"):
        self.reply, self.name, self.calls = reply, name, []

    def answer(self, image, prompts):
        self.calls.append((image.copy(), [prompt.text for prompt in prompts]))
        return [Reply(self.reply(prompt.text), 0.8) for prompt in prompts]


class FourCars:
    name, labels, tile_side, threshold, aerial = "four cars", ("car", "person"), 512, 0.5, True

    def detect(self, tile, labels, min_score):
        cars = [(10, 0.9), (50, 0.8), (90, 0.1), (160, 0.7)]
        return TileResult([Detection(Box(x, 40, x + 20, 60), "car", s) for x, s in cars if s >= min_score])


@pytest.fixture
def presence(tmp_path):
    return write_questions(tmp_path / "questions.jsonl", PRESENCE)


def test_an_images_questions_go_together_and_only_the_named_model_answers(tmp_path):
    count = {"question": "How many cars are there?", "answer": "3", "task": "count", "image": "0.png"}
    data = write_questions(tmp_path / "questions.jsonl", [*PRESENCE, count])
    model = Scripted(lambda text: "I see three." if "many" in text else "yes")
    scores = lookdown.eval(data, tmp_path / "run", model=model)
    assert [len(texts) for _, texts in model.calls] == [3, 2, 2]
    assert (scores["overall"], scores["answered_by"]) == (100, {"scripted": {"vqa": 6, "count": 1}})
    assert scores["calibration"]["ece"] == pytest.approx(20) and scores["seconds"]["per_question"] > 0
    counted = next(
        line for line in read_lines(tmp_path / "run" / "predictions.jsonl") if line["question_id"] == 6
    )
    assert (counted["answer"], counted["raw"]) == ("3", "I see three.")


def test_a_partner_is_heard_and_makes_another_run(presence, tmp_path):
    model = Scripted(lambda text: "yes" if "possible answer" in text else "no")
    scores = lookdown.eval(presence, tmp_path / "run", model=model, partner=Scripted(name="second"))
    assert (scores["overall"], scores["run"]["name"]) == (100, "scripted + second")
    with pytest.raises(LookdownError, match="partner"):
        lookdown.eval(presence, tmp_path / "run", model=model)


def test_a_named_model_gets_no_help_from_the_files_metadata(data, tmp_path):
    photo = data / "dji-exif" / "DJI_0018.JPG"
    question = {"image": str(photo), "question": "What is the flight altitude?", "answer": "999"}
    questions = write_questions(tmp_path / "questions.jsonl", [question])
    assert lookdown.Lookdown(Scripted(), None).ask(photo, question["question"])[0].model != "scripted"
    assert lookdown.eval(questions, tmp_path / "run", model=Scripted(lambda text: "999 m"))["overall"] == 100


def test_with_no_model_named_the_default_pipeline_answers_and_each_part_is_credited(tmp_path, monkeypatch):
    monkeypatch.setattr("lookdown.answer.loaded_models.load_model", lambda *_: Scripted(lambda text: "no"))
    monkeypatch.setattr("lookdown.answer.loaded_models.load_detector", lambda *_: FourCars())
    questions = [
        {"question": "Is it raining?", "answer": "no"},
        {"question": "How many cars are there?", "answer": "3", "task": "count"},
    ]
    scores = lookdown.eval(write_questions(tmp_path / "questions.jsonl", questions), tmp_path / "run")
    assert scores["answered_by"] == {"scripted": {"vqa": 1}, "four cars": {"count": 1}}
    assert scores["run"]["settings"]["facts"]


def test_a_detector_alone_counts_detects_and_grounds(tmp_path):
    cars = "{<10><40><30><60>}{<50><40><70><60>}{<90><40><110><60>}"
    shared = {"image": "a.png", "box_scale": "pixels", "ignored": "{<150><0><200><100>}"}
    questions = [
        {"task": "count", "question": "Tally the vehicles.", "category": "vehicle", "answer": "2"},
        {"task": "detection", "question": "Box every car.", "category": "car", "answer": cars},
        {
            "task": "grounding",
            "question": "Give the box of: the leftmost car.",
            "answer": "{<10><40><30><60>}",
        },
        {"task": "vqa", "question": "Is it raining?", "answer": "no"},
    ]
    data = write_questions(tmp_path / "questions.jsonl", [one | shared for one in questions])
    scores = lookdown.eval(data, tmp_path / "run", detector=FourCars())
    tasks = scores["by_task"]
    assert [tasks[name]["accuracy"] for name in ("count", "grounding")] == [100, 100]
    # The third car scores too little to be counted, but average precision sees it.
    assert (tasks["detection"]["ap50"], tasks["detection"]["recall"]) == pytest.approx((100, 200 / 3))
    assert (scores["failed"], scores["beyond_detector"]) == (0, 1)


def test_a_region_is_written_in_the_models_dialect_or_cropped(tmp_path):
    question = {
        "task": "region_classification",
        "question": "What is the object {<10><20><50><60>}?",
        "answer": "car",
        "region": "{<20><20><100><60>}",
        "box_scale": "hundredths",
    }
    data, model = write_questions(tmp_path / "questions.jsonl", [question]), Scripted()
    lookdown.eval(data, tmp_path / "text", model=model, dialect="gemini")
    lookdown.eval(data, tmp_path / "crop", model=model, regions="crop")
    (whole, (written,)), (crop, (plain,)) = model.calls
    assert whole.size == (100, 50) and written.startswith("What is the object [200, 100, 600, 500]?")
    assert crop.size == (80, 40) and plain.startswith("What is the object in the image?")


def test_boxes_are_read_by_the_size_that_the_model_saw(tmp_path):
    question = {"task": "grounding", "answer": "{<100><0><200><100>}", "box_scale": "pixels"}
    model = Scripted(lambda text: '[{"bbox_2d": [56, 0, 112, 56]}]' if "bbox_2d" in text else "")
    data = write_questions(tmp_path / "questions.jsonl", [question])
    scores = lookdown.eval(data, tmp_path / "run", model=model, dialect="qwen2.5-vl")
    assert scores["by_task"]["grounding"]["mean_iou"] == pytest.approx(100)


def test_a_folder_declares_its_dialect_in_its_config_and_is_known_by_its_files(tmp_path):
    lineup = Participants.of(tmp_path, None, None, False, None, None)
    (tmp_path / "config.json").write_text('{"model_type": "qwen2_5_vl"}')
    (tmp_path / "preprocessor_config.json").write_text('{"max_pixels": 1003520}')
    before = lineup.identity
    assert lineup.declared_dialect() == "qwen2.5-vl:1003520"
    (tmp_path / "config.json").write_text('{"model_type": "llava", "box_dialect": "hundredths"}')
    assert lineup.declared_dialect() == "hundredths" and lineup.identity != before


def test_blind_hides_the_images(presence, tmp_path):
    model = Scripted()
    lookdown.eval(presence, tmp_path / "run", model=model, blind=True)
    assert {colour for image, _ in model.calls for _, colour in image.getcolors()} == {(128, 128, 128)}


def test_failures_count_as_wrong_cost_no_other_answer_and_are_tried_again(presence, tmp_path):
    (tmp_path / "2.png").write_text("no picture")
    scores = lookdown.eval(presence, tmp_path / "run", model=Scripted(lambda t: 1 / 0 if "0" in t else "yes"))
    assert (scores["overall"], scores["failed"]) == (50, 3)
    assert "2.png" in scores["notes"][0]
    Image.new("RGB", (9, 9)).save(tmp_path / "2.png")
    model = Scripted()
    assert lookdown.eval(presence, tmp_path / "run", model=model)["overall"] == 100
    assert sum(len(texts) for _, texts in model.calls) == 3
    assert len(read_lines(tmp_path / "run" / "predictions.jsonl")) == 6


def test_a_replaced_picture_is_asked_about_again(presence, tmp_path):
    lookdown.eval(presence, tmp_path / "run", model=Scripted(lambda text: "no"))
    Image.new("RGB", (200, 100), "red").save(tmp_path / "1.png")
    os.utime(tmp_path / "1.png", (0, 0))
    os.utime(tmp_path / "2.png")
    scores = lookdown.eval(presence, tmp_path / "run", model=(model := Scripted()))
    assert [image.getpixel((0, 0)) for image, _ in model.calls] == [(255, 0, 0)]
    assert scores["overall"] == pytest.approx(100 / 3)


def test_a_dataset_that_has_lost_its_pictures_stops_the_run(presence, tmp_path):
    (tmp_path / "moved").mkdir()
    with pytest.raises(LookdownError, match=r"0\.png: no such picture \(3 are missing"):
        lookdown.eval(shutil.copy(presence, tmp_path / "moved"), tmp_path / "run", model=Scripted())
    (tmp_path / "0.png").unlink()
    assert lookdown.eval(presence, tmp_path / "run", model=Scripted())["failed"] == 2


def test_a_run_moves_with_its_project_and_knows_its_models_base(tmp_path, monkeypatch):
    here, there, base = tmp_path / "here", tmp_path / "there", tmp_path / "base"
    write_questions(here / "questions.jsonl", PRESENCE)
    write_lines(here / "tuned" / "config.json", [{"lookdown_recipe": "lora", "model": {"base": str(base)}}])
    write_lines(base / "model.safetensors", [1])
    model = Scripted()
    monkeypatch.setattr("lookdown.answer.loaded_models.load_model", lambda *_: model)

    def run(project):
        return lookdown.eval(project / "questions.jsonl", project / "run", model=project / "tuned")["overall"]

    run(here)
    shutil.copytree(here, there, copy_function=shutil.copy)
    shutil.rmtree(here)
    assert (run(there), len(model.calls)) == (100, 3)
    write_lines(base / "model.safetensors", [2])
    with pytest.raises(LookdownError, match="model files that have changed"):
        run(there)


def test_a_run_refuses_to_mix_and_keeps_its_answers(presence, tmp_path):
    run, log = tmp_path / "run", tmp_path / "run" / "predictions.jsonl"
    lookdown.eval(presence, run, model=Scripted(), limit=3)
    before = log.read_bytes()
    other_data = write_questions(tmp_path / "other.jsonl", [one | {"answer": "no"} for one in PRESENCE])
    for data, options, message in [
        (presence, {"model": Scripted(name="other")}, r"another model \(scripted\)"),
        (presence, {"model": Scripted(), "blind": True}, "another setting of blind"),
        (other_data, {"model": Scripted()}, "another dataset"),
        (presence, {"predictions": other_data}, "answers of another run"),
    ]:
        with pytest.raises(LookdownError, match=message):
            lookdown.eval(data, run, **options)
    with only_writer(run), pytest.raises(LookdownError, match="another run is writing"):
        lookdown.eval(presence, run, model=Scripted())
    assert log.read_bytes() == before
    model = Scripted()
    lookdown.eval(presence, run, model=model, limit=5)
    assert sum(len(texts) for _, texts in model.calls) == 2


def test_a_killed_run_goes_on_where_it_stopped_and_the_key_is_in_no_file(presence, tmp_path):
    key, log = "sk-a-secret-for-tests", tmp_path / "run" / "predictions.jsonl"
    stuck, killed = threading.Event(), threading.Event()

    def reply(request):
        if len(server.requests) == 5:
            stuck.set()
            killed.wait(20)
        return refusal(400, f"no, {request.key}") if "car 5" in request.text else "Yes, there is."

    with chat_server(reply) as server:
        command = [sys.executable, "-m", "lookdown", "eval", presence, "-o", log.parent, "--json"]
        command += ["--model", server.url, "--concurrency", "1"]
        environment = os.environ | {"LOOKDOWN_API_KEY": key}
        with subprocess.Popen(command, env=environment) as first:
            assert stuck.wait(60)
            first.kill()
        killed.set()
        kept = len(Run(log.parent).answers())
        assert not any(key.encode() in path.read_bytes() for path in log.parent.iterdir())
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert kept >= 2 and len(server.requests) == 5 + 6 - kept
    assert json.loads(done.stdout)["overall"] == pytest.approx(500 / 6)
    assert [line.get("raw") for line in read_lines(log)] == ["Yes, there is."] * 5 + [None]
    assert server.requests[0].key == f"Bearer {key}"
    assert key not in done.stderr + "".join(path.read_text() for path in log.parent.iterdir())


def test_an_interrupted_run_leaves_its_answers_readable(presence, tmp_path):
    def reply(text):
        if "car 4" in text:
            raise KeyboardInterrupt
        return "yes"

    with pytest.raises(KeyboardInterrupt):
        lookdown.eval(presence, tmp_path / "run", model=Scripted(reply))
    assert [line["question_id"] for line in read_lines(tmp_path / "run" / "predictions.jsonl")] == [
        0,
        1,
        2,
        3,
    ]


def test_a_server_is_asked_about_several_images_at_once(tmp_path):
    data = write_questions(tmp_path / "questions.jsonl", [{"answer": "car", "choices": "car\nboat"}] * 4)
    all_open = threading.Barrier(4, timeout=10)

    def reply(request):
        all_open.wait()
        return "A vehicle."

    with chat_server(reply) as server:
        assert lookdown.eval(data, tmp_path / "run", model=server.url, concurrency=4)["overall"] == 100


def test_a_refused_key_stops_the_run_instead_of_scoring_zero(presence, tmp_path):
    with chat_server(lambda request: refusal(401, "no")) as server, pytest.raises(LookdownError, match="key"):
        lookdown.eval(presence, tmp_path / "run", model=server.url)
    assert not (tmp_path / "run" / "scores.json").exists()
