"""Questions about parts of an image. Each maker yields one list for each scene of its batch, in order."""

import re
from collections import defaultdict

from lookdown.core.boxes import Box
from lookdown.core.notation import write_exact_boxes
from lookdown.core.questions import NO_BOXES, Question
from lookdown.datasets.annotations import Expression, Object
from lookdown.datasets.tasks.batch import Batch, IndexedImage, yes_or_no
from lookdown.datasets.tasks.image_level import Made, about_class, counted_names
from lookdown.datasets.tasks.referring import is_askable, overlap, unique_expression
from lookdown.datasets.tasks.written import written_region_question
from lookdown.language.nouns import plural, with_article

_COLOURS = "red|orange|yellow|green|blue|purple|pink|brown|black|white|gr[ae]y|silver"
# Only a lone colour that opens the phrase is surely the object's own: not "the black and white van".
_OWN_COLOUR = re.compile(
    rf"(?:the |an? )?({_COLOURS}) (?!and\b|or\b|{_COLOURS})[\w-]+\b(?!,| and| or)", re.IGNORECASE
)


def _about_region(
    batch: Batch, scene: IndexedImage, kind: str, box: Box, answer: str, **words: str
) -> Question:
    words["box"] = batch.write(scene, [box])
    return batch.ask(kind, answer, words, region_text=write_exact_boxes([box]))


def _clear_object(batch: Batch, scene: IndexedImage) -> Object | None:
    """An object whose box means it and nothing else. Its class is drawn first, so rare ones get a turn."""
    if not scene.by_name:
        return None
    found = batch.pick(scene.by_name[batch.pick(list(scene.by_name))])
    if not is_askable(batch, scene, found):
        return None
    for other in scene.annotation.objects:
        near = other.x1 < found.x2 and found.x1 < other.x2 and other.label != found.label
        if near and overlap(found.box, other.box) > 0.4:
            return None
    return found


def _phrase(expression: Expression) -> str:
    return " ".join(expression.text.split()).rstrip(". ")


def region_classification(batch: Batch) -> Made:
    vocabulary = batch.vocabulary
    choices = "\n".join(vocabulary.labels) if len(vocabulary.labels) > 1 else ""
    for scene in batch.scenes:
        if not (found := _clear_object(batch, scene)):
            yield []
            continue
        name = found.label
        if batch.training and batch.random.random() < 0.3:  # the paper's random mapping
            name = batch.pick(sorted(vocabulary.categories.broader(name)))
        question = _about_region(batch, scene, "region_classification", found.box, name)
        question.choices_text = choices if name == found.label else ""
        yield [question]


