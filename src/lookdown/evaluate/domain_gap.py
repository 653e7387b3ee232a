"""How far sets of images lie from each other, in the features of a frozen encoder."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations_with_replacement
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from markupsafe import Markup
from sklearn.manifold import TSNE

from lookdown.core.errors import LookdownError
from lookdown.core.progress import Progress
from lookdown.evaluate.metrics.distances import cosine_similarity, frechet_distance, unit_length
from lookdown.evaluate.metrics.resampling import Floats
from lookdown.evaluate.reports import pages
from lookdown.imagery import list_pictures, open_picture
from lookdown.reporting.thumbnails import thumbnail

if TYPE_CHECKING:
    from lookdown.models.runtime.image_encoder import ImageEncoder

_FEWEST = 4
"""Two halves, each with a covariance."""
_BATCH = 16
_VIEW_SIDE = 512
_MOST_DOTS = 300
_SMALL_SAMPLE = 50


@dataclass
class ImageSet:
    folder: Path
    waiting: list[Path]
    """In random order."""
    used: list[Path] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    features: Floats = field(default_factory=lambda: np.empty((0, 0)))

    @classmethod
    def listed(cls, folder: Path, seed: int) -> "ImageSet":
        if not folder.is_dir():
            raise LookdownError(f"{folder}: not a folder")
        paths = list_pictures(folder)
        _require_enough(folder, len(paths))
        return cls(folder, [paths[n] for n in np.random.default_rng(seed).permutation(len(paths))])

    def encode(self, encoder: "ImageEncoder", count: int, progress: Progress) -> None:
        batches = []
        while self.waiting and len(self.used) < count:
            views = []
            for _ in range(min(_BATCH, len(self.waiting), count - len(self.used))):
                path = self.waiting.pop()
                try:
                    with open_picture(path) as picture:
                        views.append(picture.view(side=_VIEW_SIDE))
                    self.used.append(path)
                except LookdownError as error:
                    self.skipped.append(str(error))
            if views:
                batches.append(encoder.encode(views))
            progress(str(self.folder), len(self.used), min(count, len(self.used) + len(self.waiting)))
        _require_enough(self.folder, len(self.used))
        self.features = unit_length(np.concatenate(batches).astype(np.float64))


def _require_enough(folder: Path, count: int) -> None:
    if count < _FEWEST:
        raise LookdownError(f"{folder}: has {count} readable pictures, and a gap needs at least {_FEWEST}")


def pool_size(sets: Sequence[ImageSet], samples: int, repeats: int) -> int:
    """How many images of a folder are worth encoding: two samples, and few more than the repeats can draw."""
    size = min(len(one.waiting) for one in sets) // 2
    return min(2 * samples, max(_MOST_DOTS, size * max(repeats, 2)))


def _notes(sets: Sequence[ImageSet], size: int) -> list[str]:
    notes = [
        f"Skipped {len(one.skipped):,} unreadable, such as {one.skipped[0]}" for one in sets if one.skipped
    ]
    if size < _SMALL_SAMPLE:
        notes.append(f"Samples of {size} images overstate the distance: read it against a folder's own.")
    return notes


def measure(sets: Sequence[ImageSet], repeats: int, seed: int) -> dict[str, Any]:
    """Every pair of sets, and each set against other images of its own, which is what no gap looks like.

    Frechet distance shrinks as samples grow, so all samples have one size.
    """
    size = min(len(one.features) for one in sets) // 2
    random = np.random.default_rng(seed)
    pairs = list(combinations_with_replacement(range(len(sets)), 2))
    trials = np.empty((len(pairs), 2, repeats))
    for repeat in range(repeats):
        drawn = [random.permutation(one.features) for one in sets]
        for row, (a, b) in enumerate(pairs):
            samples = drawn[a][:size], drawn[b][size : 2 * size]
            trials[row, :, repeat] = frechet_distance(*samples), cosine_similarity(*samples)
    return {
        "sample_size": size,
        "repeats": repeats,
        "notes": _notes(sets, size),
        "folders": [
            {
                "folder": str(one.folder),
                "pictures": len(one.used) + len(one.waiting),
                "encoded": len(one.used),
                "skipped": one.skipped,
            }
            for one in sets
        ],
        "pairs": [
            {"first": str(sets[a].folder), "second": str(sets[b].folder)}
            | {
                name: {"mean": values.mean(), "deviation": values.std(ddof=1) if repeats > 1 else None}
                for name, values in zip(("frechet", "cosine"), trial, strict=True)
            }
            for (a, b), trial in sorted(
                zip(pairs, trials, strict=True), key=lambda one: one[0][0] == one[0][1]
            )
        ],
    }


def _map(sets: Sequence[ImageSet], seed: int) -> Markup:
    shown = [one.features[:_MOST_DOTS] for one in sets]
    features = np.concatenate(shown)
    # A little noise, since t-SNE divides by zero when all images are the same.
    features = features + np.random.default_rng(seed).normal(0, 1e-6, features.shape)
    points = TSNE(perplexity=min(30, (len(features) - 1) / 3), random_state=seed).fit_transform(features)
    groups = np.split(points, np.cumsum([len(part) for part in shown])[:-1])
    return pages.scatter_plot({str(one.folder): group for one, group in zip(sets, groups, strict=True)})


def render_gap(figures: dict[str, Any], sets: Sequence[ImageSet], seed: int) -> str:
    examples = [[thumbnail(path, side=320) for path in one.used[:_FEWEST]] for one in sets]
    return pages.render("gap.html", **figures, map=_map(sets, seed), examples=examples)
