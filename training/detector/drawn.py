"""Drawn people, ships, tanks and sports grounds, of which the real pictures have too few."""

import colorsys
from random import Random

import numpy as np
import shapely
from PIL import Image, ImageDraw, ImageFilter
from shapely import affinity

_FINER = 4
Colour = tuple[int, int, int]


def _colour(draw: Random, vivid: float) -> Colour:
    saturation = draw.uniform(0.3, 0.85) if draw.random() < vivid else draw.uniform(0, 0.2)
    hue = draw.choice([0, 0.03, 0.6, draw.random()])
    red, green, blue = colorsys.hsv_to_rgb(hue, saturation, draw.uniform(0.08, 0.95))
    return round(red * 255), round(green * 255), round(blue * 255)


def paste(image: Image.Image, parts: list[tuple[shapely.Polygon, tuple[int, ...]]], draw: Random) -> None:
    x1, y1, x2, y2 = map(round, np.add(shapely.total_bounds([part for part, _ in parts]), (-2, -2, 2, 2)))
    sprite = Image.new("RGBA", ((x2 - x1) * _FINER, (y2 - y1) * _FINER))
    pen = ImageDraw.Draw(sprite)
    for part, colour in parts:
        pen.polygon(((shapely.get_coordinates(part) - (x1, y1)) * _FINER).ravel().tolist(), fill=colour)
    small = sprite.convert("RGBa").filter(ImageFilter.GaussianBlur(draw.uniform(1, 2.6))).reduce(_FINER)
    pixels = np.array(small.convert("RGBA"), dtype=float)
    pixels[..., :3] *= np.random.default_rng(draw.getrandbits(32)).normal(1, 0.08, (*pixels.shape[:2], 1))
    small = Image.fromarray(pixels.clip(0, 255).astype(np.uint8))
    image.paste(small, (x1, y1), small)


def person(
    image: Image.Image,
    x: float,
    y: float,
    height: float,
    squash: float,
    sun: tuple[float, float],
    draw: Random,
) -> shapely.Polygon:
    """`squash` is 1 from the side and small from above. `sun` is the shadow of a thing of height 1."""

    def limb(x1: float, y1: float, x2: float, y2: float, width: float) -> shapely.Polygon:
        return shapely.LineString([(x1, -y1 * squash), (x2, -y2 * squash - 1e-3)]).buffer(width, 3)

    stride, swing, broad = draw.uniform(0, 0.14), draw.uniform(0.1, 0.19), draw.uniform(0.085, 0.13)
    top, legs = _colour(draw, 0.5), tuple(round(v * draw.choice([0.3, 0.6, 1])) for v in _colour(draw, 0.3))
    skin = tuple(round(v * tone) for tone in [draw.uniform(0.4, 1)] for v in (225, 180, 155))
    arms, hair = draw.choice([top, skin]), draw.choice([(25, 22, 22), (25, 22, 22), (70, 50, 35), top])
    body = [
        *((limb(side * 0.04, 0.48, side * stride, draw.uniform(0, 0.12), 0.05), legs) for side in (-1, 1)),
        *((limb(side * broad, 0.77, side * swing, 0.48, 0.035), arms) for side in (-1, 1)),
        (limb(0, 0.55, 0, 0.72, broad), top),
        (limb(0, 0.89, 0, 0.89, 0.06), skin),
        (limb(0, 0.93, 0, 0.93, 0.065), hair),
    ]
    lean = np.radians(draw.gauss(0, 5 if squash > 0.45 else 60))
    cos, sin = height * np.cos(lean), height * np.sin(lean)
    parts = [(affinity.affine_transform(part, [cos, -sin, sin, cos, x, y]), colour) for part, colour in body]
    shadow = shapely.LineString([(x, y), (x + sun[0] * height, y + sun[1] * height + 0.1)]).buffer(
        height / 11
    )
    paste(image, [(shadow, (8, 10, 20, draw.randint(40, 150))), *parts], draw)
    return shapely.union_all([part for part, _ in parts]).convex_hull


