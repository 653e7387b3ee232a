"""The table of formats, and which of them each file of a source is in."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from itertools import islice

import msgspec

from lookdown.datasets.annotations import Annotation
from lookdown.datasets.readers import folders, masks, plaintext, questions, rsvqa
from lookdown.datasets.readers.classes import legend_files
from lookdown.datasets.readers.objects import (
    auair,
    coco,
    cvat,
    dota,
    label_studio,
    labelme,
    table,
    tracks,
    vectors,
    visdrone,
    voc,
    yolo,
)
from lookdown.datasets.readers.paths import folder_of, stem_of, suffix_of
from lookdown.datasets.readers.rows import Row, is_heading, rows_of
from lookdown.datasets.readers.source import Broken, Source

Recogniser = Callable[[Source, str], bool]
_SAMPLE = 5
"""Files that decide the format of a folder with a file for each image."""


@dataclass(frozen=True, slots=True)
class Format:
    name: str
    holds: str
    """Two formats that hold the same kind of label for the same images are rivals."""
    read: Callable[[Source, list[str]], Iterable[Annotation]]
    suffixes: tuple[str, ...] = ()
    recognises: Recogniser = lambda source, file: False
    file_per_image: bool = False


def _by_rows(fits: Callable[[str, Row], bool]) -> Recogniser:
    def recognises(source: Source, file: str) -> bool:
        rows = list(islice((row for _, row in rows_of(source.start(file)) if not is_heading(row)), 8))
        return 2 * sum(fits(file, row) for row in rows) >= max(len(rows), 1)

    return recognises


def _labels(name: str, read: Callable[..., Iterable[Annotation]], fits: Callable[[Row], bool]) -> Format:
    return Format(name, "objects", read, _TEXT, _by_rows(lambda _, row: fits(row)), file_per_image=True)


def _records(name: str, holds: str, suffixes: tuple[str, ...]) -> Format:
    return Format(
        name, holds, questions.read, suffixes, lambda source, file: questions.kind_of(source, file) == name
    )


_TEXT, _JSON, _LINES, _TABLE = (".txt",), (".json",), (".jsonl", ".ndjson"), (".csv", ".tsv")

_ANY = "--format names one"
_EXPECTED = {
    **dict.fromkeys(
        _TABLE,
        "a table needs a header and rows with image, question and answer, "
        "or with image, class, xmin, ymin, xmax and ymax",
    ),
    **dict.fromkeys(_LINES, "each line must be a JSON object with image, question and answer"),
}

# A file is in the first format that recognises it, and of two equally full rivals the first is used.
FORMATS = {
    entry.name: entry
    for entry in (
        Format("coco", "objects", coco.read, _JSON, partial(coco.recognises, "boxes")),
        Format("refdrone", "expressions", coco.read, _JSON, partial(coco.recognises, "expressions")),
        Format("coco-captions", "captions", coco.read, _JSON, partial(coco.recognises, "captions")),
        Format("au-air", "objects", auair.read, _JSON, auair.recognises),
        Format("geojson", "objects", vectors.read, (".geojson", ".json"), vectors.is_geojson),
        Format("shapefile", "objects", vectors.read, (".shp",), lambda source, file: True),
        Format("geopackage", "objects", vectors.read, (".gpkg",), lambda source, file: True),
        Format("labelme", "objects", labelme.read, _JSON, labelme.recognises, file_per_image=True),
        Format("label-studio", "objects", label_studio.read, _JSON, label_studio.recognises),
        Format("cvat", "objects", cvat.read, (".xml",), cvat.recognises),
        Format("voc", "objects", voc.read, (".xml",), voc.recognises, file_per_image=True),
        _labels("dota", dota.read, dota.recognises),
        _labels("yolo", yolo.read, yolo.recognises),
        _labels("visdrone", visdrone.read, visdrone.recognises),
        Format("crsvqa", "questions", plaintext.read_crsvqa, (".txt", ""), plaintext.is_crsvqa, True),
        Format("uavdt", "objects", tracks.read_uavdt, _TEXT, tracks.is_uavdt),
        Format("mot", "objects", tracks.read_mot, _TEXT, _by_rows(tracks.is_mot)),
        Format("uav123", "objects", tracks.read_uav123, _TEXT, _by_rows(tracks.is_uav123)),
        Format("rsvqa", "questions", rsvqa.read, _JSON, rsvqa.recognises),
        _records("jsonl", "questions", _LINES + _JSON),
        _records("csv", "questions", _TABLE + _TEXT),
        Format("box-csv", "objects", table.read, _TABLE + _TEXT, table.recognises),
        _records("floodnet", "questions", _JSON),
        _records("vrsbench", "questions", _JSON),
        _records("llava", "questions", _JSON + _LINES),
        _records("captions", "captions", _LINES + _JSON + _TABLE + _TEXT),
        Format("rsivqa", "questions", plaintext.read_rsivqa, _TEXT, plaintext.is_rsivqa),
        Format("masks", "areas", masks.read),
        Format("folders", "scenes", folders.read),
    )
}
FORMAT_ALIASES = {"yolo-obb": "yolo", "hit-uav": "coco", "pascal-voc": "voc", "auair": "au-air"}
LABEL_SUFFIXES = frozenset(suffix for entry in FORMATS.values() for suffix in entry.suffixes)


def recognise(source: Source) -> dict[str, list[str]]:
    """The files of each format found, in the table's order."""
    found: defaultdict[str, list[str]] = defaultdict(list)
    groups: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    legends = set(legend_files(source))
    for file in source.files:
        groups[folder_of(file), suffix_of(file)].append(file)
    for (_, suffix), files in groups.items():
        if suffix in LABEL_SUFFIXES:
            _recognise_group(
                source, files, [f for f in FORMATS.values() if suffix in f.suffixes], legends, found
            )
    if not source.is_file:
        found["masks"] = source.masks
        found["folders"] = folders.find(source, source.options.format == "folders")
    if name := source.options.format:
        return {name: found[name] or _forced(source, FORMATS[name], legends)}
    return {name: found[name] for name in FORMATS if found[name]}


