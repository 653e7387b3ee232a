"""Puts questions to a model, all of one region's at once."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import islice

from PIL import Image

from lookdown.answer.intents import Intent, Wants, intent_of
from lookdown.answer.tile_search import search, with_places
from lookdown.answer.verdicts import SURE, Verdict
from lookdown.core.answers import Ask
from lookdown.core.boxes import Box, Detection
from lookdown.core.notation import read_boxes
from lookdown.core.progress import Progress
from lookdown.core.prompts import Prompt, Reply
from lookdown.imagery import Picture
from lookdown.language.choices import YES_NO, choices_in, one_question_each
from lookdown.language.replies import stated_number
from lookdown.models.protocols import Model, is_specialist

SURE_OF_WORDS = 0.3
"""An open answer has many right wordings, which share the probability."""
COUNT_TOKENS, OPEN_TOKENS = 12, 128
_NUMBERS = tuple(map(str, [*range(21), 25, 30, 40, 50, 75, 100, 200, 500]))
CLOSE_CALL = "The model finds other answers nearly as likely."
_HINT = "A detector that knows this class would give boxes: see --detector."


def yes_or_no(question: str) -> Prompt:
    # The instruction goes first, where the questions of an image share it.
    return Prompt(f"Answer yes or no. {question}", YES_NO)


def choices_of(ask: Ask) -> tuple[str, ...]:
    return ask.choices or (() if ask.max_tokens else choices_in(ask.text))


def ask_model(
    model: Model,
    picture: Picture,
    region: Box,
    asks: Sequence[Ask],
    progress: Progress,
    instructions: Mapping[int, str] | None = None,
) -> list[Verdict]:
    """`instructions` holds, by their index, what to append to questions that turn out to be open."""
    if not asks:
        return []
    view = picture.view(region, model.input_side)
    if is_specialist(model):
        return _ask_specialist(model, view, asks, region)
    intents = [Intent(Wants.OTHER) if ask.max_tokens else intent_of(ask.text) for ask in asks]
    prompts = [_prompt(ask, intents[n], (instructions or {}).get(n)) for n, ask in enumerate(asks)]
    replies = _replies(model, view, asks, prompts)
    counts = [n for n, intent in enumerate(intents) if intent.wants is Wants.COUNT and not prompts[n].choices]
    if vague := [n for n in counts if _whole_number(replies[n].text) is None and not replies[n].error]:
        numbers = model.answer(view, [replace(prompts[n], choices=_NUMBERS) for n in vague])
        for n, reply in zip(vague, numbers, strict=True):
            replies[n] = replace(reply, raw=replies[n].text)
    verdicts = [
        _verdict(model.name, prompts[n], intent.wants, replies[n]) for n, intent in enumerate(intents)
    ]
    sought = [n for n, intent in enumerate(intents) if intent.asks_if_any and prompts[n].choices == YES_NO]
    if sought := [n for n in sought if not replies[n].error]:
        seen = search(model, picture, region, [prompts[n] for n in sought], progress)
        for n, chances in zip(sought, seen, strict=True):
            label = re.sub(r"^(?:an?|any|some) ", "", intents[n].subjects[0])
            verdicts[n] = with_places(verdicts[n], label, region, chances)
    return verdicts


def _replies(model: Model, view: Image.Image, asks: Sequence[Ask], prompts: Sequence[Prompt]) -> list[Reply]:
    """A small model follows the order of a list of choices more than the image, so it judges each alone."""
    split = getattr(model, "judges_choices_singly", False)
    parts = [
        [
            replace(yes_or_no(text), history=ask.history)
            for text in one_question_each(ask.text, prompt.choices)
        ]
        if split and prompt.choices not in ((), YES_NO) and not ask.max_tokens
        else [prompt]
        for ask, prompt in zip(asks, prompts, strict=True)
    ]
    flat = iter(model.answer(view, [prompt for part in parts for prompt in part]))
    return [
        next(flat) if part == [prompt] else _likeliest(prompt.choices, list(islice(flat, len(part))))
        for prompt, part in zip(prompts, parts, strict=True)
    ]


def _likeliest(choices: Sequence[str], replies: Sequence[Reply]) -> Reply:
    odds = [reply.probabilities["yes"] / max(reply.probabilities["no"], 1e-12) for reply in replies]
    probabilities = {choice: value / sum(odds) for choice, value in zip(choices, odds, strict=True)}
    best = max(probabilities, key=probabilities.__getitem__)
    return Reply(best, probabilities[best], probabilities)


def _ask_specialist(model: Model, view: Image.Image, asks: Sequence[Ask], region: Box) -> list[Verdict]:
    prompts = [
        Prompt(ask.text, ask.choices, ask.max_tokens or OPEN_TOKENS, ask.history, ask.on_text, task=ask.task)
        for ask in asks
    ]
    verdicts = []
    for ask, reply in zip(asks, model.answer(view, prompts), strict=True):
        weak = (reply.confidence or 0) < getattr(model, "sure_from", SURE)
        doubts = (reply.doubt,) if reply.doubt else (CLOSE_CALL,) * weak
        counted = intent_of(ask.text).wants is Wants.COUNT and reply.text.isdecimal()
        boxes = () if ask.task else _written_boxes(model, reply, region)  # eval reads boxes for itself
        verdicts.append(
            Verdict(
                reply.text,
                reply.confidence,
                model.name,
                doubts,
                boxes=boxes,
                counted=counted,
                error=reply.error,
                unfamiliar=bool(reply.doubt),
            )
        )
    return verdicts


def _written_boxes(model: Model, reply: Reply, region: Box) -> tuple[Detection, ...]:
    if not (scale := getattr(model, "box_scale", "")):
        return ()
    x, y = region.x1, region.y1
    written = read_boxes(reply.text, scale, region.width, region.height)
    inside = (Box(x1 + x, y1 + y, x2 + x, y2 + y).within(region) for x1, y1, x2, y2 in written)
    return tuple(Detection(box, "object", reply.confidence or 0) for box in dict.fromkeys(inside) if box)


def _prompt(ask: Ask, intent: Intent, instruction: str | None) -> Prompt:
    choices = choices_of(ask)
    prompt = Prompt(
        ask.text, choices, ask.max_tokens or OPEN_TOKENS, ask.history, ask.on_text, not ask.max_tokens
    )
    if ask.max_tokens:
        return prompt
    if set(choices) == set(YES_NO):
        return replace(yes_or_no(ask.text), history=ask.history)
    if not all(choice.lower() in ask.text.lower() for choice in choices):
        return replace(prompt, text=f"Answer with one of: {', '.join(choices)}. {ask.text}")
    if not choices and intent.wants is Wants.COUNT:
        return Prompt(f"Answer with a number. {ask.text}", (), COUNT_TOKENS, ask.history)
    return replace(prompt, text=f"{ask.text} {instruction}") if instruction and not choices else prompt


def _whole_number(text: str) -> int | None:
    number = stated_number(text)
    return int(number) if number is not None and number >= 0 and number == int(number) else None


def _verdict(model: str, prompt: Prompt, wants: Wants, reply: Reply) -> Verdict:
    verdict = Verdict(reply.text, reply.confidence, model, raw=reply.raw, error=reply.error)
    if reply.error:
        return verdict
    if wants is Wants.COUNT and not prompt.choices:
        number, doubt = _whole_number(reply.text), f"This is a general model's estimate. {_HINT}"
        text = "unknown" if number is None else str(number)
        return replace(verdict, text=text, doubts=(doubt,), counted=True, raw=reply.raw or reply.text)
    if wants in (Wants.PLACES, Wants.COMPARISON):
        return replace(verdict, doubts=(f"This is a general model's impression. {_HINT}",))
    if reply.confidence is not None and reply.confidence < (SURE if prompt.choices else SURE_OF_WORDS):
        verdict = replace(verdict, doubts=(CLOSE_CALL,))
    return (
        replace(verdict, text=_whole_sentences(verdict.text))
        if prompt.max_tokens == OPEN_TOKENS and not prompt.on_text
        else verdict
    )


def _whole_sentences(text: str) -> str:
    """Without the half sentence at which a long reply was stopped."""
    finished = re.match(r".*[^\d\s][.!?](?=\s|$)", text, re.DOTALL)
    return finished[0] if finished and len(text.split()) > OPEN_TOKENS / 2 else text
