"""Answers about things whose name no detector knows, from the look-alikes that are taken for them."""

from collections.abc import Sequence
from dataclasses import replace

from lookdown.answer.measuring.evaluator import evaluate
from lookdown.answer.measuring.selection import ADVICE, names_in
from lookdown.answer.measuring.sources import Sources
from lookdown.answer.verdicts import CannotTell, Verdict
from lookdown.core.answers import Findings
from lookdown.core.examples import Example
from lookdown.core.filters import ANYTHING, Class
from lookdown.core.queries import Count, Locate, Measure, Query, walk
from lookdown.language.categories import COVER
from lookdown.language.grammar.spelling import is_english
from lookdown.language.nouns import canonical, plural, words_in
from lookdown.perceive.naming import Named, groups_of, named
from lookdown.perceive.tile_runner import Viewing, run_here

TO_PICK = "To count the likeliest group, add"
_COARSEST_METRES = 2.5
_SEEN_WHOLE = 5000
"""Up to this side, a region goes by the whole picture's groups, so that their counts agree."""


def _is_unknown(name: str, sources: Sources) -> bool:
    """And a general model may be asked to find it."""
    picture = sources.viewing.picture
    if not sources.models.names_things or sources.by_example or sources.person or picture.is_video:
        return False
    is_a_thing = name not in COVER and name != ANYTHING.name and (picture.resolution or 0) <= _COARSEST_METRES
    return is_a_thing and not (sources.labels.meaning(name).labels or sources.is_cover(name))


def by_naming(query: Query, sources: Sources) -> Verdict | None:
    """None unless it needs the boxes of one unknown name. Whether there are any, a model can tell by eye."""
    names = names_in(query)
    needs_boxes = any(isinstance(one, Count | Locate | Measure) for one in walk(query))
    if not (needs_boxes and len(names) == 1 and _is_unknown(name := names[0], sources)):
        return None
    from lookdown.perceive.marked_examples import ExampleDetector

    (groups, examples), things = _named(name, sources), plural(name)
    if not examples:
        reason = (
            f"No detector at hand finds {things}, and no group of look-alikes is clearly of them. {ADVICE}"
        )
        options = " ".join(f"--like {','.join(f'{at:.0f}' for at in box)}" for box in (groups or [()])[0])
        return replace(
            CannotTell(reason).verdict, groups=groups, remarks=(f"{TO_PICK} {options}.",) * bool(groups)
        )
    detector = ExampleDetector(sources.viewing.picture, [Example(box, name) for box in examples])
    detector.caveat = (
        f"No detector at hand finds {things}: these look like what the general model took for them."
        " Check the boxes."
    )
    viewing = replace(sources.viewing, run_tiles=run_here)  # other processes have no such detector
    return replace(evaluate(query, replace(sources, viewing=viewing, by_example=detector)), groups=groups)


def unknown_classes(names: Sequence[str], sources: Sources) -> list[str]:
    """Not slips of the pen, which get the detector's 'did you mean'."""
    unknown = (name for name in names if _is_unknown(canonical(name), sources))
    return [name for name in unknown if (words := words_in(name)) and all(map(is_english, words))]


def with_unknown(found: Findings | None, name: str, sources: Sources) -> Findings:
    """What `detect` has found so far, and the things of this name."""
    verdict = by_naming(Count(Class(canonical(name))), sources)
    assert verdict
    own = verdict.as_answer(sources.viewing.picture.name, "")
    found = found or Findings(image=own.image, confidence=own.confidence, unsure=True, model=own.model)
    return replace(
        found,
        confidence=min(found.confidence or 0, own.confidence or 0),
        unsure=True,
        boxes=found.boxes + own.boxes,
        note=" ".join(filter(None, (found.note, own.note))),
        groups=found.groups or own.groups,
    )


def _named(name: str, sources: Sources) -> Named:
    viewing, kept, model = sources.viewing, sources.scans.names, sources.models.general()
    assert model
    is_whole = viewing.zone is not None or max(viewing.picture.size) <= _SEEN_WHOLE
    region = viewing.picture.bounds if is_whole else viewing.region
    viewing = Viewing(viewing.picture, region, viewing.progress)
    if (region, name) not in kept:
        kept[region] = groups = kept.get(region) or groups_of(viewing)
        kept[region, name] = named(viewing, groups, model, name)
    return kept[region, name]
