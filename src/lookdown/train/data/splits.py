"""Which images train and which validate. The split that `lookdown eval` would score does neither."""

import hashlib
import math
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

import msgspec
import numpy as np

from lookdown.core.errors import LookdownError
from lookdown.core.questions import Question
from lookdown.datasets.annotations import Annotation
from lookdown.datasets.splits import units
from lookdown.train.engine.recipe import TrainingJob, images

_LEAST_HELD, _HELD, _MOST_HELD = 0.05, 0.1, 0.25
_STRETCHES = 10
_COMMON = 5
"""Images. Rarer labels are not protected, or nothing could be held out."""

Record = TypeVar("Record", Question, Annotation)
"""With an absolute path to its image."""
Loaders = Mapping[str, Callable[[], list[Record]]]
"""For each split that a dataset has. One that is not split has only 'train'."""


@dataclass(frozen=True)
class Splits(Generic[Record]):
    train: list[Record]
    val: list[Record]
    """Empty if there are too few images to spare one."""


def choose_splits(job: TrainingJob, open_data: Callable[[Path], Loaders[Record]]) -> Splits[Record]:
    data, val, loaders = job.data, job.val, open_data(job.data)
    if "train" not in loaders:
        raise LookdownError(f"{data}: has no train split")
    train: list[Record] = loaders["train"]()
    held: list[Record]
    if val is not None:
        given = open_data(val)
        only_its_val = "val" in given and (val.samefile(data) or (val / "val.jsonl").exists())
        held = given["val"]() if only_its_val else [one for load in given.values() for one in load()]
        if not held:
            raise LookdownError(f"{val}: has nothing that this recipe can validate on")
    elif not ("val" in loaders and "test" in loaders and (held := loaders["val"]())):
        if "val" in loaders and "test" not in loaders:
            job.watcher.say(f"{data} has no test split, so its val split is left for lookdown eval to score.")
        held = _held_out(train)
        if names := sorted({Path(one.image).name for one in held}):
            job.watcher.say(f"Held out to validate: {images(len(names))}, such as {names[0]}.")
    _require_images([*train, *held])
    validated = {one.image for one in held}
    rest = [one for one in train if one.image not in validated]
    if train and not rest:
        raise LookdownError(f"{val or data}: every training image is a validation image too")
    return Splits(_fraction(rest, job), held)


def _held_out(records: Sequence[Record]) -> list[Record]:
    """Whole sequences, since neighbouring frames are nearly the same picture. No seed changes which."""
    by_path = {
        one.image: one if isinstance(one, Annotation) else Annotation(one.image, one.width, one.height)
        for one in records
    }
    pictures = sorted(by_path.values(), key=lambda one: (len(one.image), one.image))
    showing = _images_of_each_label(records)
    for keys in _groupings(pictures) if pictures else ():
        groups: dict[Hashable, set[str]] = defaultdict(set)
        for picture, key in zip(pictures, keys, strict=True):
            groups[key].add(picture.image)
        held, sequences = set[str](), list(groups.values())
        for number in np.random.default_rng(0).permutation(len(sequences)):
            if len(held) >= _HELD * len(pictures):
                break
            more = held | sequences[number]
            starves = any(len(more & shown) > len(shown) / 2 for shown in showing)
            if len(more) <= _MOST_HELD * len(pictures) and not starves:
                held = more
        if len(held) >= _LEAST_HELD * len(pictures):
            return [one for one in records if one.image in held]
    return []


def _groupings(pictures: list[Annotation]) -> Iterable[Sequence[Hashable]]:
    """From coarse to fine, for when the coarser groups cannot be spared."""
    yield units(pictures)
    yield [(re.sub(r"\d+\.\w+$", "", one.image), one.sequence, one.width, one.height) for one in pictures]
    yield [number * _STRETCHES // len(pictures) for number in range(len(pictures))]
    yield range(len(pictures))


def _images_of_each_label(records: Sequence[Record]) -> list[set[str]]:
    """Files are often named by their class, and a 'sequence' of them would take the class out of training."""
    showing = defaultdict(set)
    for one in records:
        for label in [one.answer] if isinstance(one, Question) else [found.label for found in one.objects]:
            showing[label].add(one.image)
    return [shown for shown in showing.values() if len(shown) >= _COMMON]


def _fraction(records: list[Record], job: TrainingJob) -> list[Record]:
    paths = sorted({one.image for one in records})
    order = job.random(1).permutation(len(paths))
    kept = {paths[number] for number in order[: math.ceil(round(job.settings.fraction * len(paths), 6))]}
    return [one for one in records if one.image in kept]


def _require_images(records: Iterable[Record]) -> None:
    missing = [image for image in dict.fromkeys(one.image for one in records) if not Path(image).is_file()]
    if missing:
        others = f", and so are {len(missing) - 1:,} more" if len(missing) > 1 else ""
        raise LookdownError(f"{missing[0]}: the image is missing{others}")


def fingerprint(records: Iterable[Record], with_shapes: bool = False) -> str:
    """Of the labels and of each image's name and length, so that data may move between runs."""
    digest, sizes = hashlib.sha256(), dict[str, int]()
    for one in records:
        if one.image not in sizes:
            sizes[one.image] = Path(one.image).stat().st_size
        place: dict[str, object] = {"image": f"{Path(one.image).name}:{sizes[one.image]}", "source": ""}
        if isinstance(one, Annotation):
            place |= {"sequence": "", "label_set": msgspec.UNSET, "unsought": one.unsought or msgspec.UNSET}
            place |= dict.fromkeys(("masks", "outlines", "ground_area"), msgspec.UNSET)
            if with_shapes:
                place["outlines"] = [getattr(own.shape, "wkb", own.shape) for own in one.outlines]
        digest.update(msgspec.json.encode(msgspec.structs.replace(one, **place)))
    return digest.hexdigest()[:16]
