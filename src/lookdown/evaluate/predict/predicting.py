"""Gets a run's answers from the engine that `ask` uses, an image at a time."""

import time
from collections.abc import Callable, Container, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import AbstractContextManager, ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

from PIL import Image

from lookdown.answer.engine import Lookdown
from lookdown.answer.verdicts import UNKNOWN
from lookdown.cluster import Cluster
from lookdown.core.answers import Answer, Ask
from lookdown.core.boxes import Box, Detection, corners, in_ignored
from lookdown.core.errors import LookdownError, first_line
from lookdown.core.filters import kinds_in
from lookdown.core.progress import Progress
from lookdown.core.queries import Locate
from lookdown.core.questions import NO_BOXES, Question
from lookdown.datasets.load import QuestionSet
from lookdown.datasets.tasks import BOX_KINDS, TASKS
from lookdown.evaluate.dialects import Size
from lookdown.evaluate.predict.participants import Participants
from lookdown.evaluate.predict.phrasing import Phrasing
from lookdown.evaluate.predictions import FoundBox, Prediction
from lookdown.evaluate.score.question_sample import QuestionSample, rows_by
from lookdown.imagery import PictureSource, picture_size
from lookdown.language.reading import read
from lookdown.models.general.remote import RemoteModel, ServerError
from lookdown.models.loading import AUTO
from lookdown.models.protocols import is_specialist
from lookdown.perceive.thresholds import Thresholds

MIN_SCORE = 0.05
"""Average precision needs the boxes below a detector's counting threshold too."""
_MOST_AT_ONCE = 500
_BLANK_SIZE = (512, 512)

Batches = Sequence[list[Question]]


def predict(
    sheet: QuestionSample,
    answering: Callable[[QuestionSet, Batches], Iterator[list[Prediction]]],
    answered: Container[str],
    save: Callable[[list[Prediction]], None],
    progress: Progress,
) -> None:
    """Answers those that are not yet `answered`. Each image's are saved as they come."""
    waiting = [question for question in sheet.questions if str(question.question_id) not in answered]
    if not waiting:
        return
    batches = [
        [waiting[row] for row in rows[start : start + _MOST_AT_ONCE]]
        for rows in rows_by(question.image for question in waiting).values()
        for start in range(0, len(rows), _MOST_AT_ONCE)
    ]
    done, total = len(sheet.questions) - len(waiting), len(sheet.questions)
    progress("Answering", done, total)
    for predictions in answering(sheet.data, batches):
        save(predictions)
        progress("Answering", done := done + len(predictions), total)


def in_this_process(
    participants: Participants, data: QuestionSet, batches: Batches
) -> Iterator[list[Prediction]]:
    return _timed(_Predictor(data, participants).each(batches))


def on_workers(
    cluster: Cluster,
    line_up: Callable[[], AbstractContextManager[Participants]],
    data: QuestionSet,
    batches: Batches,
) -> Iterator[list[Prediction]]:
    """Each worker calls `line_up` itself, since a connection to a server cannot be sent."""
    start = partial(_Worker, line_up, replace(data, questions=[], left_out=[]))
    return (predictions for _, predictions in cluster.map(start, batches))


class _Worker:
    def __init__(
        self, line_up: Callable[[], AbstractContextManager[Participants]], data: QuestionSet
    ) -> None:
        self._connections = ExitStack()
        self._predictor = _Predictor(data, self._connections.enter_context(line_up()))

    def __call__(self, questions: list[Question]) -> list[Prediction]:
        (predictions,) = _timed(self._predictor.each([questions]))
        return predictions


def _timed(answered: Iterator[list[Prediction]]) -> Iterator[list[Prediction]]:
    clock = time.perf_counter()
    for predictions in answered:
        seconds, clock = time.perf_counter() - clock, time.perf_counter()
        for prediction in predictions:
            prediction.seconds = round(seconds / len(predictions), 6)
        yield predictions


