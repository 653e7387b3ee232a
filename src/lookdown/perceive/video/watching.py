"""Goes through a video once. The detector runs only when the ground has moved on, or something new has."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import cv2
import numpy as np

from lookdown.core.boxes import Detection, corners
from lookdown.core.progress import Progress
from lookdown.imagery import Flight, Picture
from lookdown.imagery.georeference import Floats
from lookdown.imagery.video.decoding import Frame, Video
from lookdown.perceive.alignment.ties import projected
from lookdown.perceive.video.camera_motion import has_changed, motion, share_new
from lookdown.perceive.video.tracks import Step, Track, paired

VIEW_SIDE = 960
_STEPS_A_SECOND = 10
_SPECK = 3
"""Pixels. Compression makes such spots, and they cannot be followed."""
_NEW_GROUND = 0.45
"""The share of a frame from which it is looked at, so that each spot is seen about twice."""
_STRIP = 0.04
"""The share that is looked at before it leaves the view again."""
_WHEN_LOST, _WHEN_BUSY, _WHEN_STILL = 0.9, 1.9, 8
"""The seconds after which it is looked at anyway."""


@dataclass(frozen=True)
class KeyFrame:
    time: float
    flight: Flight | None
    found: list[Detection]
    view: Path
    motion: Floats | None
    """From the key frame before, in the video's pixels. None if the ground was lost between them."""


@dataclass
class Watching:
    video: Video
    detect: Callable[[Picture], list[Detection]]
    scratch: Path
    """The key frames' views wait here, so that memory does not grow with the video."""
    key_frames: list[KeyFrame] = field(default_factory=list)
    tracks: list[Track] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.scale = min(1, VIEW_SIDE / max(self.video.size))
        """Of the views, and so of the tracks' boxes."""
        self._live: list[Track] = []
        self._steps: list[Step] = []
        """From the last key frame on."""
        self._moved: Floats | None = None
        self._rows, self._new, self._boxes = 0, 0.0, corners([])

    def run(self, progress: Progress) -> None:
        for frame, is_last in self._sampled():
            self._advance(frame)
            if self._is_due(is_last):
                self._look(frame)
            for track in self._live:
                track.record()
            progress("Watching", int(frame.time), int(self.video.duration))

    def _sampled(self) -> Iterator[tuple[Frame, bool]]:
        due, held, frame = 0.0, None, None
        for frame in self.video.frames():
            if held is None or frame.time >= due:
                if held:
                    yield held, False
                due, held = frame.time + 0.98 / _STEPS_A_SECOND, frame
        if held and frame:
            if frame.time > held.time:
                yield held, False
            yield frame, True

    def _advance(self, frame: Frame) -> None:
        width, height = (max(1, round(side * self.scale)) for side in self.video.size)
        colours, last = frame.pixels((width, height)), self._steps[-1] if self._steps else None
        view = np.asarray(cv2.cvtColor(colours, cv2.COLOR_RGB2GRAY), np.uint8)
        ground = motion(last.view, view, last.motion) if last else None
        step = Step(frame.time, colours, view, np.eye(3) if ground is None else ground)
        self._moved = None if ground is None or self._moved is None else ground @ self._moved
        self._steps.append(step)
        taken = projected(step.motion, np.reshape([track.centre for track in self._live], (-1, 2)))
        for track in self._live:
            track.follow(step, step.motion, taken)
        self._live = [track for track in self._live if not track.is_over(view)]

    def _is_due(self, is_last: bool) -> bool:
        first, now = self._steps[0], self._steps[-1]
        seconds = now.time - first.time
        if self._moved is None:
            return not self.key_frames or is_last or seconds >= _WHEN_LOST
        new, earlier = share_new(self._moved, now.view), self._new
        is_turning_back, self._new = _STRIP < new < earlier, new
        if seconds >= _WHEN_STILL or is_turning_back or new >= (0.01 if is_last else _NEW_GROUND):
            return True
        if not is_last and seconds < _WHEN_BUSY:
            return False
        if any(track.lost_for and track.has_moved for track in self._live):
            return True
        before = projected(self._moved, self._boxes.reshape(-1, 2)).reshape(-1, 4)
        followed = corners([track.box.tolist() for track in self._live if not track.lost_for])
        return has_changed(first.view, now.view, self._moved, np.vstack([before, followed]))

    def _look(self, frame: Frame) -> None:
        picture, step = self.video.picture_of(frame), self._steps[-1]
        found = [
            replace(one, time=frame.time)
            for one in self.detect(picture)
            if min(one.box.width, one.box.height) >= _SPECK
        ]
        boxes = self._boxes = corners([one.box for one in found]) * self.scale
        known = paired(self._live, boxes, step.view)
        for track in {*self._live} - {*known.values()}:
            track.not_seen(step)
        for row, box in enumerate(boxes):
            track = known.get(row) or self._started(box, (boxes[:, :2] + boxes[:, 2:]) / 2)
            track.seen_at(box, step)
            track.rows.append(self._rows + row)
        self._rows += len(found)
        path, up = self.scratch / f"{len(self.key_frames)}.jpg", np.diag([1 / self.scale, 1 / self.scale, 1])
        path.write_bytes(cv2.imencode(".jpg", step.view)[1].tobytes())
        moved = None if self._moved is None else up @ self._moved @ np.linalg.inv(up)
        self.key_frames.append(KeyFrame(frame.time, picture.flight, found, path, moved))
        self._steps, self._moved, self._new = [step], np.eye(3), 0

    def _started(self, box: Floats, taken: Floats) -> Track:
        """It is followed backwards, to the moment when it came into view."""
        back, later = Track(box, self._steps[-1].time), self._steps[-1]
        back.seen_at(box, later)
        velocity = None
        for step in self._steps[-2::-1]:
            ground = np.linalg.inv(later.motion).astype(float)
            back.follow(step, ground, taken := projected(ground, taken))
            if back.lost_for or not back.touches(step.view):
                break
            back.record()
            later, velocity = step, back.velocity if velocity is None else velocity
        else:
            if self.key_frames:
                back.not_seen(later)
        track = Track(box, self._steps[-1].time, misses=back.misses, path=back.path, has_moved=back.has_moved)
        track.velocity = track.velocity if velocity is None else velocity
        self._live.append(track)
        self.tracks.append(track)
        return track
