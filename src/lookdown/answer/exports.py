"""Results as GeoJSON, CSV and annotated pictures."""

import csv
import io
import json
import warnings
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image
from shapely import MultiPolygon, clip_by_rect, get_parts, is_ccw, linearrings
from shapely.geometry import Polygon, mapping
from shapely.geometry.polygon import orient

from lookdown.answer.cover.exports import MASK, check_mask_name, cover_features, save_mask
from lookdown.answer.geopackage import is_as_written, write_geopackage
from lookdown.answer.video.exports import ANNOTATED_VIDEO, busiest_frame, write_video
from lookdown.core.answers import Answer, Cover, Findings
from lookdown.core.boxes import Detection, corners
from lookdown.core.errors import LookdownError
from lookdown.core.files import (
    Inputs,
    OutputKind,
    check_output,
    read_start,
    replacing,
    starting_with,
    write_text,
)
from lookdown.core.masks import Mask
from lookdown.imagery import PICTURE_SUFFIXES, Picture, open_picture
from lookdown.imagery.drawing import draw_boxes, draw_mask
from lookdown.imagery.georeference import Georeference
from lookdown.imagery.listing import is_named_as_video
from lookdown.imagery.opening import PILLOW_FORMATS
from lookdown.imagery.video.decoding import Video
from lookdown.store.file_versions import picture_files

ANNOTATED_SIDE = 4096
ANNOTATED_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".tif", ".tiff")
_COLUMNS = (
    "image",
    "question",
    "answer",
    "boxes",
    "confidence",
    "unsure",
    "lower_bound",
    "model",
    "note",
    "error",
    "value",
    "unit",
    "low",
    "high",
    "reading",
    "zone",
    "total",
    "total_unsure",
    "total_note",
)
_OF_COVER = ("label", "area", "area_low", "area_high")
_IN_EVERY_TABLE = {"image", "question", "answer", "boxes", "confidence", "unsure", "model"}
_GENERATOR = "Lookdown"
ANNOTATED_ENDING = ".annotated.jpg"
"""Follows the whole name of each picture of a folder."""


def _is_table(path: Path) -> bool:
    """An earlier version's has fewer columns. One to which the user has added a column is the user's."""
    return (
        _IN_EVERY_TABLE
        <= set(read_start(path, 10_000).partition("\n")[0].split(","))
        <= {*_COLUMNS, *_OF_COVER}
    )


def _is_annotated(path: Path) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=PILLOW_FORMATS) as image:
            if max(image.size) > ANNOTATED_SIDE:
                return False
            tags = image.getexif()
            software, is_bare = tags.get(ExifTags.Base.Software), not tags
    except (ValueError, SyntaxError, Image.DecompressionBombError):
        return False
    # 0.2.0 wrote no tag, so only those of a folder can be told, by their names.
    original = Path(path.name.removesuffix(ANNOTATED_ENDING))
    is_named_so = path.name.endswith(ANNOTATED_ENDING) and original.suffix.lower() in PICTURE_SUFFIXES
    return software == _GENERATOR or (is_bare and is_named_so)


CSV = OutputKind("a table of Lookdown's results", _is_table)
ANNOTATED = OutputKind("marked as a picture that Lookdown annotated", _is_annotated)
# A GIS that saves the user's edits lays the text out otherwise. 0.2.0 named no generator.
_AS_TEXT = starting_with(
    "GeoJSON as Lookdown wrote it",
    rf'\{{"type": "FeatureCollection", (?:"generator": "{_GENERATOR}"|"features": \[(?:\]\}}$|'
    r'\{"type": "Feature", "geometry": \{[^{}]*\}, "properties": \{"box": [^{}]*"score": .*"unsure": ))',
)
GEOJSON = OutputKind(
    _AS_TEXT.name, lambda path: (_is_package(path) and is_as_written(path)) or _AS_TEXT.recognises(path)
)


def _is_package(path: Path) -> bool:
    return path.suffix.lower() == ".gpkg"


def annotated_kind(path: Path) -> OutputKind:
    return ANNOTATED_VIDEO if is_named_as_video(path) else ANNOTATED


def pictures_of(results: Sequence[Findings]) -> Inputs:
    images = {Path(result.image) for result in results}
    return Inputs(file for image in images if image.name for file in picture_files(image))


def require_georeference(picture: Picture) -> None:
    if picture.georeference is None and not (picture.is_video and flight_features(picture, picture.name)):
        raise LookdownError(f"{picture.name}: GeoJSON needs a georeferenced picture. {picture.why_unplaced}")


def features(picture: Picture, results: Iterable[Findings]) -> list[dict[str, Any]]:
    """Of results that are all of `picture`."""
    return [one for result in results for one in features_at(picture.georeference, result)]


