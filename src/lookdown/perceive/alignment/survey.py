"""Aligns picture files. The ties are saved, so that the pixels of a survey are compared only once."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from pathlib import Path

from cachetools import LRUCache, cached
from PIL import Image

from lookdown.core.errors import LookdownError
from lookdown.core.progress import Progress, quiet
from lookdown.imagery import open_picture
from lookdown.imagery.georeference import Georeference
from lookdown.imagery.picture import Window
from lookdown.perceive.alignment.layout import Layout
from lookdown.perceive.alignment.neighbours import Pair, in_one_sweep, most_alike
from lookdown.perceive.alignment.places import Shot
from lookdown.perceive.alignment.ties import SIDE, Keypoints, Tie, tie
from lookdown.store.file_versions import picture_stamp
from lookdown.store.resume import SavedResults, digest

_KEYPOINTS_KEPT = 1000
"""Of so many pictures, at 200 kB each."""
_METHOD = 1
"""Raise it when ties are found in another way, so that the saved ones are not used."""


@dataclass(frozen=True)
class _File:
    path: str
    stamp: str


def align(images: Sequence[str], progress: Progress = quiet) -> Layout:
    """A picture that cannot be read has no position and no tie."""
    return _aligned(tuple(map(_file, images)), progress)


def aligned_places(images: Sequence[str], progress: Progress = quiet) -> dict[str, Georeference]:
    """Of the photos that the pixels of others help to place."""
    layout = align(images, progress)
    tied = {one for pair in layout.ties for one in pair}
    return {images[one]: place for one in tied if (place := layout.places[one].georeference)}


def shot_of(image: str) -> Shot:
    return _shot(_file(image))


def _file(image: str) -> _File:
    return _File(image, picture_stamp(Path(image)))


@cached(LRUCache(2), key=lambda files, _: files, condition=threading.Condition())
def _aligned(files: tuple[_File, ...], progress: Progress) -> Layout:
    shots, saved = [_shot(file) for file in files], SavedResults("ties", "aligned")

    @lru_cache(_KEYPOINTS_KEPT)
    def keypoints(number: int) -> Keypoints:
        window = Window(Image.new("RGB", (8, 8)), None)
        with suppress(LookdownError), open_picture(files[number].path) as picture:
            window = picture.read(side=SIDE)
        return Keypoints.of(window, shots[number].size)

    def find_ties(pairs: set[Pair]) -> dict[Pair, Tie]:
        ties = {}
        for done, (first, second) in enumerate(in_one_sweep(pairs, len(files)), 1):
            if (
                stored := saved.get(key := digest(_METHOD, files[first].stamp, files[second].stamp), bytes)
            ) is None:
                found = tie(keypoints(first), keypoints(second))
                saved.save(key, stored := found.to_bytes() if found else b"")
            if stored:
                ties[first, second] = Tie.from_bytes(stored)
            progress("Aligning", done, len(pairs))
        return ties

    photos = [number for number, shot in enumerate(shots) if not shot.is_map]
    likely = set(pairwise(photos))  # taken one after the other, whatever their tags say
    if unplaced := [number for number in photos if not shots[number].position]:
        if (alike := saved.get(key := digest(_METHOD, files), set[Pair])) is None:
            saved.save(key, alike := most_alike(photos, unplaced, keypoints))
        likely |= alike
    return Layout.of(shots, likely, find_ties)


@lru_cache(maxsize=20_000)
def _shot(file: _File) -> Shot:
    with suppress(LookdownError), open_picture(file.path) as picture:
        return Shot.of(picture)
    return Shot((1, 1), is_map=True)
