"""Made-up views of the labelled pictures: nearer and further, recoloured, flooded, and seen at a slant."""

import colorsys

import cv2
import numpy as np
from pictures import BIT, CLASSES
from PIL import Image

SIDE = 448
_CANVAS = 640
_STANDING = [CLASSES.index(name) for name in ("building", "tree", "other")]


def scene(pool, random):
    """An image, and the classes that its pixels may have."""
    pixels, allowed, kinds = _ground(pool, random)
    slanted, flooded = random.random() < 0.45, random.random() < 0.45
    standing = np.isin(kinds, _STANDING)
    water = (kinds == 0) & (allowed <= 1)
    if flooded:
        drowned = _noise(random, random.uniform(50, 250)) > random.uniform(-1.6, 0.3)
        thinned = _noise(random, random.uniform(15, 80)) > random.uniform(0, 2.5)
        water |= drowned & (~standing | thinned)
    if flooded or random.random() < 0.5:
        pixels = _with_water(pixels, water, standing & ~water, slanted, random, keep_ripples=not flooded)
        allowed[water] = BIT["water"]
    if slanted:
        pixels, allowed = _slanted(pixels, allowed, standing & ~water, random)
    return _photographed(pixels[:SIDE, :SIDE], random), allowed[:SIDE, :SIDE]


def _ground(pool, random):
    """Pictures of one pool, side by side until they fill the canvas."""
    scale = np.exp(random.uniform(np.log(0.25), np.log(1.5)))
    canvas = np.zeros((_CANVAS, _CANVAS, 5), np.uint8)
    step = int(min(_CANVAS, min(min(one.allowed.shape) * one.zoom for one in pool) * scale))
    for y in range(0, _CANVAS, step):
        for x in range(0, _CANVAS, step):
            one = pool[random.integers(len(pool))]
            side = min(*one.allowed.shape, round(step / one.zoom / scale))
            top, left = (random.integers(length - side + 1) for length in one.allowed.shape)
            part, size = np.s_[top : top + side, left : left + side], (step, step)
            smooth = cv2.INTER_AREA if step < side else cv2.INTER_CUBIC
            labels = np.dstack([one.allowed[part], one.likeliest[part]])
            piece = np.dstack(
                [
                    cv2.resize(one.pixels[part], size, interpolation=smooth),
                    cv2.resize(labels, size, interpolation=cv2.INTER_NEAREST_EXACT),
                ]
            )
            piece = np.rot90(piece, random.integers(4))[:: random.choice([-1, 1])]
            canvas[y : y + step, x : x + step] = piece[: _CANVAS - y, : _CANVAS - x]
    return canvas[..., :3].astype(np.float32), canvas[..., 3].copy(), canvas[..., 4]


def _noise(random, size, stretch=1.0):
    """Smooth, with a spread of about 1, in blobs of about `size` pixels."""
    total = np.zeros((_CANVAS, _CANVAS), np.float32)
    for finer, weight in ((1, 1), (3, 0.35), (9, 0.12)):
        counts = [min(_CANVAS, 2 + int(_CANVAS * finer / side)) for side in (size, size * stretch)]
        grid = random.standard_normal(counts, np.float32)
        total += weight * cv2.resize(grid, total.shape, interpolation=cv2.INTER_CUBIC)
    return total


def _water_colour(random):
    """Mostly mud, from grey to orange; else green or blue."""
    hue = random.normal(0.085, 0.035) if random.random() < 0.7 else random.uniform(0.12, 0.62)
    rgb = colorsys.hsv_to_rgb(hue % 1, random.uniform(0.03, 0.5), random.uniform(0.25, 0.9))
    return np.float32(rgb) * 255


