"""Answers as they stand after a person's corrections, and what those corrections tell later questions."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from lookdown.answer.cover.ground import HINT
from lookdown.answer.measuring.corrections import Corrected
from lookdown.answer.measuring.selection import ADVICE
from lookdown.answer.unknown_names import TO_PICK
from lookdown.answer.verdicts import UNKNOWN
from lookdown.core.answers import Answer
from lookdown.core.boxes import Box, Detection
from lookdown.core.filters import Class
from lookdown.core.queries import Count
from lookdown.language.nouns import canonical, plural
from lookdown.language.reading import read
from lookdown.store.project import Project
from lookdown.store.records import Entry, KeptLayer, Mark
from lookdown.web.limits import Refusal
from lookdown.web.schemas import Correction

_ADVICE = "Mark a few with Examples, or count them by hand with Correct."
_NAMES_AN_OPTION = re.compile(r"(?:^|(?<=\. ))[^.]* --[a-z][^.]*\.")


def boxes_of(layer: KeptLayer) -> tuple[Detection, ...]:
    """A drawn box takes the label that the model's boxes share, and a new name is for all of them."""
    labels = {mark.found.label for mark in layer.marks if not (mark.added or mark.learnt_from)}
    if len(labels) > 1 and not layer.renamed:
        return tuple(mark.found for mark in layer.standing)
    label = layer.label if layer.renamed or not labels else labels.pop()
    return tuple(
        one if one.label == label else replace(one, label=label)
        for one in (mark.found for mark in layer.standing)
    )


def current(entry: Entry) -> Answer:
    """A corrected count stays unsure, if it was, until a person has checked it all."""
    if (layer := entry.layer) is None:
        return entry.answer
    answer, count = replace(entry.answer, boxes=boxes_of(layer)), len(layer.standing)
    if not (layer.is_corrected or layer.learnt) and answer.answer in (str(count), UNKNOWN):
        return answer
    before = sum(not (mark.added or mark.learnt_from) for mark in layer.marks)
    notes = [
        layer.changes and f"Corrected by hand: {layer.changes}.",
        layer.learnt and f"Learnt from corrections: {layer.learnt}.",
        "Checked by hand." if layer.checked else "Not every box was checked." * layer.is_in_doubt,
        f"Before that, the count was {before}." * bool(layer.changes or layer.learnt),
    ]
    return replace(
        answer,
        answer=str(count),
        value=count,
        range=None,
        counted=True,
        confidence=None,
        unsure=layer.is_in_doubt,
        lower_bound=answer.lower_bound and not layer.checked,
        note=" ".join(filter(None, notes)) or None,
    )


def summary(entry: Entry) -> dict[str, Any]:
    """For the page, which fetches boxes only to draw them."""
    answer, layer = current(entry), entry.layer
    count = layer and {"label": layer.label, "checked": layer.checked, "changes": layer.changes}
    return {
        "id": entry.id,
        "revision": entry.revision,
        "picture": entry.picture,
        "examples": entry.examples,
        "answer": replace(answer, boxes=(), note=answer.note and _for_the_page(answer.note)).to_dict(),
        "count": count,
        "hasCover": answer.mask is not None,
    }


def _for_the_page(note: str) -> str:
    """It has no command line."""
    note = re.sub(rf" ?{TO_PICK}[^.]*\.", "", note.replace(ADVICE, _ADVICE))
    note = note.replace(HINT, "Mark some with Ground.").replace("examples with --like", "some with Ground")
    return _NAMES_AN_OPTION.sub("That needs another model.", note)


def corrections_in(entries: Sequence[Entry]) -> tuple[Corrected, ...]:
    """Of one picture, the latest last. A count with a condition, as of red cars, says nothing of all cars."""
    layers = (entry.layer for entry in sorted(entries, key=lambda entry: entry.revision))
    corrected = (
        Corrected(canonical(one.label), one.region, boxes_of(one), not one.is_in_doubt)
        for one in layers
        if one and one.is_corrected and _is_a_class(one.label)
    )
    return tuple(dict.fromkeys(corrected))


def _is_a_class(label: str) -> bool:
    return read(f"How many {plural(label)} are there?").query == Count(Class(canonical(label)))


def record(project: Project, entry: Entry) -> int:
    """An answer that is there already is not added again, and a count shares the layer of its like."""
    earlier = project.entries_of(entry.picture)[::-1]
    sharing = next((one for one in earlier if _counts_the_same(one.layer, entry.layer)), None)
    layer = sharing.layer if sharing else entry.layer
    same = (
        one for one in earlier if (one.asking, one.answer, one.layer) == (entry.asking, entry.answer, layer)
    )
    return next((one.id for one in same), None) or project.add_entry(entry, sharing)


def _counts_the_same(old: KeptLayer | None, new: KeptLayer | None) -> bool:
    if not (old and new and (old.label, old.region, old.examples) == (new.label, new.region, new.examples)):
        return False
    return old.is_corrected or (old.standing, old.unsure) == (new.marks, new.unsure)


def drawn_in(entries: Sequence[Entry]) -> set[Box]:
    return {mark.found.box for one in entries if one.layer for mark in one.layer.marks if mark.drawn}


def correct(project: Project, number: int, change: Correction) -> int | None:
    """One change to the layer as it is now, so tabs never undo each other. Gives a new box's number."""
    with project.transaction():
        if (entry := project.entry(number)) is None or (layer := entry.layer) is None:
            raise Refusal(404, "That count is no longer in the project.")
        if change.checked and change.seen != entry.revision:
            raise Refusal(409, "The boxes were changed in another tab. Look at them again before you tick.")
        if change.checked is not None:
            layer.checked = change.checked
        if change.label is not None:
            if not canonical(change.label):
                raise Refusal(400, f"{change.label!r} is no name for a class.")
            layer.label, layer.renamed = change.label, True
        if change.add:
            box = Box(*change.add)
            if not (box.width > 0 < box.height and layer.region.contains(*box.centre)):
                raise Refusal(400, "That box lies outside the part that this answer counts.")
            layer.marks.append(Mark(Detection(box, layer.label, 1.0), drawn=True, added=True))
            layer.checked = False
        if change.box is not None:
            if change.box >= len(layer.marks):
                raise Refusal(404, "This count has no such box.")
            layer.marks[change.box].removed, layer.checked = change.removed, False
        project.save_layer(entry)
    return len(layer.marks) - 1 if change.add else None
