"""What `lookdown train adapter` makes: a frozen CLIP, BLIP or FLAVA with adapters and a linear classifier."""

from collections.abc import Sequence
from pathlib import Path
from typing import Self

import msgspec
import torch
import transformers as hf
from PIL import Image
from torch import Tensor, nn

from lookdown.core.errors import LookdownError
from lookdown.language.keywords import TrainedWords, bare
from lookdown.models import folders
from lookdown.models.runtime.batch_halving import Halving, batches, needing_memory
from lookdown.models.runtime.hardware import Hardware, at_once
from lookdown.models.runtime.mixed_precision import mixed_precision, speed_up_frozen
from lookdown.models.runtime.normalising import Normaliser
from lookdown.models.runtime.pretrained import fetch, fetch_weights
from lookdown.models.specialists import adapters
from lookdown.models.specialists.classifier import AnswerNetwork, Classifier, Strangeness, new_words
from lookdown.models.specialists.towers import FAMILIES, Asked, Tokens, Towers

_LONGEST_QUESTION = 128
_QUESTIONS_AT_ONCE = 32
_LARGEST_SIDE = 1024


class AdapterConfig(msgspec.Struct):
    base: str
    answers: list[str]
    words: list[str]
    """Of the training questions."""
    side: int | None = None
    """None for the base's own."""
    width: int = adapters.WIDTH


class AdaptedNetwork(AnswerNetwork):
    def __init__(self, config: AdapterConfig, hardware: Hardware, training: bool = False) -> None:
        super().__init__()
        self._hardware, self.towers = hardware, _load_towers(config.base)
        self._tokenizer = fetch(hf.AutoTokenizer.from_pretrained, config.base)
        self._normalise, self._halving = Normaliser(config.base), Halving("one question")
        self.side = config.side or self.towers.side
        self.input_side = 2 * self.side  # every picture is squeezed to a square
        if self.side % self.towers.patch or self.side > _LARGEST_SIDE:
            raise LookdownError(
                f"--side {self.side}: must be a multiple of {self.towers.patch}, up to {_LARGEST_SIDE}"
            )
        for module in self.towers.modules():
            if isinstance(module, nn.LayerNorm):
                module.requires_grad_(True)
        frozen = {name: weight for name, weight in self.named_parameters() if not weight.requires_grad}
        self.frozen_parameters = sum(weight.numel() for weight in frozen.values())
        self.borrowed = {*frozen, *(f"towers.{name}" for name, _ in self.towers.named_buffers())}
        del frozen
        speed_up_frozen(self.towers, hardware, training)
        self.adapters = adapters.inject(self.towers, config.width)
        self.classifier = nn.Linear(self.towers.size, len(config.answers))
        nn.init.normal_(self.classifier.weight, std=0.005)
        self.to(hardware.device)

    def train(self, mode: bool = True) -> Self:
        """A base's dropout stays off: what it drops would depend on how a batch is split."""
        super().train(mode)
        self.towers.eval()
        return self

    def tokens(self, questions: Sequence[str]) -> list[Tokens]:
        longest = min(_LONGEST_QUESTION, self.towers.longest)
        return self._tokenizer(list(map(bare, questions)), truncation=True, max_length=longest)["input_ids"]

    def see(self, images: Sequence[Image.Image]) -> Tensor:
        with mixed_precision(self._hardware):
            return self.towers.see(self._normalise(images, self.side).to(self._hardware.device))

    def read(self, seen: Tensor, asked: Asked) -> Tensor:
        with mixed_precision(self._hardware):
            features = self.towers.read(seen, asked)
        # BLIP's features are a tenth of the usual size, which would starve the classifier's learning.
        return self.classifier(nn.functional.rms_norm(features.float(), features.shape[-1:]))

    def forward(self, images: Sequence[Image.Image], asked: Asked) -> Tensor:
        return self.read(self.see(images), asked)

    def logits(self, image: Image.Image, questions: Sequence[str]) -> Tensor:
        with needing_memory("one picture"):
            seen, tokens = self.see([image]), self.tokens(questions)
        return self._halving.run(
            lambda times: batches(tokens, at_once(_QUESTIONS_AT_ONCE) >> times),
            lambda parts: torch.cat([self.read(seen, [part]) for part in parts]).cpu(),
        )


def _load_towers(base: str) -> Towers:
    model_type = fetch(hf.AutoConfig.from_pretrained, base).model_type
    if model_type not in FAMILIES:
        raise LookdownError(f"model {base}: adapters need a CLIP, BLIP-VQA or FLAVA model, not {model_type}")
    family = FAMILIES[model_type]
    return family(fetch_weights(getattr(hf, family.model_class), base, torch.float32))


class AdaptedModel(Classifier):
    def __init__(self, name: str, config: AdapterConfig, network: AdaptedNetwork) -> None:
        super().__init__(name, config.answers, network)
        self._network, self._words = network, TrainedWords(config.words)
        self.input_side = network.input_side

    @classmethod
    def load(cls, folder: Path, hardware: Hardware) -> "AdaptedModel":
        config, weights = folders.read_config(folder, AdapterConfig), folders.read_weights(folder)
        network = AdaptedNetwork(config, hardware)
        folders.restore(network, weights, folder / folders.WEIGHTS)
        return cls(str(folder), config, network.eval())

    def logits(self, image: Image.Image, questions: Sequence[str]) -> Tensor:
        return self._network.logits(image, questions)

    def strangeness(self, question: str) -> Strangeness | None:
        return new_words(self._words.new_in(question))
