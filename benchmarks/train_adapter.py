"""Times adapter steps grouped by image beside steps with an image for each question, as in the paper.

python benchmarks/train_adapter.py QUESTIONS
"""

import argparse
import time
from pathlib import Path
from statistics import median

from lookdown.models.runtime.hardware import choose_hardware
from lookdown.train.engine.recipe import Job
from lookdown.train.engine.schedule import Clock
from lookdown.train.recipes.adapter import BATCH, AdapterRecipe
from lookdown.train.settings import Settings
from lookdown.train.watcher import Watcher


def timed_step(recipe, optimizer, step):
    """Seconds a question, from reading the pictures to the update."""
    start, parts = time.perf_counter(), recipe.batch(step)
    for part in parts:
        recipe.loss(part).backward()
    optimizer.step()
    optimizer.zero_grad()
    return (time.perf_counter() - start) / parts[0].step_size


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--side", type=int)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()

    ways = {}
    for name, per_image in {"grouped by image": BATCH, "an image a question": 1}.items():
        settings = Settings(side=arguments.side, per_image=per_image)
        job = Job(arguments.data, None, settings, choose_hardware(), Watcher(), Clock(), lambda make: make())
        recipe = AdapterRecipe(job)
        ways[name] = recipe, recipe.optimizer()
    seconds = {name: [] for name in ways}
    for step in range(arguments.rounds + 1):
        for name, way in ways.items():
            seconds[name].append(timed_step(*way, step))
    grouped, single = (median(times[1:]) for times in seconds.values())  # the first step warms up
    for name, each in zip(ways, (grouped, single), strict=True):
        print(f"{name:20} {1000 * each:6.0f} ms a question")
    print(f"{single / grouped:.1f} times as fast")


if __name__ == "__main__":
    main()
