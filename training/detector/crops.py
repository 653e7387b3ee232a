"""Cuts training crops at every scale and turn, encodes them once, and saves them with their targets.

python training/detector/crops.py DATA CACHE KIND COUNT
"""

import argparse
import io
import math
from collections import defaultdict
from dataclasses import dataclass, field
from functools import partial
from itertools import product
from pathlib import Path
from random import Random

import drawn
import numpy as np
import shapely
import sources
import torch
from PIL import Image, ImageEnhance, ImageFilter, ImageOps
from shapely import affinity
from sources import Sample, pixels_of
from targets import FEATURE_STEP, SIDE, targets

from lookdown.models.detectors.starter_network import CLASSES
from lookdown.models.runtime.patch_encoder import patch_encoder

_DUBAI_WATER = (0xE2, 0xA9, 0x29)
_SIZES = {"person": (9, 45), "tree": (14, 100), "building": (14, 130), "car": (9, 90)}
"""The sides, in a crop's pixels, at which a class is shown."""


@dataclass
class Crop:
    image: Image.Image
    sources: set[str]
    shapes: list[tuple[str, shapely.Polygon]] = field(default_factory=list)
    unknown: list[tuple[str, shapely.Polygon]] = field(default_factory=list)
    sized: bool = True


def _between(draw: Random, low: float, high: float) -> float:
    return math.exp(draw.triangular(math.log(low), math.log(high)))


class Cutter:
    def __init__(self, samples: list[Sample], draw: Random) -> None:
        self._samples, self._draw = samples, draw
        self._with: dict[str, list[Sample]] = defaultdict(list)
        for sample in samples:
            for name in {name for name, _ in sample.shapes}:
                self._with[name].append(sample)
        self._small = [one for one in samples if one.is_small]

    def __call__(self, anywhere: bool) -> Crop:
        draw = self._draw
        (name,) = draw.choices([*self._with], [min(len(each), 110) ** 0.8 for each in self._with.values()])
        sample = draw.choice(self._with[name])
        shape = draw.choice([shape for one, shape in sample.shapes if one == name])
        zoom = min(max(_between(draw, *_SIZES.get(name, (11, 130))) / math.sqrt(shape.area), 0.2), 4)
        if anywhere or draw.random() < 0.15:  # so that what is seen at another scale is not mistaken
            sample, zoom = draw.choice(self._samples), _between(draw, 0.7 if anywhere else 0.25, 4)
            shape = shapely.box(*sample.window)
        x1, y1, x2, y2 = sample.window
        x, y = np.add(shape.centroid.coords[0], [draw.uniform(-0.4, 0.4) * SIDE / zoom for _ in "xy"])
        parts = [(sample, 0, 0)]
        if sample.is_small:
            reach = math.ceil(SIDE / zoom / 256 * 0.71)
            alike = [one for one in self._with[name] if one.is_small] or self._small
            for across, down in product(range(-reach, reach + 1), repeat=2):
                other = draw.choice(alike if draw.random() < 0.3 else self._small)
                parts += [(other, across * 256, down * 256)] * bool(across or down)
            margin = 0.0
        else:
            zoom = max(zoom, 0.8 * SIDE / min(x2 - x1, y2 - y1))
            margin = 0.4 * SIDE / zoom
        return self._cut(
            parts, np.clip(x, x1 + margin, x2 - margin), np.clip(y, y1 + margin, y2 - margin), zoom
        )

    def _cut(self, parts: list[tuple[Sample, int, int]], x: float, y: float, zoom: float) -> Crop:
        draw, first = self._draw, parts[0][0]
        degrees = draw.choice([0, 90, 180, 270, *(draw.uniform(0, 360) for _ in range(6))])
        angle = math.radians(draw.gauss(0, 8) if first.oblique and draw.random() < 0.75 else degrees)
        turn = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
        matrix = np.diag([draw.choice([-1, 1]), draw.uniform(0.85, 1.15)]) @ turn * zoom
        crop = Crop(Image.new("RGB", (SIDE, SIDE), draw.choice(["black", "white"])), set(), sized=first.sized)
        for sample, across, down in parts:
            shift = SIDE / 2 + matrix @ (across - x, down - y)
            placing = [*matrix.ravel(), *shift]
            if not affinity.affine_transform(shapely.box(*sample.window), placing).intersects(_FRAME):
                continue
            step = max(1, round(0.9 / zoom))
            source = pixels_of(sample.path).reduce(step, sample.window).convert("RGBA")
            back = np.linalg.inv(matrix)
            inverse = np.column_stack([back, -back @ shift - sample.window[:2]]) / step
            piece = source.transform((SIDE, SIDE), Image.AFFINE, inverse.ravel().tolist(), Image.BICUBIC)
            crop.image.paste(piece, mask=piece)
            crop.sources.add(sample.source)
            window = shapely.box(*sample.window)
            for placed, own in (crop.shapes, sample.shapes), (crop.unknown, sample.unknown):
                inside = shapely.intersection([one for _, one in own], window)
                moved = shapely.transform(inside, partial(_moved, matrix, shift))
                placed += [
                    (name, one) for (name, _), one in zip(own, moved, strict=True) if one.intersects(_FRAME)
                ]
        return crop


