"""Questions about a whole image. Each maker yields one list for each scene of its batch, in order."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import combinations

from lookdown.core.bands import ALTITUDE_BANDS, altitude_band
from lookdown.core.questions import Question
from lookdown.datasets.tasks.batch import Batch, IndexedImage, yes_or_no
from lookdown.datasets.tasks.facts import describe
from lookdown.datasets.tasks.written import written_caption
from lookdown.language.nouns import plural

Made = Iterator[list[Question]]
Candidates = defaultdict[tuple[str, ...], tuple[list[int], list[int]]]

_PARAGRAPH = 40
"""Words from which a source's caption counts as a detailed one."""
_VISIBLE = 0.0005
"""Share of an image below which a mask's class may be a stray brush stroke."""
_FEW = 10
_CLEARLY_MORE = 1.25
_MOST_COMPARISONS = 4
"""Classes of one mask that are compared with each other."""


def classification(batch: Batch) -> Made:
    scenes = batch.vocabulary.scenes
    words, choices = {"choices": ", ".join(scenes)}, "\n".join(scenes)
    for scene in batch.scenes:
        label = scene.annotation.scene
        yield [batch.ask("classification", label, words, choices_text=choices)] if label else []


def detailed_classification(batch: Batch) -> Made:
    def ask(scene: IndexedImage, present: list[str], known: list[str]) -> list[Question]:
        offered = [name for name in known if name in present or name not in scene.annotation.unsought]
        if not present or len(offered) < 2:
            return []
        words = {"choices": ", ".join(offered)}
        return [
            batch.ask("detailed_classification", ", ".join(present), words, choices_text="\n".join(offered))
        ]

    labels = batch.vocabulary.labels
    for scene in batch.scenes:
        annotation = scene.annotation
        if annotation.areas:
            yield ask(scene, list(annotation.areas), batch.vocabulary.covers)
        elif annotation.exhaustive and not annotation.ignored and not scene.unknown:
            yield ask(scene, [label for label in labels if label in scene.by_name], labels)
        else:
            yield []


def counted_names(batch: Batch) -> Iterator[tuple[IndexedImage, list[str]]]:
    """Every class present, and absent ones until zero is as common as each class's commonest count."""
    absent = defaultdict(list)
    for name in batch.vocabulary.names:
        lacking = [position for position, scene in enumerate(batch.scenes) if scene.lacks(name)]
        counts = Counter([len(scene.by_name[name]) for scene in batch.scenes if name in scene.by_name])
        for position in batch.random.sample(lacking, min(len(lacking), max(counts.values(), default=1))):
            absent[position].append(name)
    for position, scene in enumerate(batch.scenes):
        yield scene, [name for name in scene.by_name if scene.lists_all(name)] + absent.get(position, [])


def about_class(batch: Batch, scene: IndexedImage, kind: str, name: str, answer: str) -> Question:
    """A question about all objects of a class, which holds only outside the ignored regions."""
    word = batch.word_for(name)
    question = batch.ask(kind, answer, {"name": word, "names": plural(word)}, category=name)
    if scene.leave_out:
        question.question += scene.leave_out
        question.ignored_text = scene.ignored_text
    return question


def count(batch: Batch) -> Made:
    for scene, names in counted_names(batch):
        yield [
            about_class(batch, scene, "count", name, str(len(scene.by_name.get(name, ())))) for name in names
        ]


def _from_captions(batch: Batch, kind: str, captions: list[str]) -> list[Question]:
    """Training learns from each caption. A test asks once, and any of them is right."""
    references = "\n".join(captions) if len(captions) > 1 else ""
    answers = dict.fromkeys(captions if batch.training else captions[:1])
    return [batch.ask(kind, answer, references_text=references) for answer in answers]


def caption(batch: Batch) -> Made:
    for scene in batch.scenes:
        short = [text for text in scene.annotation.captions if len(text.split()) < _PARAGRAPH]
        if short:
            yield _from_captions(batch, "caption", short)
        else:
            yield written_caption(batch, scene) if batch.writer else []


def detailed_caption(batch: Batch) -> Made:
    for scene in batch.scenes:
        long = [text for text in scene.annotation.captions if len(text.split()) >= _PARAGRAPH]
        if long:
            yield _from_captions(batch, "detailed_caption", long)
        else:
            yield [batch.ask("detailed_caption", text)] if (text := describe(scene)) else []


