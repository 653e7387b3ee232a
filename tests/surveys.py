"""Flies a made-up camera over textured ground with cars on it."""

import av
import cv2
import numpy as np
from doubles import PAINT
from photos import drone_photo
from PIL import Image
from rasterio import Affine

from lookdown.imagery.georeference import EARTH

ORIGIN = (-92.25, 46.5)
"""Of the ground's top left corner. A pixel of it is 0.1 m."""


def ground(size, boxes=(), seed=0):
    random, (width, height) = np.random.default_rng(seed), size
    coarse = (random.uniform(-1, 1, (height // n + 1, width // n + 1, 3)).astype(np.float32) for n in (7, 20))
    pixels = (120 + 35 * sum(cv2.resize(one, size, interpolation=cv2.INTER_CUBIC) for one in coarse)).clip(
        45, 210
    )
    for x1, y1, x2, y2 in boxes:
        pixels[y1:y2, x1:x2] = PAINT["red"]
    return pixels.astype(np.uint8)


def car_park(left, top, columns, rows):
    """Cars 2.5 m apart."""
    spots = ((left + 25 * column, top + 60 * row) for column in range(columns) for row in range(rows))
    return [(x, y, x + 18, y + 45) for x, y in spots]


def view(pixels, x, y, yaw=0, size=(500, 400), zoom=1):
    """Centred on a pixel of the ground, with its top towards the bearing `yaw`."""
    to_ground = Affine.translation(x, y) @ Affine.rotation(yaw) @ Affine.scale(1 / zoom)
    to_ground @= Affine.translation(-size[0] / 2, -size[1] / 2)
    flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
    return Image.fromarray(cv2.warpAffine(pixels, np.reshape(to_ground, (3, 3))[:2], size, flags=flags))


def position(x, y):
    return EARTH.fwd(*ORIGIN, np.degrees(np.arctan2(x, -y)), np.hypot(x, y) / 10)[:2]


def fly(folder, pixels, stops, gps_error=0.0, seed=0):
    """Each stop is x, y, the heading, and the heading that the camera records; or None for no tags."""
    folder.mkdir(exist_ok=True)
    random = np.random.default_rng(seed)
    for number, (x, y, yaw, recorded) in enumerate(stops):
        path, photo = folder / f"{number:05}.jpg", view(pixels, x, y, yaw)
        longitude, latitude = position(*random.normal((x, y), 10 * gps_error))
        if recorded is None:
            photo.save(path, quality=100, subsampling=0)
        else:
            drone_photo(path, photo, latitude, longitude, GimbalYawDegree=f"{recorded + 0.01}")
    return folder


def film(path, frames, rate=10, subtitles=(), **options):
    """`subtitles` are one for each frame, and go into an .SRT beside it."""
    with av.open(str(path), "w", options={"movflags": "faststart"} | options) as out:
        stream = out.add_stream("h264", rate, {"preset": "ultrafast", "crf": "16", "g": "30"})
        for number, frame in enumerate(frames):
            if not number:
                stream.codec_context.width, stream.codec_context.height = frame.size
            out.mux(stream.encode(av.VideoFrame.from_image(frame)))
        out.mux(stream.encode())
    if subtitles:
        path.with_suffix(".SRT").write_text(srt(subtitles, rate))
    return path


def srt(texts, rate):
    times = [
        f"00:{n / rate // 60:02.0f}:{n / rate % 60:06.3f}".replace(".", ",") for n in range(len(texts) + 1)
    ]
    return "".join(f"{n + 1}\n{times[n]} --> {times[n + 1]}\n{text}\n\n" for n, text in enumerate(texts))
