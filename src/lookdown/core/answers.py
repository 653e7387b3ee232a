from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

from lookdown.core.boxes import Box, Detection
from lookdown.core.masks import Mask
from lookdown.core.units import percent


@dataclass(frozen=True, slots=True)
class Ask:
    """A question, with more control than a bare string gives."""

    text: str
    choices: tuple[str, ...] = ()
    """The answer will be one of these."""
    region: Box | None = None
    history: tuple[tuple[str, str], ...] = ()
    """Earlier (question, answer) turns, which make this a follow-up."""
    max_tokens: int | None = None
    """If set, a general model gets the text as it is and may write this much."""
    on_text: Callable[[str], None] | None = None
    """Called with the answer so far, while a local model writes it."""
    task: str = ""
    """Tells a tuned model which task this is. Without it, the model goes by the wording."""


class Opinion(NamedTuple):
    model: str
    answer: str
    confidence: float | None


@dataclass(frozen=True, slots=True)
class Total:
    """One count over several images."""

    count: int | None
    """Of distinct objects on the ground; None if they cannot be told apart."""
    sum: int
    """Of the images' counts, with whatever they share counted more than once."""
    unsure: bool
    note: str
    lower_bound: bool = False
    range: tuple[int, int] | None = None


class ClassCover(NamedTuple):
    """Shares are percentages, and areas square metres. Without a share, nothing at hand knows the class."""

    label: str
    share: float | None = None
    range: tuple[float, float] | None = None
    area: float | None = None
    area_range: tuple[float, float] | None = None
    unsure: bool = True

    @property
    def answer(self) -> str:
        return "unknown" if self.share is None else percent(self.share)

    def to_dict(self) -> dict[str, Any]:
        record: dict[str, Any] = {"label": self.label, "answer": self.answer}
        if self.range:
            record |= {"value": self.share, "unit": "%", "range": list(self.range)}
        if self.area_range:
            record |= {"area": self.area, "area_range": list(self.area_range)}
        return record | {"unsure": self.unsure}


@dataclass(frozen=True, slots=True)
class CoverTotal:
    """The ground cover of several images together."""

    classes: tuple[ClassCover, ...]
    unsure: bool
    note: str

    def to_dict(self) -> dict[str, Any]:
        return {"classes": [one.to_dict() for one in self.classes], "unsure": self.unsure, "note": self.note}


@dataclass(frozen=True, slots=True, kw_only=True)
class Findings:
    """What one model found in one image."""

    image: str
    confidence: float | None
    unsure: bool
    model: str
    boxes: tuple[Detection, ...] = ()
    lower_bound: bool = False
    note: str | None = None
    """Why the result is unsure, what was left out, or what would help."""
    error: str | None = None
    """Why there is no result, when this one failed and others did not."""
    region: Box | None = None
    """The rectangle asked about, if not the whole image."""
    zone: str | int | None = None
    """The name or number of the polygon asked about."""
    total: Total | None = None
    """Of the whole folder, if this is a count of one of its images."""
    cover_total: CoverTotal | None = None
    """Likewise, if it is a share or an area of the ground."""
    mask: Mask | None = None
    """The ground cover that it rests on."""
    groups: tuple[tuple[Box, ...], ...] = ()
    """For a name that no detector knows: a few boxes of each group that may be meant, the likeliest first."""

    @property
    def is_of_video(self) -> bool:
        """Its boxes lie in a video's frames."""
        return bool(self.boxes) and self.boxes[0].time is not None

    def to_dict(self) -> dict[str, Any]:
        record = {
            "image": self.image,
            **self._asked(),
            "confidence": None if self.confidence is None else round(self.confidence, 3),
            "unsure": self.unsure,
            "model": self.model,
            "boxes": [found.to_dict() for found in self.boxes],
        }
        region = self.region and list(self.region)
        optional: dict[str, Any] = {
            "region": region,
            "lower_bound": self.lower_bound,
            "note": self.note,
            "error": self.error,
        }
        optional |= {"zone": self.zone, "total": self.total and asdict(self.total)}
        optional |= {"total": self.cover_total.to_dict()} if self.cover_total else {}
        optional |= {"groups": [[list(box) for box in group] for group in self.groups]}
        return record | {key: value for key, value in optional.items() if value}

    def _asked(self) -> dict[str, Any]:
        return {}


@dataclass(frozen=True, slots=True, kw_only=True)
class Answer(Findings):
    question: str
    answer: str
    raw: str | None = None
    """The model's own words, if `answer` was taken from them."""
    counted: bool = False
    """`answer` is a count, which can be added up over a folder."""
    opinions: tuple[Opinion, ...] = ()
    """What each said at first, where two models answered."""
    value: bool | int | float | None = None
    unit: str | None = None
    """Of `value` and `range`: m, m2 or %."""
    range: tuple[int | float, int | float] | None = None
    reading: str | None = None
    """The question as it was understood."""

    def _asked(self) -> dict[str, Any]:
        opinions = [opinion._asdict() for opinion in self.opinions] or None
        keys: dict[str, Any] = {
            "value": self.value,
            "unit": self.unit,
            "range": self.range and list(self.range),
        }
        keys |= {"reading": self.reading, "opinions": opinions}
        given = {key: value for key, value in keys.items() if value is not None}
        return {"question": self.question, "answer": self.answer, **given}


@dataclass(frozen=True, slots=True, kw_only=True)
class Cover(Findings):
    """What `segment` found in one image or zone."""

    classes: tuple[ClassCover, ...] = ()

    def _asked(self) -> dict[str, Any]:
        """The figures of a single class stand at the top too, as an answer's do."""
        each = [one.to_dict() for one in self.classes]
        return (each[0] if len(each) == 1 else {}) | {"classes": each}
