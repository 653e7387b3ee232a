from dataclasses import dataclass, replace
from typing import Self

from lookdown.core.answers import Answer, Opinion
from lookdown.core.boxes import Box, Detection
from lookdown.core.masks import Mask

SURE = 0.7
"""The score from which a box is taken as real, and the level of a specialist that has none of its own."""
UNKNOWN = "unknown"


@dataclass(frozen=True, slots=True)
class Verdict:
    """An answer, before it is tied to its image and question."""

    text: str
    confidence: float | None
    model: str
    doubts: tuple[str, ...] = ()
    """Each reason to be unsure, as a sentence."""
    remarks: tuple[str, ...] = ()
    boxes: tuple[Detection, ...] = ()
    lower_bound: bool = False
    counted: bool = False
    opinions: tuple[Opinion, ...] = ()
    raw: str | None = None
    error: str | None = None
    unfamiliar: bool = False
    """A trained model was asked something unlike its training, so its validation says nothing of this."""
    value: bool | int | float | None = None
    unit: str | None = None
    range: tuple[float, float] | None = None
    spread: tuple[str, ...] = ()
    """Why the range is wide. It is a doubt about the number, but not about what holds across the range."""
    reading: str | None = None
    groups: tuple[tuple[Box, ...], ...] = ()
    masks: tuple[Mask, ...] = ()

    def doubted(self, *doubts: str) -> Self:
        return replace(self, doubts=(*self.doubts, *doubts)) if doubts else self

    def as_answer(self, image: str, question: str) -> Answer:
        doubts = self.doubts + self.spread
        return Answer(
            image=image,
            question=question,
            answer=self.text,
            confidence=self.confidence,
            unsure=bool(doubts or self.error),
            model=self.model,
            boxes=self.boxes,
            lower_bound=self.lower_bound,
            note=" ".join(dict.fromkeys(doubts + self.remarks)) or None,
            counted=self.counted,
            opinions=self.opinions,
            raw=self.raw,
            error=self.error,
            value=self.value,
            unit=self.unit,
            # What a doubted detector missed without a trace is in no range.
            range=None if self.doubts else self.range,
            reading=self.reading,
            groups=self.groups,
            mask=Mask.joined(self.masks),
        )


class CannotTell(Exception):
    """The answer is unknown. The message says what would be needed."""

    def __init__(self, reason: str, model: str = "none") -> None:
        super().__init__(reason)
        self.verdict = Verdict(UNKNOWN, 0.0, model, (reason,))
