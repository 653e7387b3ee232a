"""GPUs for tests: real ones where they are present, and a pretend one that is as strict about placement."""

from contextlib import contextmanager, nullcontext
from unittest.mock import Mock

import pytest
import torch
from torch import Tensor
from torch._C._functorch import get_unwrapped, is_batchedtensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

PRETEND = torch.device("mps")
_PRESENT = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
REAL = [
    pytest.param(name, marks=pytest.mark.skipif(not present, reason=f"no {name} device"))
    for name, present in _PRESENT.items()
]
ALL = ["pretend", *REAL]
_MAY_MIX = {"copy_", "__set__", "_has_compatible_shallow_copy_type"}
# Of a packed sequence: the place among the arguments of its lengths, which stay on the processor.
_LENGTHS = {"_pack_padded_sequence": 1, "_pad_packed_sequence": 1, "gru": 1}


def _is_there(tensor):
    return getattr(_unwrapped(tensor).untyped_storage(), "is_there", False)


def _unwrapped(tensor):
    return _unwrapped(get_unwrapped(tensor)) if is_batchedtensor(tensor) else tensor  # under vmap


def _tensors(nest):
    return [one for one in tree_leaves(nest) if isinstance(one, Tensor) and not one.is_mkldnn]


def _put_there(tensors):
    for tensor in tensors:
        if tensor.dtype == torch.float64:
            raise TypeError("MPS has no float64")
        _unwrapped(tensor).untyped_storage().is_there = True


class PretendGpu(TorchFunctionMode):
    """Tensors stay in the processor's memory, marked as moved. Marked and unmarked ones may not meet."""

    moves = 0

    def __torch_function__(self, function, types, arguments=(), options=None):
        name, options = getattr(function, "__name__", ""), dict(options or {})
        if name == "__get__":
            return self._attribute(function, arguments[0])
        if name in ("to", "cpu", "type_as"):
            return self._moved(name, *arguments, **options)
        given = _tensors((arguments, options))
        there = any(map(_is_there, given))
        if there:
            self._check(function, name, arguments, given)
        if options.get("device") is not None and name != "_parse_to":
            was_there, there = there, torch.device(options["device"]).type == PRETEND.type
            result = function(*arguments, **options | ({"device": "cpu"} if there else {}))
            result = result.clone() if there != was_there and any(result is one for one in given) else result
        else:
            result = function(*arguments, **options)
        if there and name not in _MAY_MIX:
            _put_there(_tensors(result[0] if name.endswith("_sequence") and name in _LENGTHS else result))
        return result

    def _attribute(self, getter, tensor):
        name, value = getattr(getter.__self__, "__name__", ""), getter(tensor)
        if not any(map(_is_there, _tensors(tensor))):
            return value
        _put_there(_tensors(value))  # such as its gradient
        return {"device": PRETEND, "is_cpu": False, "is_mps": True}.get(name, value)

    def _moved(self, name, tensor, *arguments, copy=False, **options):
        if arguments and isinstance(other := arguments[0], Tensor):
            device, dtype, layout = PRETEND if _is_there(other) else other.device, other.dtype, None
        else:
            device, dtype, _, layout = torch._C._nn._parse_to(
                *(["cpu"] if name == "cpu" else arguments), **options
            )
        there = _is_there(tensor) if device is None else device.type == PRETEND.type
        moved = tensor.to(
            tensor.device if there or device is None else device,
            dtype or tensor.dtype,
            copy=copy or there != _is_there(tensor),
            memory_format=layout or torch.preserve_format,
        )
        self.moves += there
        _put_there([moved] * there)
        return moved

    def _check(self, function, name, arguments, given):
        if name in ("numpy", "__array__") or "mkldnn" in str(function):
            raise TypeError(f"{name} needs a tensor on the processor")
        if name in ("__getitem__", "__setitem__") and _is_there(arguments[0]):
            return  # indices may be anywhere
        lengths = arguments[_LENGTHS[name]] if name in _LENGTHS else None
        if name not in _MAY_MIX and any(
            one.ndim and one is not lengths and not _is_there(one) for one in given
        ):
            raise RuntimeError(f"{name}: expected all tensors to be on the same device")


@contextmanager
def using(name):
    """Lookdown runs on this device in the block."""
    with pytest.MonkeyPatch.context() as patch, PretendGpu() if name == "pretend" else nullcontext() as gpu:
        patch.setenv("LOOKDOWN_DEVICE", PRETEND.type if gpu else name)
        patch.setattr(torch.backends.cudnn, "allow_tf32", False)
        if gpu:
            patch.setattr(torch.backends.mps, "is_available", lambda: True)
            patch.setattr(torch, "Event", Mock())  # transformers' generate waits for the device by these
        yield
    assert not gpu or gpu.moves, "nothing went to the device"


def limit_memory(module, size_of, most):
    """Make the module run out of memory on inputs above a size. Returns the sizes that it was given."""
    sizes = []

    def check(_, arguments, options):
        sizes.append(size_of(*arguments, **options))
        if sizes[-1] > most:
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")

    module.register_forward_pre_hook(check, with_kwargs=True)
    return sizes
