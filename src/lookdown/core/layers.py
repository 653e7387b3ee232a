from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import NDArray

from lookdown.core.boxes import Detection

Rows = NDArray[np.bool_]
PERSON = "person"


@dataclass(frozen=True)
class Layer:
    """Things on the ground, a row for each time that one was seen. Near misses have rows too."""

    found: NDArray[np.object_]
    """The `Detection`s, with their boxes and outlines in the pixels of their frames."""
    labels: NDArray[np.str_]
    scores: NDArray[np.float64]
    counted: Rows
    """Else it is a near miss."""
    frames: NDArray[np.intp]
    identities: NDArray[np.intp]
    """Rows that share one are the same object."""
    sources: NDArray[np.str_]
    """A model's name, or `PERSON`."""
    doubts: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """For a label, why its rows may be wrong or missing, whatever their scores."""
    lower_bound: bool = False
    finder: str = ""
    """The name of the detector that looked, of several."""
    from_above: bool = True
    """It learnt from pictures like these, so its finding nothing means something."""
    slack: int = 0
    """0 if it was trained for these pictures; 1 if it is general-purpose; 2 if it is rough here too."""

    @classmethod
    def of(
        cls,
        by_frame: Sequence[Sequence[Detection]],
        counts: Callable[[Detection], bool],
        source: str,
        doubts: Mapping[str, tuple[str, ...]] | None = None,
        lower_bound: bool = False,
    ) -> Self:
        found = [one for frame in by_frame for one in frame]
        return cls(
            np.array(found, dtype=object),
            np.array([one.label for one in found], dtype=str),
            np.array([one.score for one in found], dtype=float),
            np.array([counts(one) for one in found], dtype=bool),
            np.repeat(np.arange(len(by_frame)), [len(frame) for frame in by_frame]),
            np.array([-1 - row if one.id is None else one.id for row, one in enumerate(found)], dtype=int),
            np.full(len(found), source),
            doubts or {},
            lower_bound,
        )

    def __len__(self) -> int:
        return len(self.found)

    @property
    def all_doubts(self) -> list[str]:
        return [doubt for each in self.doubts.values() for doubt in each]

    @property
    def needs_no_check(self) -> bool:
        """A count's range can be trusted. A general-purpose detector's zero cannot."""
        return self.from_above and (not self.slack or bool(self.counted.any()))

    def count(self, rows: Rows) -> int:
        return len(np.unique(self.identities[rows]))

    def once_each(self, rows: Rows) -> NDArray[np.intp]:
        """The numbers of the rows, without further sightings of an object."""
        return np.sort(np.flatnonzero(rows)[np.unique(self.identities[rows], return_index=True)[1]])