def region_vqa(batch: Batch) -> Made:
    subjects = [_clear_object(batch, scene) for scene in batch.scenes]
    labels = batch.vocabulary.labels
    unlike = {
        label: [other for other in labels if not batch.vocabulary.related(label, other)] for label in labels
    }
    candidates: defaultdict[str, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for position, found in enumerate(subjects):
        if found:
            candidates[found.label][0].append(position)
            if unlike[found.label]:
                candidates[batch.pick(unlike[found.label])][1].append(position)
    planned = batch.balanced(candidates)
    for position, (scene, found) in enumerate(zip(batch.scenes, subjects, strict=True)):
        made = _region_count(batch, scene) + _from_descriptions(batch, scene)
        if found:
            for name, truth in planned.pop(position, ()):
                a_name = with_article(batch.word_for(name))
                made.append(
                    _about_region(batch, scene, "identity", found.box, yes_or_no(truth), a_name=a_name)
                )
                made[-1].category, made[-1].choices_text = name, "yes\nno"
            made += _written(batch, scene, found, "")
        yield made


def _written(batch: Batch, scene: IndexedImage, found: Object, phrase: str) -> list[Question]:
    made = written_region_question(batch, scene, found, phrase)
    for question in made:
        question.region_text = write_exact_boxes([found.box])
    return made


def _region_count(batch: Batch, scene: IndexedImage) -> list[Question]:
    """A count in a quarter of the image around one object, unless the region's edge cuts one."""
    if not scene.by_name or not scene.lists_all(name := batch.pick(list(scene.by_name))):
        return []
    members, annotation = scene.by_name[name], scene.annotation
    anchor = batch.pick(members)
    # Tenths of the image are the same region in every box scale.
    left = min(max(int(10 * anchor.x1 / annotation.width) - batch.pick((1, 2, 3)), 0), 5)
    top = min(max(int(10 * anchor.y1 / annotation.height) - batch.pick((1, 2, 3)), 0), 5)
    x1, x2 = (round(tenths * annotation.width / 10) for tenths in (left, left + 5))
    y1, y2 = (round(tenths * annotation.height / 10) for tenths in (top, top + 5))
    inside = 0
    for found in members:
        if found.x2 >= x1 and found.x1 <= x2 and found.y2 >= y1 and found.y1 <= y2:
            if found.x1 < x1 or found.x2 > x2 or found.y1 < y1 or found.y2 > y2:
                return []
            inside += 1
    region = Box(x1, y1, x2, y2)
    # Most regions around an object hold only it, which would make "1" a good guess.
    if (inside == 1 and batch.random.random() < 0.7) or any(box.within(region) for box in annotation.ignored):
        return []
    question = _about_region(
        batch, scene, "region_count", region, str(inside), names=plural(batch.word_for(name))
    )
    question.category = name
    return [question]


def _from_descriptions(batch: Batch, scene: IndexedImage) -> list[Question]:
    made = []
    for expression in scene.annotation.expressions:
        if expression.objects and is_askable(batch, scene, found := batch.pick(expression.objects)):
            if colour := _OWN_COLOUR.match(_phrase(expression)):
                made.append(_about_region(batch, scene, "colour", found.box, colour[1].lower()))
            made += _written(batch, scene, found, f"described as: {_phrase(expression)}")
    return made


def _described(batch: Batch, scene: IndexedImage) -> list[tuple[str, str, Object]]:
    """Phrases for one object each: the source's own, or else one made from the boxes."""
    own = [
        (_phrase(expression), "", expression.objects[0])
        for expression in scene.annotation.expressions
        if len(expression.objects) == 1 and is_askable(batch, scene, expression.objects[0])
    ]
    return own or ([made] if (made := unique_expression(batch, scene)) else [])


def region_caption(batch: Batch) -> Made:
    for scene in batch.scenes:
        described = _described(batch, scene)
        yield [
            _about_region(batch, scene, "region_caption", found.box, phrase) for phrase, _, found in described
        ]


def grounding(batch: Batch) -> Made:
    for scene in batch.scenes:
        yield [
            _locating(batch, scene, "grounding", phrase, [found], name)
            for phrase, name, found in _described(batch, scene)
        ]


def _locating(
    batch: Batch, scene: IndexedImage, kind: str, phrase: str, objects: list[Object], name: str
) -> Question:
    answer, exact = _boxes(batch, scene, objects)
    return batch.ask(kind, answer, {"phrase": phrase}, boxes_text=exact, category=name)


def _boxes(batch: Batch, scene: IndexedImage, objects: list[Object]) -> tuple[str, str]:
    """As the answer and as exact pixels, from left to right, so that there is one order to learn."""
    boxes = sorted([(found.x1, found.y1, found.x2, found.y2) for found in objects])
    return batch.write(scene, boxes) or NO_BOXES, write_exact_boxes(boxes)


def detection(batch: Batch) -> Made:
    for scene, names in counted_names(batch):
        made = [
            _locating(batch, scene, "referring", _phrase(expression), expression.objects, "")
            for expression in scene.annotation.expressions
            if len(expression.objects) != 1
        ]
        for name in names:
            if name not in batch.vocabulary.with_points:
                answer, exact = _boxes(batch, scene, scene.by_name.get(name, []))
                made.append(about_class(batch, scene, "detection", name, answer))
                made[-1].boxes_text = exact
                if difficult := [found.box for found in scene.by_name.get(name, []) if found.difficult]:
                    made[-1].difficult_text = write_exact_boxes(sorted(difficult))
        yield made
