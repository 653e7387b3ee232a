"""Whether sure means right: the default models, on real pictures whose labels give the truth.

    python benchmarks/sure_answers.py DATA [--pictures 12] [--fitting] [--log FILE]

Levels were chosen with --fitting. Without it, five sets are new, and the other four give pictures that were
not used for that.
"""

import argparse
import json
import random
from collections import defaultdict
from pathlib import Path

from labelled_questions import FITTING, LEFT_OUT, pictures

from lookdown import Lookdown
from lookdown.language.nouns import plural, with_article

PRESENCE = ("Is there {a}?", "any {many}?", "Can you see {a} in this picture?", "Are there any {many}?")
ABSENCE = ("Are there no {many}?", "Is the area free of {many}?")
UNCOUNTED = ("water", "vegetation", "grass", "snow")


def questions(picture, draw):
    """Each with its kind and its true answer."""

    def worded(pattern, name):
        return (
            pattern.format(a=name, many=name)
            if name in UNCOUNTED
            else pattern.format(a=with_article(name), many=plural(name))
        )

    truths = dict.fromkeys(picture.present, True) | dict.fromkeys(picture.absent, False)
    for name, there in truths.items():
        yield "presence", worded(draw.choice(PRESENCE), name), "yes" if there else "no"
    (first, one), (second, other) = draw.sample([*truths.items()] * (1 + (len(truths) < 2)), 2)
    yield "logic", worded(draw.choice(ABSENCE), first), "no" if one else "yes"
    joint, both = draw.choice([("and", one and other), ("or", one or other)])
    yield (
        "logic",
        f"Is there {worded('{a}', first)} {joint} {worded('{a}', second)}?",
        "yes" if both else "no",
    )
    for name in draw.sample(sorted(picture.counts), min(2, len(picture.counts))):
        yield "count", f"How many {plural(name)} are there?", str(picture.counts[name])
    if picture.scene:
        options = draw.sample([picture.scene, picture.other_scene], 2)
        yield "scene", f"Is this {' or '.join(map(with_article, options))}?", picture.scene


def summary(name, rows):
    sure = [row for row in rows if not row["unsure"]]
    right = sum(row["right"] for row in sure)
    presence = [row for row in rows if row["kind"] == "presence"]
    share = f"{sum(not row['unsure'] for row in presence) / len(presence):.1%}" if presence else "-"
    print(
        f"{name:16} {len(rows):4} asked, {len(sure):4} sure, {right / max(len(sure), 1):6.1%} of those right;"
        f" presence sure {share}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--pictures", type=int, default=12, help="of each set")
    parser.add_argument("--fitting", action="store_true")
    parser.add_argument("--log", type=Path, help="write every answer here, as JSON Lines")
    arguments, engine, rows = parser.parse_args(), Lookdown(), []
    for source in FITTING if arguments.fitting else (*LEFT_OUT, *FITTING):
        draw = random.Random(source)
        for picture in pictures(arguments.data, source, arguments.fitting, arguments.pictures):
            asked = list(questions(picture, draw))
            for (kind, _, truth), answer in zip(
                asked, engine.ask(picture.image, [one[1] for one in asked]), strict=True
            ):
                rows.append(answer.to_dict() | {"set": source, "kind": kind, "right": answer.answer == truth})
        summary(source, [row for row in rows if row["set"] == source])
        if arguments.log:
            arguments.log.write_text("".join(json.dumps(row) + "\n" for row in rows))
    groups = defaultdict(list)
    for row in rows:
        for name in (row["kind"], "left-out sets" if row["set"] in LEFT_OUT else "fitting sets", "all"):
            groups[name].append(row)
    for name, group in groups.items():
        summary(name, group)


if __name__ == "__main__":
    main()
