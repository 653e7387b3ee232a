"""Watches training runs, and compares them."""

import json

import pytest
import torch
from safetensors.torch import load_file

from lookdown.train.watcher import Watcher

RECIPES = ["head", "adapter", "coca", "lora", "detector"]


class Notes(Watcher):
    def __init__(self, stop_at=None, error=KeyboardInterrupt):
        self.said, self.steps, self._stop_at, self._error = [], [], stop_at, error

    def say(self, message):
        self.said.append(message)

    def stepped(self, step, progress, loss, seconds_left):
        self.steps.append(step)
        if step == self._stop_at:
            raise self._error


def history_of(folder):
    return json.loads((folder / "history.json").read_text())


def same_run(first, second):
    one, other = (load_file(folder / "model.safetensors") for folder in (first, second))
    same_losses = history_of(first)["losses"] == history_of(second)["losses"]
    return same_losses and one.keys() == other.keys() and all(one[k].equal(other[k]) for k in one)


def weights_of(network):
    return torch.cat([one.detach().cpu().flatten() for one in network.parameters() if one.requires_grad])


def spy_on_training(patch):
    """Returns a dictionary that gets the latest run's first and last weights."""
    from lookdown.train.engine.stepping import Stepper

    step, seen = Stepper.step, {}

    def watched(stepper, number, rate):
        network = stepper._recipe.network
        if number == 0:
            seen["first"] = weights_of(network)
        loss = step(stepper, number, rate)
        seen["last"] = weights_of(network)
        return loss

    patch(Stepper, "step", watched)
    return seen


def assert_same_within_rounding(folder, weights, other_folder, other):
    """The difference is set against how far training moved the weights, or any two runs would be close."""
    assert history_of(folder)["losses"] == pytest.approx(history_of(other_folder)["losses"], rel=1e-3)
    assert (weights["last"] - other["last"]).norm() < 0.05 * (other["last"] - other["first"]).norm()
