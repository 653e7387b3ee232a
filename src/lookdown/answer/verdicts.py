from dataclasses import dataclass

from lookdown.core.answers import Answer, Opinion
from lookdown.core.boxes import Detection

SURE = 0.7
"""The confidence below which a closed answer or a count is marked unsure."""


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

    @property
    def note(self) -> str | None:
        return " ".join(dict.fromkeys(self.doubts + self.remarks)) or None

    def as_answer(self, image: str, question: str) -> Answer:
        return Answer(
            image=image,
            question=question,
            answer=self.text,
            confidence=self.confidence,
            unsure=bool(self.doubts or self.error),
            model=self.model,
            boxes=self.boxes,
            lower_bound=self.lower_bound,
            note=self.note,
            counted=self.counted,
            opinions=self.opinions,
            raw=self.raw,
            error=self.error,
        )
