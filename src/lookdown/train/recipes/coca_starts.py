"""The two starts for a CoCa. They differ in how pictures and questions reach it, and in their defaults."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import msgspec
import numpy as np
import torch
from torch import Tensor
from torch.optim import AdamW, Optimizer

from lookdown.core.errors import LookdownError
from lookdown.core.questions import Question
from lookdown.language.keywords import in_order, telling_words
from lookdown.language.rewording import rewordings
from lookdown.models.runtime.mixed_precision import product_precision
from lookdown.models.specialists.coca import CocaConfig
from lookdown.models.specialists.coca_checkpoints import Checkpoint
from lookdown.models.specialists.coca_full import FullCoca
from lookdown.models.specialists.coca_network import CocaNetwork
from lookdown.models.specialists.coca_small import SmallCoca, SmallShape
from lookdown.models.specialists.two_scale_encoder import TwoScaleEncoder
from lookdown.train.data.picture_features import EncodedPictures, components_for, features_of
from lookdown.train.data.questions import check_pictures, read_view
from lookdown.train.engine.muon import Muon
from lookdown.train.engine.recipe import TrainingJob

Groups = list[list[Question]]
"""The questions of each picture."""
_NOISE = 0.7
_REWORDED = 0.5
"""The share of questions that are put in other words."""
_LARGEST_SIDE = 1024


class Start(ABC):
    learning_rate: ClassVar[float]
    batch: ClassVar[int]
    per_image: ClassVar[int]
    epochs: ClassVar[int]
    fewest_steps: ClassVar[int] = 1

    config: CocaConfig
    network: CocaNetwork
    frozen_parameters = 0

    @abstractmethod
    def prepare(self, train: list[Question], val: Groups) -> tuple[list[Question], Groups]:
        """Gives the questions whose pictures are ready."""

    @abstractmethod
    def optimizer(self, rate: float) -> Optimizer: ...

    @abstractmethod
    def picture(self, image: str) -> Tensor: ...

    @abstractmethod
    def varied_picture(self, image: str, may_turn: bool, random: np.random.Generator) -> Tensor: ...

    def varied_question(self, question: Question, random: np.random.Generator) -> str:
        return question.question


class FromTower(Start):
    learning_rate, batch, per_image, epochs, fewest_steps = 3e-3, 256, 2, 24, 400
    network: SmallCoca

    def __init__(self, job: TrainingJob, base: str, train: Sequence[Question], answers: list[str]) -> None:
        self._job, tower = job, TwoScaleEncoder(base, job.hardware)
        if job.settings.side:
            raise LookdownError(f"--side applies to an open_clip checkpoint, and {base} is an image tower")
        sample = features_of(tower, train[0].image)
        shape = SmallShape(base, len(sample.content), sample.layout.shape[-1], components_for(train))
        ways = [rewordings(question.question, question.task) for question in train]
        an_example_of = {id(one.frames): one for one in ways}
        wordings = [one.original for one in ways] + [w for one in an_example_of.values() for w in one.every()]
        self.config = CocaConfig(shape, answers, in_order(word for one in wordings for word in one.words))
        self.network = SmallCoca(shape, self.config.words, len(answers), tower, job.hardware)
        self.frozen_parameters = tower.parameters

    def prepare(self, train: list[Question], val: Groups) -> tuple[list[Question], Groups]:
        encoded = EncodedPictures(self._job, self.network.tower, train, val)
        encoded.fit(self.network.content, self.network.layout)
        self._pictures, self._views_of = self.network.projected(encoded.features), encoded.views_of
        return [question for question in train if question.image in self._views_of], encoded.val

    def optimizer(self, rate: float) -> Optimizer:
        weights = dict(self.network.named_parameters())
        in_blocks = [weight for name, weight in weights.items() if ".attn." in name or ".mlp." in name]
        matrices = [weight for weight in in_blocks if weight.ndim > 1]
        return Muon(list(weights.values()), matrices, rate, product_precision(self._job.hardware))

    def picture(self, image: str) -> Tensor:
        return self._pictures[self._views_of[image][0]]

    def varied_picture(self, image: str, may_turn: bool, random: np.random.Generator) -> Tensor:
        views = self._views_of[image]
        picture = self._pictures[views[random.integers(len(views)) if may_turn else 0]]
        # A few hundred pictures are soon known by heart. Noise leaves what holds for similar ones too.
        return picture + torch.from_numpy(random.normal(0, _NOISE, len(picture))).to(picture)

    def varied_question(self, question: Question, random: np.random.Generator) -> str:
        ways, (reword, pattern, wording) = rewordings(question.question, question.task), random.random(3)
        if ways.frames and reword < _REWORDED:
            return " ".join(ways.another(pattern, wording).words)
        return question.question


class FromCheckpoint(Start):
    """The rate and the epochs are Co-LLaVA's."""

    learning_rate, batch, per_image, epochs = 1e-5, 64, 4, 6

    def __init__(
        self, job: TrainingJob, base: Checkpoint, train: Sequence[Question], answers: list[str]
    ) -> None:
        self._job, shape = job, base.shape
        if side := job.settings.side:
            vision = shape.model_cfg["vision_cfg"] | {"image_size": side}
            if side % (patch := vision.get("patch_size", 16)) or side > _LARGEST_SIDE:
                raise LookdownError(f"--side {side}: must be a multiple of {patch}, up to {_LARGEST_SIDE}")
            shape = msgspec.structs.replace(shape, model_cfg=shape.model_cfg | {"vision_cfg": vision})
        words = sorted({word for question in train for word in telling_words(question.question)})
        self.config, self.network = (
            CocaConfig(shape, answers, words),
            FullCoca(shape, answers, job.hardware),
        )
        base.load_into(self.network.coca)

    def prepare(self, train: list[Question], val: Groups) -> tuple[list[Question], Groups]:
        check_pictures(self._job, [train, *val], self.network.input_side)
        return train, val

    def optimizer(self, rate: float) -> Optimizer:
        return AdamW(self.network.parameters(), rate, fused=True)

    def picture(self, image: str) -> Tensor:
        return self.network.picture(read_view(image, self.network.input_side))

    def varied_picture(self, image: str, may_turn: bool, random: np.random.Generator) -> Tensor:
        picture = self.picture(image)
        return picture.flip(-1) if may_turn and random.random() < 0.5 else picture
