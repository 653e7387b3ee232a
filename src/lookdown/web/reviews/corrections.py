"""Checks a reviewer's correction, and writes the dataset with the decisions applied."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import msgspec
from msgspec.structs import replace

from lookdown.core.boxes import Box
from lookdown.core.errors import LookdownError
from lookdown.core.notation import BOX_PATTERN, write_boxes, write_exact_boxes
from lookdown.core.questions import NO_BOXES, Question
from lookdown.datasets import output as files
from lookdown.datasets.annotations import SPLITS
from lookdown.datasets.drafting import drafting
from lookdown.datasets.generation import relative_path
from lookdown.datasets.load import load_questions
from lookdown.datasets.manifest import EXPORTS, REPORT, REVIEW, read_manifest
from lookdown.datasets.tasks import BOX_KINDS, TASKS, ReplyKind
from lookdown.evaluate.runs import read_versioned, write_json
from lookdown.reporting.page import render_page
from lookdown.web.reviews.checks import Checks, Correction, key_of
from lookdown.web.reviews.journal import FORMAT_VERSION

SUMMARY = "review-summary.json"


def checked_correction(record: Question, question: str, answer: str, boxes: Sequence[Box]) -> Correction:
    """One that training and scoring can use."""
    question, answer, kind = question.strip(), " ".join(answer.split()), TASKS[record.task].reply
    if not question or BOX_PATTERN.findall(question) != BOX_PATTERN.findall(record.question):
        raise LookdownError("the question must keep its words and its boxes; if those are wrong, reject it")
    boxes_text = record.boxes_text
    if kind in BOX_KINDS:
        if kind is ReplyKind.BOX and len(boxes) != 1:
            raise LookdownError("this question takes exactly one box")
        bounds = Box(0, 0, record.width, record.height)
        inside = sorted(filter(None, (box.within(bounds) for box in boxes)))
        answer = record.answer
        if inside != sorted(record.boxes):
            answer = (
                write_boxes(inside, record.box_scale or "pixels", record.width, record.height) or NO_BOXES
            )
            boxes_text = write_exact_boxes(inside)
    elif not answer:
        raise LookdownError("the answer is empty")
    elif kind is ReplyKind.NUMBER and not (answer.isascii() and answer.isdecimal()):
        raise LookdownError("a count is a whole number, in digits")
    elif record.choices:
        known = {choice.casefold(): choice for choice in record.choices}
        names = [name.strip() for name in answer.split(",")] if kind is ReplyKind.LABEL_SET else [answer]
        if not all(name.casefold() in known for name in names):
            raise LookdownError(f"the answer must be among: {', '.join(record.choices)}")
        answer = ", ".join(known[name.casefold()] for name in names)
    if (question, answer, boxes_text) == (record.question, record.answer, record.boxes_text):
        raise LookdownError("nothing was changed; accept it instead")
    return Correction(question, answer, boxes_text)


def render_report(checks: Checks) -> str:
    return render_page(
        "lookdown.web", "checks.html", name=checks.folder.resolve().name, total=checks.summary()
    )


def files_to_replace(source: Path, output: Path) -> list[str]:
    """Only what an earlier review of the same dataset wrote is replaced."""
    if output.resolve() == source.resolve():
        raise LookdownError(f"{output}: is the dataset under review; choose another folder for -o")
    present = files.files_to_replace(output, list(EXPORTS), [source], overwrite=True)
    origin = read_versioned(output / SUMMARY).get("dataset") if (output / SUMMARY).is_file() else None
    if present and origin != relative_path(source.resolve(), output.resolve()):
        raise LookdownError(f"{output}: holds another dataset; choose another folder for -o")
    return [*present, SUMMARY] if origin else present


def write_corrected(checks: Checks, output: Path) -> None:
    """A whole dataset, in which a record that still awaits its arbiter is as it was."""
    source, manifest = checks.folder.resolve(), read_manifest(checks.folder)
    assert manifest
    exports = [name for name, suffix in EXPORTS.items() if (source / f"train.{suffix}").exists()]

    @cache
    def moved(path: str) -> str:
        return relative_path(source / path, output.resolve())

    counts, sample = dict.fromkeys(SPLITS, 0), []
    with drafting(output, lambda: files_to_replace(source, output)) as draft:
        with ExitStack() as stack:
            split_files = files.SplitFiles(stack, draft, exports)
            for split in (name for name in SPLITS if manifest.questions.get(name)):
                data = load_questions(source, split)
                for record, sampled in _corrected(checks, data.questions, split):
                    there = replace(record, image=moved(record.image))
                    split_files.write(split, [there], str(data.image_path(record)) if exports else "")
                    counts[split] += 1
                    sample += [msgspec.to_builtins(there) | {"split": split}] if sampled else []
        (draft / REVIEW).write_bytes(files.json_lines(sample))
        (draft / REPORT).write_bytes(render_report(checks).encode())
        write_json(
            draft / SUMMARY, {"format_version": FORMAT_VERSION, "dataset": moved(".")} | checks.summary()
        )
        replace(manifest.with_paths(moved), questions=counts).write(draft)


def _corrected(checks: Checks, records: Sequence[Question], split: str) -> Iterator[tuple[Question, bool]]:
    """The records that stay, and whether each is in the sample."""
    sampled = {case.record.question_id for case in checks.cases.values()}
    for record in records:
        case = checks.cases.get(key_of(record, split)) if record.question_id in sampled else None
        decision = case.outcome if case else None
        if decision and decision.verdict == "reject":
            continue
        if decision and (fix := decision.correction):
            references = [fix.answer if one == record.answer else one for one in record.references]
            record = replace(
                record,
                question=fix.question,
                answer=fix.answer,
                boxes_text=fix.boxes,
                references_text="\n".join(references) if record.references_text else "",
            )
        yield record, case is not None
