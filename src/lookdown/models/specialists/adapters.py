"""Bottleneck adapters, injected in one way beside the attention and the MLP of every transformer layer."""

from typing import Any

from torch import Tensor, nn

WIDTH = 64

# For each kind of layer: the first and the last linear layer of each of its sublayers.
_MLP, _BERT_MLP = ("mlp.fc1", "mlp.fc2"), ("intermediate.dense", "output.dense")
_SUBLAYERS = {
    "CLIPEncoderLayer": [("self_attn.q_proj", "self_attn.out_proj"), _MLP],
    "BlipEncoderLayer": [("self_attn.qkv", "self_attn.projection"), _MLP],
    "BlipTextLayer": [
        ("attention.self.query", "attention.output.dense"),
        ("crossattention.self.query", "crossattention.output.dense"),
        _BERT_MLP,
    ],
    "FlavaLayer": [("attention.attention.query", "attention.output.dense"), _BERT_MLP],
}


class Adapter(nn.Module):
    """Adds up(GELU(down(input))) to a sublayer's output.

    It has no skip of its own: the layer adds its input already, and twice would wreck the base model.
    """

    def __init__(self, size: int, width: int) -> None:
        super().__init__()
        self.down, self.up = nn.Linear(size, width), nn.Linear(width, size)
        nn.init.zeros_(self.up.weight)
        nn.init.zeros_(self.up.bias)
        self._waiting: list[Tensor] = []

    def forward(self, inputs: Tensor) -> Tensor:
        return self.up(nn.functional.gelu(self.down(inputs)))

    def attach(self, first: nn.Module, last: nn.Module) -> None:
        first.register_forward_pre_hook(self._note_input)
        last.register_forward_hook(self._add_to_output)

    def _note_input(self, _: nn.Module, arguments: tuple[Tensor, ...]) -> None:
        self._waiting[:] = arguments[:1]

    def _add_to_output(self, _: nn.Module, __: Any, output: Tensor) -> Tensor:
        return output + self(self._waiting.pop())


def inject(backbone: nn.Module, width: int = WIDTH) -> nn.ModuleDict:
    """The adapters, by the name of the place where each one works."""
    adapters = nn.ModuleDict()
    for name, layer in backbone.named_modules():
        for first, last in _SUBLAYERS.get(type(layer).__name__, ()):
            size = next(m for m in layer.modules() if isinstance(m, nn.LayerNorm)).normalized_shape[0]
            adapter = adapters[f"{name}.{last}".replace(".", "_")] = Adapter(size, width)
            adapter.attach(layer.get_submodule(first), layer.get_submodule(last))
    return adapters
