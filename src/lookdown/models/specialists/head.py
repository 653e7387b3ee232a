"""What `lookdown train head` makes: frozen encoders of pictures and words, and a small network on top."""

import logging
from collections.abc import Sequence
from pathlib import Path

import torch
from PIL import Image
from torch import Tensor

from lookdown.language.keywords import mentions_direction
from lookdown.models import folders
from lookdown.models.runtime.hardware import Hardware
from lookdown.models.specialists.classifier import Classifier, Strangeness
from lookdown.models.specialists.head_network import HeadConfig, HeadNetwork
from lookdown.models.specialists.question_reader import QuestionReader
from lookdown.models.specialists.text_encoder import TextEncoder
from lookdown.models.specialists.two_scale_encoder import TwoScaleEncoder

_DEAF = (
    "This head was trained while its text encoder's download was unfinished, and cannot tell one word from"
    " another. Train it again."
)


def picture_rows(content: Tensor, layout: Tensor, directed: Sequence[bool]) -> Tensor:
    """A row a question. Only one that mentions a direction sees the layout, which is noise to the rest."""
    layout = layout * torch.tensor(directed, device=layout.device)[:, None]
    return torch.cat([content.expand(len(directed), -1), layout], dim=-1)


class HeadModel(Classifier):
    def __init__(
        self, name: str, config: HeadConfig, network: HeadNetwork, images: TwoScaleEncoder, text: TextEncoder
    ) -> None:
        super().__init__(name, config.answers, network)
        self._network, self._images, self._reader = network, images, QuestionReader(config, network, text)
        self.input_side = images.input_side
        # An empty tokenizer gave every word the vector of [UNK].
        vectors = network.word_vectors
        self._deaf = bool(((vectors @ vectors.T > 0.9999).float().mean(1) > 0.5).any()) and len(vectors) > 2
        if self._deaf:
            logging.getLogger(__name__).warning("note: %s: %s", name, _DEAF)

    @classmethod
    def load(cls, folder: Path, hardware: Hardware) -> "HeadModel":
        config, weights = folders.read_config(folder, HeadConfig), folders.read_weights(folder)
        network = HeadNetwork(config)
        folders.restore(network, weights, folder / folders.WEIGHTS)
        images, text = TwoScaleEncoder(config.base, hardware), TextEncoder(config.text_base)
        return cls(str(folder), config, network.eval(), images, text)

    def logits(self, image: Image.Image, questions: Sequence[str]) -> Tensor:
        content, layout = self._network.picture(self._images.features(image))
        rows = picture_rows(content, layout, [mentions_direction(question) for question in questions])
        return self._network.logits(rows, self._reader.asked(questions))

    def strangeness(self, question: str) -> Strangeness | None:
        return Strangeness(_DEAF) if self._deaf else self._reader.strangeness(question)
