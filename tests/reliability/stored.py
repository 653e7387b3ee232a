"""Unpacks the files of format version 1, and asks their models what was asked when they were stored."""

import gzip
import json
import math
import shutil
import zlib
from pathlib import Path

import numpy as np
from doubles import scene
from safetensors.numpy import save_file

from lookdown.core.prompts import Prompt
from lookdown.models.loading import load_detector, load_model

STORED = Path(__file__).with_name("version-1")
HERE = "<here>"
"""Stands for the folder in which they were made."""


def unpack(folder):
    shutil.copytree(STORED, folder, dirs_exist_ok=True)
    for path in list(folder.rglob("*.gz")):
        path.with_suffix("").write_bytes(gzip.decompress(path.read_bytes()))
    for path in folder.rglob("*.json"):
        path.write_text(path.read_text().replace(HERE, folder.resolve().as_posix()))
    for path in list(folder.rglob("tensors.txt")):
        rows = (line.split(" ", 2) for line in path.read_text().splitlines())
        tensors = {name: _seeded(name, json.loads(shape)).astype(kind) for name, kind, shape in rows}
        save_file(tensors, path.with_name("model.safetensors"), {"format": "pt"})
    return folder


def _seeded(name, shape):
    random = np.random.RandomState(zlib.crc32(name.encode()))  # whose numbers NumPy never changes
    if len(shape) > 1:
        return random.normal(0, math.prod(shape[1:] if len(shape) == 4 else shape[-1:]) ** -0.5, shape)
    return random.normal(0, 0.1, shape) if "bias" in name or "mean" in name else random.uniform(0.5, 1, shape)


def output_of(folder):
    image = scene((64, 48), red=[(8, 8, 24, 20)], blue=[(40, 24, 56, 44)])
    if folder.name == "detector":
        found = load_detector(str(folder), "float32").detect(image, ["car", "tent"], 0.01).detections
        return {f"{n} {one.label}": [*one.box, one.score] for n, one in enumerate(found[:3])}
    prompts = [Prompt("Is there a lake?", ("yes", "no")), Prompt("What land is it?", ("forest", "lake"))]
    replies = load_model(str(folder), "float32").answer(image, prompts)
    return {one.text: list(reply.probabilities.values()) for one, reply in zip(prompts, replies, strict=True)}