_FRAME = shapely.box(0, 0, SIDE, SIDE)


def _moved(matrix: np.ndarray, shift: np.ndarray, points: np.ndarray) -> np.ndarray:
    return points @ matrix.T + shift


def with_people(crop: Crop, draw: Random) -> Crop:
    height, squash = _between(draw, 12, 70), draw.uniform(0.2, 1)
    sun = draw.choice([(0, 0), (draw.uniform(-1, 1), draw.uniform(-0.7, 0.7))])
    taken = shapely.union_all([shape.buffer(0) for _, shape in crop.shapes])
    x, y = SIDE / 2, SIDE / 2
    for _ in range(draw.randint(4, 24)):
        near = draw.random() < 0.45
        x, y = (at + draw.gauss(0, 0.5 * height) if near else draw.uniform(0, SIDE) for at in (x, y))
        if not taken.intersects(shapely.Point(x, y - height * squash / 2).buffer(height / 8)):
            shape = drawn.person(crop.image, x, y, height * draw.uniform(0.85, 1.15), squash, sun, draw)
            crop.shapes.append(("person", shape))
            taken |= shape
    return crop


def with_clutter(crop: Crop, draw: Random) -> Crop:
    side, sun = _between(draw, 4, 28), (draw.uniform(-0.7, 0.7), draw.uniform(-0.7, 0.7))
    styles = [draw.getrandbits(32) for _ in range(draw.randint(1, 6))]
    for _ in range(draw.randint(5, 40)):
        drawn.clutter(
            crop.image, draw.uniform(0, SIDE), draw.uniform(0, SIDE), side, sun, draw.choice(styles)
        )
    return crop


def with_ships(data: Path, draw: Random) -> Crop:
    while True:
        path = draw.choice(sorted((data / "dubai-seg/images").iterdir()))
        picture, side = pixels_of(path), draw.uniform(150, 500)
        x, y = (draw.uniform(0, end - side) for end in picture.size)
        window = (x, y, x + side, y + side)
        mask = pixels_of(data / "dubai-seg/masks" / f"{path.stem}.png").resize(
            (SIDE, SIDE), Image.NEAREST, window
        )
        if (water := (np.array(mask) == _DUBAI_WATER).all(-1)).mean() > 0.3:
            break
    pixels = np.array(picture.resize((SIDE, SIDE), Image.BICUBIC, window), dtype=float)
    tint = draw.choice([(30, 50, 60), (60, 85, 80), (120, 110, 85), (20, 35, 70), pixels[water].mean(0)])
    pixels[water] += np.multiply(tint, draw.uniform(0.6, 1.4)) - pixels[water].mean(0)
    pixels += np.random.default_rng(draw.getrandbits(32)).normal(0, draw.uniform(0, 6), (SIDE, SIDE, 1))
    crop = Crop(Image.fromarray(pixels.clip(0, 255).astype(np.uint8)), {"dubai-seg"})
    crop.unknown = [(name, _FRAME) for name in CLASSES if name not in ("boat", "airplane", "person")]
    length = _between(draw, 25, 170)
    for _ in range(draw.randint(4, 25)):
        x, y = draw.uniform(0, SIDE), draw.uniform(0, SIDE)
        outline, placing = drawn.hull(x, y, length * draw.uniform(0.6, 1.3), draw)
        columns, rows = shapely.get_coordinates(outline).clip(0, SIDE - 1).astype(int).T
        if water[rows, columns].mean() > 0.8 and not any(outline.intersects(one) for _, one in crop.shapes):
            drawn.ship(crop.image, outline, placing, draw)
            crop.shapes.append(("boat", outline))
    return crop


