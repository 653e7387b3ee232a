"""Which files of a folder a build may replace, and the writing of its question files."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import msgspec

from lookdown.core.errors import LookdownError
from lookdown.core.questions import Question
from lookdown.datasets.annotations import SPLITS
from lookdown.datasets.manifest import BUILT_FILES, CORE_FILES, MANIFEST, export_files, read_manifest

_encoder = msgspec.json.Encoder()


def files_to_replace(
    folder: Path, exports: Sequence[str], sources: Sequence[Path], overwrite: bool
) -> list[str]:
    """Those of an earlier build, if the user allows it. Other files in the folder are never touched."""
    built_before = overwrite and (folder / MANIFEST).exists()
    names = BUILT_FILES if built_before else (*CORE_FILES, *export_files(exports))
    present = [name for name in names if os.path.lexists(folder / name)]
    inputs = {path.resolve() for path in sources}
    among_sources = not inputs.isdisjoint(folder.resolve().parents)
    for name in present:
        is_input = inputs & {folder.resolve(), (folder / name).resolve()} and not _built_from_itself(folder)
        if is_input or (among_sources and not (folder / MANIFEST).exists()):
            raise LookdownError(f"{folder / name}: is part of the input; choose another folder for -o")
        if not overwrite:
            raise LookdownError(f"{folder / name}: already exists; pass --overwrite or choose another folder")
        if (folder / name).is_dir():
            raise LookdownError(f"{folder / name}: is a folder; move it away or choose another folder")
    return present


def _built_from_itself(folder: Path) -> bool:
    """An earlier build was written into its own source, so its files there are not input."""
    manifest = read_manifest(folder)
    return manifest is not None and "." in manifest.sources


class SplitFiles:
    """The question files of a draft, in our own format and in those asked for."""

    def __init__(self, stack: ExitStack, draft: Path, exports: Sequence[str]) -> None:
        names = [*(f"{split}.jsonl" for split in SPLITS), *export_files(exports)]
        self._files = {name: stack.enter_context((draft / name).open("wb")) for name in names}
        self._exports = exports
        for split in SPLITS if "llava" in exports else ():
            file = self._files[f"{split}.llava.json"]
            file.write(b"[")
            stack.callback(file.write, b"\n]\n")

    def write(self, split: str, questions: list[Question], image: str) -> None:
        self._files[f"{split}.jsonl"].write(json_lines(questions))
        if "trl" in self._exports:
            self._files[f"{split}.trl.jsonl"].write(
                json_lines([_trl(question, image) for question in questions])
            )
        if "llava" in self._exports:
            file = self._files[f"{split}.llava.json"]
            for question in questions:
                file.write((b"\n" if file.tell() == 1 else b",\n") + _encoder.encode(_llava(question)))


def json_lines(records: Sequence[Any]) -> bytes:
    return _encoder.encode_lines(records)


def _llava(question: Question) -> dict[str, Any]:
    turns = [
        {"from": "human", "value": f"<image>\n{question.question}"},
        {"from": "gpt", "value": question.answer},
    ]
    return {
        "id": str(question.question_id),
        "image": question.image,
        "conversations": turns,
        **_marks(question),
    }


def _trl(question: Question, image: str) -> dict[str, Any]:
    """With the image's absolute path, since TRL has no setting for an image folder."""
    messages = [
        {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": question.question}]},
        {"role": "assistant", "content": [{"type": "text", "text": question.answer}]},
    ]
    return {"messages": messages, "images": [image], **_marks(question)}


def _marks(question: Question) -> dict[str, Any]:
    return {
        "task": question.task,
        "box_scale": question.box_scale,
        "model_generated": question.model_generated,
    }
