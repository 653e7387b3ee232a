import devices
import pytest
import torch
from train import runs, samples

from lookdown import LookdownError
from lookdown.core.prompts import Prompt
from lookdown.models.loading import load_detector, load_model
from lookdown.models.runtime import hardware
from lookdown.train.engine import loop
from lookdown.train.engine.stepping import Stepper, halved

EXACT = {"steps": 3, "precision": "float32"}
SPLITTABLE = {"detector": {"batch": 16}}


@pytest.fixture
def weights(monkeypatch):
    return runs.spy_on_training(monkeypatch.setattr)


def use(recipe, folder):
    image = samples.dotted(0)[0]
    if recipe == "detector":
        return [
            one.score for one in load_detector(str(folder), "float32").detect(image, [], 0).detections[:3]
        ]
    (reply,) = load_model(str(folder), "float32").answer(image, [Prompt("Is there a ship?", ("yes", "no"))])
    return [reply.confidence]


@pytest.mark.parametrize("device", devices.ALL)
@pytest.mark.parametrize("recipe", runs.RECIPES)
def test_a_recipe_trains_resumes_and_answers_as_on_the_processor(
    recipe, device, train, weights, tmp_path, monkeypatch
):
    monkeypatch.setattr(loop, "SAVE_EVERY", 0)
    options = EXACT | SPLITTABLE.get(recipe, {})
    with devices.using("cpu"):
        train(recipe, tmp_path / "cpu", **options)
        on_the_processor, expected = dict(weights), use(recipe, tmp_path / "cpu")
    with devices.using(device):
        with pytest.raises(KeyboardInterrupt):
            train(recipe, tmp_path / "gpu", **options, watcher=runs.Notes(stop_at=2))
        train(recipe, tmp_path / "gpu", **options)
        assert use(recipe, tmp_path / "cpu") == pytest.approx(expected, abs=0.01)
    if device == "pretend":  # a real one draws other first weights, and rounds otherwise
        runs.assert_same_within_rounding(tmp_path / "gpu", weights, tmp_path / "cpu", on_the_processor)
    losses = [runs.history_of(tmp_path / name)["losses"] for name in ("gpu", "cpu")]
    assert losses[0] == pytest.approx(losses[1], rel=0.05)


@pytest.mark.parametrize("device", devices.REAL)
@pytest.mark.parametrize("recipe", runs.RECIPES)
def test_a_recipe_learns_in_the_devices_own_precision(recipe, device, train, tmp_path):
    with devices.using(device):
        train(recipe, tmp_path, steps=60, learning_rate=3e-3)
    losses = runs.history_of(tmp_path)["losses"]
    assert sum(losses[-10:]) < 0.9 * sum(losses[:10])


def run_out_of_memory(monkeypatch, halvings):
    """In the backward pass of any part that could be halved that often, when some gradients are there."""
    build, failures = Stepper.__init__, []

    def fail(_):
        failures.append(1)
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")

    def limited(stepper, recipe):
        build(stepper, recipe)
        loss = recipe.loss

        def limited_loss(part):
            smaller = halved([part], recipe.halves, halvings)
            result = loss(part)
            if len(smaller) > 2 ** (halvings - 1):
                result.backward(retain_graph=True)
                result.register_hook(fail)
            return result

        recipe.loss = limited_loss

    monkeypatch.setattr(Stepper, "__init__", limited)
    return failures


@pytest.mark.parametrize("recipe", runs.RECIPES)
def test_a_halved_batch_trains_as_a_whole_one(recipe, train, weights, tmp_path, monkeypatch):
    monkeypatch.setitem(hardware._WIDTHS, "cpu", 8)  # parts as large as a GPU's
    options = EXACT | ({"batch": 32} if recipe == "detector" else {})
    train(recipe, tmp_path / "whole", **options)
    whole, failures = dict(weights), run_out_of_memory(monkeypatch, 2)
    train(recipe, tmp_path / "halved", **options)
    assert failures
    runs.assert_same_within_rounding(tmp_path / "halved", weights, tmp_path / "whole", whole)


def test_a_part_that_never_fits_gets_a_message(train, tmp_path, monkeypatch):
    run_out_of_memory(monkeypatch, 0)
    with pytest.raises(LookdownError, match="out of memory: the smallest part of a batch does not fit"):
        train("adapter", tmp_path, steps=1)


def test_an_adapter_halves_its_questions(train, tmp_path):
    model = load_model(str(train("adapter", tmp_path, steps=1).folder), "float32")
    image, questions = samples.dotted(0)[0], [f"Is there a lake {n}?" for n in range(9)]
    with torch.no_grad():
        whole = model.logits(image, questions)
        sizes = devices.limit_memory(model._network.classifier, len, 4)
        torch.testing.assert_close(model.logits(image, questions), whole, atol=1e-4, rtol=1e-3)
    assert sizes == [9, 8, 4, 4, 1]
