"""Divides the images of one source that have no split, and says how it did."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from random import Random
from typing import Any

import numpy as np

from lookdown.datasets.annotations import SPLITS, Annotation
from lookdown.datasets.likeness import Likeness
from lookdown.datasets.options import Options
from lookdown.datasets.splits.neighbours import Pair, find_neighbours
from lookdown.datasets.splits.series import NAMED_SERIES, RUNS, in_natural_order, plain_names, sequences
from lookdown.datasets.tasks.facts import listed

Group = list[int]
"""Positions of images that get one split."""


def divide(
    images: list[Annotation], copies_of: dict[int, list[Annotation]], options: Options, likeness: Likeness
) -> str:
    """Sequences and copies are never parted. Neighbours are, if the shares cannot be met otherwise."""
    names, shares = plain_names(images), dict(zip(SPLITS, options.split_shares, strict=True))
    unit, keys = sequences(images, names, options.split_by)
    inseparable = _sharing(keys) + _sharing(id(copies_of.get(id(image), image)) for image in images)
    links, orders = {}, {}
    if options.split_by != "image":
        neighbours = find_neighbours([image.image for image in images], names, likeness)
        links, orders = neighbours.links, neighbours.orders
    # Each class is divided by itself, so that every split has some of it.
    links = {
        why: [(a, b) for a, b in pairs if images[a].scene == images[b].scene] for why, pairs in links.items()
    }
    near = [pair for pairs in links.values() for pair in pairs]
    atoms = _groups(len(images), inseparable)
    atom_of = {row: number for number, atom in enumerate(atoms) for row in atom}
    splits = _given_splits(images, copies_of, atoms)
    strata: defaultdict[str, list[Group]] = defaultdict(list)
    for group in _groups(len(images), inseparable + near):
        if undecided := [row for row in group if row not in splits]:
            strata[images[undecided[0]].scene].append(undecided)
    # A numbered series may be one video, and so may many short ones, such as frame7_left and frame7_right.
    short = unit == NAMED_SERIES and len(atoms) > max(2 * RUNS, len(images) / 10)
    in_runs, cut_by = not unit or short, []
    for scene, groups in strata.items():
        own_atoms = [atoms[number] for number in sorted({atom_of[row] for group in groups for row in group})]
        joined = len(groups) < len(own_atoms)
        if in_runs:
            groups.sort(key=lambda group: min(in_natural_order(names[row]) for row in group))
            groups = _runs(groups)
        Random(f"{options.seed} {scene}").shuffle(groups)
        dealt = _deal(groups, shares)
        if joined and options.split_by == "auto" and _is_lopsided(dealt, shares):
            orders = orders | {"likeness": _chain(len(images), near)}
            cuts = {name: _cut(own_atoms, order, shares, options.seed) for name, order in orders.items()}
            best = min(cuts, key=lambda name: len(_exposed(cuts[name], near)))
            fills_more = len(set(cuts[best].values())) > len(set(dealt.values()))
            if fills_more or not _is_lopsided(cuts[best], shares):
                dealt = cuts[best]
                cut_by.append(best)
        splits |= dealt
    for row, image in enumerate(images):
        image.split = splits[row]
    used = [why for why, pairs in links.items() if any(atom_of[a] != atom_of[b] for a, b in pairs)]
    return _account("" if in_runs else unit, used, cut_by, splits, near, shares)


def _given_splits(
    images: list[Annotation], copies_of: dict[int, list[Annotation]], atoms: list[Group]
) -> dict[int, str]:
    """A picture that another source has already placed takes its whole sequence with it."""
    splits: dict[int, str] = {}
    for atom in atoms:
        if given := {copy.split for row in atom for copy in copies_of.get(id(images[row]), ())} - {""}:
            splits |= dict.fromkeys(atom, max(given, key=SPLITS.index))
    return splits


def _account(
    unit: str,
    used: list[str],
    cut_by: list[str],
    splits: dict[int, str],
    near: list[Pair],
    shares: dict[str, float],
) -> str:
    if len(set(splits.values())) == 1 and sum(map(bool, shares.values())) > 1:
        what = f"linked by {listed(used)}" if used else f"a single {(unit or 'image').partition(' ')[0]}"
        return f"kept in one split, being {what}"
    asked = "/".join(f"{share:g}" for share in shares.values())
    how = f"divided {asked} by {unit or 'run of neighbouring file names'}"
    if not cut_by:
        return f"{how}, keeping together what is close in {listed(used)}" if used else how
    tested = Counter(splits.values())["test"]
    return (
        f"cut into stretches in order of {listed(sorted(set(cut_by)))}, since too many images are linked by "
        f"{listed(used)} to keep together; {len(_exposed(splits, near)):,} of {tested:,} test images "
        "still have a neighbour in train"
    )


def _sharing(keys: Iterable[Hashable]) -> list[Pair]:
    first: dict[Hashable, int] = {}
    return [(first.setdefault(key, row), row) for row, key in enumerate(keys)]


def _graph(count: int, pairs: list[Pair]) -> Any:
    from scipy.sparse import csr_array

    return csr_array((np.ones(len(pairs)), tuple(np.array(pairs, int).reshape(-1, 2).T)), (count, count))


def _groups(count: int, pairs: list[Pair]) -> list[Group]:
    from scipy.sparse.csgraph import connected_components

    groups = defaultdict(list)
    for row, number in enumerate(connected_components(_graph(count, pairs), directed=False)[1].tolist()):
        groups[number].append(row)
    return list(groups.values())


def _chain(count: int, pairs: list[Pair]) -> list[int]:
    """An order in which linked images are close, for when neither names nor times give one."""
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    return reverse_cuthill_mckee(_graph(count, pairs)).tolist()


def _runs(groups: list[Group]) -> list[Group]:
    runs, done, total = defaultdict[object, Group](list), 0, sum(map(len, groups))
    for position, group in enumerate(groups):
        runs[done * RUNS // total, position * (len(group) * RUNS > total)] += group
        done += len(group)
    return list(runs.values())


def _deal(groups: list[Group], shares: dict[str, float]) -> dict[int, str]:
    """Each group, largest first, goes to the split furthest below its share. None stays empty needlessly."""
    total, splits = sum(map(len, groups)), dict[int, str]()
    room = {
        one: total * shares[one] / sum(shares.values()) for one in ("train", "test", "val") if shares[one]
    }
    empty = list(room)
    # Only groups too large to fit anywhere jump the queue, so that the seed decides the rest.
    large = min(2 * total / len(groups), total / 3)
    groups = sorted(groups, key=lambda group: -len(group) * (len(group) > large))
    for position, group in enumerate(groups):
        split = empty[0] if len(groups) - position <= len(empty) else max(room, key=room.__getitem__)
        room[split] -= len(group)
        empty = [other for other in empty if other != split]
        splits |= dict.fromkeys(group, split)
    return splits


def _is_lopsided(splits: dict[int, str], shares: dict[str, float]) -> bool:
    """Train has under a half of its share, or another split under a quarter of its own."""
    sizes, total = Counter(splits.values()), sum(shares.values())
    least = {split: share / total / (2 if split == "train" else 4) for split, share in shares.items()}
    return any(sizes[split] < share * len(splits) for split, share in least.items())


def _cut(atoms: list[Group], order: Sequence[int], shares: dict[str, float], seed: int) -> dict[int, str]:
    """Three stretches, with val between train and test. The seed decides at which end they start."""
    rank = {row: position for position, row in enumerate(order)}
    waiting = sorted(atoms, key=lambda atom: min(map(rank.__getitem__, atom)), reverse=seed % 2 == 1)
    *held_out, rest = [split for split in reversed(SPLITS) if shares[split]]
    total, splits = sum(map(len, atoms)), dict[int, str]()
    for split in held_out:
        goal = len(splits) + total * shares[split] / sum(shares.values())
        while len(splits) < goal and len(waiting) > 1:
            splits |= dict.fromkeys(waiting.pop(), split)
    return splits | {row: rest for atom in waiting for row in atom}


def _exposed(splits: dict[int, str], near: list[Pair]) -> set[int]:
    """The test images that have a neighbour in train."""
    both_ways = (pair for a, b in near for pair in ((a, b), (b, a)))
    return {a for a, b in both_ways if splits.get(a) == "test" and splits.get(b) == "train"}
