"""Does work again in smaller pieces when memory runs out."""

import gc
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

import torch

from lookdown.core.errors import LookdownError

Piece = TypeVar("Piece")
Result = TypeVar("Result")
_MOST_TIMES = 20
# Only CUDA has an exception of its own for it.
_SIGNS = (
    "out of memory",
    "can't allocate memory",
    "not enough memory",
    "_STATUS_ALLOC_FAILED",
    "Invalid buffer size",
)


def is_out_of_memory(error: BaseException) -> bool:
    named = isinstance(error, RuntimeError) and any(sign in str(error) for sign in _SIGNS)
    return named or isinstance(error, torch.OutOfMemoryError | MemoryError)


def _too_large(what: str, advice: str) -> LookdownError:
    return LookdownError(f"out of memory: {what} does not fit; {advice}")


@contextmanager
def needing_memory(what: str, advice: str = "try a smaller model") -> Iterator[None]:
    """Around work that cannot be split."""
    try:
        yield
    except Exception as error:
        if is_out_of_memory(error):
            raise _too_large(what, advice) from None
        raise


def batches(items: Sequence[Piece], size: int) -> list[Sequence[Piece]]:
    """Of `size` items, but at least one."""
    size = max(size, 1)
    return [items[start : start + size] for start in range(0, len(items), size)]


class Halving:
    """Remembers the size that fitted, so that later work starts from it."""

    def __init__(self, smallest: str, advice: str = "try a smaller model") -> None:
        self._smallest, self._advice, self._times = smallest, advice, 0

    def run(
        self, split: Callable[[int], Sequence[Piece]], work: Callable[[Sequence[Piece]], Result]
    ) -> Result:
        """`split(n)` gives the pieces with their size halved n times. `work` must start afresh each time."""
        failed = None
        for times in range(self._times, _MOST_TIMES):
            if len(pieces := split(times)) == failed:
                continue
            try:
                result = work(pieces)
            except Exception as error:
                if not is_out_of_memory(error):
                    raise
            else:
                self._times = times
                return result
            failed = len(pieces)
            gc.collect()  # here the exception has let go of the failed attempt's tensors
        raise _too_large(self._smallest, self._advice)
