"""UAVBench's Table XIV at small scale: one model tuned on several tasks, with one thing changed at a time.

python benchmarks/tune_tasks.py HIT_UAV UCMERCED OUTPUT
"""

import argparse
import json
import random
from collections import defaultdict
from pathlib import Path

import lookdown
from lookdown.evaluate.reports.score_text import number, span
from lookdown.evaluate.score.scoring import score_at
from lookdown.train.recipes.lora import DEFAULT_BASE

IMAGES = {"train": 60, "val": 12, "test": 40}
"""Of each source."""
A_TASK = 2
"""The most test questions of one task about one image."""
STEPS = 200
SETTINGS = {"learning_rate": 1e-3, "rank": 16, "batch": 16, "per_image": 4}
VARIANTS = {
    "all tasks": {"steps": STEPS},
    "no identifiers": {"steps": STEPS, "identifiers": False},
    "50% of the data": {"steps": STEPS // 2, "fraction": 0.5},
    "10% of the data": {"steps": STEPS // 10, "fraction": 0.1},
    "image-level tasks": {"steps": STEPS // 2, "level": "image"},
    "region-level tasks": {"steps": STEPS // 2, "level": "region"},
}
COLUMNS = {
    "classification": "accuracy",
    "vqa": "accuracy",
    "count": "accuracy",
    "region_vqa": "accuracy",
    "region_classification": "accuracy",
    "grounding": "accuracy",
}


def small_dataset(sources: list[Path], folder: Path) -> None:
    names = "{lighting:0=day,1=night}_{altitude}_*"
    lookdown.build(sources, folder, tasks=list(COLUMNS), box_scale="hundredths", name_pattern=names)
    for split, wanted in IMAGES.items():
        path, by_source = folder / f"{split}.jsonl", defaultdict(lambda: defaultdict(list))
        for record in map(json.loads, path.read_text().splitlines()):
            by_source[record["source"]][record["image"]].append(record)
        chance, kept = random.Random(0), []
        for images in by_source.values():
            for records in chance.sample(list(images.values()), min(wanted, len(images))):
                for task in COLUMNS:
                    own = [record for record in records if record["task"] == task]
                    kept += own if split == "train" else chance.sample(own, min(A_TASK, len(own)))
        path.write_text("".join(json.dumps(record) + "\n" for record in kept))


def row(name: str, scores: dict, intervals: dict | None = None) -> None:
    places = [("by_task", task, metric) for task, metric in COLUMNS.items()]
    cells = [
        number(score_at(scores, place)) + (f" ({span(score_at(intervals, place))})" if intervals else "")
        for place in places
    ]
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs=2, type=Path)
    parser.add_argument("output", type=Path)
    given = parser.parse_args()
    data = given.output / "data"
    if not data.exists():
        small_dataset(given.sources, data)
    before = lookdown.eval(data, given.output / "untuned-test", model=DEFAULT_BASE)
    print(f"| | {' | '.join(COLUMNS)} |")
    row("blind", before["blind"])
    row("untuned", before, before["intervals"])
    for name, options in VARIANTS.items():
        model = lookdown.train("lora", data, given.output / name, **SETTINGS | options).folder
        scores = lookdown.eval(data, given.output / f"{name}-test", model=model)
        row(name, scores, scores["intervals"])


if __name__ == "__main__":
    main()
