import os
from dataclasses import dataclass

import torch

from lookdown.core.errors import LookdownError

PRECISIONS = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}
# A Mac swaps before it reports that memory has run out, so halving would come too late there.
_WIDTHS = {"cpu": 1, "mps": 2, "cuda": 8}


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    dtype: torch.dtype

    @property
    def on_cpu(self) -> bool:
        return self.device.type == "cpu"


def choose_device() -> torch.device:
    """The best that is present, unless the user has chosen."""
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    usable = [name for name in present if present[name]]
    launched_on_cpu = os.environ.get("ACCELERATE_USE_CPU", "").lower() == "true"
    name = os.environ.get("LOOKDOWN_DEVICE") or ("cpu" if launched_on_cpu else usable[0])
    if name not in usable:
        raise LookdownError(f"LOOKDOWN_DEVICE={name}: on this machine, choose from {', '.join(usable)}")
    return torch.device(name)


def choose_hardware(precision: str | None = None) -> Hardware:
    """The best device present, and the fastest precision that it has instructions for."""
    precision = precision or os.environ.get("LOOKDOWN_PRECISION")
    if precision and precision not in PRECISIONS:
        raise LookdownError(f"unknown precision {precision!r}: choose from {', '.join(PRECISIONS)}")
    device = choose_device()
    if device.type == "cuda":
        best = "bfloat16" if torch.cuda.is_bf16_supported(False) else "float16"
    elif device.type == "mps":
        best = "float16"
    else:
        best = "bfloat16" if cpu_has_bfloat16() else "float32"
    return Hardware(device, PRECISIONS[precision or best])


def at_once(on_a_processor: int) -> int:
    """How much to give the device in one pass. A GPU would mostly wait at a processor's sizes."""
    return on_a_processor * _WIDTHS[choose_device().type]


def cpu_has_bfloat16() -> bool:
    # Without these instructions bfloat16 is emulated, several times slower than float32.
    features = torch.cpu.get_capabilities()
    native = features.get("avx512_bf16") or features.get("amx_bf16")
    return (
        bool(native) and torch.backends.mkldnn.is_available() and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    )
