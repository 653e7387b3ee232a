"""Finds the candidates of a closed question."""

import re
from collections.abc import Sequence

from lookdown.core.prompts import Prompt

YES_NO = ("yes", "no")

_AUXILIARY = re.compile(
    r"(?:is|are|was|were|am|do|does|did|can|could|has|have|had|will|would|should|might|may|must)(?:n't)?\b"
    r"|any\b|tell me (?:if|whether)\b|(?:if|whether) "
)
_ASKS_IF_ANY = re.compile(r"\b(?:(?:is|are|was|were) there(?! more)|any|either|contain|include|see)\b")
_LISTED = re.compile(
    r"(?:\b(?:choose|pick|select)(?: one)?(?: from| between| among| of)(?: these| the following)?:?"
    r"|\b(?:options|choices|classes|categories)(?: are:?|:)|\bone of(?: these| the following)?:"
    r"|\b(?:choose|pick|select)\b[^:?]* from:|\bwhich of (?:these|the following)\b[^:?]*:) (.+)",
    re.IGNORECASE,
)
_OFFERED = re.compile(r"(?:[:?]|^(?:what|which|how|where|when)\b[^,:?]*,) ([^:?]+ or [^:?]+)$")
_BARE_LIST = re.compile(r"(?:[\w-]+, )*[\w-]+,? or [\w-]+")
_SEPARATOR = re.compile(r"\s*[,;]\s*(?:or |and )?|\s+or\s+|\s+/\s+")
_LEADS = {"a": "a", "an": "a"} | {
    word: word for word in ["the", "by", "in", "on", "at", "during", "more", "from"]
}
_LEAD = re.compile(rf"^(?:(?:{'|'.join(_LEADS)}|mostly|mainly) )+", re.IGNORECASE)
_SHARED_NOUN = re.compile(r" (?:area|scene|image|picture|photo|zone|region|place|setting|environment)$")
_ARTICLE = re.compile(r"\ban? (?=([aeiou])?)")
_AFTERTHOUGHT = re.compile(r" (?:here|now|today)$")
_PICTURE = r"(?:image|picture|photo(?:graph)?|scene|view|frame|area|region|(?:ortho)?mosaic|tile|shot|map)"
_IN_THE_PICTURE = re.compile(rf" ?\b(?:in|on|of|within|from) (?:the|this|that) (?:\w+ )?{_PICTURE}\b,?")
_POLITE = re.compile(r"^(?:(?:please|(?:can|could|would|will) you(?! (?:see|spot|find any)\b)),? )+")
_KIND_OF_SCENE = re.compile(
    r"(?:what|which) (?:kind|type|sort) of (?:scene|place|area|land|image|picture)"
    r"|what is (?:this|it|shown)\W*(?:$|[?:])"
    r"|(?:classify|assign|pick the class of) (?:the|this) (?:scene|image|picture)|.* describes the scene"
)
FORMAT_REQUEST = re.compile(
    r"(?<=[?.])\s+(?:please )?(?:answer|reply|respond)\b.*", re.IGNORECASE | re.DOTALL
)


def _plain(question: str) -> str:
    """Lower case, without courtesies, closing marks and 'in this image'."""
    text = FORMAT_REQUEST.sub("", " ".join(question.lower().replace("\u2019", "'").split()))
    text = _IN_THE_PICTURE.sub("", text).strip(" ?.!\uff1f")
    return _POLITE.sub("", text).removesuffix("please").strip(" ,")


def yes_or_no_prompt(question: str) -> Prompt:
    # The instruction goes first, where the questions of an image share it.
    return Prompt(f"Answer yes or no. {question}", YES_NO)


def asks_for_the_scene(question: str) -> bool:
    return bool(_KIND_OF_SCENE.match(_plain(question)))


def listed_choices(question: str) -> tuple[str, ...]:
    if not (listed := _LISTED.search(question)):
        return ()
    options = re.split(r"[.?](?:\s|$)", listed[1])[0]
    return _distinct(_SEPARATOR.split(options) if _SEPARATOR.search(options) else options.split(" and "))


def choices_in(question: str) -> tuple[str, ...]:
    """The answers that the question allows; none if it is open."""
    if _LISTED.search(question):
        return listed_choices(question)
    text = _plain(question)
    if re.search(r"\byes(?: or |/)no\b", question.lower()):
        return YES_NO
    if offered := _OFFERED.search(text):
        return _distinct([_LEAD.sub("", option) for option in _SEPARATOR.split(offered[1])])
    text = re.split(r"(?<=\w\w)[.!] ", text)[-1]  # what comes before the question is background
    if not _AUXILIARY.match(text):
        return _distinct(_SEPARATOR.split(text)) if _BARE_LIST.fullmatch(text) else ()
    if (
        " or " not in text
        or re.search(r" or (?:not|more|less|fewer)$|\d or ", text)
        or _ASKS_IF_ANY.search(text)
    ):
        return YES_NO
    return _alternatives(text) or YES_NO


def one_question_each(question: str, choices: Sequence[str]) -> list[str]:
    """'Is it a lake or a field?' as 'Is it a lake?' and 'Is it a field?'."""
    text = _plain(question)
    found = (re.search(rf"\b(an? )?{re.escape(choice.lower())}\b", text) for choice in choices)
    spans = [span for span in found if span]
    if _AUXILIARY.match(text) and not _LISTED.search(question) and len(spans) == len(choices):
        opening, close = text[: spans[0].start()], text[spans[-1].end() :]
        options = (span[0] if span[1] else f"{spans[0][1] or ''}{span[0]}" for span in spans)
        asked = (f"{opening}{option}{close}?" for option in options)
        return [_ARTICLE.sub(lambda word: "an " if word[1] else "a ", one).capitalize() for one in asked]
    without_list = _LISTED.sub("", question).strip()
    return [f"{without_list} Is it {choice}?" for choice in choices]


def _alternatives(text: str) -> tuple[str, ...]:
    """Of 'is it a forest, a beach or a city'. The hard part is where the first one starts."""
    opening, *others = _SEPARATOR.split(_AFTERTHOUGHT.sub("", text))
    others = [re.sub(r"^(?:is|are|was) (?:it|this|they) ", "", other) for other in others]
    words, lead = opening.split(), _LEADS.get(others[0].partition(" ")[0])
    starts = [n for n, word in enumerate(words) if word in _LEADS and _LEADS[word] == (lead or "a")]
    first = " ".join(words[starts[-1] :]) if starts else words[-1]
    return _distinct([_SHARED_NOUN.sub("", _LEAD.sub("", option)) for option in (first, *others)])


def _distinct(options: list[str]) -> tuple[str, ...]:
    found = tuple(dict.fromkeys(filter(None, (option.strip(" \"'[]()") for option in options))))
    return found if len(found) > 1 else ()