def flight_features(picture: Picture, name: str) -> list[dict[str, Any]]:
    """A video's track, if it has one."""
    if not isinstance(picture, Video) or not len(track := picture.telemetry.track):
        return []
    points = np.column_stack([np.unwrap(track[:, 1], period=360), track[:, 2]]).round(8).tolist()
    geometry = (
        {"type": "LineString", "coordinates": points}
        if points[1:]
        else {"type": "Point", "coordinates": points[0]}
    )
    heights = [None if np.isnan(height) else height for height in track[:, 3].tolist()]
    about = {"label": "flight", "image": name, "times": track[:, 0].tolist(), "heights": heights}
    return [{"type": "Feature", "geometry": geometry, "properties": about}]


def features_at(georeference: Georeference | None, result: Findings) -> list[dict[str, Any]]:
    """One RFC 7946 feature for each box of the result. With no `georeference`, it has no geometry."""
    shared = {"image": result.image, "model": result.model, "unsure": result.unsure}
    shared |= {"question": result.question} if isinstance(result, Answer) else {}
    shared |= {} if result.zone is None else {"zone": result.zone}
    geometries = _geometries(georeference, result.boxes) if georeference else [None] * len(result.boxes)
    if result.is_of_video:
        shapes = (
            _on_the_map(*np.transpose(found.ground)) if found.ground else None for found in result.boxes
        )
        geometries = [shape and mapping(shape) for shape in shapes]
    return [
        {"type": "Feature", "geometry": geometry, "properties": replace(found, outline=()).to_dict() | shared}
        for found, geometry in zip(result.boxes, geometries, strict=True)
    ]


def _geometries(georeference: Georeference, boxes: Sequence[Detection]) -> list[dict[str, Any] | None]:
    """All at once, since a survey has tens of thousands."""
    pixels = corners([found.box for found in boxes])
    lons, lats = georeference.to_lonlat(pixels[:, [0, 0, 2, 2]], pixels[:, [1, 3, 3, 1]])
    rings = np.stack([lons, lats], -1)[:, [0, 1, 2, 3, 0]].round(8)
    is_plain = (
        np.isfinite(rings).all((1, 2))
        & (np.ptp(lons, axis=1) < 180)
        & is_ccw(linearrings(np.nan_to_num(rings)))
    )
    return [
        {"type": "Polygon", "coordinates": [ring]}
        if plain and not found.outline
        else _geometry(georeference, found)
        for found, ring, plain in zip(boxes, rings.tolist(), is_plain, strict=True)
    ]


def _geometry(georeference: Georeference, found: Detection) -> dict[str, Any] | None:
    shape = _on_the_map(*georeference.to_lonlat(*np.transpose(found.ring)))
    return None if shape is None else mapping(shape)


def features_of(
    results: Sequence[Findings], names: Mapping[str, str] | None = None, merged: bool = True
) -> list[dict[str, Any]]:
    """One for each box; or, where several pictures answer one question, for each object that they show."""
    by_subject, made = defaultdict(list), []
    for result in results:
        alone = result.image if result.is_of_video else None
        by_subject[getattr(result, "question", None), result.zone, result.region, alone].append(result)
    for group in (group for group in by_subject.values() if any(result.boxes for result in group)):
        called = [(names or {}).get(result.image, result.image) for result in group]
        if merged and len(group) > 1:
            made += _of_objects(group, called)
            continue
        for result, name in zip(group, called, strict=True):
            if result.boxes:
                with open_picture(result.image) as picture:
                    made += features(picture, [replace(result, image=name)])
    for image in dict.fromkeys(
        one.image
        for one in results
        if one.is_of_video or (is_named_as_video(Path(one.image)) and not one.error)
    ):
        with open_picture(image) as picture:
            made += flight_features(picture, (names or {}).get(image, image))
    images, places = list(dict.fromkeys(result.image for result in results)), {}
    if merged and images[1:] and any(result.mask for result in results):
        from lookdown.perceive.alignment.survey import aligned_places

        places = aligned_places(images)
    return made + cover_features(results, names, places)


def _of_objects(results: Sequence[Findings], names: Sequence[str]) -> list[dict[str, Any]]:
    from lookdown.answer.ground_objects import ground_objects

    objects, made = ground_objects(results), []
    for result, name, place, shown in zip(
        results, names, objects.layout.places, objects.once_each(), strict=True
    ):
        own = (
            features_at(place.georeference, replace(result, image=name, boxes=tuple(shown))) if shown else []
        )
        for feature, found in zip(own, shown, strict=True):
            feature["properties"]["images"] = [names[one] for one in objects.pictures_of(found)]
            if objects.doubtful[feature["properties"]["id"] - 1]:
                feature["properties"] |= {"doubtful": True, "unsure": True}
        made += own
    return made


def unplaced_in(made: Sequence[dict[str, Any]]) -> list[str]:
    """The images whose features have no geometry."""
    return list(dict.fromkeys(one["properties"]["image"] for one in made if one["geometry"] is None))