def clutter(
    image: Image.Image, x: float, y: float, side: float, sun: tuple[float, float], style: int
) -> None:
    """A stone, bin, post or glint: small and distinct like a person, and drawn in the same way."""
    draw, own = Random(style), np.random.default_rng(round(x * y))
    colour = draw.choice([_colour(draw, 0.6), _colour(draw, 0), (245, 245, 235), (25, 25, 28)])
    half = side * own.uniform(0.25, 0.6, 2) * (draw.choice([1, 1, 0.4]), 1)
    shape = draw.choice(
        [shapely.box(*-half, *half), shapely.multipoints(own.normal(0, half / 1.5, (7, 2))).convex_hull]
    )
    shape = affinity.translate(affinity.rotate(shape, own.uniform(0, 180) * draw.choice([0, 1])), x, y)
    shadow = (shape | affinity.translate(shape, sun[0] * side, sun[1] * side)).convex_hull
    top = affinity.scale(shape, 0.7, 0.5), tuple(round(value * draw.uniform(0.6, 1)) for value in colour)
    paste(image, [(shadow, (8, 10, 20, draw.choice([0, 90, 150]))), (shape, colour), top], draw)


def hull(x: float, y: float, length: float, draw: Random) -> tuple[shapely.Polygon, list[float]]:
    """The outline of a ship, and the matrix that places its parts."""
    beam, angle = length / draw.uniform(3.2, 7.5), draw.uniform(0, 2 * np.pi)
    cos, sin, bow = np.cos(angle), np.sin(angle), draw.uniform(0.15, 0.45)
    placing = [length * cos, -beam * sin, length * sin, beam * cos, x, y]
    side = [(-0.5, draw.uniform(0.25, 0.5)), (-0.42, 0.5), (bow, 0.5), ((bow + 0.5) / 2, 0.38), (0.5, 0.06)]
    outline = shapely.Polygon(side + [(along, -across) for along, across in side[::-1]])
    return affinity.affine_transform(outline, placing), placing


def ship(image: Image.Image, outline: shapely.Polygon, placing: list[float], draw: Random) -> None:
    def part(x1: float, x2: float, half: float, at: float = 0) -> shapely.Polygon:
        return affinity.affine_transform(shapely.box(x1, at - half, x2, at + half), placing)

    beam, deck, cargo = np.hypot(placing[1], placing[3]), _colour(draw, 0.5), _colour(draw, 0.4)
    sun, dark = (draw.uniform(-0.2, 0.2) * beam, draw.uniform(-0.2, 0.2) * beam), (12, 16, 24)
    parts: list[tuple[shapely.Polygon, tuple[int, ...]]] = []
    if draw.random() < 0.2:
        parts.append((part(-draw.uniform(0.8, 1.6), -0.4, 0.35), (230, 240, 245, draw.randint(25, 110))))
    parts += [(affinity.translate(outline, *sun), (*dark, 170)), (outline, _colour(draw, 0.2))]
    parts.append((affinity.scale(outline, 0.93, 0.93), deck))
    holds, mixed = draw.choice([1, 2, 4, 5, 7, 9]), draw.random() < 0.25
    for start in np.linspace(-0.27, 0.3, holds, endpoint=False):
        hold = part(start, start + 0.47 / holds, draw.uniform(0.28, 0.34))
        parts += [
            (affinity.translate(hold, sun[0] / 3, sun[1] / 3), dark),
            (hold, _colour(draw, 0.7) if mixed else cargo),
        ]
    for _ in range(draw.randint(3, 14)):
        start = draw.uniform(-0.48, 0.4)
        parts.append(
            (part(start, start + draw.uniform(0.01, 0.05), 0.07, draw.uniform(-0.3, 0.3)), _colour(draw, 0.1))
        )
    start, white = draw.choice([-0.43, -0.43, -0.1]), (draw.randint(170, 250),) * 3
    bridge = part(start, start + draw.uniform(0.06, 0.2), draw.uniform(0.3, 0.48))
    paste(image, [*parts, (affinity.translate(bridge, *sun), (*dark, 230)), (bridge, white)], draw)


def _lines(colour: Colour, width: float, *shapes: shapely.Geometry) -> list[tuple[shapely.Polygon, Colour]]:
    paths = [shapely.get_coordinates(shape) for shape in shapes]
    pieces = [shapely.LineString(path[n : n + 2]) for path in paths for n in range(len(path) - 1)]
    return [(piece.buffer(width / 2, 1), colour) for piece in pieces]


def _halves(shape: shapely.Geometry) -> list[shapely.Geometry]:
    return [shape, affinity.scale(shape, -1, 1, origin=(0, 0))]


def _shade(draw: Random, *choices: Colour) -> Colour:
    light = draw.uniform(0.75, 1.2)
    return tuple(min(255, round(value * light + draw.uniform(0, 14))) for value in draw.choice(choices))


