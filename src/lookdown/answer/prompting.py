"""Puts questions to a model, all of one region's at once."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import islice

from PIL import Image

from lookdown.answer import levels
from lookdown.answer.verdicts import UNKNOWN, Verdict
from lookdown.core.answers import Ask
from lookdown.core.boxes import Box, Detection
from lookdown.core.filters import Class
from lookdown.core.notation import read_boxes
from lookdown.core.prompts import Prompt, Reply
from lookdown.core.queries import Choose, Count, Describe, Exists, Judge, Query
from lookdown.language.categories import EVERYDAY
from lookdown.language.choices import (
    YES_NO,
    asks_for_the_scene,
    choices_in,
    one_question_each,
    yes_or_no_prompt,
)
from lookdown.language.reading import read
from lookdown.language.replies import stated_number
from lookdown.language.writing import things_in_words
from lookdown.models.protocols import Model, is_specialist, model_traits
from lookdown.perceive.tile_runner import Viewing
from lookdown.perceive.tile_search import chance_of_yes, search

COUNT_TOKENS, OPEN_TOKENS = 12, 128
SURE_OF_A_TILE = 0.8
"""Stricter than one half, since among many tiles some say a weak yes by chance."""
_NUMBERS = tuple(map(str, [*range(21), 25, 30, 40, 50, 75, 100, 200, 500]))
CLOSE_CALL = "The model finds other answers nearly as likely."
_OFTEN_WRONG = "A general model that is no surer than this is too often wrong."
_IMPRESSION = "This is a general model's impression, which nothing has checked."


def choices_of(ask: Ask) -> tuple[str, ...]:
    if ask.choices or ask.max_tokens:
        return ask.choices
    return choices_in(ask.text) or YES_NO * isinstance(read(ask.text).query, Judge)


def ask_model(
    model: Model, viewing: Viewing, asks: Sequence[Ask], instructions: Mapping[int, str] | None = None
) -> list[Verdict]:
    """`instructions` holds, by their index, what to append to questions that turn out to be open."""
    if not asks:
        return []
    view = viewing.shown.view(viewing.region, model.input_side)
    if is_specialist(model):
        return _ask_specialist(model, view, asks, viewing.region)
    queries = [Describe(ask.text) if ask.max_tokens else read(ask.text).query for ask in asks]
    prompts = [_prompt(ask, queries[n], (instructions or {}).get(n)) for n, ask in enumerate(asks)]
    replies = _replies(model, view, asks, prompts)
    counts = [n for n, query in enumerate(queries) if isinstance(query, Count) and not prompts[n].choices]
    if vague := [n for n in counts if _whole_number(replies[n].text) is None and not replies[n].error]:
        numbers = model.answer(view, [replace(prompts[n], choices=_NUMBERS) for n in vague])
        for n, reply in zip(vague, numbers, strict=True):
            replies[n] = replace(reply, raw=replies[n].text)
    sought = {
        n: one for n, one in enumerate(queries) if isinstance(one, Exists) and prompts[n].choices == YES_NO
    }
    sought = {n: query for n, query in sought.items() if not replies[n].error}
    seen = dict(
        zip(sought, search(model, viewing, [prompts[n] for n in sought]) if sought else [], strict=True)
    )
    in_tiles = any(seen.values())  # which show small things well
    sure_no = levels.SURE_NO / 2 if in_tiles else levels.sure_no(model, viewing, detector_agrees=False)
    verdicts = [_verdict(model.name, *each, sure_no) for each in zip(prompts, queries, replies, strict=True)]
    for n, chances in seen.items():
        verdicts[n] = _with_places(verdicts[n], sought[n], viewing.region, chances)
    return verdicts


def _replies(model: Model, view: Image.Image, asks: Sequence[Ask], prompts: Sequence[Prompt]) -> list[Reply]:
    """A small model follows the order of a list of choices more than the image, so it judges each alone."""
    split = model_traits(model).judges_choices_singly
    parts = [
        [
            replace(yes_or_no_prompt(text), history=ask.history)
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
        weak = (reply.confidence or 0) < model_traits(model).sure_from
        doubts = (reply.doubt,) if reply.doubt else (CLOSE_CALL,) * weak
        counted = reply.text.isdecimal() and isinstance(read(ask.text).query, Count)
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
    if not (scale := model_traits(model).box_scale):
        return ()
    x, y = region.x1, region.y1
    written = read_boxes(reply.text, scale, region.width, region.height)
    inside = (Box(x1 + x, y1 + y, x2 + x, y2 + y).within(region) for x1, y1, x2, y2 in written)
    return tuple(Detection(box, "object", reply.confidence or 0) for box in dict.fromkeys(inside) if box)


def _prompt(ask: Ask, query: Query, instruction: str | None) -> Prompt:
    choices = choices_of(ask)
    prompt = Prompt(
        ask.text, choices, ask.max_tokens or OPEN_TOKENS, ask.history, ask.on_text, not ask.max_tokens
    )
    if ask.max_tokens:
        return prompt
    if set(choices) == set(YES_NO):
        return replace(yes_or_no_prompt(ask.text), history=ask.history)
    if not all(choice.lower() in ask.text.lower() for choice in choices):
        return replace(prompt, text=f"Answer with one of: {', '.join(choices)}. {ask.text}")
    if not choices and isinstance(query, Count):
        return Prompt(f"Answer with a number. {ask.text}", (), COUNT_TOKENS, ask.history)
    return replace(prompt, text=f"{ask.text} {instruction}") if instruction and not choices else prompt


def _whole_number(text: str) -> int | None:
    number = stated_number(text)
    return int(number) if number is not None and number >= 0 and number == int(number) else None


def _verdict(model: str, prompt: Prompt, query: Query, reply: Reply, sure_no: float) -> Verdict:
    verdict = Verdict(reply.text, reply.confidence, model, raw=reply.raw, error=reply.error)
    if reply.error:
        return verdict
    if isinstance(query, Count) and not prompt.choices:
        number = _whole_number(reply.text)
        verdict = replace(verdict, text=UNKNOWN if number is None else str(number), counted=True)
        return replace(verdict, raw=reply.raw or reply.text).doubted("This is a general model's estimate.")
    if prompt.max_tokens == OPEN_TOKENS and not (prompt.choices or prompt.on_text):
        verdict = replace(verdict, text=_whole_sentences(verdict.text))
    if not (prompt.choices and _has_a_level(query)):
        return verdict.doubted(_IMPRESSION)
    if prompt.choices == YES_NO:
        is_sure = not sure_no < chance_of_yes(reply) < levels.SURE_YES
    else:
        is_sure = (reply.confidence or 0) >= levels.SURE_CHOICE
    return verdict if is_sure else verdict.doubted(_OFTEN_WRONG)


def _has_a_level(query: Query) -> bool:
    """Levels are known for whether a kind of thing is there, and for the kind of scene."""
    if isinstance(query, Exists):
        name = query.of.name if isinstance(query.of, Class) else ""
        is_qualified = EVERYDAY.knows(name.rpartition(" ")[2]) and not EVERYDAY.knows(name)  # 'electric car'
        return bool(name) and not is_qualified
    if isinstance(query, Describe):  # with choices that the caller gave
        return asks_for_the_scene(query.text)
    return isinstance(query, Judge | Choose) and query.of_scene


def _with_places(overall: Verdict, query: Exists, region: Box, chances: dict[Box, float]) -> Verdict:
    """In a mosaic, the tiles say more than the reduced view does."""
    if not chances:
        return overall
    best, label = max(chances.values()), things_in_words(query.of, "bare")
    if best < SURE_OF_A_TILE and overall.text == "no":
        if best < 0.2:
            return overall
        return replace(overall, confidence=1 - best).doubted("Some parts of the image may show it.")
    if best <= 0.5:
        whole = Detection(region, label, overall.confidence or 1.0)
        return replace(overall, boxes=(whole,)).doubted("No single part of the image shows it.")
    ranked = sorted(chances, key=chances.__getitem__, reverse=True)
    places = tuple(
        Detection(tile, label, chances[tile]) for tile in ranked if chances[tile] >= min(best, SURE_OF_A_TILE)
    )
    doubts = () if best >= levels.SURE_YES and _has_a_level(query) else overall.doubts
    if overall.text == "no":
        doubts = ("It shows only close up, in the parts marked: look at them.",)
    remark = "The boxes are the parts of the image that show it, not single objects."
    return Verdict("yes", best, overall.model, doubts, (remark,), places)


def _whole_sentences(text: str) -> str:
    """Without the half sentence at which a long reply was stopped."""
    finished = re.match(r".*[^\d\s][.!?](?=\s|$)", text, re.DOTALL)
    return finished[0] if finished and len(text.split()) > OPEN_TOKENS / 2 else text
