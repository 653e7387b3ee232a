"""How a dataset's question is put to the engine."""

import re
from dataclasses import dataclass

from lookdown.core.answers import Ask
from lookdown.core.boxes import Box
from lookdown.core.notation import BOX_PATTERN, read_boxes
from lookdown.core.queries import Count
from lookdown.core.questions import Question
from lookdown.datasets.tasks import TASKS, ReplyKind
from lookdown.evaluate.dialects import Size, dialect_named
from lookdown.language.choices import choices_in
from lookdown.language.nouns import plural
from lookdown.language.reading import read

_IN_A_PHRASE = "Answer the question using a single word or phrase."  # as in the papers
_MAX_TOKENS = {"caption": 48, "detailed_caption": 256, "region_caption": 48, "detection": 1024}
_FEW_TOKENS = 96
_NAMED_REGION = re.compile(
    rf"(?:\b((?:in|at|of|inside|within) )|\bthe (?:region|area|box) ){BOX_PATTERN.pattern}"
)


@dataclass(frozen=True)
class Phrasing:
    dialect: str
    """The general model's; empty if it has declared none, and so is asked in the dataset's notation."""
    crop: bool
    """A region is shown by itself, in place of its coordinates."""
    routed: bool
    """A detector may answer, so questions must read as a person's would."""
    instructed: bool
    """The model is told how to answer. A specialist is not: it knows only the wordings it was trained on."""

    def ask(self, question: Question, shown: Size | None) -> Ask:
        region = question.region if self.crop else None
        text = question.plain if self.routed else question.question
        if region:
            text = BOX_PATTERN.sub("in the image", _NAMED_REGION.sub(r"\1the image", text))
        elif self.dialect and question.box_scale and question.width:
            text = self._with_own_boxes(text, question, shown)
        kind = TASKS[question.task].reply
        if kind in (ReplyKind.LABEL, ReplyKind.NUMBER):
            return self._short(text, question, region)
        if (
            self.instructed
            and kind is ReplyKind.LABEL_SET
            and not all(name in text for name in question.choices)
        ):
            text += f" List those that apply from: {', '.join(question.choices)}."
        if self.instructed and kind in (ReplyKind.BOX, ReplyKind.BOXES):
            text = f"{text} {self._box_request(question)}".strip()
        return Ask(text, region=region, max_tokens=_MAX_TOKENS.get(question.task, _FEW_TOKENS))

    def _short(self, text: str, question: Question, region: Box | None) -> Ask:
        choices = question.choices or (choices_in(question.plain) if self.instructed else ())
        is_a_count = (self.routed or self.instructed) and isinstance(read(text).query, Count)
        if self.routed and question.task == "count" and question.category and not is_a_count:
            text = f"How many {plural(question.category)} are there?"
        elif self.instructed and not choices and not is_a_count and "answer" not in text.lower():
            text = f"{text} {_IN_A_PHRASE}"
        return Ask(text, choices, region)

    def _with_own_boxes(self, text: str, question: Question, shown: Size | None) -> str:
        dialect, size = dialect_named(self.dialect), (question.width, question.height)
        return BOX_PATTERN.sub(
            lambda found: dialect.write(read_boxes(found[0], question.box_scale, *size)[0], size, shown), text
        )

    def _box_request(self, question: Question) -> str:
        name = self.dialect or question.box_scale
        if name == "pixels":  # the model may be shown a smaller picture
            return f"The image is {question.width} x {question.height} pixels. {dialect_named(name).request}"
        return dialect_named(name).request if name else ""
