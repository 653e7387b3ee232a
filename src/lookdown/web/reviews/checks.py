"""The quality-control sample of a built dataset, and what its reviewers made of each record."""

import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import msgspec
from scipy.stats import binomtest

from lookdown.core.errors import LookdownError
from lookdown.core.files import read_text
from lookdown.core.questions import Question
from lookdown.datasets.annotations import SPLITS
from lookdown.datasets.evidence import Evidence
from lookdown.datasets.load import QuestionSet, load_questions
from lookdown.datasets.manifest import MANIFEST, REVIEW, read_manifest
from lookdown.datasets.tasks import TASKS, ReplyKind
from lookdown.web.limits import Refusal
from lookdown.web.reviews.journal import Entry, Journal, person
from lookdown.web.reviews.keys import key_of, records_of_old_keys

DECISIONS = "decisions.jsonl"
REVIEWERS = 2
Verdict = Literal["accept", "correct", "reject"]


class Correction(msgspec.Struct):
    question: str
    answer: str
    boxes: str
    """In pixels, as a record stores them."""


class Decision(Entry, kw_only=True):
    verdict: Verdict
    correction: Correction | None = None
    arbiter: bool = False
    image: str = ""
    """Of the record. 0.2.0 left it out, and made its keys in another way."""


def is_count(record: Question) -> bool:
    return TASKS[record.task].reply is ReplyKind.NUMBER or record.type == "region_count"


def tidy_answer(record: Question, answer: str) -> str:
    """One spelling for a number, and one order for a set of labels."""
    if TASKS[record.task].reply is ReplyKind.LABEL_SET:
        return ", ".join(sorted({name.strip() for name in answer.split(",")} - {""}, key=str.casefold))
    is_number = answer.isdecimal() and (is_count(record) or record.answer.isdecimal())
    return answer.lstrip("0") or "0" if is_number else answer


@dataclass
class Case:
    record: Question
    reviews: dict[str, Decision] = field(default_factory=dict)
    """Each reviewer's latest."""
    ruling: Decision | None = None
    _parties: frozenset[str] = frozenset()
    """Those whose dispute the ruling settled."""

    def add(self, decision: Decision) -> None:
        if decision.arbiter:
            self.ruling, self._parties = decision, frozenset(self.reviews)
            return
        if decision.person in self._parties and self._gist(self.reviews[decision.person]) != self._gist(
            decision
        ):
            self.ruling = None  # it settled another dispute
        self.reviews[decision.person] = decision

    def _gist(self, decision: Decision) -> tuple[str, ...]:
        """Equal for decisions that agree."""
        fix = decision.correction
        texts = (fix.question, tidy_answer(self.record, fix.answer)) if fix else ()
        return decision.verdict, *(" ".join(text.casefold().split()).rstrip(".?!") for text in texts)

    @property
    def disputed(self) -> bool:
        return len(set(map(self._gist, self.reviews.values()))) > 1

    @property
    def outcome(self) -> Decision | None:
        """A lone review stands until a second one differs from it."""
        return self.ruling or (None if self.disputed else next(iter(self.reviews.values()), None))

    def is_for(self, name: str, arbiter: bool) -> bool:
        if arbiter:
            return self.disputed and person(name) not in self.reviews
        return person(name) in self.reviews or len(self.reviews) < REVIEWERS

    def own(self, name: str, arbiter: bool) -> Decision | None:
        return self.ruling if arbiter else self.reviews.get(person(name))


def splits_of(folder: Path) -> dict[str, QuestionSet]:
    if not (manifest := read_manifest(folder)):
        raise LookdownError(f"{folder}: its {MANIFEST} is gone; is it being built again?")
    return {split: load_questions(folder, split) for split in SPLITS if manifest.questions.get(split)}


class Checks:
    """Its cases are the records of the sample, and those that were decided on in an earlier sample."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.journal = folder, Journal(folder / DECISIONS, Decision)
        self._load()

    def refresh(self) -> None:
        """Follows a build that replaced the dataset during the review."""
        if self.is_outdated:
            self._load()

    @property
    def is_outdated(self) -> bool:
        return self._version != self._version_on_disk()

    def _version_on_disk(self) -> list[tuple[int, int, int]]:
        files = [self.folder / name for name in (REVIEW, *(f"{split}.jsonl" for split in SPLITS))]
        return [
            (one.st_ino, one.st_size, one.st_mtime_ns) for one in map(os.stat, filter(Path.exists, files))
        ]

    def _load(self) -> None:
        version, sets, decisions = self._version_on_disk(), splits_of(self.folder), self.journal.read()
        sample, records = self._sample(), [one for data in sets.values() for one in data.questions]
        old = records_of_old_keys({one.item: one.question_id for one in decisions if not one.image}, records)
        keys = [key_of(old[one.item]) if one.item in old else one.item for one in decisions]
        images = {one.image for one in (*sample, *old.values())} | {one.image for one in decisions}
        records = [one for one in records if one.image in images]
        present = {key_of(record): record for record in records}
        cases = {key: Case(present[key]) for key in (*map(key_of, sample), *keys) if key in present}
        if not cases:
            raise LookdownError(f"{self.folder / REVIEW}: the sample holds no record of the dataset")
        for key, decision in zip(keys, decisions, strict=True):
            if key in cases:
                cases[key].add(decision)
        self.cases, self._version = cases, version
        self.stale = len(set(keys) - cases.keys())
        """Records that were decided on, and that a later build changed."""
        self.evidence = Evidence(replace(next(iter(sets.values())), questions=records))

    def _sample(self) -> Sequence[Question]:
        try:
            return msgspec.json.Decoder(Question).decode_lines(read_text(self.folder / REVIEW))
        except msgspec.DecodeError as error:
            raise LookdownError(f"{self.folder / REVIEW}: {error}") from None

    def decide(self, decision: Decision) -> None:
        # A review that comes third, since two others were quicker, is kept all the same.
        if decision.arbiter and not self.cases[decision.item].is_for(decision.reviewer, True):
            raise Refusal(409, "an arbiter rules only where two other people disagree")
        self.journal.append(decision)
        self.cases[decision.item].add(decision)

    def summary(self) -> dict[str, Any]:
        by_task: dict[str, list[Case]] = defaultdict(list)
        for case in self.cases.values():
            by_task[case.record.task].append(case)
        return _figures(list(self.cases.values())) | {
            "stale": self.stale,
            "by_task": {task: _figures(cases) for task, cases in by_task.items()},
        }


def _figures(cases: list[Case]) -> dict[str, Any]:
    verdicts = Counter(case.outcome.verdict for case in cases if case.outcome)
    settled, rejected = verdicts.total(), verdicts["reject"]
    interval = binomtest(rejected, settled).proportion_ci(method="wilson") if settled else None
    return {
        "sample": len(cases),
        "settled": settled,
        "accepted": verdicts["accept"],
        "corrected": verdicts["correct"],
        "rejected": rejected,
        "seen_twice": sum(len(case.reviews) > 1 for case in cases),
        "disagreements": sum(case.disputed for case in cases),
        "awaiting_arbiter": sum(case.disputed and not case.ruling for case in cases),
        "rejection_rate": 100 * rejected / settled if settled else None,
        "rejection_interval": interval and [100 * float(interval.low), 100 * float(interval.high)],
    }
