"""What a language model adds: more wordings, captions and region questions. Its replies are checked."""

import re
from string import Formatter

from lookdown.core.questions import Question
from lookdown.datasets.annotations import Object
from lookdown.datasets.log import Skipped
from lookdown.datasets.tasks.batch import Batch, IndexedImage, Writer
from lookdown.datasets.tasks.facts import describe, listed, place_of
from lookdown.language.nouns import canonical, with_article

# A model keeps real words in a sentence far more reliably than it keeps {placeholders}.
_STAND_INS = {
    "names": "giraffes",
    "name": "giraffe",
    "a_name": "a giraffe",
    "other": "zebra",
    "box": "area B7",
    "choices": "forest, desert, lake",
    "phrase": "the blue tent",
}
_TURNS_THE_MEANING = re.compile(
    r"\b(no|not|without|less|fewer|smaller|except|i|sure|sorry|rewrit\w+)\b|n't|[{}<>]"
)
_COMMAND = re.compile(
    r"(please|assign|choose|class|classify|count|describe|detect|determine|estimate|explain|find|give|identify"
    r"|indicate|list|locate|look|mark|name|pick|point|provide|report|select|show|state|summari[sz]e|tally|tell"
    r"|write)\b",
    re.IGNORECASE,
)
_NUMBER_WORDS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_QUESTION_AND_ANSWER = re.compile(
    r"^\W*(?:Q(?:uestion)?\W+)?(.+\?)\W*(?:A(?:nswer)?\s*:)\W*(.+)", re.IGNORECASE
)


def reworded(wording: str, writer: Writer) -> str | None:
    """Another way to put `wording`, or None if the model's reply lost a part of it."""
    fields = [field for _, field, _, _ in Formatter().parse(wording) if field]
    example = wording.format_map(_STAND_INS)
    keep = f" Keep the words {listed([repr(_STAND_INS[field]) for field in fields])}." if fields else ""
    request = f"Say this in other words, with the same meaning.{keep} Reply with one sentence only."
    reply = _first_line(writer(f"{request}\n\n{example}"))
    if not 3 <= len(reply.split()) <= 2 * len(example.split()) + 4 or _TURNS_THE_MEANING.search(
        reply.lower()
    ):
        return None
    # Small models like to remark on a request instead of making it: "Counting giraffes is fun."
    if _numbers(reply) != _numbers(example) or not (reply.endswith("?") or _COMMAND.match(reply)):
        return None
    for field in fields:
        reply, found = re.subn(rf"\b{_STAND_INS[field]}\b", f"{{{field}}}", reply, flags=re.IGNORECASE)
        if found != 1:
            return None
    in_order = [field for _, field, _, _ in Formatter().parse(reply) if field] == fields
    return reply if in_order and "giraffe" not in reply.lower() else None


def written_caption(batch: Batch, scene: IndexedImage) -> list[Question]:
    annotation = scene.annotation
    facts = describe(scene) or (annotation.scene and f"An aerial image of the class {annotation.scene}.")
    if not batch.writer or not facts:
        return []
    reply = _first_line(
        batch.writer(f"Write a one-sentence caption for this image, using only these facts.\n\n{facts}")
    )
    if fault := _fault(reply, facts, scene):
        return _refuse(batch, scene, "caption", reply, fault)
    return [batch.ask("caption", reply, model_generated=True)]


def written_region_question(batch: Batch, scene: IndexedImage, found: Object, phrase: str) -> list[Question]:
    if not batch.writer:
        return []
    place = place_of(found, scene.annotation)
    facts = f"The object is {phrase or with_article(found.label)}. It is in the {place} part."
    reply = " ".join(
        batch.writer(
            "Write one question about the object that these facts answer, and its answer in one to three "
            f"words. Use the form 'Question: ... Answer: ...'.\n\n{facts}"
        ).split()
    )
    if not (pair := _QUESTION_AND_ANSWER.match(reply)):
        return _refuse(batch, scene, "region question", reply, "it is not a question and an answer")
    question, answer = pair[1].strip(), pair[2].strip(" .*\"'").lower()
    said, known = _words(answer) - {"a", "an", "the"}, _words(facts)
    if not said or len(said) > 4 or not said <= known or said <= _words(question) or "{" in question:
        return _refuse(
            batch, scene, "region question", reply, "its answer is not in the labels, or is given away"
        )
    text = f"Look at {batch.write(scene, [found.box])}. {question}"
    return [Question("", text, answer, task=batch.task, type="written", model_generated=True)]


def _fault(caption: str, facts: str, scene: IndexedImage) -> str:
    if len(caption.split()) < 3:
        return "it is too short"
    if not _numbers(caption) <= _numbers(facts):
        return "it has a number that the labels do not"
    spoken = f" {' '.join(map(canonical, caption.split()))} "
    vocabulary = scene.vocabulary
    for name in (*vocabulary.labels, *vocabulary.covers):
        if f" {name} " in spoken and name not in scene.by_name and name not in facts:
            return f"it mentions {name}, which the labels do not"
    return ""


def _refuse(batch: Batch, scene: IndexedImage, what: str, reply: str, reason: str) -> list[Question]:
    batch.log.skipped.append(Skipped(scene.annotation.image, f"model's {what}", f"{reason}: {reply[:120]!r}"))
    return []


def _first_line(reply: str) -> str:
    lines = (line.strip(" \t\"'*") for line in reply.splitlines())
    return next((line for line in lines if line and not line.endswith(":")), "")


def _words(text: str) -> set[str]:
    return set(map(canonical, re.findall(r"\w+", text.lower())))


def _numbers(text: str) -> set[int]:
    spelt = {
        _NUMBER_WORDS.index(word) for word in re.findall(r"[a-z]+", text.lower()) if word in _NUMBER_WORDS
    }
    return spelt | set(map(int, re.findall(r"\d{1,9}", text)))
