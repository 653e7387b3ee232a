"""A prediction, and files of them from here or elsewhere."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import msgspec

from lookdown.core.boxes import Box
from lookdown.core.errors import LookdownError
from lookdown.core.files import read_text

_FAR = 1e9
_Side = Annotated[int, msgspec.Meta(gt=0, lt=int(_FAR))]
_ANSWER_KEYS = ("answer", "prediction", "pred", "response", "text")


class FoundBox(msgspec.Struct, omit_defaults=True, gc=False):
    box: Box
    label: str | int = ""
    score: float | None = None
    weak: bool = False
    """It is below the detector's counting threshold, and is listed for average precision only."""

    def __post_init__(self) -> None:
        if not all(-_FAR < value < _FAR for value in (*self.box, self.score or 0)):
            raise ValueError("a box's corners and score must be finite numbers below a billion")


class Prediction(msgspec.Struct, omit_defaults=True, gc=False):
    question_id: int | str
    answer: str
    raw: str | None = None
    """The model's own words."""
    confidence: Annotated[float, msgspec.Meta(ge=0, le=1)] | None = None
    model: str = ""
    boxes: list[FoundBox] | None = None
    """In pixels. Without them, boxes are read from the answer."""
    dialect: str = ""
    shown: tuple[_Side, _Side] | None = None
    """The size at which the model saw the image, on which some dialects depend."""
    seconds: float | None = None
    error: str | None = None
    unsure: bool | None = None
    picture_digest: str | None = None
    """Of the picture that it is about."""
    needs_a_model: bool = False
    """It has no answer, because no general model took part."""

    def __post_init__(self) -> None:
        self.needs_a_model |= self.error == "only a general model could answer this"  # as 0.2.0 wrote it


MISSING = Prediction(-1, "", error="no prediction")
_DECODER = msgspec.json.Decoder(Prediction)


def read_predictions(path: Path) -> dict[str, Prediction]:
    """By question id, as text. The file is JSON Lines or a JSON list."""
    found: dict[str, Prediction] = {}
    for number, one in _numbered(path):
        earlier = found.setdefault(str(one.question_id).strip(), one)
        if earlier is one or one.error:
            continue
        if not earlier.error and (earlier.answer, earlier.boxes) != (one.answer, one.boxes):
            raise LookdownError(f"{path}:{number}: question {one.question_id} has two different answers")
        found[str(one.question_id).strip()] = one
    return found


def _numbered(path: Path) -> Iterator[tuple[int, Prediction]]:
    text, number = read_text(path), 0
    try:
        if text[:1000].lstrip().startswith("["):
            for number, record in enumerate(json.loads(text), 1):
                yield number, _tidied(record)
            return
        checked = False
        for number, line in enumerate(text.split("\n"), 1):
            if line.strip():
                yield number, _decoded(line) if checked else _tidied(json.loads(line))
                checked = True
    except json.JSONDecodeError as error:
        line_number = number or error.lineno
        raise LookdownError(f"{path}:{line_number}: not a line of JSON: {error.msg}") from None
    except (ValueError, RecursionError) as error:
        raise LookdownError(f"{path}:{number}: {error}") from None


def _decoded(line: str) -> Prediction:
    try:
        return _DECODER.decode(line)
    except msgspec.DecodeError:
        return _tidied(json.loads(line))


def _tidied(record: Any) -> Prediction:
    """Takes the spellings that other tools write."""
    if not isinstance(record, dict):
        raise ValueError("expected an object with question_id and answer")
    fields = {key.strip().lower().replace(" ", "_"): value for key, value in record.items()}
    answers = [key for key in _ANSWER_KEYS if key in fields]
    if answers[1:] not in ([], ["text"]):  # a file that also holds the truth would score 100
        raise ValueError(
            f"both '{answers[0]}' and '{answers[1]}' are given; keep only the model's, as 'answer'"
        )
    if "question_id" not in fields or not (answers or "boxes" in fields):
        raise ValueError(f"needs question_id and answer, but has {', '.join(record) or 'nothing'}")
    answer = fields[answers[0]] if answers else ""
    fields = _tidied_values(fields)
    fields["answer"] = _as_text(answer)
    if _is_gap(answer):
        fields.setdefault("error", "the answer is null")
    if isinstance(identifier := fields.get("question_id"), float) and identifier.is_integer():
        fields["question_id"] = int(identifier)
    if isinstance(fields.get("boxes"), list):
        fields["boxes"] = [
            _tidied_values(one if isinstance(one, dict) else {"box": one}) for one in fields["boxes"]
        ]
    return msgspec.convert(fields, Prediction, strict=False)


def _is_gap(value: Any) -> bool:
    return value is None or value != value  # NaN is how pandas writes one


def _tidied_values(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: _encodable(value) for key, value in fields.items() if not _is_gap(value)}


def _as_text(answer: Any) -> str:
    if _is_gap(answer):
        return ""
    if isinstance(answer, bool):
        return "yes" if answer else "no"
    if isinstance(answer, list) and all(isinstance(name, str) for name in answer):
        answer = ", ".join(answer)
    return _encodable(answer) if isinstance(answer, str) else json.dumps(answer)


def _encodable(value: Any) -> Any:
    """A text that was cut off inside an emoji could not be written again."""
    return value.encode(errors="replace").decode() if isinstance(value, str) else value
