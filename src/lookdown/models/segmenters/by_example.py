"""Classes that a person marked. What the starter sees is the first guess, which the marks then correct."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import normalize, one_hot

from lookdown.language.cover_words import labels_for
from lookdown.models.segmenters.cells import COLOUR_FEATURES
from lookdown.models.segmenters.learnt import CellSegmenter, LearntSegmenter

NAME, REST = "marked examples", "other"
_BY_NAME, _OF_THE_GUESS, _NOISE = 10, 0.6, 0.1
"""How many marks a class's name is worth; the guess's weight; and how far a mark may be wrong."""
_BY_LOOK, _BY_COLOUR = 2.0, 0.1
_UNMARKED, _ALIKE = 12, 0.2
"""So many cells stand for the rest of the ground, if they are less alike than this to every mark."""


class MarkedSegmenter(CellSegmenter):
    """A Gaussian process. `marked` are cells, `names` their classes, and `around` other cells nearby."""

    def __init__(
        self, starter: LearntSegmenter, marked: Tensor, names: Sequence[str], around: Tensor
    ) -> None:
        classes = [name for name in dict.fromkeys(names) if name != REST]
        super().__init__(NAME, (*classes, REST), starter.cells)
        self._starter, self._centre = starter, around[:, :-COLOUR_FEATURES].mean(0)
        known = [labels_for(name, starter.labels)[0] for name in classes]
        # Land is what is not water, but only as far as no other class has it.
        others = frozenset().union(*(own for own, name in zip(known, classes, strict=True) if name != "land"))
        known = [own - others if name == "land" else own for own, name in zip(known, classes, strict=True)]
        is_open = REST not in names and "land" not in classes
        rest = frozenset(starter.labels).difference(*known) if all(known) else frozenset()
        meant = torch.tensor([[label in own for own in (*known, rest)] for label in starter.labels]).float()
        self.fair_chance = 0.42 if len(classes) == 1 else 0.25
        self.slack = 0.17 if is_open and not all(known) else 0.06 if len(classes) == 1 else 0.11
        numbers = [self.labels.index(name) for name in names]
        if is_open:
            unmarked = self._unlike(marked, around, meant[:, :-1].amax(1))
            marked, numbers = torch.cat([marked, unmarked]), numbers + [len(classes)] * len(unmarked)
        wanted = one_hot(torch.tensor(numbers), len(self.labels)).float()
        self._usable = (wanted.sum(0) > 0).float() if not is_open else torch.ones(len(self.labels))
        votes = starter.chances(marked).T @ (wanted * (5 / wanted.sum(0).clamp(min=5)))
        votes = (votes + _BY_NAME * meant + 0.1) * self._usable
        self._from_the_starter, self._marked = votes / votes.sum(1, keepdim=True), marked
        gram = self._likeness(marked, marked) + _NOISE * torch.eye(len(marked))
        self._weights = torch.linalg.solve(gram, wanted - self._guess(marked))

    def chances(self, cells: Tensor) -> Tensor:
        chances = (self._guess(cells) + self._likeness(cells, self._marked) @ self._weights).clamp(min=1e-4)
        return chances / chances.sum(1, keepdim=True)

    def _guess(self, cells: Tensor) -> Tensor:
        even = self._usable / self._usable.sum()
        return torch.lerp(even, self._starter.chances(cells) @ self._from_the_starter, _OF_THE_GUESS)

    def _likeness(self, first: Tensor, second: Tensor) -> Tensor:
        one, other = (normalize(each[:, :-COLOUR_FEATURES] - self._centre, dim=1) for each in (first, second))
        colours = torch.cdist(first[:, -COLOUR_FEATURES:], second[:, -COLOUR_FEATURES:])
        return torch.exp(_BY_LOOK * (one @ other.T - 1) - _BY_COLOUR * colours**2)

    def _unlike(self, marked: Tensor, around: Tensor, is_named: Tensor) -> Tensor:
        """In place of counter-examples: cells unlike any mark, which the starter takes for another kind."""
        is_marked = (self._starter.chances(marked).sum(0) > 0.3).float().maximum(is_named)
        is_other = self._starter.chances(around) @ is_marked < 0.3
        likeness = self._likeness(around, marked).amax(1)
        is_other = is_other & (likeness < _ALIKE) | (likeness < _ALIKE / 6) & (not is_named.any())
        return around[is_other][:: max(1, int(is_other.sum()) // _UNMARKED)]
