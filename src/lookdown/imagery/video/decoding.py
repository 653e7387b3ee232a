"""Decodes a video as it goes."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import av
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from lookdown.core.boxes import Box
from lookdown.core.errors import LookdownError, PictureError
from lookdown.core.files import read_text
from lookdown.imagery.flight import Flight
from lookdown.imagery.photo import Photo
from lookdown.imagery.picture import Picture, Size, Unplaced, Window
from lookdown.imagery.sidecars import subtitle_files
from lookdown.imagery.video.telemetry import Telemetry, cues_of
from lookdown.language.numbers import as_time
from lookdown.language.writing import some_names

MAX_FRAME_SIDE = 8192
_MAX_SUBTITLE_BYTES = 200_000_000
_ISO_6709 = re.compile(r"([-+]\d+\.\d+)([-+]\d+\.\d+)")


@dataclass(frozen=True)
class Frame:
    time: float
    """Seconds from the start."""
    decoded: av.VideoFrame

    @property
    def size(self) -> Size:
        width, height = self.decoded.width, self.decoded.height
        return (height, width) if self._turns % 2 else (width, height)

    @property
    def _turns(self) -> int:
        return round(self.decoded.rotation / 90)

    def pixels(self, size: Size) -> NDArray[np.uint8]:
        """Upright, in RGB."""
        width, height = size[::-1] if self._turns % 2 else size
        values = self.decoded.reformat(width, height, "rgb24", interpolation="AREA").to_ndarray()
        return np.ascontiguousarray(np.rot90(values, self._turns), np.uint8)


class Video(Picture):
    """As a picture, it is its first frame."""

    is_video = True

    def __init__(self, path: Path) -> None:
        self.name, self._path = str(path), path
        self.damage: str | None = None
        """What could not be read, once `frames` has come to its end."""
        with self._opened() as (container, stream):
            self.rate = float(stream.average_rate or stream.guessed_rate or 30)
            self.duration = float(
                stream.duration * stream.time_base
                if stream.duration
                else (container.duration or 0) / av.time_base
            )
            self.tags = dict(container.metadata)
        if (first := next(self.frames(), None)) is None:
            raise PictureError(f"{path}: the video is damaged: no frame of it can be decoded")
        self.size, self._first = first.size, first

    @contextmanager
    def _opened(self) -> Iterator[tuple[Any, Any]]:
        try:
            # A fixed format and an absolute path, so that FFmpeg follows no playlist or URL.
            container = av.open(str(self._path.absolute()), format="mp4")
        except av.FFmpegError:
            cause = "the video is damaged, or was cut off before its index was written"
            raise PictureError(f"{self._path}: {cause}") from None
        with container:
            stream = next(iter(container.streams.video), None)
            if stream is None or stream.codec_context is None:
                raise PictureError(f"{self._path}: the video is damaged, or the file holds none")
            if (side := max(stream.codec_context.width, stream.codec_context.height)) > MAX_FRAME_SIDE:
                raise PictureError(
                    f"{self._path}: a side of {side:,} px is past the limit of {MAX_FRAME_SIDE:,}"
                )
            yield container, stream

    def frames(self, start: float = 0) -> Iterator[Frame]:
        """Those that can be decoded, from the key frame before `start`."""
        faults, last = list[float](), start
        with self._opened() as (container, stream):
            stream.codec_context.thread_type, zero = "AUTO", stream.start_time or 0
            with suppress(av.FFmpegError):
                if start:
                    container.seek(zero + int(start / stream.time_base), stream=stream)
                for packet in container.demux(stream):
                    try:
                        decoded = packet.decode()
                    except av.FFmpegError:
                        decoded = []
                        faults.append(last)
                    for one in decoded:
                        last = (
                            last + 1 / self.rate
                            if one.pts is None
                            else float((one.pts - zero) * stream.time_base)
                        )
                        faults += [last] * one.is_corrupt
                        yield Frame(round(last, 3), one)
        if self.duration - last > 0.2 + 2 / self.rate:
            self.damage = (
                f"The file is cut off: only the first {as_time(last)} of {as_time(self.duration)} could "
                f"be read."
            )
        elif faults:
            when = some_names([as_time(round(time)) for time in faults])
            self.damage = f"The file is damaged at {when}, where things may be missed."

    def at(self, time: float) -> Picture:
        shown = self._first
        for shown in self.frames(min(time, self.duration)) if time > 0 else ():
            if shown.time >= time - 0.001:
                break
        return self.picture_of(shown)

    def picture_of(self, frame: Frame) -> Picture:
        picture = Photo(Image.fromarray(frame.pixels(self.size)), self.name, None, None)
        picture.flight = self.telemetry.at(frame.time, self.size)
        return picture

    @cached_property
    def telemetry(self) -> Telemetry:
        place = _ISO_6709.match(self.tags.get("location", ""))
        near = (float(place[2]), float(place[1])) if place else None
        for path in filter(Path.is_file, subtitle_files(self._path)):
            try:
                return Telemetry.of(cues_of(read_text(path, _MAX_SUBTITLE_BYTES)), near)
            except LookdownError as error:  # the frames are none the worse for it
                return replace(Telemetry.of(()), fault=f"Its subtitles cannot be read: {error}.")
        return Telemetry.of(self._subtitles(), near)

    def _subtitles(self) -> Iterator[tuple[float, str]]:
        with self._opened() as (container, _), suppress(av.FFmpegError):
            for stream in container.streams.subtitles[:1]:
                for packet in (packet for packet in container.demux(stream) if packet.pts is not None):
                    # After two bytes of length.
                    yield float(packet.pts * stream.time_base), bytes(packet)[2:].decode(errors="replace")

    @cached_property
    def flight(self) -> Flight | None:  # type: ignore[override]
        return self.telemetry.at(0, self.size)

    @cached_property
    def _shown(self) -> Picture:
        return self.picture_of(self._first)

    def _read(self, box: Box, size: Size) -> Window:
        return self._shown._read(box, size)

    def _stored_georeference(self) -> None:
        if self.telemetry.fault:
            raise Unplaced(self.telemetry.fault)

    def close(self) -> None:
        """The file is open only while frames are read."""
