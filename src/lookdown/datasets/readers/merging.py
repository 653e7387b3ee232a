"""Joins what several label files say of one image. Repeats and contradictions never raise a count."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import permutations
from operator import attrgetter

from lookdown.datasets.annotations import ANY_CLASS, Annotation, LabelSet, Object
from lookdown.datasets.readers.source import Source
from lookdown.datasets.tasks import SHORT_KINDS, TASKS
from lookdown.language.categories import Categories

_SAME_BOX, _SAME_OBJECT, _TOUCHING = 0.9, 0.5, 1e-9
"""Overlaps: of one box written twice, of one object drawn twice, and of boxes that meet at all."""
_POINT_REACH = 4
"""Pixels by which two people's points on one object may differ."""
_DETAILS = ("sequence", "scene", "altitude", "altitude_band", "weather", "lighting")

_Sought = dict[LabelSet | None, set[str]]


def merge(source: Source, annotations: list[Annotation]) -> list[Annotation]:
    """One annotation for each image and split, in the order of their paths."""
    groups: defaultdict[tuple[str, str], list[Annotation]] = defaultdict(list)
    split_of: dict[str, str] = {}
    # Labels without a split come last, and join those of the same image that have one.
    for annotation in sorted(annotations, key=lambda annotation: not annotation.split):
        annotation.split = annotation.split or split_of.get(annotation.image, "")
        split_of[annotation.image] = annotation.split
        groups[annotation.image, annotation.split].append(annotation)
    sought, labels = _sought(annotations)
    categories = Categories(source.options.categories)
    merged = []
    for _, group in sorted(groups.items()):
        for annotation in group:
            _drop_repeated_objects(source, annotation, categories)
        first, *others = sorted(group, key=lambda annotation: not annotation.exhaustive)
        known = set(sought[first.label_set])
        for other in others:
            _absorb(source, first, other, known & sought[other.label_set])
            known |= sought[other.label_set]
        if others:
            _drop_repeated_objects(source, first, categories)
        first.unsought = tuple(sorted(labels - known)) if first.label_set else ()
        merged.append(first)
    _report_repeated_questions(source, merged)
    if partly := sorted({label for annotation in merged for label in annotation.unsought}):
        source.note(
            f"only some of its label files cover {', '.join(partly)}; "
            "where none does, the class is not said to be absent"
        )
    return merged


def labels_in(annotation: Annotation) -> set[str]:
    return {found.label for found in (*annotation.objects, *annotation.crowds)}.union(annotation.areas or ())


def _sought(annotations: list[Annotation]) -> tuple[_Sought, set[str]]:
    """The classes that each set of labels would have marked, and those that any has marked."""
    used: _Sought = defaultdict(set)
    sets_of = defaultdict(set)
    for annotation in annotations:
        if annotation.label_set:
            used[annotation.label_set] |= labels_in(annotation)
            sets_of[annotation.image].add(annotation.label_set)
    sought: _Sought = defaultdict(set)
    for one in filter(None, used):
        if one.classes is None:  # whatever the format's other folders have, such as train/ for val/
            alike = (
                other for other in used if other and other.classes is None and other.format == one.format
            )
            sought[one] = set().union(*map(used.__getitem__, alike))
        else:
            sought[one] = used[one] | one.classes
    # A file for each class may well list all the classes, and leave the others to the files beside it.
    for together in set(map(frozenset, sets_of.values())):
        for one, other in permutations(together, 2):
            sought[one] -= used[other] - used[one]
    return sought, set().union(*used.values())


def same_boxes(objects: Sequence[Object]) -> Iterator[tuple[float, Object, Object]]:
    return _overlapping(objects, _SAME_BOX, 0.01)


def _overlapping(
    objects: Sequence[Object], least: float, reach: float = _POINT_REACH
) -> Iterator[tuple[float, Object, Object]]:
    """Pairs with at least that IoU, in a sweep from left to right. Points pair within `reach`."""
    ordered = sorted(objects, key=attrgetter("x1"))
    for position, first in enumerate(ordered):
        width, height = first.x2 - first.x1, first.y2 - first.y1
        limit = first.x1 + ((1 - least) * width or reach)
        for later in range(position + 1, len(ordered)):
            if (second := ordered[later]).x1 > limit:
                break
            if not width and second.is_point and abs(second.y1 - first.y1) <= reach:
                yield 1 / (1 + second.x1 - first.x1 + abs(second.y1 - first.y1)), first, second
            elif second.y1 < first.y2 and (shared := first.box.within(second.box)):
                overlap = shared.area / (width * height + second.box.area - shared.area)
                if overlap >= least:
                    yield overlap, first, second


