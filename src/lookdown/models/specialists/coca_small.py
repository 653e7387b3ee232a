"""A small CoCa on a frozen image tower. Its tokens are the words of its questions, and whole answers."""

from collections.abc import Sequence

import msgspec
import torch
from open_clip import CoCa
from PIL import Image
from torch import Tensor, nn

from lookdown.language.keywords import MOST_WORDS, TrainedWords
from lookdown.models.runtime.hardware import Hardware
from lookdown.models.specialists.coca_network import CocaNetwork, Tokens
from lookdown.models.specialists.head_network import LAYOUT_COMPONENTS, Projection
from lookdown.models.specialists.two_scale_encoder import Features, TwoScaleEncoder

_START, _ASK, _FIRST_WORD = 1, 2, 3


class SmallShape(msgspec.Struct, tag="small"):
    tower: str
    content_size: int
    layout_size: int
    components: int
    width: int = 64
    heads: int = 4
    text_layers: int = 2
    decoder_layers: int = 1
    image_tokens: int = 4


class _Pooler(nn.Module):
    """Stands where CoCa's image encoder does. The layout has a token of its own, for questions to ignore."""

    def __init__(self, shape: SmallShape) -> None:
        super().__init__()
        self._sizes = [shape.components, 2 * LAYOUT_COMPONENTS]
        self.content = nn.Linear(shape.components, shape.image_tokens * shape.width)
        self.layout = nn.Linear(2 * LAYOUT_COMPONENTS, shape.width)
        self.places = nn.Parameter(torch.randn(shape.image_tokens + 1, shape.width))
        self.contrasted = nn.Linear(shape.components, shape.width)

    def forward(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        content, layout = pictures.split(self._sizes, dim=-1)
        tokens = torch.cat([self.content(content), self.layout(layout)], dim=-1)
        return self.contrasted(content), tokens.unflatten(-1, self.places.shape) + self.places


class SmallCoca(CocaNetwork):
    def __init__(
        self,
        shape: SmallShape,
        words: Sequence[str],
        answers: int,
        tower: TwoScaleEncoder,
        hardware: Hardware,
    ) -> None:
        # Answers have the highest numbers, and open_clip takes a text's vector at its highest token.
        first_answer = _FIRST_WORD + len(words)
        sizes = {"width": shape.width, "heads": shape.heads, "context_length": MOST_WORDS + 3}
        sizes["vocab_size"] = first_answer + answers
        coca = CoCa(
            shape.width,
            multimodal_cfg=sizes | {"layers": shape.decoder_layers},
            text_cfg=sizes | {"layers": shape.text_layers, "output_tokens": True},
            vision_cfg={"layers": 0, "width": 64, "image_size": 16},
        )
        coca.visual = _Pooler(shape)
        super().__init__(coca, [(first_answer + number,) for number in range(answers)], hardware)
        self.tower, self.input_side = tower, tower.input_side
        self.content = Projection(shape.content_size, shape.components)
        self.layout = Projection(shape.layout_size, LAYOUT_COMPONENTS)
        self._words = TrainedWords(words)
        self._numbers = {word: number for number, word in enumerate(words, _FIRST_WORD)}

    def projected(self, features: Features) -> Tensor:
        return torch.cat([self.content(features.content), self.layout(features.layout).flatten(-2)], dim=-1)

    def picture(self, image: Image.Image) -> Tensor:
        return self.projected(self.tower.features(image))

    def prompt(self, question: str) -> Tokens:
        known = (self._numbers[word] for word in self._words.read(question) if word in self._numbers)
        return (_START, *known, _ASK)
