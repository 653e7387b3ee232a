"""What ties a stored decision to its record, whatever number and split a later build gives it."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence

import msgspec

from lookdown.core.questions import Question
from lookdown.datasets.annotations import SPLITS
from lookdown.web.pictures import short_hash

_MOST_TRIED = 1_000_000
"""Pairs of an old key and a record, which take some seconds."""


def key_of(record: Question) -> str:
    return _hash(record.task, record.region_text, *_shown(record))


def records_of_old_keys(ids: Mapping[str, int | str], records: Sequence[Question]) -> dict[str, Question]:
    """0.2.0 hashed the split and the `question_id` too. Each key is tried on the records near its id."""
    if not ids:
        return {}
    ordered = sorted(records, key=lambda record: _rank(record.question_id))
    reach, found = max(_MOST_TRIED // len(ids), 10) // 2, {}
    for key, question_id in ids.items():
        at = bisect_left(ordered, _rank(question_id), key=lambda record: _rank(record.question_id))
        nearest_first = (at + side * step for step in range(min(reach, len(ordered) + 1)) for side in (1, -1))
        for record in (ordered[row] for row in nearest_first if 0 <= row < len(ordered)):
            if any(_hash(split, question_id, *_shown(record)) == key for split in SPLITS):
                found[key] = record
                break
    return found


def _shown(record: Question) -> tuple[str, ...]:
    return record.image, record.question, record.answer, record.boxes_text


def _rank(question_id: int | str) -> tuple[bool, int | str]:
    return isinstance(question_id, str), question_id


def _hash(*parts: object) -> str:
    return short_hash(msgspec.json.encode(parts).decode())
