"""What each process of `test_processes.py` runs. One launch makes every run, since starting is slow."""

import json
import os
import sys
from pathlib import Path
from unittest.mock import patch

import psutil
import torch
from torch.utils.flop_counter import FlopCounterMode
from train import runs

import lookdown
from lookdown.models.specialists.two_scale_encoder import TwoScaleEncoder
from lookdown.train import report
from lookdown.train.engine import loop
from lookdown.train.engine.schedule import Clock
from lookdown.train.engine.stepping import Stepper
from lookdown.train.recipes.adapter import AdapterRecipe


def count_work(patch):
    """Returns a dictionary that gets the products in a run's first step, and the pictures that it encodes."""
    step, features, work = Stepper.step, TwoScaleEncoder.features, {"encoded": 0}

    def counted(stepper, number, rate):
        if number:
            return step(stepper, number, rate)
        flops = FlopCounterMode(display=False)
        stepper.optimizer.register_step_pre_hook(
            lambda *_: work.update({"flops": flops.get_total_flops()} | work)
        )
        with flops:
            return step(stepper, number, rate)

    def encoding(encoder, image):
        work["encoded"] += 1
        return features(encoder, image)

    patch(Stepper, "step", counted)
    patch(TwoScaleEncoder, "features", encoding)
    return work


class StepClock(Clock):
    """Each reading is a tick later than the last, so that a budget is met alike on any machine."""

    def __init__(self, tick, now=0):
        super().__init__()
        self._tick, self.now = tick, now

    @property
    def seconds(self):
        self.now += self._tick
        return self.now


def listening():
    both = psutil.Process(), psutil.Process().parent()
    return [one.laddr.ip for process in both for one in process.net_connections() if one.status == "LISTEN"]


def main(plan, root, rank):
    report._curves, loop.SAVE_EVERY = lambda *_: "", 0
    torch.backends.cudnn.allow_tf32 = False
    weights, work, loss = runs.spy_on_training(setattr), count_work(setattr), AdapterRecipe.loss
    for name, (recipe, data, options) in json.loads(plan.read_text()).items():
        notes, result = runs.Notes(options.pop("stop_at", None), RuntimeError("stopped")), {}
        if clocks := options.pop("clocks", None):
            options["clock"] = StepClock(*clocks[rank])
        data = options.pop("data_of_each", [data] * 2)[rank]
        fails = options.pop("fails_in", None) == rank
        work.clear()
        work["encoded"] = 0
        # Only the main process is given the real folder, as on machines that share no disk.
        output = root / name if rank == 0 else root / "elsewhere"
        with patch.object(AdapterRecipe, "loss", damaged if fails else loss):
            try:
                result["score"] = lookdown.train(recipe, data, output, watcher=notes, **options).score
            except (lookdown.LookdownError, RuntimeError) as error:
                result["error"] = str(error)
        result |= {"said": notes.said, "steps": notes.steps, "listening": listening()}
        torch.save(result | weights | work, root / f"{name}.{rank}.pt")


def damaged(*_):
    raise lookdown.LookdownError("a.png: damaged")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[1]).parent, int(os.environ["RANK"]))
