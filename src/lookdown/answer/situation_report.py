"""One self-contained page about some results, for a reader who will never open Lookdown."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, datetime
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np

from lookdown.answer.asks import Within, as_zones
from lookdown.answer.exports import pictures_of
from lookdown.answer.figures import Entry, Figure, Part, added_up, entries_of, figures_of
from lookdown.answer.video.exports import busiest_frame
from lookdown.core.answers import Findings, Total
from lookdown.core.boxes import Box
from lookdown.core.errors import LookdownError
from lookdown.core.files import check_output, write_text
from lookdown.imagery import open_picture
from lookdown.imagery.georeference import Georeference
from lookdown.imagery.zones import Zone
from lookdown.perceive.alignment.survey import aligned_places
from lookdown.reporting import maps
from lookdown.reporting.page import page_kind, render_page
from lookdown.reporting.thumbnails import REGION, crop, outlined

REPORT = page_kind("ask or detect", "Situation report")
_COLOURS = ("#ffd21f", "#ff4fd8", "#00d5f0", "#ff7043", "#76e003", "#b388ff")
_OTHER = "#9ca3af"
_MOST_MAPS, _MOST_UNMAPPED, _MOST_CROPS, _CROPS_A_ROW = 6, 4, 36, 6
Bands = Sequence[int] | None


def write_report(
    path: str | Path,
    results: Iterable[Findings],
    within: Within = None,
    bands: Bands = None,
    *,
    overwrite: bool = False,
) -> None:
    """`within` and `bands` are those that the results were made with."""
    results = list(results)
    check_output(Path(path), REPORT, pictures_of(results), overwrite)
    write_text(Path(path), situation_report(results, zones=as_zones(within), bands=bands))


def situation_report(
    results: Sequence[Findings],
    *,
    checked: Iterable[Findings] = (),
    totals: Mapping[str, Total] | None = None,
    zones: Sequence[Zone] = (),
    bands: Bands = None,
    names: Mapping[str, str] | None = None,
) -> str:
    """As HTML. Each result's `image` is a path, and `names` may say what to call it.

    `checked` are the results that a person checked. `totals` are those of questions that the caller has
    already added up; one that was asked of several zones or regions is added up here for each.
    """
    if not results:
        raise LookdownError("there is no result to report")
    entries, pictures = entries_of(results, checked), _Pictures.of(results, names or {})
    figures = figures_of(entries, pictures.names, totals or {})
    entries = [entry for entry in entries if not entry.is_outside]
    labels = Counter(found.label for entry in entries for found in entry.answer.boxes).most_common()
    colours = dict(zip((label for label, _ in labels), _COLOURS, strict=False))
    finds = Counter(entry.answer.image for entry in entries for _ in entry.answer.boxes)
    sites = sorted(maps.sites(pictures.footprints), key=lambda site: -sum(finds[one.image] for one in site))
    unmapped = [image for image in pictures.unmapped if image not in pictures.unread]
    rows = _by_zone(figures)
    return render_page(
        "lookdown.reporting",
        "situation.html",
        today=date.today(),
        pictures=pictures,
        models=sorted({entry.answer.model for entry in entries} - {"none"}),
        entries=entries,
        headlines=_headlines(figures, zones),
        zones=rows,
        questions_of_zones=list(dict.fromkeys(question for _, row in rows for question in row)),
        sites=[_site(site, entries, zones, colours, bands) for site in sites[:_MOST_MAPS]],
        further_sites=len(sites[_MOST_MAPS:]),
        views=_views(unmapped[:_MOST_UNMAPPED], entries, colours, bands),
        legend=colours | ({"other": _OTHER} if len(labels) > len(colours) else {}),
        evidence=_evidence(entries, colours, bands),
    )


@dataclass
class _Pictures:
    names: dict[str, str]
    """Without the folders above them, which mean nothing to the reader."""
    times: list[datetime] = field(default_factory=list)
    cameras: set[str] = field(default_factory=set)
    footprints: list[maps.Footprint] = field(default_factory=list)
    unmapped: dict[str, str] = field(default_factory=dict)
    """With the reason."""
    unread: set[str] = field(default_factory=set)

    @classmethod
    def of(cls, results: Sequence[Findings], names: Mapping[str, str]) -> "_Pictures":
        paths = {result.image: Path(result.image).absolute() for result in results}
        levels = zip(*(path.parent.parts for path in paths.values()), strict=False)
        above = len(list(takewhile(lambda folders: len(set(folders)) == 1, levels)))
        self = cls({image: names.get(image, "/".join(path.parts[above:])) for image, path in paths.items()})
        is_survey = len(paths) > 1 and any(result.boxes or result.mask for result in results)
        aligned = aligned_places(list(paths)) if is_survey else {}
        for image in paths:
            try:
                self._add(image, aligned.get(image))
            except LookdownError:
                self.unread.add(image)
                self.unmapped[image] = "The file could not be read."
        return self

    def _add(self, image: str, aligned: Georeference | None) -> None:
        with open_picture(image) as picture:
            self.times += [picture.taken] if picture.taken else []
            self.cameras |= {picture.camera} if picture.camera else set()
            if picture.is_video:
                self.unmapped[image] = "Of a video, only one frame is shown."
            elif footprint := maps.Footprint.of(image, aligned or picture.georeference, picture.bounds):
                self.footprints.append(footprint)
            else:
                self.unmapped[image] = picture.why_unplaced or "It shows too much of the globe for one scale."

    def renamed(self, note: str) -> str:
        """A note names a picture that it is about by its path."""
        named = max((image for image in self.unmapped if image in note), key=len, default=None)
        return note.replace(named, self.names[named]) if named else note


def _headlines(
    figures: Mapping[str, Mapping[Part, Figure]], zones: Sequence[Zone]
) -> list[tuple[str, Part, Figure]]:
    """Zones are added up only if they are known not to overlap."""
    disjoint, lines = bool(zones) and not maps.overlap(zones), []
    for question, parts in figures.items():
        lines += [(question, part, figure) for part, figure in parts.items() if part[0] is None]
        zoned = {part: figure for part, figure in parts.items() if part[0] is not None}
        regions = {region for _, region in zoned}
        if disjoint and len(regions) == 1 and (whole := added_up(list(zoned.values()))):
            lines.append((question, ("all zones", regions.pop()), whole))
    return lines


def _by_zone(figures: Mapping[str, Mapping[Part, Figure]]) -> list[tuple[Part, dict[str, Figure]]]:
    rows: dict[Part, dict[str, Figure]] = defaultdict(dict)
    for question, parts in figures.items():
        for part, figure in parts.items():
            if part[0] is not None:
                rows[part][question] = figure
    return list(rows.items())


def _site(
    footprints: Sequence[maps.Footprint],
    entries: Sequence[Entry],
    zones: Sequence[Zone],
    colours: Mapping[str, str],
    bands: Bands,
) -> dict[str, Any]:
    drawing = maps.Map(footprints, zones)
    marks: dict[tuple[bool, str], dict[str, list[Box]]] = defaultdict(lambda: defaultdict(list))
    regions: dict[str, list[Box]] = defaultdict(list)
    for answer in (entry.answer for entry in entries):
        if answer.region and answer.region not in regions[answer.image]:
            regions[answer.image].append(answer.region)
        for found in answer.boxes:
            marks[not answer.unsure, colours.get(found.label, _OTHER)][answer.image].append(found.box)
    return {
        "map": drawing,
        "background": drawing.background(bands),
        "regions": drawing.regions(regions),
        "dots": [(sure, colour, drawing.dots(marks[sure, colour])) for sure, colour in sorted(marks)],
    }


def _views(
    images: Sequence[str], entries: Sequence[Entry], colours: Mapping[str, str], bands: Bands
) -> dict[str, str]:
    """Of pictures that are on no map."""
    views: dict[str, str] = {}
    for image in images:
        answers = [entry.answer for entry in entries if entry.answer.image == image]
        outlines = [(REGION, answer.region) for answer in answers if answer.region]
        with suppress(LookdownError), open_picture(image, bands) as picture:
            shown, boxes = busiest_frame(picture, [one for answer in answers for one in answer.boxes])
            outlines += [(colours.get(one.label, _OTHER), one.box) for one in boxes]
            views[image] = outlined(shown.read(side=1200).image, picture.bounds, outlines, "The picture")
    return views


def _evidence(
    entries: Sequence[Entry], colours: Mapping[str, str], bands: Bands
) -> dict[str, list[dict[str, Any]]]:
    """Close-ups for each question, spread from the strongest box to the weakest so as not to flatter."""
    boxes = defaultdict(list)
    for entry in entries:
        for found in entry.answer.boxes:
            boxes[entry.answer.question].append({"entry": entry, "found": found})
    shown: dict[str, list[dict[str, Any]]] = {}
    by_image = defaultdict(list)
    for question in list(boxes)[: _MOST_CROPS // _CROPS_A_ROW]:
        ranked: list[dict[str, Any]] = boxes[question]
        ranked.sort(key=lambda one: -one["found"].score)
        number = min(len(ranked), _CROPS_A_ROW * (2 if len(boxes) < 3 else 1))
        shown[question] = [ranked[round(rank)] for rank in np.linspace(0, len(ranked) - 1, number)]
        for one in shown[question]:
            by_image[one["entry"].answer.image].append(one)
    for image, wanted in by_image.items():
        with suppress(LookdownError), open_picture(image, bands) as picture:
            for one in wanted:
                shown_in, _ = busiest_frame(picture, [one["found"]])
                one["crop"] = crop(shown_in, one["found"].box, colours.get(one["found"].label, _OTHER))
    return {question: [one for one in crops if "crop" in one] for question, crops in shown.items()}