class _Predictor:
    def __init__(self, data: QuestionSet, participants: Participants) -> None:
        self._path_of, self._blind = data.image_path, participants.blind
        self._engine = Lookdown(
            participants.model,
            participants.detector,
            segmenter=AUTO if participants.facts else None,
            partner=participants.partner,
            policy=participants.policy,
            outliner=AUTO if participants.facts else None,
            facts=participants.facts,
            as_asked=participants.as_asked,
            search=False,  # half a minute for each name in each picture
            categories=data.categories,
        )
        # Loaded now, so that a wrong name stops the run and loading is not timed.
        self._model, self._detector, partner = self._engine.model, self._engine.detector, self._engine.partner
        self._model_is_alone = not (self._detector or partner)
        self._labels = self._engine.labels
        self._phrasing = Phrasing(
            participants.declared_dialect(),
            crop=participants.regions == "crop",
            routed=self._detector is not None,
            instructed=not (is_specialist(self._model) or is_specialist(partner)),
        )

    def each(self, batches: Batches) -> Iterator[list[Prediction]]:
        if not (isinstance(self._model, RemoteModel) and self._model_is_alone):
            yield from map(self._answer, batches)
            return
        images = ThreadPoolExecutor(self._model.concurrency)  # or one question an image would go singly
        try:
            for answered in as_completed(images.submit(self._answer, batch) for batch in batches):
                yield answered.result()
        finally:
            images.shutdown(wait=False, cancel_futures=True)

    def _answer(self, questions: list[Question]) -> list[Prediction]:
        """A failure costs only the questions that cause it."""
        try:
            return self._answer_together(questions)
        except ServerError:
            raise
        except Exception as error:
            if len(questions) > 1:
                middle = len(questions) // 2
                return self._answer(questions[:middle]) + self._answer(questions[middle:])
            kind = "" if isinstance(error, LookdownError) else f"{type(error).__name__}: "
            return [Prediction(questions[0].question_id, "", error=kind + first_line(error))]

    def _answer_together(self, questions: list[Question]) -> list[Prediction]:
        picture: PictureSource = (
            Image.new("RGB", _BLANK_SIZE, "grey") if self._blind else self._path_of(questions[0])
        )
        shown = self._shown_size(picture)
        detected = [question for question in questions if self._goes_to_detector(question)]
        predictions = {one.question_id: one for one in self._detect(picture, detected)}
        if rest := [question for question in questions if question.question_id not in predictions]:
            answers = self._engine.ask(picture, [self._ask(question, shown) for question in rest])
            for question, answer in zip(rest, answers, strict=True):
                predictions[question.question_id] = self._prediction(question, answer, shown)
        return [predictions[question.question_id] for question in questions]

    def _shown_size(self, picture: PictureSource) -> Size | None:
        if not (self._model and self._phrasing.dialect):
            return None
        width, height = picture.size if isinstance(picture, Image.Image) else picture_size(Path(picture))
        scale = min(1, self._model.input_side / max(width, height))
        return max(1, round(width * scale)), max(1, round(height * scale))

    def _goes_to_detector(self, question: Question) -> bool:
        plain_class = question.task == "detection" and question.type != "referring" and question.category
        return bool(plain_class and self._labels.named(question.category))

    def _detect(self, picture: PictureSource, questions: list[Question]) -> Iterator[Prediction]:
        if not (questions and self._detector):
            return
        counts = Thresholds(self._detector).counts
        findings = self._engine.detect(picture, [question.category for question in questions], MIN_SCORE)
        for question in questions:
            labels = self._labels.named(question.category)
            boxes = [found for found in findings.boxes if found.label in labels]
            count = sum(map(counts, boxes))
            yield Prediction(
                question.question_id,
                f"{count} found" if count else NO_BOXES,
                model=findings.model,
                boxes=[_recorded(found, weak=not counts(found)) for found in boxes],
            )

    def _ask(self, question: Question, shown: Size | None) -> Ask:
        if self._detector and TASKS[question.task].reply in BOX_KINDS:
            query = read(question.plain, tuple(self._detector.labels or ())).query
            if isinstance(query, Locate) and all(self._labels.meaning(n).labels for n in kinds_in(query.of)):
                return Ask(question.plain)
        ask = self._phrasing.ask(question, shown)
        return replace(ask, task=question.task, region=None if self._blind else ask.region)

    def _prediction(self, question: Question, answer: Answer, shown: Size | None) -> Prediction:
        raw = answer.answer if answer.raw is None else answer.raw
        if answer.answer == UNKNOWN and self._model is None:  # a detector alone lacks the class
            return Prediction(question.question_id, "", error=answer.note, needs_a_model=True)
        if answer.error and not raw:
            return Prediction(question.question_id, "", error=answer.error, needs_a_model=self._model is None)
        # A reply outside the choices is no failure: the matching rule may still accept it.
        text, boxes = raw if answer.error else answer.answer, list(answer.boxes)
        if answer.counted and boxes and question.ignored:
            ignored = in_ignored(corners([found.box for found in boxes]), question.ignored)
            boxes = [found for found, left_out in zip(boxes, ignored, strict=True) if not left_out]
            text = str(len(boxes))
        confidence = None if answer.confidence is None else round(min(max(answer.confidence, 0), 1), 4)
        prediction = Prediction(
            question.question_id, text, raw, confidence, answer.model, list(map(_recorded, boxes)) or None
        )
        prediction.unsure = answer.unsure
        if TASKS[question.task].reply in BOX_KINDS and not boxes:
            prediction.dialect, prediction.shown = self._phrasing.dialect, shown
        return prediction


def _recorded(found: Detection, weak: bool = False) -> FoundBox:
    return FoundBox(
        Box(*(round(float(value), 2) for value in found.box)), found.label, float(found.score), weak
    )
