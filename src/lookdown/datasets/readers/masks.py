"""Masks by index or by colour. They give areas and never counts, since touching objects merge."""

import warnings
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from lookdown.core.errors import LookdownError, first_line
from lookdown.datasets.annotations import ANY_CLASS, Annotation, LabelSet, MaskFile
from lookdown.datasets.readers import classes
from lookdown.datasets.readers.classes import Legend
from lookdown.datasets.readers.listing import image_stem_of_mask
from lookdown.datasets.readers.paths import folder_of, stem_of, suffix_of
from lookdown.datasets.readers.source import Broken, Source, class_name, class_names
from lookdown.imagery import LabelledPath, open_picture
from lookdown.imagery.opening import PILLOW_FORMATS

_FLOODNET: tuple[str, ...] = ("background", "flooded building", "dry building", "flooded road", "dry road")
_FLOODNET += ("water", "tree", "vehicle", "pool", "grass")
_NOT_SAID = ("", "unknown", "nodata", "no data")
_NO_CLASS = (*_NOT_SAID, "background", "clutter")
_VOID = (0, 255, (0, 0, 0), (255, 255, 255))
"""What stands for "no class" unless the legend says otherwise."""
_MOST_UNNAMED = 0.05
"""Share of a mask that may match no class: blurred edges, but not a wrong legend."""


def read(source: Source, files: list[str]) -> Iterator[Annotation]:
    legends = classes.Legends(source, files)
    for folder, group in groupby(files, folder_of):
        masks = list(group)
        legend = legends.of(masks[0])
        if not legend and stem_of(masks[0]).endswith("_lab"):
            source.note("the masks are named like FloodNet's, so they get its classes; see --classes")
            legend = dict(enumerate(_FLOODNET))
        if not legend:
            source.accounted_for.update(masks)
            source.skip(folder, "", "nothing names the masks' classes; add a palette.json or pass --classes")
            continue
        label_set = LabelSet("masks", folder, class_names(legend.values()))
        for mask in masks:
            if annotation := source.annotate_beside(mask, image_stem_of_mask(mask)):
                source.accounted_for.add(annotation.image)
                with source.reading(mask):
                    _measure(annotation, mask, legend)
                    annotation.label_set = label_set
                    yield annotation


def _measure(annotation: Annotation, mask: str, legend: Legend) -> None:
    values = mask_values(mask, legend)
    (height, width), pixels = values.shape[:2], _pixel_counts(values)
    if abs(width * annotation.height / (height * annotation.width) - 1) > 0.02:
        raise Broken(f"it is {width} x {height}, but its image is {annotation.width} x {annotation.height}")
    if pixels.keys() <= {0, 255} and legend.keys() <= {0, 1}:  # a black-and-white mask of one class
        legend = {255: legend[max(legend)]}
    areas: dict[str, float] = {}
    unnamed: Counter[Any] = Counter()
    for value, count in pixels.items():
        if value in legend:
            if (name := class_name(legend[value])) not in _NO_CLASS:
                areas[name] = areas.get(name, 0) + count / (width * height)
        elif value not in _VOID:
            unnamed[value] = count
    if unnamed.total() > _MOST_UNNAMED * width * height:
        share, value = unnamed.total() / (width * height), unnamed.most_common(1)[0][0]
        raise Broken(f"{share:.0%} of its pixels match no class, such as those of value {value}")
    annotation.areas = dict(sorted(areas.items()))
    said = {value: class_name(legend[value]) for value in pixels if value in legend}
    names = {value: "" for value in pixels if value in (0, (0, 0, 0))}
    names |= {value: name * (name in areas) for value, name in said.items() if name not in _NOT_SAID}
    if len(class_names(legend.values()).difference(_NO_CLASS)) > 1:  # else all the rest is background
        names = {value: name for value, name in names.items() if said.get(value, "other") not in _NOT_SAID}
    annotation.masks = [MaskFile(mask, tuple(names.items()))] * bool(names)
    if suffix_of(annotation.image) in (".tif", ".tiff"):
        annotation.ground_area = _ground_area(annotation.image)
    if not areas and not any(value in legend for value in pixels) and len(legend) > 1:
        annotation.uncounted += (ANY_CLASS,)  # nobody labelled it, which is not the same as empty


def mask_values(mask: str, codes: Collection[Any]) -> NDArray[Any]:
    """Colours if the legend's `codes` have colours and so has the mask; otherwise indices."""
    has_colours = any(isinstance(code, tuple) for code in codes)
    has_indices = any(isinstance(code, int) for code in codes)
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(mask, formats=PILLOW_FORMATS) as image:
            if image.mode.startswith(("I", "F")):
                return np.asarray(image)
            by_index = image.mode in ("1", "L") or (image.mode == "P" and not has_colours)
            values = np.asarray(
                image if by_index and image.mode != "1" else image.convert("L" if by_index else "RGB")
            )
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise Broken(f"the mask cannot be read: {first_line(error)}") from None
    if by_index and not has_indices:
        return np.repeat(values[..., None], 3, axis=-1)
    if not by_index and not has_colours and (values == values[..., :1]).all():
        return values[..., 0]  # indices saved as grey
    return values


def _pixel_counts(values: NDArray[Any]) -> dict[Any, int]:
    if values.dtype != np.uint8:
        return dict(zip(*(one.tolist() for one in np.unique(values, return_counts=True)), strict=True))
    if (counted := Image.fromarray(values).getcolors(1 << 16)) is None:
        raise Broken("it has too many colours to be a mask")
    return {value: count for count, value in counted}


def _ground_area(image: str) -> float | None:
    with suppress(LookdownError), open_picture(LabelledPath(image)) as picture:
        return picture.georeference.area(picture.bounds) if picture.georeference else None
    return None
