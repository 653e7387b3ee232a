"""A frozen encoder's features of every picture of a run, and of turned copies too if there are few."""

from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from lookdown.core.questions import Question
from lookdown.models.specialists.head_network import Projection
from lookdown.models.specialists.two_scale_encoder import Features, TwoScaleEncoder
from lookdown.train.data.questions import read_view
from lookdown.train.engine.recipe import TrainingJob

_TURNS = (None, Image.Transpose.TRANSPOSE, Image.Transpose.ROTATE_180, Image.Transpose.TRANSVERSE)
_ENOUGH_VIEWS, _MOST_FITTED = 600, 4000
_LEAST_VALIDATED, _LEAST_TRAINED = 16, 32


class EncodedPictures:
    features: Features
    """A row for each view. Those of the validation pictures come first, in order."""
    views_of: dict[str, list[int]]
    """The rows of each picture that the budget allowed. The first is not turned."""
    val: list[list[Question]]
    """Those that the budget allowed."""

    def __init__(
        self,
        job: TrainingJob,
        encoder: TwoScaleEncoder,
        train: Sequence[Question],
        val: Sequence[list[Question]],
    ) -> None:
        images = sorted({question.image for question in train})
        images = [images[number] for number in job.random(2).permutation(len(images))]
        turns = int(np.clip(round(_ENOUGH_VIEWS / len(images)), 1, len(_TURNS)))
        views = [(group[0].image, 0) for group in val]
        views += [(image, turn) for turn in range(turns) for image in images]

        def encode() -> dict[str, Tensor]:
            order = _by_urgency(job, len(val), len(images), len(views))
            least = min(len(val), _LEAST_VALIDATED) + _LEAST_TRAINED
            found = job.mapped("Encoding pictures", lambda n: features_of(encoder, *views[n]), order, least)
            numbers, rows = torch.tensor(order[: len(found)]).sort()
            parts = zip(*(found[row] for row in rows.tolist()), strict=True)
            return dict(zip(Features._fields, map(torch.stack, parts), strict=True)) | {"views": numbers}

        cached = job.cached(encode)
        numbers = cached.pop("views", torch.arange(len(cached["content"]))).tolist()
        self.features, self.views_of = Features(**cached), {}
        self.val = [val[number] for number in numbers if number < len(val)]
        if len(self.val) < len(val):
            job.watcher.say(f"Validation is therefore on {len(self.val):,} of its {len(val):,} images.")
        for row, number in enumerate(numbers):
            self.views_of.setdefault(views[number][0], []).append(row)

    def fit(self, content: Projection, layout: Projection) -> None:
        _fit(content, self.features.content[len(self.val) :])
        _fit(layout, self.features.layout[len(self.val) :].flatten(0, 1))


def _by_urgency(job: TrainingJob, validated: int, trained: int, views: int) -> list[int]:
    """The views' numbers, so that wherever a short budget stops, both splits have their share."""
    val = (job.random(5).permutation(validated) + 1 - _LEAST_VALIDATED) / (2 * validated)
    train = (np.arange(views - validated) + 1 - _LEAST_TRAINED) / trained
    return np.argsort(np.r_[val, train], kind="stable").tolist()


def features_of(encoder: TwoScaleEncoder, image: str, turn: int = 0) -> Features:
    view, how = read_view(image, encoder.input_side), _TURNS[turn]
    return encoder.features(view if how is None else view.transpose(how))


def components_for(train: Sequence[Question]) -> int:
    return int(np.clip(len({question.image for question in train}) // 3, 32, 192))


def _fit(projection: Projection, features: Tensor) -> None:
    """Weak components stay weak, so that noise drowns them first. Together they have unit variance."""
    features = features[:_MOST_FITTED]
    spread = features.std(0, correction=0)
    spread = spread + 0.1 * spread.mean() + 1e-6
    standard = (features - features.mean(0)) / spread
    components = projection.basis.shape[1]
    axes = torch.svd_lowrank(standard, min(2 * components, *standard.shape), 4)[2][:, :components]
    projection.mean.copy_(features.mean(0))
    projection.basis[:, : axes.shape[1]] = axes / spread[:, None] / (standard @ axes).std().clamp(min=1e-6)
