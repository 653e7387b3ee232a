"""A network and its optimizer as named tensors, for a stopped run or for another process."""

from collections.abc import Mapping
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from lookdown.models import folders


def state_of(network: nn.Module, optimizer: Optimizer) -> dict[str, Tensor]:
    tensors = {f"network/{name}": tensor for name, tensor in folders.own_tensors(network).items()}
    for number, state in optimizer.state_dict()["state"].items():
        tensors |= {f"optimizer/{number}/{name}": tensor for name, tensor in state.items()}
    return tensors


def restore_state(
    network: nn.Module, optimizer: Optimizer, tensors: Mapping[str, Tensor], path: Path
) -> None:
    """`path` is what an error names."""
    folders.restore(network, _under("network/", tensors), path)
    parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
    states = {
        number: {
            # A fused optimizer needs its state laid out in memory as the parameter is.
            name: torch.empty_like(parameter).copy_(tensor)
            if name != "step" and tensor.shape == parameter.shape
            else tensor.clone()
            for name, tensor in _under(f"optimizer/{number}/", tensors).items()
        }
        for number, parameter in enumerate(parameters)
    }
    optimizer.load_state_dict(optimizer.state_dict() | {"state": states})


def _under(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}