def markings(name: str, draw: Random) -> tuple[list[tuple[str, shapely.Polygon]], list[tuple]]:
    """The outlines and the painted parts of a court, pitch or track, in metres about its centre."""
    grass, paved = (
        [(70, 105, 55), (105, 115, 70), (50, 115, 75), (140, 130, 95)],
        [(95, 95, 98), (160, 158, 150)],
    )
    painted, white = [(65, 110, 85), (150, 75, 65), (60, 95, 140), *paved], (draw.randint(175, 250),) * 3
    centre = shapely.Point(0, 0)
    if name == "basketball court":
        court, key = shapely.box(-14, -7.5, 14, 7.5), shapely.box(8.2, -2.4, 14, 2.4)
        arc, surface = shapely.Point(12.6, 0).buffer(6.6, 5) & court, _shade(draw, *painted)
        keys = [*_halves(key), *_halves(shapely.Point(8.2, 0).buffer(1.8, 3)), centre.buffer(1.8, 3)]
        inlay = draw.choice([surface, _shade(draw, *painted)])
        parts = [(shapely.box(-16, -9, 16, 9), draw.choice([surface, inlay])), (court, surface)]
        parts += [(one, inlay) for one in keys]
        middle = shapely.LineString([(0, -7.5), (0, 7.5)])
        return [(name, court)], parts + _lines(
            white, draw.uniform(0.12, 0.3), court, middle, *keys, *_halves(arc)
        )
    if name == "tennis court":
        court, surface = shapely.box(-11.9, -5.5, 11.9, 5.5), _shade(draw, *painted[:4])
        boxes = [
            shapely.box(-11.9, -4.1, 11.9, 4.1),
            *_halves(shapely.box(0, 0, 6.4, 4.1)),
            shapely.box(-6.4, -4.1, 6.4, 0),
        ]
        parts = [(shapely.box(-18, -9, 18, 9), _shade(draw, *painted[:2], surface)), (court, surface)]
        net = _lines((40, 40, 40), 0.25, shapely.LineString([(0, -6), (0, 6)]))
        return [(name, court)], parts + _lines(white, draw.uniform(0.1, 0.25), court, *boxes) + net
    pitch, turf = shapely.box(-50, -31, 50, 31), _shade(draw, *grass)
    parts, outlines = [(pitch.buffer(3, join_style="mitre"), turf)], [("sports field", pitch)]
    if name == "running track":
        straight, lanes = shapely.LineString([(-42, 0), (42, 0)]), draw.uniform(7, 11)
        surface = _shade(draw, (155, 80, 65), (155, 80, 65), (175, 150, 120), (75, 75, 78), (165, 110, 95))
        outlines.append((name, straight.buffer(37 + lanes, 8)))
        parts = [
            (outlines[-1][1], surface),
            (straight.buffer(37, 8), draw.choice([turf, turf, surface])),
            *parts,
        ]
        parts += _lines(white, 0.12, *(straight.buffer(37 + lane, 8) for lane in np.arange(0, lanes, 1.3)))
    if draw.random() < 0.35:
        lines = [shapely.box(start, -25, start + 4.6, 25) for start in np.arange(-46, 46, 4.6)]
    else:
        lines = [
            *_halves(shapely.box(0, -31, 50, 31)),
            centre.buffer(9, 4),
            *_halves(shapely.box(34, -20, 50, 20)),
        ]
    return outlines, parts + _lines(white, draw.uniform(0.15, 0.6), *lines)


def tank(image: Image.Image, x: float, y: float, radius: float, style: int) -> shapely.Polygon:
    """Tanks of one `style` look alike."""
    draw = Random(style)
    roof, light = (
        shapely.Point(x, y).buffer(radius, 8),
        draw.choice([draw.randint(200, 250), draw.randint(110, 230)]),
    )
    sun = [draw.uniform(-0.7, 0.7) * radius for _ in "xy"]
    parts = [((roof | affinity.translate(roof, *sun)).convex_hull, (15, 18, 28, draw.randint(130, 230)))]
    parts.append((roof, (light, light, light - draw.randint(0, 20))))
    if draw.random() < 0.35:  # a floating roof, shaded by its wall
        inner, grey = roof.buffer(-radius / 12), draw.randint(90, 220)
        parts += [
            (inner, (35, 38, 48)),
            (inner & affinity.translate(inner, sun[0] / 3, sun[1] / 3), (grey,) * 3),
        ]
    elif draw.random() < 0.5:
        parts.append((roof & affinity.translate(roof, sun[0], sun[1]), (light - draw.randint(5, 30),) * 3))
    paste(image, [*parts, (roof.centroid.buffer(radius / 14), (light - draw.randint(0, 70),) * 3)], draw)
    return roof
