"""Which of a user's examples are of the ground, and the segmenter that is made of them when it is needed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from lookdown.core.examples import SMALLEST_EXAMPLE, Example
from lookdown.language.categories import EVERYDAY
from lookdown.language.cover_words import WET, is_counted, kind_of_ground, labels_for
from lookdown.language.nouns import canonical
from lookdown.models.protocols import Segmenter

UNNAMED = "marked"


def may_be_ground(example: Example) -> bool:
    """Anything but a known kind of object."""
    return bool(kind_of_ground(example.name)) or not EVERYDAY.knows(example.name)


def objects_among(examples: Sequence[Example]) -> list[Example]:
    """Neither water and its like, nor a named point, which shows no object's size."""

    def is_ground(one: Example) -> bool:
        is_a_point = max(one.box.width, one.box.height) < SMALLEST_EXAMPLE
        return is_stuff(one.name) or (is_a_point and bool(one.name) and may_be_ground(one))

    of_ground = {canonical(one.name) for one in examples if is_ground(one)}
    return [one for one in examples if canonical(one.name) not in of_ground]


def is_stuff(name: str) -> bool:
    kind = kind_of_ground(name)
    return kind is not None and canonical(name) != "tree" and (kind == "road" or not is_counted(name))


@dataclass
class Marks:
    examples: Sequence[Example]
    make: Callable[[str], Segmenter]
    _made: dict[str, Segmenter] = field(default_factory=dict)

    @property
    def has_unnamed(self) -> bool:
        return any(not (one.name or one.counter) for one in self.examples)

    def knows(self, name: str) -> bool:
        names = [one.name for one in self.examples if one.name and not one.counter]
        return any(labels_for(said, names)[0] for said in (name, *["water"] * (name in (*WET, "dry"))))

    def segmenter(self, unnamed: str = UNNAMED) -> Segmenter:
        """`unnamed` is the class of the examples that have none."""
        if (key := unnamed if self.has_unnamed else "") not in self._made:
            self._made[key] = self.make(key)
        return self._made[key]