def _with_water(pixels, water, standing, slanted, random, keep_ripples):
    colour, sky = _water_colour(random), np.float32([195, 203, 212]) * random.uniform(0.8, 1.15)
    mixed = (0.5 + 0.4 * _noise(random, 300)).clip(0, 1)[..., None] * random.uniform(0, 0.5)
    surface = colour * (1 - mixed) + _water_colour(random) * mixed
    if slanted:  # further off, it mirrors more of the sky
        shine = np.linspace(random.uniform(0, 0.9), 0, _CANVAS, dtype=np.float32)[:, None, None]
        surface = surface * (1 - shine) + sky * shine
    ripples = _noise(random, random.uniform(1.5, 6), 3) * random.choice([0.003, 0.01, 0.03])
    surface = surface * (1 + ripples + _noise(random, 60, 2) * random.uniform(0, 0.04))[..., None]
    mirrored = np.roll(standing, random.integers(3, 20), 0).astype(np.float32)
    surface *= 1 - random.uniform(0, 0.5) * cv2.GaussianBlur(mirrored, (0, 0), 1.5, sigmaY=4)[..., None]
    if keep_ripples and water.any():
        surface += pixels - np.median(pixels[water], axis=0)
    depth = cv2.GaussianBlur(water.astype(np.float32), (0, 0), random.uniform(0.6, 1.5))[..., None]
    depth *= random.uniform(0.93, 1.03)
    return pixels + (surface - pixels) * depth.clip(0, 1)


def _slanted(pixels, allowed, standing, random):
    """What stands up hides the ground behind it, and the far side shrinks into haze, or ends at the sky."""
    roofs, names = pixels.copy(), allowed.copy()
    for rise in range(1, height := random.integers(2, 14)):
        where = standing[rise:]
        np.copyto(pixels[:-rise], roofs[rise:] * (0.6 + 0.4 * rise / (height - 1)), where=where[..., None])
        np.copyto(allowed[:-rise], names[rise:], where=where)
    horizon = random.integers(20, 170) if random.random() < 0.35 else 0
    wider = random.uniform(0.1, 1.2) * _CANVAS
    depth = _CANVAS * random.uniform(1, 2.2)
    seen = np.float32([(-wider, _CANVAS - depth), (_CANVAS + wider, _CANVAS - depth), (540, 640), (100, 640)])
    view = np.float32([(0, horizon), (SIDE, horizon), (SIDE, SIDE), (0, SIDE)])
    matrix = cv2.getPerspectiveTransform(seen, view)
    twice = cv2.warpPerspective(
        pixels, np.diag([2, 2, 1]) @ matrix, (2 * SIDE,) * 2, borderMode=cv2.BORDER_WRAP
    )
    pixels = cv2.resize(twice, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    allowed = cv2.warpPerspective(
        allowed, matrix, (SIDE, SIDE), flags=cv2.INTER_NEAREST, borderMode=cv2.BORDER_WRAP
    )
    rows = np.arange(SIDE, dtype=np.float32)[:, None, None]
    haze = np.exp(-(rows - horizon).clip(0) / random.uniform(30, 200)) * random.uniform(
        0.5 * bool(horizon), 0.9
    )
    pale = np.float32([205, 212, 222]) * random.uniform(0.75, 1.15) + random.normal(0, 4, 3)
    pixels += (pale - pixels) * haze
    if horizon:
        clouds = (_noise(random, 40, 4)[:horizon, :SIDE, None] * random.uniform(0, 0.5)).clip(0, 1)
        high = (1 - rows[:horizon] / horizon) * random.uniform(0, 1) * (1 - clouds)
        pixels[:horizon] = pale + (np.float32([110, 155, 215]) - pale) * high + 25 * clouds
        allowed[:horizon] = BIT["other"]
    return pixels, allowed


def _photographed(pixels, random):
    grey = pixels.mean(-1, keepdims=True)
    pixels = grey + (pixels - grey) * random.uniform(0.6, 1.7)
    pixels = (pixels - grey.mean()) * random.uniform(0.7, 1.35) + grey.mean()
    pixels = (pixels * random.normal(1, 0.04, 3)).clip(0, 255).astype(np.float32)
    pixels = (255 * (pixels / 255) ** random.uniform(0.7, 1.3)).astype(np.uint8)
    side = round(SIDE / random.uniform(1, 2.2))  # a small picture is enlarged before it is encoded
    small = cv2.resize(pixels, (side, side), interpolation=cv2.INTER_AREA)
    packed = cv2.imencode(".jpg", small[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(55, 98))])[
        1
    ]
    return Image.fromarray(cv2.imdecode(packed, cv2.IMREAD_COLOR_RGB)).resize((SIDE, SIDE))
