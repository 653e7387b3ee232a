"""A video with its objects drawn in."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from fractions import Fraction
from pathlib import Path
from statistics import mode

import av
import numpy as np
from PIL import ImageColor

from lookdown.core.boxes import Detection
from lookdown.core.errors import LookdownError
from lookdown.core.files import OutputKind, replacing
from lookdown.imagery import Picture
from lookdown.imagery.drawing import label_colours
from lookdown.imagery.video.decoding import Video

_MARK = "Annotated by Lookdown"
_LONGEST_SIDE = 1920
_TICKS = Fraction(1, 1000)


def _is_annotated(path: Path) -> bool:
    with suppress(LookdownError):
        return Video(path).tags.get("comment") == _MARK
    return False


ANNOTATED_VIDEO = OutputKind("marked as a video that Lookdown annotated", _is_annotated)


def busiest_frame(picture: Picture, boxes: list[Detection]) -> tuple[Picture, list[Detection]]:
    """Of a video, the frame with most of the boxes, and those. Any other picture stays as it is."""
    if not (isinstance(picture, Video) and boxes):
        return picture, boxes
    time = mode(one.time or 0 for one in boxes)
    return picture.at(time), [one for one in boxes if (one.time or 0) == time]


def write_video(path: Path, video: Picture, objects: Iterable[Detection]) -> None:
    """H.264, with each object's box and id for as long as it is in view."""
    import cv2

    if not isinstance(video, Video):
        raise LookdownError(f"{path}: {video.name} is no video; end the name in .png, .jpg, .webp or .tif")
    followed = {one.id: (one, one.steps) for one in objects if one.path}
    colours, by_second = label_colours(sorted({one.label for one, _ in followed.values()})), defaultdict(list)
    for one, steps in followed.values():
        for second in np.unique(steps[:, 0].astype(int)).tolist():
            by_second[second].append((one, steps))
    scale = min(1, _LONGEST_SIDE / max(video.size))
    width, height = (max(2, round(side * scale / 2) * 2) for side in video.size)
    line, written = max(1, width // 900), -1
    with (
        replacing(path) as draft,
        av.open(str(draft.absolute()), "w", "mp4", {"movflags": "faststart"}) as out,
    ):
        out.metadata["comment"] = _MARK
        stream = out.add_stream("h264", Fraction(video.rate).limit_denominator(1001), {"preset": "veryfast"})
        codec = stream.codec_context
        codec.width, codec.height, codec.time_base = width, height, _TICKS
        for frame in (frame for frame in video.frames() if round(frame.time / _TICKS) > written):
            pixels = frame.pixels((width, height))
            for one, steps in by_second[int(frame.time)]:
                if abs(steps[:, 0] - frame.time).min() < 0.1:
                    x1, y1, x2, y2 = (
                        round(np.interp(frame.time, steps[:, 0], side) * scale) for side in steps.T[1:]
                    )
                    colour = ImageColor.getrgb(colours[one.label])
                    cv2.rectangle(pixels, (x1 - line, y1 - line), (x2 + line, y2 + line), colour, line)
                    cv2.putText(
                        pixels,
                        str(one.id),
                        (x1, y1 - 3 * line),
                        cv2.FONT_HERSHEY_SIMPLEX,
                        0.15 + 0.2 * line,
                        colour,
                    )
            drawn = av.VideoFrame.from_ndarray(pixels, "rgb24")
            drawn.pts, drawn.time_base = (written := round(frame.time / _TICKS)), _TICKS
            out.mux(stream.encode(drawn))
        out.mux(stream.encode())
