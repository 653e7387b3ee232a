"""Checks a reviewer's correction, and writes the dataset with the decisions applied."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import msgspec
from msgspec.structs import replace

from lookdown.core.boxes import Box
from lookdown.core.errors import LookdownError
from lookdown.core.filters import Class
from lookdown.core.notation import BOX_PATTERN, write_boxes, write_exact_boxes
from lookdown.core.questions import NO_BOXES, Question
from lookdown.datasets import output as files
from lookdown.datasets.annotations import SPLITS
from lookdown.datasets.corrected_boxes import CorrectedBoxes
from lookdown.datasets.drafting import drafting
from lookdown.datasets.generation import relative_path
from lookdown.datasets.manifest import EXPORTS, REPORT, REVIEW, read_manifest
from lookdown.datasets.tasks import BOX_KINDS, TASKS, ReplyKind
from lookdown.evaluate.runs import read_versioned, write_json
from lookdown.language.nouns import canonical
from lookdown.language.reading import read
from lookdown.reporting.page import render_page
from lookdown.web.reviews.checks import Case, Checks, Correction, is_count, splits_of, tidy_answer
from lookdown.web.reviews.journal import FORMAT_VERSION
from lookdown.web.reviews.keys import key_of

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
    elif is_count(record) and not (answer.isascii() and answer.isdecimal()):
        raise LookdownError("a count is a whole number, in digits")
    elif record.choices:
        known = {choice.casefold(): choice for choice in record.choices}
        names = [name.strip() for name in answer.split(",")] if kind is ReplyKind.LABEL_SET else [answer]
        if not all(name.casefold() in known for name in names):
            raise LookdownError(f"the answer must be among: {', '.join(record.choices)}")
        answer = ", ".join(known[name.casefold()] for name in names)
    answer, before = tidy_answer(record, answer), tidy_answer(record, record.answer)
    if (question, answer, boxes_text) == (record.question, before, record.boxes_text):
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
    checks.refresh()
    source, manifest = checks.folder.resolve(), read_manifest(checks.folder)
    assert manifest
    exports = [name for name, suffix in EXPORTS.items() if (source / f"train.{suffix}").exists()]

    @cache
    def moved(path: str) -> str:
        return relative_path(source / path, output.resolve())

    counts, sample, boxes = dict.fromkeys(SPLITS, 0), [], list(manifest.corrected_boxes)
    with drafting(output, lambda: files_to_replace(source, output)) as draft:
        with ExitStack() as stack:
            split_files = files.SplitFiles(stack, draft, exports)
            for split, data in splits_of(source).items():
                for record, case in _settled(checks, data.questions):
                    there = replace(record, image=moved(record.image))
                    split_files.write(split, [there], str(data.image_path(record)) if exports else "")
                    counts[split] += 1
                    sample += [msgspec.to_builtins(there) | {"split": split}] if case else []
                    if case and _relabels(record, case.record):
                        boxes.append(CorrectedBoxes(record.image, record.category, record.boxes_text))
        if checks.is_outdated:
            raise LookdownError(f"{source}: was built again just now; write the result once more")
        (draft / REVIEW).write_bytes(files.json_lines(sample))
        (draft / REPORT).write_bytes(render_report(checks).encode())
        write_json(
            draft / SUMMARY, {"format_version": FORMAT_VERSION, "dataset": moved(".")} | checks.summary()
        )
        replace(manifest, questions=counts, corrected_boxes=boxes).with_paths(moved).write(draft)


def _settled(checks: Checks, records: Sequence[Question]) -> Iterator[tuple[Question, Case | None]]:
    """The records that stay, as corrected, and the case of each that has one."""
    images = {case.record.image for case in checks.cases.values()}
    categories = {record.category for record in records} - {""}
    for record in records:
        case = checks.cases.get(key_of(record)) if record.image in images else None
        decision = case.outcome if case else None
        if not decision or decision.verdict != "reject":
            fix = decision.correction if decision else None
            yield _corrected(record, fix, categories) if fix else record, case


def _corrected(record: Question, fix: Correction, categories: Collection[str]) -> Question:
    """With every field that follows from the question or the answer."""
    answer = tidy_answer(record, fix.answer)
    references = [answer if one == record.answer else one for one in record.references]
    fixed = replace(record, question=fix.question, answer=answer, boxes_text=fix.boxes)
    fixed.references_text = "\n".join(references) if record.references_text else ""
    if record.difficult_text:
        fixed.difficult_text = write_exact_boxes([box for box in record.difficult if box in fixed.boxes])
    if record.category and fixed.plain != record.plain:
        labels = tuple(sorted(categories))
        before, now = (_subject(one, labels) for one in (record, fixed))
        if now is None or now != before:
            name = now.name if isinstance(now, Class) else ""
            fixed.category = next((label for label in labels if canonical(label) == name), name)
    return fixed


def _subject(record: Question, labels: tuple[str, ...]) -> object:
    """What the question counts or looks for; None if that cannot be told."""
    (query, _), *others = read(BOX_PATTERN.sub("the image", record.plain), labels).parts
    return None if others else getattr(query, "of", None)


def _relabels(record: Question, before: Question) -> bool:
    """Only the answer to a detection question lists all the objects of a class."""
    changed = (record.category, record.boxes_text) != (before.category, before.boxes_text)
    return record.type == "detection" and bool(record.category) and changed
