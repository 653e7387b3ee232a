"""How well questions are understood, with a perfect detector on made-up scenes.

    python benchmarks/made_up_scenes.py benchmarks/made_up/unseen.jsonl [--show]

The scenes and the questions are model-written, by a model that had not seen the grammar. The file
named unseen was not used to improve it.
"""

import argparse
import json
import math
import re
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import rasterio
from PIL import ExifTags, Image, ImageColor, ImageDraw

from lookdown import Box, Detection, Lookdown
from lookdown.core.prompts import Reply
from lookdown.core.units import SIZES
from lookdown.models.protocols import TileResult

SCENES = json.loads((Path(__file__).parent / "made_up" / "scenes.json").read_text())
LABELS = "car,truck,bus,motorcycle,person,boat,airplane,building,tree,tent,swimming pool,cow"
PAINTS = ("red", "blue", "green", "yellow", "white", "black", "orange")


class PerfectDetector:
    name, tile_side, threshold, aerial, multi_scale = "perfect", 4096, 0.5, True, False
    labels = tuple(LABELS.split(","))

    def __init__(self, objects):
        self.found = [Detection(Box(*one["box"]), one["label"], 0.99) for one in objects]

    def detect(self, tile, labels, min_score):
        return TileResult(self.found)


class ColourReader:
    """Tells the colour in the middle of a crop. Whatever else it is asked, it is confidently of no use."""

    name, input_side = "colour reader", 1024

    def answer(self, image, prompts):
        pixel = image.getpixel((image.width // 2, image.height // 2))
        colour = min(PAINTS, key=lambda name: math.dist(pixel, ImageColor.getrgb(name)))
        chosen = [colour if colour in one.choices else next(iter(one.choices), "Seven.") for one in prompts]
        return [Reply(text, 0.9, {text: 0.9, "no": 0.1}) for text in chosen]


def painted(name, scene, folder):
    image = Image.new("RGB", (scene["width"], scene["height"]), (120, 110, 90))
    for one in scene["objects"]:
        ImageDraw.Draw(image).rectangle(one["box"], fill=one["colour"])
    path = folder / f"{name}.{ {'png': 'png', 'photo': 'jpg', 'geotiff': 'tif'}[scene['kind']] }"
    if scene["kind"] == "geotiff":
        step, turn = scene["metres_per_pixel"], rasterio.Affine.rotation(-scene["top_faces"])
        place = rasterio.Affine.translation(500_000, 6_000_000) @ turn @ rasterio.Affine.scale(step, -step)
        with rasterio.open(path, "w", "GTiff", *image.size, 3, scene["crs"], place, "uint8") as raster:
            raster.write(np.moveaxis(np.asarray(image), -1, 0))
    else:
        image.save(path, **camera_tags(scene) if scene["kind"] == "photo" else {})
    return path


def camera_tags(scene):
    tags = {"RelativeAltitude": scene["altitude_m"], "GimbalYawDegree": scene["top_faces"]}
    tags |= {"GimbalPitchDegree": -90, "GpsLatitude": scene["latitude"], "GpsLongitude": scene["longitude"]}
    tags["CalibratedFocalLength"] = scene["altitude_m"] / scene["metres_per_pixel"]
    attributes = " ".join(f'drone-dji:{name}="{value}"' for name, value in tags.items())
    xmp = (
        '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        f'<rdf:Description xmlns:drone-dji="http://www.dji.com/drone-dji/1.0/" {attributes}/>'
        "</rdf:RDF></x:xmpmeta>"
    )
    exif, base = Image.Exif(), ExifTags.Base
    size = {base.ExifImageWidth: scene["width"], base.ExifImageHeight: scene["height"]}
    exif.get_ifd(ExifTags.IFD.Exif).update({base.DateTimeOriginal: scene["taken"].replace("-", ":")} | size)
    exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSAltitude] = float(scene["elevation_m"])
    return {"exif": exif, "xmp": xmp.encode(), "quality": 100, "subsampling": 0}


def is_right(text, boxes, truth, objects):
    """By the answer's text, as a person would read it."""
    if isinstance(truth, list):
        if re.fullmatch(r"\d+ \w+(, \d+ \w+)+", text):  # each count has its name, so their order is free
            return sorted(re.findall(r"\d+", text)) == sorted(map(str, truth))
        parts = text.split("; ")
        each = (is_right(part, boxes, one, objects) for part, one in zip(parts, truth, strict=False))
        return len(parts) == len(truth) and all(each)
    if isinstance(truth, bool | str):
        return text == {True: "yes", False: "no"}.get(truth, truth)
    if isinstance(truth, dict) and "says" in truth:
        return any(words in text.lower() for words in truth["says"])
    if isinstance(truth, dict) and "boxes" in truth:
        wanted = {tuple(objects[number]["box"]) for number in truth["boxes"]}
        return wanted <= boxes and sum(map(int, re.findall(r"(\d+) at the", text))) in (0, len(wanted))
    if not (found := re.match(r"(-?[\d.]+) ?(\w*)", text)):
        return False
    if isinstance(truth, int | float):
        return math.isclose(float(found[1]), truth, rel_tol=0.005)
    return math.isclose(float(found[1]) * SIZES.get(found[2], 1), truth["value"], rel_tol=0.05)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("questions", type=Path)
    parser.add_argument(
        "--show", action="store_true", help="print each question that was not answered rightly"
    )
    arguments, totals = parser.parse_args(), Counter()
    rows = [json.loads(line) for line in arguments.questions.read_text("utf-8").splitlines()]
    with tempfile.TemporaryDirectory() as folder:
        for name, scene in SCENES.items():
            asked = [row for row in rows if row["scene"] == name]
            engine = Lookdown(ColourReader(), PerfectDetector(scene["objects"]))
            answers = engine.ask(painted(name, scene, Path(folder)), [row["question"] for row in asked])
            for row, answer in zip(asked, answers, strict=True):
                boxes = {tuple(found.box) for found in answer.boxes}
                right = is_right(answer.answer, boxes, row["truth"], scene["objects"])
                if row["kind"] == "language":  # only English is read, and the answer must say so
                    right |= "English" in (answer.note or "")
                totals.update({"right": right, "right and sure": right and not answer.unsure})
                totals["wrong and sure"] += not (right or answer.unsure)
                if arguments.show and not right:
                    print(
                        row["question"],
                        row["truth"],
                        answer.answer,
                        answer.reading,
                        answer.note if answer.unsure else "SURE",
                        sep=" | ",
                    )
    print(f"Of {len(rows)}:", ", ".join(f"{count} {name}" for name, count in totals.items()))


if __name__ == "__main__":
    main()
