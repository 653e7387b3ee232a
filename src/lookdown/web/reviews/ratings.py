"""The blind rating of runs' captions from A to D, after Table XII of the UAVBench paper."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import msgspec
from markupsafe import Markup

from lookdown.core.errors import LookdownError
from lookdown.core.notation import STEPS
from lookdown.core.questions import Question
from lookdown.datasets.load import QuestionSet, load_questions
from lookdown.datasets.tasks import TASKS, ReplyKind
from lookdown.evaluate.predictions import MISSING, read_predictions
from lookdown.evaluate.runs import PREDICTIONS, SCORES, Run, read_versioned
from lookdown.evaluate.score.question_sample import fingerprint
from lookdown.evaluate.score.question_sample import sample as sample_of
from lookdown.reporting import plots
from lookdown.reporting.page import render_page
from lookdown.web.pictures import short_hash
from lookdown.web.reviews.journal import Entry, Journal

RATINGS = "ratings.jsonl"
Grade = Literal["A", "B", "C", "D"]
CRITERIA = {
    "object": {
        "A": "Right kinds of object, in rich detail",
        "B": "Objects and details more than half right",
        "C": "Objects and details less than half right",
        "D": "Describes no object",
    },
    "position": {
        "A": "Positions are right",
        "B": "Positions more than half right",
        "C": "Positions less than half right",
        "D": "Gives no position",
    },
    "hallucination": {
        "A": "Nothing is made up",
        "B": "Less than half is made up",
        "C": "More than half is made up",
        "D": "All of it is made up",
    },
}
_COLOURS = {"A": "#1d6b45", "B": "#8fcfa8", "C": "#f2c078", "D": "#b3382f"}


class Rating(Entry, kw_only=True):
    object: Grade
    position: Grade
    hallucination: Grade


@dataclass
class Caption:
    record: Question
    text: str
    runs: list[int] = field(default_factory=list)
    """Runs that wrote the same words are rated once."""
    ratings: dict[str, Rating] = field(default_factory=dict)


class Ratings:
    def __init__(self, folders: Sequence[Path], data: Path | None, sample: int) -> None:
        abouts = [read_versioned(folder / SCORES)["run"] for folder in folders]
        for folder, about in zip(folders, abouts, strict=True):
            if about["dataset"] != abouts[0]["dataset"]:
                raise LookdownError(f"{folder}: answers other questions than {folders[0]}")
        names = [about["name"] for about in abouts]
        self.names = [
            name if names.count(name) == 1 else f"{name} ({folder})"
            for name, folder in zip(names, folders, strict=True)
        ]
        self.data = _questions_of(folders[0], abouts[0], data)
        self.journals = [Journal(folder / RATINGS, Rating) for folder in folders]
        stored = sorted((one for each in self.journals for one in each.read()), key=lambda one: one.time)
        self.captions = _captions(folders, self.data, sample, stored)
        self.stale = len({rating.item for rating in stored} - self.captions.keys())
        """Captions that were rated, and that their run no longer has."""
        for rating in stored:
            if rating.item in self.captions:
                self.captions[rating.item].ratings[rating.person] = rating

    def rate(self, rating: Rating) -> None:
        caption = self.captions[rating.item]
        for run in caption.runs:
            self.journals[run].append(rating)
        caption.ratings[rating.person] = rating

    def summary(self) -> dict[str, Any]:
        given = [
            (caption, rating) for caption in self.captions.values() for rating in caption.ratings.values()
        ]
        runs = {}
        for run, name in enumerate(self.names):
            own = [rating for caption, rating in given if run in caption.runs]
            counts = {aspect: Counter(getattr(rating, aspect) for rating in own) for aspect in CRITERIA}
            runs[name] = {"ratings": len(own)} | {
                aspect: {grade: counts[aspect][grade] for grade in grades}
                for aspect, grades in CRITERIA.items()
            }
        rated = {
            frozenset(caption.record.question_id for caption, _ in given if run in caption.runs)
            for run in range(len(self.names))
        }
        raters = len({rating.person for _, rating in given})
        return {"raters": raters, "runs": runs, "stale": self.stale, "same_questions": len(rated) == 1}

    def render_report(self) -> str:
        summary = self.summary()
        charts = {aspect: _plot(aspect, summary["runs"]) for aspect in CRITERIA}
        return render_page("lookdown.web", "ratings.html", charts=charts, criteria=CRITERIA, **summary)


def _questions_of(folder: Path, about: dict[str, Any], data: Path | None) -> QuestionSet:
    """The run names its data as it was typed, which may have been in another folder."""
    images = (Run(folder).identity or {}).get("images")
    given = Path(about["data"])
    guesses = [given, *([Path(images, given.name), Path(images)] if images else [])]
    guesses += [parent / given for parent in folder.resolve().parents]
    path = data or next((guess for guess in guesses if guess.exists()), None)
    if path is None:
        raise LookdownError(f"{folder}: its data, {given}, is not found; say where it is with --data")
    questions = load_questions(path, about["split"] or None)
    if not any(fingerprint(questions.questions, scale) == about["dataset"] for scale in (None, *STEPS)):
        raise LookdownError(f"{path}: not the questions that {folder} answered; give those with --data")
    return questions


def _captions(
    folders: Sequence[Path], data: QuestionSet, sample: int, stored: Sequence[Rating]
) -> dict[str, Caption]:
    """Of the sample and of every rated question, in an order that tells nothing of who wrote what."""
    answers = [read_predictions(folder / PREDICTIONS) for folder in folders]
    records = [record for record in data.questions if TASKS[record.task].reply is ReplyKind.CAPTION]
    answered = [
        record
        for record in records
        if not any(run.get(str(record.question_id), MISSING).error for run in answers)
    ]
    wanted = {one.question_id for one in (sample_of(answered, sample, seed=0) if answered else ())}
    wanted |= {rating.question_id for rating in stored}
    captions: dict[str, Caption] = {}
    for record in (record for record in records if record.question_id in wanted):
        for run, predictions in enumerate(answers):
            if not (said := predictions.get(str(record.question_id), MISSING)).error:
                key = short_hash(
                    msgspec.json.encode([record.question_id, record.question, said.answer]).decode()
                )
                captions.setdefault(key, Caption(record, said.answer)).runs.append(run)
    if not captions:
        raise LookdownError(f"{', '.join(map(str, folders))}: no caption to rate")
    return dict(sorted(captions.items()))


def _plot(aspect: str, runs: dict[str, Any]) -> Markup:
    with plots.figure(9, 1.0 + 0.42 * len(runs)) as figure:
        axes = figure.add_subplot(xlabel="Share of ratings, %", xlim=(0, 100))
        starts = [0.0] * len(runs)
        for grade, colour in _COLOURS.items():
            counts = [run[aspect][grade] for run in runs.values()]
            shares = [100 * run[aspect][grade] / max(run["ratings"], 1) for run in runs.values()]
            bars = axes.barh(range(len(runs)), shares, 0.7, starts, color=colour, label=grade)
            labels = [f"{grade}: {n}" if share >= 7 else "" for n, share in zip(counts, shares, strict=True)]
            axes.bar_label(bars, labels, label_type="center", color="white" if grade in "AD" else "black")
            starts = [start + share for start, share in zip(starts, shares, strict=True)]
        axes.set_yticks(range(len(runs)), [name if len(name) < 40 else f"…{name[-38:]}" for name in runs])
        axes.invert_yaxis()
        figure.legend(loc="outside upper right", ncols=4)
        return plots.inline(figure, f"Each run's share of A to D for {aspect}")
