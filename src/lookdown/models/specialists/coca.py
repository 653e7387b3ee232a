"""What `lookdown train coca` makes."""

from collections.abc import Sequence
from pathlib import Path

import msgspec
from PIL import Image
from torch import Tensor

from lookdown.language.keywords import TrainedWords
from lookdown.models import folders
from lookdown.models.runtime.hardware import Hardware
from lookdown.models.specialists.classifier import Classifier, Strangeness, new_words
from lookdown.models.specialists.coca_full import FullCoca, FullShape
from lookdown.models.specialists.coca_network import CocaNetwork
from lookdown.models.specialists.coca_small import SmallCoca, SmallShape
from lookdown.models.specialists.two_scale_encoder import TwoScaleEncoder


class CocaConfig(msgspec.Struct):
    shape: SmallShape | FullShape
    answers: list[str]
    words: list[str]
    """Of the training questions."""


class CocaModel(Classifier):
    def __init__(self, name: str, config: CocaConfig, network: CocaNetwork) -> None:
        super().__init__(name, config.answers, network)
        self._network, self._words = network, TrainedWords(config.words)
        self.input_side = network.input_side

    @classmethod
    def load(cls, folder: Path, hardware: Hardware) -> "CocaModel":
        config, weights = folders.read_config(folder, CocaConfig), folders.read_weights(folder)
        network: CocaNetwork
        if isinstance(shape := config.shape, FullShape):
            network = FullCoca(shape, config.answers, hardware)
        else:
            tower = TwoScaleEncoder(shape.tower, hardware)
            network = SmallCoca(shape, config.words, len(config.answers), tower, hardware)
        folders.restore(network, weights, folder / folders.WEIGHTS)
        return cls(str(folder), config, network.eval())

    def logits(self, image: Image.Image, questions: Sequence[str]) -> Tensor:
        return self._network.logits(self._network.picture(image), questions)

    def strangeness(self, question: str) -> Strangeness | None:
        return new_words(self._words.new_in(question))
