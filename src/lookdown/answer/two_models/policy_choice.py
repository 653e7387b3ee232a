"""Chooses the policy for two models, from the validation answers that their folders keep."""

import json
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import msgspec

from lookdown.answer.two_models import weighing
from lookdown.answer.two_models.collaboration import Policy, second_prompt
from lookdown.core.answers import Ask
from lookdown.core.errors import LookdownError, PictureError
from lookdown.core.files import read_bytes, read_text, write_text
from lookdown.core.progress import Progress
from lookdown.core.queries import kind_of
from lookdown.imagery import open_picture
from lookdown.language.reading import read
from lookdown.language.replies import spelling
from lookdown.models.protocols import Model, can_write, is_specialist
from lookdown.store.resume import cache_folder, digest

_FEWEST = 50
"""Shared questions. Fewer would fit only their luck."""
_TRIED_IMAGES = 24


class _Validated(msgspec.Struct, frozen=True):
    image: str
    question: str
    task: str
    truth: str
    answer: str
    confidence: float

    @property
    def right(self) -> bool:
        return spelling(self.answer) == spelling(self.truth)


_Both = tuple[_Validated, _Validated]


def choose_policy(model: Model, partner: Model, wanted: str | None, progress: Progress) -> Policy:
    if wanted == "paper":
        return Policy()
    first, second = _validation_of(model), _validation_of(partner)
    if wanted and not (first or second):
        raise LookdownError("--policy fitted needs a model or a partner that lookdown train has made")
    # The data may have been in another place for each, so an image is known by its name.
    known = {(Path(one.image).name, one.question, one.truth): one for one in second}
    both = [
        (one, known[key])
        for one in first
        if (key := (Path(one.image).name, one.question, one.truth)) in known
    ]
    if len(both) < _FEWEST:
        return Policy(None, (bool(first), bool(second)))
    fitted = weighing.fit(list(map(_pair, both)))
    if not wanted and can_write(model) and _paper_is_better(model, both, fitted, progress):
        return Policy()
    return Policy(fitted, (True, True))


def _validation_of(model: Model) -> list[_Validated]:
    if not is_specialist(model):
        return []
    from lookdown.models.folders import VALIDATION  # it brings torch, which two remote models do without

    if not (path := Path(model.name, VALIDATION)).is_file():
        return []
    try:
        return msgspec.json.Decoder(_Validated).decode_lines(read_bytes(path))
    except msgspec.DecodeError as error:
        raise LookdownError(f"{path}: damaged: {error}") from None


def _pair(both: _Both) -> weighing.Pair:
    first, second = both
    confidences, agree = (
        (first.confidence, second.confidence),
        spelling(first.answer) == spelling(second.answer),
    )
    kind = kind_of(read(first.question).query)
    return weighing.Pair(kind, confidences, agree, (first.right, second.right), Path(first.image).name)


def _paper_is_better(model: Model, both: list[_Both], fitted: weighing.Weighing, progress: Progress) -> bool:
    """Its second thoughts are in no folder, so they are asked for, once for each pair of models."""
    saved = cache_folder() / "pairs" / digest(both, fitted.accuracy)
    with suppress(LookdownError, ValueError):
        return bool(json.loads(read_text(saved)))
    by_image = defaultdict(list)
    for one in both:
        if not _pair(one).agree:
            by_image[one[0].image].append(one)
    tried, lead = list(by_image.items())[:_TRIED_IMAGES], 0
    for done, (image, group) in enumerate(tried, 1):
        try:
            with open_picture(image) as picture:
                view = picture.view(None, model.input_side)
        except PictureError:
            return False  # the folders have left the machine that trained them
        prompts = [second_prompt(Ask(a.question, task=a.task), a.answer, b.answer) for a, b in group]
        chosen, _ = fitted.choose(list(map(_pair, group)))
        for one, reply, whose in zip(group, model.answer(view, prompts), chosen, strict=True):
            lead += (spelling(reply.text) == spelling(one[0].truth)) - one[whose].right
        progress("Comparing the policies, once for this pair", done, len(tried))
    with suppress(LookdownError):  # a home folder may be read-only
        write_text(saved, json.dumps(lead > 0))
    return lead > 0
