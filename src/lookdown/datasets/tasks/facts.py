"""What an image's labels say, in plain sentences."""

from collections import Counter

from lookdown.core.boxes import Box
from lookdown.datasets.annotations import Annotation, Object
from lookdown.datasets.tasks.batch import IndexedImage
from lookdown.language.nouns import plural, with_article


def listed(parts: list[str]) -> str:
    return parts[0] if len(parts) == 1 else f"{', '.join(parts[:-1])} and {parts[-1]}"


def place_of(found: Object, annotation: Annotation) -> str:
    return found.box.place_in(Box(0, 0, annotation.width, annotation.height))


def describe(scene: IndexedImage) -> str:
    """A paragraph in which every statement follows from the labels. Empty if they say too little."""
    annotation = scene.annotation
    contents = _objects(scene) + _cover(annotation)
    return " ".join([_setting(annotation), *contents]) if contents else ""


def _setting(annotation: Annotation) -> str:
    text = "An aerial image"
    if annotation.scene:
        text += f" of the class {annotation.scene}"
    if annotation.altitude:
        text += f", taken from about {annotation.altitude:.0f} m"
    conditions = [
        f"{kind}: {value}" for kind in ("lighting", "weather") if (value := getattr(annotation, kind))
    ]
    return f"{text} ({'; '.join(conditions)})." if conditions else f"{text}."


def _objects(scene: IndexedImage) -> list[str]:
    annotation = scene.annotation
    if not annotation.exhaustive or not annotation.objects:
        return []
    # An object goes under its most general label, so that no class is counted inside another.
    labels = dict.fromkeys([found.label for found in annotation.objects])
    groups: dict[str, list[Object]] = {}
    for label in sorted(labels, key=lambda label: -len(scene.by_name[label])):
        if groups.keys().isdisjoint(scene.vocabulary.names_of[label]):
            groups[label] = scene.by_name[label]
    amounts = [
        f"{len(group)} {label if len(group) == 1 else plural(label)}" for label, group in groups.items()
    ]
    partial = annotation.ignored or scene.unknown
    sentences = [f"It shows {'at least ' if partial else ''}{listed(amounts)}."]
    for label, group in list(groups.items())[:3]:
        if len(group) == 1:
            subject = with_article(label).capitalize() if partial else f"The {label}"
            sentences.append(f"{subject} is in the {place_of(group[0], annotation)} part.")
            continue
        place, number = Counter([place_of(found, annotation) for found in group]).most_common(1)[0]
        if number > 1:
            names, where = plural(label), f"in the {place} part"
            together = number == len(group) and not partial
            sentences.append(
                f"The {names} are {where}." if together else f"Of the {names}, {number} are {where}."
            )
    return sentences


def _cover(annotation: Annotation) -> list[str]:
    ranked = sorted((annotation.areas or {}).items(), key=lambda pair: -pair[1])
    shares = [f"{name} ({f'{share:.0%}' if share >= 0.01 else 'under 1%'})" for name, share in ranked]
    if not shares:
        return []
    return [
        f"The largest labelled cover is {shares[0]}.",
        *[f"There is also {listed(shares[1:])}." for _ in shares[1:2]],
    ]
