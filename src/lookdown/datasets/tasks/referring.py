"""Expressions that provably pick out one object, such as "the leftmost truck"."""

from collections.abc import Sequence

from lookdown.core.boxes import Box
from lookdown.core.notation import STEPS, read_boxes
from lookdown.datasets.annotations import Object
from lookdown.datasets.tasks.batch import Batch, IndexedImage

# Each direction: the index of the box's leading and trailing edge, and the sign that makes it smallest.
_DIRECTIONS = {"leftmost": (0, 2, 1), "rightmost": (2, 0, -1), "topmost": (1, 3, 1), "bottommost": (3, 1, -1)}
_RULES = (*_DIRECTIONS, "largest")
_MARGIN = 0.01
"""Share of the image by which an object must lead, so that nobody needs a ruler."""
_LARGER = 1.5


def is_askable(batch: Batch, scene: IndexedImage, found: Object) -> bool:
    """It has a box, is clear enough to be seen, and is not lost when written in the dataset's scale."""
    if found.difficult or found.x1 == found.x2:
        return False
    if not STEPS[batch.box_scale] and min(found.x2 - found.x1, found.y2 - found.y1) >= 4:
        return True
    box, annotation = found.box, scene.annotation
    [written] = read_boxes(batch.write(scene, [box]), batch.box_scale, annotation.width, annotation.height)
    return overlap(box, written) > 0.5


def overlap(first: Box, second: Box) -> float:
    shared = first.within(second)
    return shared.area / (first.area + second.area - shared.area) if shared else 0.0


def unique_expression(batch: Batch, scene: IndexedImage) -> tuple[str, str, Object] | None:
    """A phrase, the class it names and its object; None if a few tries find none beyond doubt."""
    names = [name for name in scene.by_name if scene.lists_all(name)]
    for _ in range(4 if names else 0):
        name, rule = batch.pick(names), batch.pick(_RULES)
        members = scene.by_name[name]
        # Whatever might be of this class too is a rival, wherever inside its box it is.
        doubtful = scene.annotation.ignored
        if vaguer := scene.vocabulary.vaguer[name]:
            doubtful = doubtful + [found.box for found in scene.annotation.objects if found.label in vaguer]
        if len(members) == 1 and not doubtful:
            rule, target = "only", members[0]
        elif (winner := pick_out(rule, [found.box for found in members], doubtful, scene)) is not None:
            target = members[winner]
        else:
            continue
        if is_askable(batch, scene, target):
            return f"the {rule} {batch.word_for(name)}", name, target
    return None


def pick_out(rule: str, boxes: Sequence[Box], doubtful: Sequence[Box], scene: IndexedImage) -> int | None:
    """The position of the box that the rule fits by a clear margin, if one does."""
    if rule == "largest":
        sizes = [box.area for box in boxes]
        best = sizes.index(max(sizes))
        rivals = [*sizes[:best], *sizes[best + 1 :], *(box.area for box in doubtful)]
        return best if sizes[best] >= _LARGER * max(rivals) else None
    lead, trail, sign = _DIRECTIONS[rule]
    margin = _MARGIN * (scene.annotation.height if lead % 2 else scene.annotation.width)
    edges = [sign * box[lead] for box in boxes]
    best = edges.index(min(edges))
    front, back = edges[best] + margin, sign * boxes[best][trail] + margin
    # It leads by both edges, so it leads by its centre too.
    ahead = all(
        sign * box[lead] >= front and sign * box[trail] >= back for box in (*boxes[:best], *boxes[best + 1 :])
    )
    return best if ahead and all(sign * box[lead] >= back for box in doubtful) else None