def with_grounds(crop: Crop, draw: Random) -> Crop:
    """Rows of courts or tanks, or a pitch, painted over whatever was there."""
    name = draw.choice(
        [*["basketball court", "running track", "storage tank"] * 2, "sports field", "tennis court"]
    )
    is_large, style = name in ("running track", "sports field"), draw.getrandbits(32)
    scale, degrees = _between(draw, *((0.35, 1.6) if is_large else (0.8, 4))), draw.uniform(0, 180)
    rows, columns = (1, 1) if is_large else (draw.randint(1, 3), draw.randint(1, 4))
    middle, before, added = [draw.uniform(0.25, 0.75) * SIDE for _ in "xy"], np.array(crop.image, float), []
    cos, sin = scale * math.cos(math.radians(degrees)), scale * math.sin(math.radians(degrees))
    for row, column in product(np.arange(rows) - rows // 2, np.arange(columns) - columns // 2):
        along, across = (
            row * (24 if name == "storage tank" else 34),
            column * (24 if name == "storage tank" else 17.5),
        )
        x, y = middle[0] + cos * along - sin * across, middle[1] + sin * along + cos * across
        if name == "storage tank":
            added.append((name, drawn.tank(crop.image, x, y, scale * draw.choice([10, 10, 7]), style)))
            continue
        outlines, parts = drawn.markings(name, Random(style))
        place = partial(affinity.affine_transform, matrix=[cos, -sin, sin, cos, x, y])
        drawn.paste(crop.image, [(place(part), colour) for part, colour in parts], draw)
        added += [(kind, place(outline)) for kind, outline in outlines]
    pixels, noise = np.array(crop.image, float), np.random.default_rng(style)
    painted = (pixels != before).any(-1)
    wear = np.array(Image.fromarray(noise.normal(1, 0.05, (40, 40))).resize((SIDE, SIDE), Image.BICUBIC))
    crop.image = Image.fromarray(
        (pixels * np.where(painted, wear, 1)[..., None]).clip(0, 255).astype(np.uint8)
    )
    centres = (
        np.reshape([one.centroid.coords[0] for _, one in crop.shapes], (-1, 2)).clip(0, SIDE - 1).astype(int)
    )
    crop.shapes = [one for one, (x, y) in zip(crop.shapes, centres, strict=True) if not painted[y, x]] + added
    return crop


def recoloured(image: Image.Image, thermal: bool, draw: Random) -> Image.Image:
    """As another camera, light or season would show it."""
    pixels, kind = np.array(image, dtype=np.float32) / 255, draw.random()
    if kind < 0.12 and not thermal:  # colour infrared, in which plants are red
        red, green, blue = np.moveaxis(pixels, -1, 0)
        pixels = np.stack([green + 3 * (2 * green - red - blue).clip(0, 0.15), red, (green + blue) / 2], -1)
    elif kind < 0.22:
        pixels = pixels[..., draw.sample(range(3), 3)]
    gains, haze = [draw.uniform(0.88, 1.12) for _ in "rgb"], draw.choice([0, 0, draw.uniform(0, 0.3)])
    pixels = (pixels.clip(0, 1) ** _between(draw, 0.55, 1.9) * (1 if thermal else gains)) * (
        1 - haze
    ) + haze * 0.6
    image = Image.fromarray((pixels * 255 * draw.uniform(0.75, 1.15)).clip(0, 255).astype(np.uint8))
    image = ImageEnhance.Color(image).enhance(0 if kind > 0.93 else draw.uniform(0.5, 1.5))
    if thermal and kind > 0.65:
        image = ImageOps.invert(image)
    if draw.random() < 0.3:
        image = image.filter(
            draw.choice([ImageFilter.GaussianBlur(draw.uniform(0.4, 1.2)), ImageFilter.SHARPEN])
        )
    image.save(saved := io.BytesIO(), "JPEG", quality=draw.randint(45, 98))
    return Image.open(saved)


def main(data: Path, cache: Path, kind: str, count: int, seed: int) -> None:
    draw, encode = Random(f"{kind} {seed}"), patch_encoder()
    if kind in ("model-labelled", "anywhere", "grounds", "ships"):
        cut = Cutter(list(sources.model_labelled(data)), draw)
    else:
        cut = Cutter([one for one in sources.samples(data) if one.source.startswith(kind)], draw)
    cache.mkdir(parents=True, exist_ok=True)
    for number in range(count):
        crop = with_ships(data, draw) if kind == "ships" else cut(kind == "anywhere")
        crop = with_grounds(crop, draw) if kind == "grounds" else crop
        thermal = "hit-uav" in crop.sources
        if kind == "anywhere" and not thermal and draw.random() < 0.6:
            crop = with_clutter(crop, draw)
        if (
            not thermal
            and kind != "ships"
            and draw.random() < (0.3 if kind in ("minsk", "anywhere") else 0.1)
        ):
            crop = with_people(crop, draw)
        image = recoloured(crop.image, thermal, draw)
        features = (encode(image) / FEATURE_STEP).round().clamp(-127, 127).to(torch.int8).numpy()
        name = f"{'+'.join(sorted(crop.sources))}.{kind}-{seed}-{number}"
        np.savez(
            cache / name, pixels=image, features=features, **targets(crop.shapes, crop.unknown, crop.sized)
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("cache", type=Path)
    parser.add_argument(
        "kind", help="model-labelled, anywhere, grounds, ships, or the start of a source's name"
    )
    parser.add_argument("count", type=int)
    parser.add_argument("--seed", type=int, default=0)
    main(**vars(parser.parse_args()))
