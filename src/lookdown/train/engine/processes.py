"""The processes that `accelerate launch` starts. They share each step; the main one decides and writes.

Every meeting is the same exchange, so a process that fails can say so wherever the others are waiting.
"""

import atexit
import os
import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed

from lookdown.core.errors import LookdownError, first_line

Value = TypeVar("Value")
_PATIENCE = timedelta(days=1)
"""For a download or a validation. A process that dies is noticed at once."""
_LOOPBACK = "127.0.0.1"


@dataclass(frozen=True)
class _Failure:
    message: str


class _StoppedElsewhereError(LookdownError):
    """The other processes need not be told."""


class Processes:
    """Without an accelerate `state`, this process alone."""

    def __init__(self, state: Any = None) -> None:
        self._state = state
        self.rank: int = state.process_index if state else 0
        self.count: int = state.num_processes if state else 1
        self.on_this_machine = int(os.environ.get("LOCAL_WORLD_SIZE", 1)) if state else 1
        self._meetings: Any = (
            distributed.new_group(backend="gloo", timeout=_PATIENCE) if self.count > 1 else None
        )

    @property
    def is_main(self) -> bool:
        return self.rank == 0

    def exchange(self, value: Value) -> list[Value]:
        """The value of each process, once all have got here."""
        if self.count == 1:
            return [value]
        values: list[Any] = [None] * self.count
        with _contact():
            distributed.all_gather_object(values, value, self._meetings)
        for one in values:
            if isinstance(one, _Failure) and not isinstance(value, _Failure):
                raise _StoppedElsewhereError(one.message)
        return values

    def from_main(self, value: Any = None) -> Any:
        """The value that the main process gives."""
        return self.exchange(value)[0]

    def main_tensors(self, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
        """Those that the main process gives, on the processor."""
        if self.count == 1:
            return tensors
        outlines = self.from_main({name: (one.shape, one.dtype) for name, one in tensors.items()})
        copies = {
            name: tensors[name].detach().cpu().contiguous()
            if self.is_main
            else torch.empty(shape, dtype=dtype)
            for name, (shape, dtype) in outlines.items()
        }
        with _contact():
            for copy in copies.values():
                distributed.broadcast(copy, 0, self._meetings)
        return copies

    def add_up(self, loss: float, weights: Sequence[Tensor]) -> float:
        """Give each weight the sum of its gradients in all processes, and return the sum of the losses."""
        if self.count == 1:
            return loss
        sizes = [weight.numel() for weight in weights]
        total = torch.zeros(sum(sizes), device=self._state.device)
        sums = [part.view(weight.shape) for part, weight in zip(total.split(sizes), weights, strict=True)]
        for part, weight in zip(sums, weights, strict=True):
            if weight.grad is not None:
                part.copy_(weight.grad)
        losses, used = zip(*self.exchange((loss, [one.grad is not None for one in weights])), strict=True)
        with _contact():
            distributed.all_reduce(total)
        for part, weight, *users in zip(sums, weights, *used, strict=True):
            if any(users):  # an optimizer passes over the others, as it would in one process
                weight.grad = torch.empty_like(weight).copy_(part)
        return sum(losses)

    @contextmanager
    def together(self) -> Iterator[None]:
        """If the block fails in one process, it fails in all."""
        try:
            yield
        except _StoppedElsewhereError:
            raise
        except Exception as error:
            known = isinstance(error, LookdownError)
            self.exchange(_Failure(str(error) if known else f"process {self.rank}: {first_line(error)}"))
            raise
        self.exchange(None)

    @contextmanager
    def alone(self) -> Iterator[None]:
        """For work that the main process does while the others wait."""
        count, self.count = self.count, 1
        try:
            yield
        finally:
            self.count = count


@contextmanager
def _contact() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise _StoppedElsewhereError(
            f"lost contact with another training process; the same command goes on ({first_line(error)})"
        ) from None


@cache
def join_processes() -> Processes:
    """This also gives each process its own GPU."""
    from accelerate import PartialState
    from accelerate.utils import get_cpu_distributed_information

    from lookdown.models.runtime.hardware import choose_device

    place = get_cpu_distributed_information()
    if place.world_size == 1:
        return Processes()
    on_cuda, options = choose_device().type == "cuda", {}
    if on_cuda and place.local_rank >= torch.cuda.device_count():
        raise LookdownError(f"more processes than GPUs: give --num_processes {torch.cuda.device_count()}")
    if place.local_world_size == place.world_size and not distributed.is_initialized():
        options = _on_loopback(place.rank, place.world_size)
    state = PartialState(cpu=not on_cuda, **options)
    atexit.register(state.destroy_process_group)
    return Processes(state)


def _on_loopback(rank: int, count: int) -> dict[str, Any]:
    """Processes on one machine need no network, and torch would let anybody on it connect."""
    for name in ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"):
        os.environ.setdefault(name, socket.if_indextoname(1))
    if os.environ.get("TORCHELASTIC_USE_AGENT_STORE") != "False":  # the launcher keeps the store
        return {}
    port = int(os.environ["MASTER_PORT"])
    listener = socket.create_server((_LOOPBACK, port)).detach() if rank == 0 else None
    store = distributed.TCPStore(_LOOPBACK, port, count, rank == 0, master_listen_fd=listener)
    return {"store": store, "rank": rank, "world_size": count}
