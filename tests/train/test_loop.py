import json
import shutil
import subprocess
import sys

import pytest
import torch
from safetensors.torch import load_file, save_file
from train import samples
from train.runs import Notes, same_run

import lookdown
from lookdown import LookdownError
from lookdown.core.prompts import Prompt
from lookdown.imagery import open_picture
from lookdown.models.loading import load_detector, load_model
from lookdown.train.engine import loop
from lookdown.train.engine.checkpoints import open_folder
from lookdown.train.recipes.adapter import AdapterRecipe

RECIPES = ["head", "adapter", "detector"]


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_stopped_run_ends_as_a_straight_one_does(recipe, train, tmp_path, monkeypatch):
    train(recipe, tmp_path / "straight", steps=10)
    monkeypatch.setattr(loop, "SAVE_EVERY", 0)
    with pytest.raises(KeyboardInterrupt):
        train(recipe, tmp_path / "stopped", steps=10, watcher=Notes(stop_at=4))
    (tmp_path / "stopped").rename(tmp_path / "moved")
    train(recipe, tmp_path / "moved", steps=10, watcher=(notes := Notes()))
    assert notes.steps == [4, 5, 6, 7, 8, 9, 10]
    assert same_run(tmp_path / "straight", tmp_path / "moved")
    assert not (tmp_path / "moved" / "resume.safetensors").exists()


def test_the_seed_matters(train, tmp_path):
    for seed in (0, 1):
        train("adapter", tmp_path / str(seed), steps=1, seed=seed)
    assert not same_run(tmp_path / "0", tmp_path / "1")


@pytest.mark.parametrize("recipe", ["head", "adapter"])
def test_a_moved_folder_gives_its_validation_predictions(recipe, train, tmp_path):
    train(recipe, tmp_path / "model", steps=10, learning_rate=0.01, precision="float32")
    folder = (tmp_path / "model").rename(tmp_path / "lora-detector")
    model, records = load_model(str(folder), "float32"), samples.read_lines(folder / "validation.jsonl")
    assert len(records) == 24
    for record in records:
        with open_picture(record["image"]) as picture:
            (reply,) = model.answer(picture.view(), [Prompt(record["question"])])
        assert (reply.text, reply.confidence) == (
            record["answer"],
            pytest.approx(record["confidence"], abs=2e-3),
        )


def test_the_best_checkpoint_is_kept_and_not_the_last(train, tmp_path, monkeypatch):
    validate, scores, weights = AdapterRecipe.validate, [10, 50, 20, 30, 40], []

    def scripted(recipe):
        weights.append(recipe.network.classifier.weight.clone())
        result = validate(recipe)
        return type(result)(scores.pop(0), result.figures, result.predictions)

    monkeypatch.setattr(AdapterRecipe, "validate", scripted)
    assert train("adapter", tmp_path, steps=5).score == 50
    kept = load_file(tmp_path / "model.safetensors")["classifier.weight"]
    assert [kept.equal(one) for one in weights] == [False, True, False, False, False]


def test_a_loss_that_is_not_finite_leaves_the_checkpoint(train, tmp_path, monkeypatch):
    loss, calls = AdapterRecipe.loss, []

    def failing(recipe, part):
        calls.append(1)
        return loss(recipe, part) * (torch.nan if len(calls) == 3 else 1)

    monkeypatch.setattr(AdapterRecipe, "loss", failing)
    with pytest.raises(LookdownError, match="not finite at step 3; the checkpoint of step 2 is kept"):
        train("adapter", tmp_path, steps=10)
    assert all(tensor.isfinite().all() for tensor in load_file(tmp_path / "model.safetensors").values())
    assert load_model(str(tmp_path)).specialist


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_wild_learning_rate_gets_a_message(recipe, train, tmp_path):
    with pytest.raises(LookdownError, match="not finite"):
        train(recipe, tmp_path, steps=10, learning_rate=1e30)


def test_another_run_is_neither_mixed_in_nor_overwritten(train, setups, tmp_path):
    first = train("adapter", tmp_path / "model", steps=1)
    before = {path.name: path.read_bytes() for path in (tmp_path / "model").iterdir()}
    assert train("adapter", tmp_path / "model", steps=1, watcher=(notes := Notes())) == first
    assert not notes.steps
    other = samples.land_questions(tmp_path / "other", (6, 3, 3))
    for recipe, change, cause in [
        ("adapter", {"steps": 2}, "--steps 1"),
        ("adapter", {"steps": 1, "data": other}, "other data"),
        ("head", {"steps": 1}, "the recipe adapter"),
    ]:
        with pytest.raises(LookdownError, match=f"holds a run with {cause}"):
            train(recipe, tmp_path / "model", **change)
    with open_folder(tmp_path / "model"), pytest.raises(LookdownError, match="another run is writing"):
        train("adapter", tmp_path / "model", steps=1)
    assert {path.name: path.read_bytes() for path in (tmp_path / "model").iterdir()} == before


