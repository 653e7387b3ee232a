"""The scale and the tiles in which a segmenter sees a picture. They are the same for any part of it."""

import numpy as np
from PIL import Image
from scipy import ndimage

from lookdown.core.boxes import Box
from lookdown.imagery import Picture
from lookdown.models.protocols import Segmenter, segmenter_traits
from lookdown.perceive.tiling import tiles

_OVERLAP = 0.125
_SMALL, _PHOTO = 1024, 1600
"""A small picture is enlarged towards the first. A photo without a scale is reduced to the second."""
_MOST_ENLARGED = 2


def zoom_for(picture: Picture, segmenter: Segmenter) -> float:
    return zoom_at(picture, segmenter_traits(segmenter).finest)


def zoom_at(picture: Picture, finest: float | None) -> float:
    """The segmenter's pixels for one of the picture's. `finest` is in metres."""
    if finest is None:
        return 1
    side, most = max(picture.size), float(_MOST_ENLARGED)
    if place := picture.georeference:
        most = min(most, np.nan_to_num(max(place.resolution(*picture.bounds.centre)) / finest, nan=most))
    elif picture.camera:
        most = min(most, _PHOTO / side)
    return float(max(min(most, max(1, _SMALL / side)), min(1, _SMALL / 4 / side)))


def tile_grid(picture: Picture, segmenter: Segmenter) -> list[Box]:
    zoom = zoom_for(picture, segmenter)
    if segmenter_traits(segmenter).finest and max(picture.size) * zoom <= _SMALL + 1:
        return [picture.bounds]  # seen whole, its sky is not taken for water
    side = segmenter.tile_side / zoom
    return tiles(picture.bounds, side, side * _OVERLAP)


def view_of(picture: Picture, tile: Box, zoom: float) -> Image.Image | None:
    """None if it has no data. Gaps mirror the ground beside them, since a black one would pass for water."""
    window = picture.read(tile, max(1, round(max(tile.width, tile.height) * zoom)), enlarge=True)
    if window.valid is None or window.valid_share == 1:
        return window.image
    if not window.valid_share:
        return None
    nearest = ndimage.distance_transform_edt(~window.valid, return_distances=False, return_indices=True)
    limits = np.reshape(window.valid.shape, (2, 1, 1)) - 1
    mirrored = (2 * nearest - np.indices(window.valid.shape)).clip(0, limits)
    rows, columns = np.where(window.valid[tuple(mirrored)], mirrored, nearest)
    return Image.fromarray(np.asarray(window.image)[rows, columns])
