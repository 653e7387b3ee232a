"""Questions and captions in flat records: ours, tables, FloodNet, VRSBench and LLaVA conversations."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from lookdown.core.errors import LookdownError
from lookdown.core.notation import BOX_PATTERN, STEPS, read_boxes, write_exact_boxes
from lookdown.core.questions import IDENTIFIER_PATTERN, Question
from lookdown.datasets.annotations import Annotation
from lookdown.datasets.readers.conditions import set_conditions
from lookdown.datasets.readers.paths import name_of, split_in, suffix_of
from lookdown.datasets.readers.records import TABLE_SUFFIXES, Record, entries_of
from lookdown.datasets.readers.source import Broken, Source, is_whole_number
from lookdown.datasets.tasks import TASKS

_TASK_OF_TAG = {
    **{task.identifier: task.name for task in TASKS.values()},
    **{name: name for name in TASKS},
    **{"refer": "grounding", "ref": "grounding", "identify": "region_caption", "det": "detection"},
}
_LONGEST_SHORT_ANSWER = 12
"""Words. An untagged reply of more than this is scored as a caption."""


def kind_of(source: Source, file: str) -> str:
    """The name of the format, by the keys of the first records."""
    keys = {
        key
        for _, record in islice(entries_of(source, file), 20)
        if isinstance(record, dict)
        for key in record
    }
    if "image" not in keys:
        return ""
    if "conversations" in keys:
        return "llava"
    if "question" not in keys:
        return "captions" if "captions" in keys else ""
    if suffix_of(file) in TABLE_SUFFIXES:
        return "csv"
    if suffix_of(file) == ".json" and "answer" in keys:
        if _is_vrsbench(source, file):
            return "vrsbench"
        if isinstance(source.outline(file), dict) and "type" in keys:
            return "floodnet"
    return "jsonl"


def _is_vrsbench(source: Source, file: str) -> bool:
    return "vrsbench" in name_of(file).lower() or source.options.format == "vrsbench"


def read(source: Source, files: list[str]) -> Iterator[Annotation]:
    for file in files:
        annotations: dict[tuple[str, str], Annotation | None] = {}
        scale = source.options.source_box_scale or ("hundredths" if _is_vrsbench(source, file) else "")
        with source.reading(file):
            for where, record in entries_of(source, file):
                try:
                    if isinstance(record, Broken):
                        raise record
                    key = required(record, "image"), split_of(source.split_of(file), record)
                    if key not in annotations:
                        image = source.image_named(key[0], file, where)
                        annotations[key] = Annotation(image, split=key[1]) if image else None
                    if annotation := annotations[key]:
                        _add(source, file, annotation, record, scale)
                        set_conditions(annotation, *map(record.get, ("altitude", "weather", "lighting")))
                except Broken as error:
                    source.skip(file, where, str(error))
        yield from (found for found in annotations.values() if found and (found.questions or found.captions))


def _add(source: Source, file: str, annotation: Annotation, record: Record, scale: str) -> None:
    source.accounted_for.add(annotation.image)
    if "conversations" in record:
        questions = list(_turns(record))
    elif "question" in record or "captions" not in record:
        questions = [question_from(record, _is_vrsbench(source, file))]
    else:
        questions = []
        annotation.captions += _texts(record["captions"], "captions")
    for question in questions:
        question.box_scale = question.box_scale or scale
        if not question.box_scale and has_boxes(question):
            raise LookdownError(
                f"{file}: it has boxes but does not say their scale; give it with --source-box-scale"
            )
    annotation.questions += questions


def split_of(files_split: str, record: Record) -> str:
    if not (written := record.get("split")):
        return files_split
    if not (split := split_in(str(written).replace("restval", "train"))):
        raise Broken(f"split is {written!r}, not train, val or test")
    return split


def has_boxes(question: Question) -> bool:
    return bool(BOX_PATTERN.search(question.question) or BOX_PATTERN.search(question.answer))


def required(record: Record, key: str) -> str:
    value = record.get(key)
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, list | dict):
        raise Broken(f"{key} must be text or a number")
    if value is None or not (text := str(value).replace("\N{NO-BREAK SPACE}", " ").strip()):
        raise Broken(f"{key} is missing")
    return text


def question_from(record: Record, type_names_task: bool = False) -> Question:
    text, answer = required(record, "question"), required(record, "answer")
    tagged = IDENTIFIER_PATTERN.match(text)
    kind = str(record.get("type") or "").strip()
    if task := str(record.get("task") or "").strip().lower().replace(" ", "_"):
        if task not in _TASK_OF_TAG:
            raise Broken(f"task is {task!r}, not one of {', '.join(TASKS)}")
    elif type_names_task and kind in ("caption", "ref"):
        task = "detailed_caption" if kind == "caption" else kind
    question = Question(
        required(record, "image").replace("\\", "/"),
        text,
        answer,
        _identifier(record.get("question_id", -1)),
        _TASK_OF_TAG.get(task or (tagged[1].lower() if tagged else "")) or _likely_task(text, answer),
        kind,
    )
    if not record.keys() <= {"image", "question", "answer", "question_id", "task", "type"}:
        _add_details(question, record)
    return question


def _add_details(question: Question, record: Record) -> None:
    question.source = str(record.get("source") or "")
    question.category = str(record.get("category") or "")
    question.box_scale = str(record.get("box_scale") or "")
    if question.box_scale and question.box_scale not in STEPS:
        raise Broken(f"box_scale is {question.box_scale!r}, not one of {', '.join(STEPS)}")
    question.model_generated = str(record.get("model_generated")).lower() in ("true", "1")
    for key, kind in (("width", int), ("height", int), ("altitude", float)):
        if isinstance(record.get(key), int | float) and 0 < record[key] < 1e9:
            setattr(question, key, kind(record[key]))
    if not (question.width and question.height):
        question.width = question.height = 0
    for key in ("choices", "references"):
        if value := record.get(key):
            setattr(
                question, f"{key}_text", value if isinstance(value, str) else "\n".join(_texts(value, key))
            )
    for key in ("region", "boxes", "ignored"):
        if value := record.get(key):
            setattr(question, f"{key}_text", _pixel_boxes(value, key))
    if value := record.get("difficult_boxes"):
        question.difficult_text = _pixel_boxes(value, "difficult_boxes")


def _identifier(value: Any) -> int | str:
    if isinstance(value, int):
        return value
    text = "" if value is None else str(value).strip()
    whole = text.removesuffix(".0")
    return int(whole) if is_whole_number(whole) and whole == str(int(whole)) else text or -1


def _likely_task(question: str, answer: str) -> str:
    if "{" in answer and (found := len(BOX_PATTERN.findall(answer))):
        return "grounding" if found == 1 else "detection"
    return "region_vqa" if "{" in question and BOX_PATTERN.search(question) else "vqa"


def _turns(record: Record) -> Iterator[Question]:
    turns = record["conversations"]
    try:
        spoken = [(turn["from"].lower(), str(turn["value"])) for turn in turns if turn["from"] != "system"]
    except (TypeError, KeyError, AttributeError):
        raise Broken('conversations must be a list of objects with "from" and "value"') from None
    asked, replied = spoken[0::2], spoken[1::2]
    if not replied or len(asked) != len(replied) or any(who not in ("human", "user") for who, _ in asked):
        raise Broken("conversations must alternate between human and gpt")
    for (_, text), (_, answer) in zip(asked, replied, strict=True):
        text = text.replace("<image>", "").strip()
        shared = {key: record.get(key) for key in ("image", "task", "box_scale", "model_generated")}
        if str(shared["task"]) not in TASKS:  # other tools use the key for names of their own
            del shared["task"]
        question = question_from(shared | {"question": text, "answer": answer})
        tagged = IDENTIFIER_PATTERN.match(text)
        if tagged and tagged[1].lower() not in _TASK_OF_TAG:
            question.type = tagged[1]
        if (
            "task" not in shared
            and (question.type or not tagged)
            and len(answer.split()) > _LONGEST_SHORT_ANSWER
        ):
            captions = {"vqa": "caption", "region_vqa": "region_caption"}
            question.task = captions.get(question.task, question.task)
        yield question


def _texts(value: Any, key: str) -> list[str]:
    items = value if isinstance(value, list) else [value]
    items = [item.get("raw") or item.get("caption") if isinstance(item, dict) else item for item in items]
    return [" ".join(required({key: item}, key).split()) for item in items]


def _pixel_boxes(value: Any, key: str) -> str:
    try:
        if isinstance(value, str):
            boxes: Any = read_boxes(value) or [list(map(float, value.strip("[]() ").split(",")))]
        else:
            boxes = value if isinstance(value[0], list) else [value]
        if len(read_boxes(text := write_exact_boxes(boxes))) < len(boxes):
            raise ValueError("a number is infinite, or far too large")
        return text
    except (TypeError, ValueError, KeyError):
        raise Broken(f"{key} must be boxes of four numbers: x1, y1, x2, y2") from None
