"""Trains the starter detector's layers on the crops that crops.py saved.

python training/detector/fit.py CACHE OUT.safetensors --steps 4000 [--leave-out SOURCE...] [--start WEIGHTS]
"""

import argparse
import random
import time
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from sklearn.cluster import MiniBatchKMeans
from targets import FEATURE_STEP
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, dropout, normalize
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn
from torchvision.ops import generalized_box_iou_loss

from lookdown.models.detectors.starter_network import StarterNetwork
from lookdown.models.runtime.hardware import choose_hardware
from lookdown.models.runtime.kernels import keep_freed_memory
from lookdown.models.runtime.mixed_precision import mixed_precision, product_precision
from lookdown.train.engine.muon import Muon

BATCH, WARM_UP = 6, 60


def batch_of(paths: list[Path]) -> dict[str, Tensor]:
    crops = [dict(np.load(path)) for path in paths]
    batch = {key: np.stack([crop[key] for crop in crops]) for key in crops[0]}
    batch["known"] = np.unpackbits(batch["known"], axis=1)
    return {key: torch.from_numpy(values) for key, values in batch.items()}


def loss_of(logits: Tensor, boxes: Tensor, batch: dict[str, Tensor]) -> Tensor:
    """The quality focal loss on the hills, and generalised IoU on the boxes."""
    weights, box_weights = batch["weights"].float().unbind(-1)
    # Nearly all cells are plainly empty, and cost time for nothing.
    cells = ((batch["known"] > 0) & ((logits > -3.9) | (batch["heat"] > 0))).nonzero(as_tuple=True)
    logits, heat = logits[cells], batch["heat"][cells] / 255
    misfit = binary_cross_entropy_with_logits(logits, heat, reduction="none") * (logits.sigmoid() - heat) ** 2
    objects = (batch["heat"][..., -1] == 255).sum((1, 2))
    share = (objects + 6.0) ** -0.5  # a crowded crop counts for more, but not in proportion
    near = box_weights > 0
    boxed = generalized_box_iou_loss(boxes[near], batch["boxes"][near].float())
    box_weights = (box_weights * share[:, None, None])[near]
    return ((misfit * weights[cells[:3]] * share[cells[0]]).sum() + 4 * (boxed * box_weights).sum()) / BATCH


def prototypes_of(paths: list[Path], count: int, width: int) -> Tensor:
    draw = np.random.default_rng(0)
    crops = (np.load(path)["features"][..., -width:].reshape(-1, width) for path in draw.choice(paths, 1200))
    features = normalize(
        torch.from_numpy(np.concatenate([draw.choice(one, 24) for one in crops])).float(), dim=1
    )
    groups = MiniBatchKMeans(count, n_init=1, max_iter=8, batch_size=4096, random_state=0).fit(
        features.numpy()
    )
    return normalize(torch.from_numpy(groups.cluster_centers_), dim=1)


def main(cache: Path, out: Path, steps: int, rate: float, leave_out: list[str], start: Path | None) -> None:
    torch.manual_seed(0)
    keep_freed_memory()
    paths = [
        one for one in sorted(cache.iterdir()) if set(leave_out).isdisjoint(one.name.split(".")[0].split("+"))
    ]
    network, hardware, draw, waiting = StarterNetwork(), choose_hardware(), random.Random(steps), []
    if start:
        network.load_state_dict(load_file(start))
    network.prototypes.copy_(prototypes_of(paths, *network.prototypes.shape))
    average = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(0.99), use_buffers=True)
    matrices = [one for name, one in network.named_parameters() if one.ndim > 1 and "output" not in name]
    optimizer = Muon([*network.parameters()], matrices, rate, product_precision(hardware))
    began, total = time.monotonic(), 0.0
    for step in range(1, steps + 1):
        for group in optimizer.param_groups:
            group["lr"] = rate * min(step / WARM_UP, 1, 0.03 + 1.5 * (1 - step / steps))
        if len(waiting) < BATCH:
            waiting = draw.sample(paths, len(paths))
        batch = batch_of([waiting.pop() for _ in range(BATCH)])
        features = batch["features"] * dropout(
            torch.full((BATCH, 1, 1, batch["features"].shape[-1]), FEATURE_STEP), 0.15
        )
        with mixed_precision(hardware):
            logits, boxes = network(batch["pixels"].float(), features)
        loss = loss_of(logits, boxes, batch)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 20)
        optimizer.step()
        optimizer.zero_grad()
        if step % 3 == 0:
            average.update_parameters(network)
        total += loss.item()
        if step % 100 == 0 or step == steps:
            print(f"{step} steps, {time.monotonic() - began:.0f} s: loss {total / 100:.2f}", flush=True)
            weights, total = average.module.state_dict(), 0.0
            save_file(
                {key: (one.half() if one.ndim > 1 else one).contiguous() for key, one in weights.items()}, out
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cache", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--steps", type=int, default=4000)
    parser.add_argument("--rate", type=float, default=3e-3)
    parser.add_argument("--leave-out", nargs="*", default=[])
    parser.add_argument("--start", type=Path)
    main(**vars(parser.parse_args()))