@pytest.mark.parametrize("name", ["README.md", "config.json", "report.html"])
def test_a_users_own_files_are_left_alone(name, train, tmp_path):
    (tmp_path / name).write_text("{}")
    with pytest.raises(LookdownError, match=f"{name}: not from lookdown train"):
        train("adapter", tmp_path, steps=1)
    assert (tmp_path / name).read_text() == "{}"


def test_a_damaged_folder_is_refused(train, tmp_path):
    train("adapter", tmp_path, steps=1)
    with pytest.raises(LookdownError, match="holds a model; give it as --model"):
        load_detector(str(tmp_path))
    weights, config = tmp_path / "model.safetensors", tmp_path / "config.json"
    tensors = {name: tensor.clone() for name, tensor in load_file(weights).items()}
    del tensors["towers.vision.post_layernorm.weight"]
    save_file(tensors, weights)
    with pytest.raises(LookdownError, match=r"1 trained tensors are missing, such as towers\.vision\.post"):
        load_model(str(tmp_path))
    weights.write_bytes(weights.read_bytes()[:100])
    with pytest.raises(LookdownError, match=r"model\.safetensors: cannot be read"):
        load_model(str(tmp_path))
    config.write_text(json.dumps(json.loads(config.read_text()) | {"format_version": 2}))
    with pytest.raises(LookdownError, match="format is version 2"):
        load_model(str(tmp_path))


@pytest.mark.parametrize(
    ("recipe", "options", "message"),
    [
        ("head", {"minutes": 1, "steps": 1}, "not both"),
        ("head", {"minutes": float("nan")}, "--minutes nan"),
        ("head", {"fraction": 30}, "--fraction 30"),
        ("head", {"side": 64}, "--side does not apply to the head recipe"),
        ("adapter", {"side": 30}, "multiple of 8"),
        ("adapter", {"answers": 1}, "nothing to learn"),
    ],
)
def test_bad_settings(recipe, options, message, train, tmp_path):
    with pytest.raises(LookdownError, match=message):
        train(recipe, tmp_path, **options)


@pytest.mark.parametrize(
    ("recipe", "other", "message"),
    [
        ("adapter", "head", "need a CLIP, BLIP-VQA or FLAVA"),
        ("detector", "head", "not a timm backbone"),
    ],
)
def test_a_base_of_the_wrong_kind(recipe, other, message, train, setups, tmp_path):
    with pytest.raises(LookdownError, match=message):
        train(recipe, tmp_path, base=setups[other][1]["base"])


def test_bad_data(train, setups, tmp_path):
    data = shutil.copytree(setups["head"][0], tmp_path / "data")
    with pytest.raises(LookdownError, match="no boxes or points"):
        train("detector", tmp_path / "model", data, steps=1)
    (data / "train3.png").write_bytes((data / "train3.png").read_bytes()[:200])
    for recipe in ("head", "adapter"):
        with pytest.raises(LookdownError, match=r"train3\.png"):
            train(recipe, tmp_path / "model", data, steps=1, watcher=(notes := Notes()))
        assert not notes.steps
    (data / "train3.png").unlink()
    with pytest.raises(LookdownError, match=r"train3\.png: the image is missing"):
        train("head", tmp_path / "model", data, steps=1)
    (data / "train.jsonl").write_text("")
    for empty in (data, data / "train.jsonl"):
        with pytest.raises(LookdownError, match=r"no train|no questions"):
            train("head", tmp_path / "model", empty, steps=1)
    train("head", tmp_path / "model", steps=1)  # the failures have not spoilt the folder


def test_the_report_and_card_keep_labels_as_text(train, setups, tmp_path):
    data = shutil.copytree(setups["head"][0], tmp_path / "data")
    for file in data.glob("*.jsonl"):
        file.write_text(file.read_text().replace('"cover"', '"<script>x</script>"'))
    result = train("adapter", tmp_path / "model", data, steps=1)
    page, card = result.report.read_text(), (result.folder / "README.md").read_text()
    assert "&lt;script&gt;" in page and "<script>" not in page + card
    assert "image/svg+xml" in page and "Format version 1" in card


def test_train_is_callable_whatever_is_imported_first():
    assert callable(lookdown.train)  # here its modules came first
    code = "import sys; from lookdown import train; assert callable(train) and 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_stopped_run_does_not_go_on_with_its_words_renumbered(train, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "SAVE_EVERY", 0)
    with pytest.raises(KeyboardInterrupt):
        train("head", tmp_path, steps=4, watcher=Notes(stop_at=2))
    config = json.loads((tmp_path / "config.json").read_text())
    config["model"]["words"].reverse()
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.raises(LookdownError, match="plurals as Lookdown"):
        train("head", tmp_path, steps=4)
