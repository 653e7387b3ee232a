"""The file that says what a built dataset is and how it was made."""

from collections.abc import Callable, Iterable
from pathlib import Path

import msgspec
from msgspec.structs import replace

from lookdown.core.errors import LookdownError
from lookdown.core.files import read_text
from lookdown.datasets.annotations import SPLITS
from lookdown.datasets.corrected_boxes import CorrectedBoxes
from lookdown.datasets.options import Options

MANIFEST = "lookdown-dataset.json"
FORMAT_VERSION = 1
REPORT, REVIEW, SKIPPED = "report.html", "review.jsonl", "skipped.jsonl"
EXPORTS = {"llava": "llava.json", "trl": "trl.jsonl"}
CORE_FILES = (*(f"{split}.jsonl" for split in SPLITS), REPORT, REVIEW, SKIPPED, MANIFEST)


def export_files(exports: Iterable[str]) -> list[str]:
    return [f"{split}.{EXPORTS[name]}" for name in exports for split in SPLITS]


BUILT_FILES = (*CORE_FILES, *export_files(EXPORTS))


class Manifest(msgspec.Struct, kw_only=True):
    """Paths are relative to the dataset's folder."""

    format_version: int = FORMAT_VERSION
    sources: list[str]
    options: Options
    questions: dict[str, int]
    corrected_boxes: list[CorrectedBoxes] = []
    """From a review. They take the place of the sources' own."""

    def with_paths(self, moved: Callable[[str], str]) -> "Manifest":
        """The same, with each of its paths as `moved` gives it."""
        options = self.options
        classes = moved(options.classes_file) if options.classes_file else options.classes
        options = replace(options, images=tuple(map(moved, options.images)), classes=classes)
        corrected = [replace(one, image=moved(one.image)) for one in self.corrected_boxes]
        return replace(
            self, sources=list(map(moved, self.sources)), options=options, corrected_boxes=corrected
        )

    def write(self, folder: Path) -> None:
        (folder / MANIFEST).write_bytes(msgspec.json.format(msgspec.json.encode(self)) + b"\n")


def read_manifest(folder: Path) -> Manifest | None:
    path = folder / MANIFEST
    if not path.is_file():
        return None
    try:
        fields = msgspec.json.decode(read_text(path), type=dict)
        if fields.get("format_version") != FORMAT_VERSION:
            raise LookdownError(
                f"{path}: the dataset has format version {fields.get('format_version')}, and this Lookdown "
                f"reads version {FORMAT_VERSION}; upgrade Lookdown or build the dataset again"
            )
        return msgspec.convert(fields, Manifest)
    except msgspec.DecodeError as error:
        raise LookdownError(f"{path}: {error}") from None
