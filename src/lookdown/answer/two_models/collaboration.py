"""Two models answer, and a policy settles their differences."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from lookdown.answer.prompting import CLOSE_CALL, ask_model, choices_of
from lookdown.answer.verdicts import SURE, Verdict
from lookdown.core.answers import Ask, Opinion
from lookdown.core.prompts import Prompt
from lookdown.core.queries import kind_of
from lookdown.language.reading import read
from lookdown.language.replies import spelling
from lookdown.models.protocols import Model, can_write
from lookdown.perceive.tile_runner import Viewing

if TYPE_CHECKING:
    from lookdown.answer.two_models.weighing import Weighing

SHORT = "Answer in one word or a short phrase."
SECOND_PROMPT = (
    "{question} The possible answer is {partner} or {general}."
    " The true answer may not be included in the possible answer. " + SHORT
)
_WANTS_PROSE = re.compile(r"\b(?:describe|description|caption|explain|summari[sz]e|why)\b", re.IGNORECASE)
_DISAGREED = "The two models disagreed."


@dataclass(frozen=True)
class Policy:
    """With neither field it is Co-LLaVA's: where the two differ, the first thinks again."""

    weighing: "Weighing | None" = None
    """Fitted on validation questions that both answered."""
    validated: tuple[bool, bool] = (False, False)
    """Whose confidence is calibrated."""


def collaborate(
    model: Model, partner: Model, policy: Policy, viewing: Viewing, asks: Sequence[Ask]
) -> list[Verdict]:
    # Two descriptions never match word for word, so only short answers are compared.
    shared = [n for n, ask in enumerate(asks) if not ask.max_tokens and not _WANTS_PROSE.search(ask.text)]
    verdicts = ask_model(model, viewing, asks, dict.fromkeys(shared, SHORT))
    second = [replace(asks[n], on_text=None) for n in shared]
    others = ask_model(partner, viewing, second, dict.fromkeys(range(len(second)), SHORT))
    disputed: dict[int, Prompt] = {}
    for n, other in zip(shared, others, strict=True):
        own = verdicts[n]
        if own.error or other.error:
            verdicts[n] = other if own.error else own
            continue
        agree = spelling(own.text) == spelling(other.text)
        if any(policy.validated):
            verdicts[n] = _fitted(policy, asks[n], (own, other), agree)
        elif agree:
            surer = max(own, other, key=_sureness)
            verdicts[n] = replace(own, confidence=surer.confidence, doubts=surer.doubts)
        else:
            verdicts[n] = replace(own, doubts=(*own.doubts, _DISAGREED))
            if can_write(model):
                disputed[n] = second_prompt(asks[n], own.text, other.text)
        opinions = tuple(Opinion(verdict.model, verdict.text, verdict.confidence) for verdict in (own, other))
        verdicts[n] = replace(verdicts[n], opinions=opinions)
    view = viewing.shown.view(viewing.region, model.input_side)
    replies = model.answer(view, [*disputed.values()]) if disputed else []
    for n, reply in zip(disputed, replies, strict=True):
        if not reply.error:
            given = (opinion.answer for opinion in verdicts[n].opinions)
            text = next((one for one in given if spelling(one) == spelling(reply.text)), reply.text)
            confidence = None if reply.confidence is None else min(reply.confidence, SURE)
            boxes = verdicts[n].boxes if text == verdicts[n].text else ()
            counted = verdicts[n].counted and text.isdecimal()
            verdicts[n] = replace(
                verdicts[n], text=text, confidence=confidence, boxes=boxes, counted=counted, raw=reply.text
            )
    return verdicts


def second_prompt(ask: Ask, general: str, partner: str) -> Prompt:
    text = SECOND_PROMPT.format(question=ask.text, partner=partner, general=general)
    return Prompt(text, choices_of(ask), 16, ask.history, task=ask.task)


def _sureness(verdict: Verdict) -> tuple[bool, float]:
    return not verdict.doubts, verdict.confidence or 0


def _fitted(policy: Policy, ask: Ask, both: tuple[Verdict, Verdict], agree: bool) -> Verdict:
    calibrated = [
        one for one, known in zip(both, policy.validated, strict=True) if known and not one.unfamiliar
    ]
    if policy.weighing and len(calibrated) == 2:
        verdict = _weighed(policy.weighing, ask, both, agree)
    else:
        likely = [one for one in calibrated if (one.confidence or 0) >= 0.5]
        sure_of_itself = [one for one in both if not one.doubts]
        familiar = [one for one in both if not one.unfamiliar]
        verdict = max(likely or sure_of_itself or calibrated or familiar or both, key=_sureness)
        if not agree and len(familiar) == 2 and (len(likely) == 2 or verdict not in calibrated):
            return replace(verdict, doubts=(*verdict.doubts, _DISAGREED))
    return verdict if agree else replace(verdict, remarks=(*verdict.remarks, _DISAGREED))


def _weighed(weighing: "Weighing", ask: Ask, both: tuple[Verdict, Verdict], agree: bool) -> Verdict:
    from lookdown.answer.two_models.weighing import Pair  # SciPy is slow to import

    confidences = both[0].confidence or 0, both[1].confidence or 0
    (whose,), (chance,) = weighing.choose([Pair(kind_of(read(ask.text).query), confidences, agree)])
    doubts = (CLOSE_CALL,) if chance < weighing.sure_from else ()
    return replace(both[whose], confidence=float(chance), doubts=doubts)