def vqa(batch: Batch) -> Made:
    planned = batch.balanced(_yes_or_no_candidates(batch))
    conditions = {kind: _evened(batch, kind) for kind in batch.vocabulary.conditions}
    for position, scene in enumerate(batch.scenes):
        made = [_yes_or_no(batch, key, truth) for key, truth in planned.pop(position, ())]
        for kind, known in batch.vocabulary.conditions.items():
            if value := conditions[kind].get(position):
                made.append(batch.ask(kind, value, choices_text="\n".join(known) if len(known) > 1 else ""))
        yield made + _amounts(batch, scene) + _altitude(batch, scene)


def _evened(batch: Batch, kind: str) -> dict[int, str]:
    """The scenes to ask about a condition. Its commonest value is asked no more often than the next."""
    positions = defaultdict(list)
    for position, scene in enumerate(batch.scenes):
        if value := getattr(scene.annotation, kind):
            positions[value].append(position)
    runner_up = sorted(map(len, positions.values()))[-2:-1]
    most = max([*runner_up, _FEW])
    return {
        position: value
        for value, group in positions.items()
        for position in batch.random.sample(group, min(len(group), most))
    }


def _yes_or_no_candidates(batch: Batch) -> Candidates:
    candidates: Candidates = defaultdict(lambda: ([], []))
    scenes = batch.scenes
    for name in batch.vocabulary.names if any(scene.annotation.exhaustive for scene in scenes) else ():
        candidates["presence", name] = (
            [position for position, scene in enumerate(scenes) if name in scene.by_name],
            [position for position, scene in enumerate(scenes) if scene.lacks(name)],
        )
    for position, scene in enumerate(scenes):
        areas = scene.annotation.areas
        if areas is None or scene.unknown:
            continue
        # "Vegetation" covers the trees too, and may hide some that are not labelled as trees.
        apart = [
            name for name in areas if not any(batch.vocabulary.related(name, o) for o in areas if o != name)
        ]
        for name in batch.vocabulary.covers:
            if areas.get(name, 0) >= _VISIBLE:
                candidates["cover", name][0].append(position)
            elif scene.was_sought(name) and not any(batch.vocabulary.related(name, o) for o in areas):
                candidates["cover", name][1].append(position)
        for first, second in combinations(
            sorted(batch.random.sample(apart, min(len(apart), _MOST_COMPARISONS))), 2
        ):
            if max(areas[first], areas[second]) >= _CLEARLY_MORE * min(areas[first], areas[second]):
                candidates["comparison", first, second][areas[first] < areas[second]].append(position)
    return candidates


def _yes_or_no(batch: Batch, key: tuple[str, ...], truth: bool) -> Question:
    kind, name = key[:2]
    if kind == "comparison":
        swap = batch.random.random() < 0.5
        words = {"name": key[1 + swap], "other": key[2 - swap]}
        return batch.ask(kind, yes_or_no(truth != swap), words, choices_text="yes\nno")
    word = batch.word_for(name) if kind == "presence" else name
    words = {"name": word, "names": plural(word)}
    question = batch.ask(kind, yes_or_no(truth), words, category=name, choices_text="yes\nno")
    question.type = "presence"
    return question


def _amounts(batch: Batch, scene: IndexedImage) -> list[Question]:
    """Of ground cover: whole percentages, and square metres where the image has a scale."""
    annotation, made = scene.annotation, []
    for name, share in (annotation.areas or {}).items() if not scene.unknown else ():
        if share >= _VISIBLE and not any(
            batch.vocabulary.related(name, o) for o in annotation.areas or () if o != name
        ):
            made.append(batch.ask("cover_share", f"{100 * share:.0f}", {"name": name}, category=name))
            if area := annotation.ground_area:
                made.append(batch.ask("cover_area", f"{share * area:.0f}", {"name": name}, category=name))
    return made


def _altitude(batch: Batch, scene: IndexedImage) -> list[Question]:
    metres = scene.annotation.altitude
    band = altitude_band(metres) if metres else scene.annotation.altitude_band
    made = [batch.ask("altitude_class", band, choices_text="\n".join(ALTITUDE_BANDS))] if band else []
    if metres:
        made.append(batch.ask("altitude_integer", f"{metres:.0f}"))
        if batch.vocabulary.has_fine_altitudes:
            made.append(batch.ask("altitude_decimal", f"{metres:.1f}"))
    return made