def _drop_repeated_objects(source: Source, annotation: Annotation, categories: Categories) -> None:
    dropped: set[int] = set()
    for _, first, second in same_boxes(annotation.objects):
        if id(first) in dropped or id(second) in dropped:
            continue
        where = f"{first.label} at {first.x1:g},{first.y1:g}"
        if categories.is_a(first.label, second.label) or categories.is_a(second.label, first.label):
            dropped.add(id(second if categories.is_a(first.label, second.label) else first))
            source.skip(annotation.image, where, "it is labelled twice, and counted once")
        else:
            dropped |= {id(first), id(second)}
            annotation.uncounted += (first.label, second.label)
            source.skip(annotation.image, where, f"it is labelled {second.label} too, so neither is counted")
    if dropped:
        annotation.objects = [found for found in annotation.objects if id(found) not in dropped]


def _absorb(source: Source, first: Annotation, second: Annotation, both_sought: set[str]) -> None:
    if not first.width:
        first.width, first.height = second.width, second.height
    if second.width and not second.resize(first.width, first.height):
        source.skip(first.image, "", "two of its labels are for different sizes, so nothing is counted")
        first.uncounted += (ANY_CLASS,)
        return
    if second.exhaustive:
        _join_objects(source, first, second, both_sought)
    elif not first.exhaustive:
        first.objects += second.objects
    if second.areas is not None:
        first.masks += second.masks
        first.ground_area = first.ground_area or second.ground_area
        _join_areas(source, first, second.areas, both_sought)
    if first.scene and second.scene and first.scene != second.scene:
        source.skip(first.image, "", f"it is classed as {first.scene} and as {second.scene}; neither is used")
        first.scene = second.scene = ""
    first.label_set = first.label_set or second.label_set
    first.ignored += [box for box in second.ignored if box not in first.ignored]
    first.crowds += second.crowds
    first.outlines += second.outlines
    first.uncounted += second.uncounted
    first.captions += [caption for caption in second.captions if caption not in first.captions]
    first.expressions += [phrase for phrase in second.expressions if phrase not in first.expressions]
    first.questions += second.questions
    for name in _DETAILS:
        setattr(first, name, getattr(first, name) or getattr(second, name))


def _join_objects(source: Source, first: Annotation, second: Annotation, both_sought: set[str]) -> None:
    """Of a class that both have marked, only what they agree on."""
    sets = [annotation.label_set for annotation in (first, second) if annotation.label_set]
    files = " and ".join(dict.fromkeys(source.shown(one.name) for one in sets))
    dropped: set[int] = set()
    for label in sorted(both_sought):
        mine, theirs = ([found for found in one.objects if found.label == label] for one in (first, second))
        if all(one.partial for one in sets) and not _pairs(mine, theirs, _TOUCHING):
            continue
        agreed = {id(own) for own, _ in _pairs(mine, theirs, _SAME_OBJECT)}
        dropped |= {id(found) for found in mine + theirs} - agreed
        if not len(agreed) == len(mine) == len(theirs):
            first.uncounted += (label,)
            reason = f"two sets of labels ({files}) mark {len(mine)} and {len(theirs)}"
            source.skip(first.image, label, f"{reason} and agree on {len(agreed)}, so it is not counted")
        elif agreed:
            source.note(f"objects are repeated in {files}; each is counted once")
    first.objects = [found for found in first.objects + second.objects if id(found) not in dropped]


def _pairs(mine: list[Object], theirs: list[Object], least: float) -> list[tuple[Object, Object]]:
    """One to one, the closest first."""
    own, taken, pairs = set(map(id, mine)), set[int](), []
    for _, one, other in sorted(_overlapping(mine + theirs, least), key=lambda pair: -pair[0]):
        if (id(one) in own) != (id(other) in own) and taken.isdisjoint((id(one), id(other))):
            taken |= {id(one), id(other)}
            pairs.append((one, other) if id(one) in own else (other, one))
    return pairs


def _join_areas(source: Source, first: Annotation, areas: dict[str, float], both_sought: set[str]) -> None:
    own = first.areas
    if own is not None and any(abs(own.get(name, 0) - areas.get(name, 0)) > 0.001 for name in both_sought):
        source.skip(first.image, "", "two masks label it differently, so neither is used")
        first.areas, first.masks, first.uncounted = {}, [], (*first.uncounted, ANY_CLASS)
    else:
        first.areas = dict(sorted((areas | (own or {})).items()))


def _report_repeated_questions(source: Source, annotations: list[Annotation]) -> None:
    """They are kept, since benchmarks repeat themselves and their published scores count every question."""
    repeats, disputes = 0, []
    for annotation in annotations:
        answers: dict[str, str] = {}
        # A caption may rightly be given in several ways.
        for question in (one for one in annotation.questions if TASKS[one.task].reply in SHORT_KINDS):
            answer = question.answer.casefold()
            repeats += question.question in answers
            if answers.setdefault(question.question, answer) != answer:
                disputes.append(f"{question.question!r} about {source.shown(annotation.image)}")
    if repeats:
        source.note(f"questions that repeat another about the same image, and are kept: {repeats:,}")
    if disputes:
        source.note(f"of those, {len(disputes):,} contradict the first answer, such as {disputes[0]}")