def _on_the_map(
    longitudes: NDArray[np.float64], latitudes: NDArray[np.float64]
) -> Polygon | MultiPolygon | None:
    """Cut in two at 180 degrees, as RFC 7946 asks. None if a corner is off the Earth."""
    ring = np.column_stack([np.unwrap(longitudes, period=360), latitudes])
    if not np.isfinite(ring).all():
        return None
    if abs(ring[:, 0]).max() <= 180:
        return orient(Polygon(ring.round(8)))
    parts = [clip_by_rect(Polygon(np.add(ring, [turn, 0])), -180, -90, 180, 90) for turn in (-360, 0, 360)]
    rounded = [orient(Polygon(np.round(part.exterior.coords, 8))) for part in get_parts(parts) if part.area]
    return MultiPolygon(rounded) if rounded[1:] else rounded[0]


def write_features(path: Path, made: list[dict[str, Any]]) -> None:
    if _is_package(path):
        return write_geopackage(path, made)
    collection = {"type": "FeatureCollection", "generator": _GENERATOR, "features": made}
    write_text(path, json.dumps(collection) + "\n")


def write_geojson(path: str | Path, results: Iterable[Findings], *, overwrite: bool = False) -> None:
    results = list(results)
    check_output(Path(path), GEOJSON, pictures_of(results), overwrite)
    made = features_of(results)
    for image in unplaced_in(made):
        with open_picture(image) as picture:
            require_georeference(picture)
    write_features(Path(path), made)


def write_csv(path: str | Path, results: Iterable[Findings], *, overwrite: bool = False) -> None:
    text, results = io.StringIO(), list(results)
    check_output(Path(path), CSV, pictures_of(results), overwrite)
    table = csv.writer(text)
    columns = _COLUMNS + _OF_COVER * any(isinstance(result, Cover) for result in results)
    table.writerow(columns)
    for result in results:
        row = result.to_dict() | {"boxes": len(result.boxes), "lower_bound": result.lower_bound}
        row |= dict(zip(("low", "high"), getattr(result, "range", None) or (), strict=False))
        for own in _of_classes(result):
            cells = row | own | _of_total(result, own.get("label"))
            table.writerow(_as_text(cells.get(column)) for column in columns)
    write_text(Path(path), "\ufeff" + text.getvalue())  # the mark tells Excel that this is UTF-8


def _of_total(result: Findings, label: str | None) -> dict[str, Any]:
    """That of ground cover is in the row's own unit."""
    whole, figure = result.total or result.cover_total, result.total and result.total.count
    for one in result.cover_total.classes if result.cover_total else ():
        if label in (None, one.label):
            figure = one.area if getattr(result, "unit", None) == "m2" else one.share  # type: ignore[assignment]
    return {"total": figure, "total_unsure": whole and whole.unsure, "total_note": whole and whole.note}


def _of_classes(result: Findings) -> list[dict[str, Any]]:
    """Each class of ground cover gets a row."""
    ends = ("low", "high", "area_low", "area_high")
    return [
        one.to_dict() | dict(zip(ends, (*(one.range or ()), *(one.area_range or ())), strict=False))
        for one in (result.classes if isinstance(result, Cover) else ())
    ] or [{}]


def write_mask(path: str | Path, results: Sequence[Findings], *, overwrite: bool = False) -> None:
    """The ground cover of the results, which are all of one image."""
    check_mask_name(Path(path))
    check_output(Path(path), MASK, pictures_of(results), overwrite)
    with open_picture(results[0].image) as picture:
        save_mask(Path(path), picture, results)


def _as_text(cell: object) -> object:
    """Keep a spreadsheet from running a cell as a formula."""
    risky = isinstance(cell, str) and (
        cell.lstrip().startswith(("=", "+", "-", "@")) or cell[:1] in ("\t", "\r")
    )
    return f"'{cell}" if risky else cell


def write_annotated(
    path: str | Path,
    results: Sequence[Findings],
    bands: Sequence[int] | None = None,
    *,
    overwrite: bool = False,
) -> None:
    """Draw the boxes and the ground cover of the results, which are all of one image."""
    check_output(Path(path), annotated_kind(Path(path)), pictures_of(results), overwrite)
    boxes = [*dict.fromkeys(found for result in results for found in result.boxes)]
    with open_picture(results[0].image, bands) as picture:
        if is_named_as_video(Path(path)):
            return write_video(Path(path), picture, boxes)
        shown, boxes = busiest_frame(picture, boxes)
        view = shown.read(side=ANNOTATED_SIDE).image
    if mask := Mask.joined(result.mask for result in results):
        view = draw_mask(view, mask)
    tags = Image.Exif()
    tags[ExifTags.Base.Software] = _GENERATOR
    with replacing(Path(path)) as draft:
        draw_boxes(view, boxes, view.width / picture.size[0]).save(draft, quality=90, exif=tags)