def _forced(source: Source, forced: Format, legends: set[str]) -> list[str]:
    files = [file for file in source.files if suffix_of(file) in forced.suffixes and file not in legends]
    paired = [file for file in files if source.pictures.has_stem(stem_of(file))]
    return paired if forced.file_per_image and paired else files


def _recognise_group(
    source: Source, files: list[str], formats: list[Format], legends: set[str], found: dict[str, list[str]]
) -> None:
    """Files of one folder and suffix. Those that pair with an image share a format, so a few decide."""
    per_image = [entry for entry in formats if entry.file_per_image]
    paired = [file for file in files if source.pictures.has_stem(stem_of(file))] if per_image else []
    votes = Counter(islice(filter(None, (_first(source, file, per_image) for file in paired)), _SAMPLE))
    chosen = votes.most_common(1)[0][0] if votes else _by_folder_name(source, paired, formats)
    if chosen:
        found[chosen] += paired
    for file in sorted(set(files).difference(paired if chosen else ())):
        # Beside paired files, a file that looks the same is a label whose image is missing.
        ordered = sorted(formats, key=lambda entry: (entry.name != chosen, entry.file_per_image))
        # Notes and side files abound, so only what is surely meant as labels is reported.
        report = file not in legends and (suffix_of(file) not in ("", ".txt", ".xml") or file in paired[:1])
        if name := _first(source, file, ordered, report):
            found[name].append(file)
        elif file not in legends:
            source.unread.append(file)


def _by_folder_name(source: Source, paired: list[str], formats: list[Format]) -> str | None:
    """For label files that are all empty or all damaged, so that they are still read and reported."""
    if not paired or _first(source, paired[0], formats):
        return None
    usual = {"labels": "yolo", "labeltxt": "dota", "annotations": "visdrone"}
    names = [usual[part] for part in reversed(paired[0].lower().split("/")[-3:-1]) if part in usual]
    return next((name for name in [*names, "voc"] if FORMATS[name] in formats), None)


def _first(source: Source, file: str, formats: list[Format], report: bool = False) -> str | None:
    try:
        name = next((entry.name for entry in formats if entry.recognises(source, file)), None)
    except (Broken, msgspec.DecodeError) as error:
        if report:
            source.skip(file, "", str(error))
        return None
    if name is None and report and source.start(file).strip():
        source.skip(file, "", f"its format is not recognised; {_EXPECTED.get(suffix_of(file), _ANY)}")
    return name
