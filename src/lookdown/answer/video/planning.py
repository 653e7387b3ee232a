"""Runs questions over a video's distinct objects. A general model is shown a few of its frames."""

import copy
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lookdown.answer.asked_part import FIRST_FRAME
from lookdown.answer.measuring.filtering import Filtering
from lookdown.answer.measuring.selection import Selection
from lookdown.answer.measuring.sources import Sources
from lookdown.answer.planning import Planner
from lookdown.answer.verdicts import CannotTell, Verdict
from lookdown.core.answers import Ask
from lookdown.core.boxes import Box, Detection
from lookdown.core.filters import Between, Extreme, Filter, Near, Side, Within
from lookdown.core.queries import Bearing, Count, Distance, Locate, walk
from lookdown.imagery.scene import Frame, Scene
from lookdown.imagery.video.decoding import Video
from lookdown.language.numbers import as_time
from lookdown.language.over_time import OverTime, read_of_video
from lookdown.language.writing import some_names, things_in_words
from lookdown.perceive.detected_layer import detected_layer
from lookdown.perceive.second_opinion import SecondOpinion
from lookdown.perceive.tile_runner import Viewing
from lookdown.perceive.video.footage import Footage

_FRAMES_SHOWN = 5
_BY_BEST_VIEW = "Each object's place is that in the frame that shows it best."
_MAY_RETURN = "What moves counts again each time that it comes back into view."


@dataclass
class VideoSources(Sources):
    moving: bool | None = None
    footage: Footage | None = None
    """Once a question has needed it."""

    @property
    def video(self) -> Video:
        assert isinstance(self.viewing.picture, Video)
        return self.viewing.picture

    @cached_property
    def second_opinion(self) -> None:
        """It would look for all the boxes in one frame."""

    def filtering(self, names: Iterable[str]) -> Filtering:
        assert self.detector
        if self.patches:
            return super().filtering(names)
        labels = frozenset().union(*(self.labels.meaning(name).labels for name in names))
        footage = self.footage = self.scans.footage(self.viewing, self.detector, labels)
        asked = [one for one in footage.scan.detections if self.moving in (None, one.id in footage.moving)]
        layer = detected_layer(replace(footage.scan, detections=asked), self.viewing, self.detector, labels)
        frames = []
        for place in footage.places.values():
            frames.append(Frame(copy.copy(self.viewing.picture), self.viewing.region))
            frames[-1].picture.georeference = place if all(footage.places.values()) else None
        layer = replace(
            layer, frames=np.searchsorted(list(footage.places), [one.time or 0 for one in layer.found])
        )
        self.scene = Scene(frames)
        return Filtering(layer, self.scene, self.labels, self._colours if self.models.has_general else None)

    def frame_at(self, time: float) -> Viewing:
        return Viewing(self.video.at(time), self.viewing.region, self.viewing.progress)

    def _colours(self, things: list[Detection]) -> list[dict[str, float]]:
        by_time, told, model = defaultdict(list), dict[Detection, dict[str, float]](), self.models.general()
        for one in things:
            by_time[one.time or 0].append(one)
        for time, own in by_time.items() if model else ():
            told |= zip(own, SecondOpinion(model, self.frame_at(time)).colours(own), strict=True)  # type: ignore[arg-type]
        return [told.get(one, {}) for one in things]


@dataclass
class VideoPlanner(Planner):
    sources: VideoSources

    def _answer(self, ask: Ask) -> Verdict:
        timed, sources = read_of_video(ask.text), self.sources
        plain, sources.moving, sources.footage = replace(ask, text=timed.question), timed.moving, None
        query = self._read(plain).query
        if timed.kind == "all":
            verdict = super()._answer(plain)
        elif isinstance(query, Count):
            verdict = self._timed(timed, query.of)
        else:
            verdict = CannotTell("What this asks about was not understood. Try plainer words.").verdict
        if timed.moving is not None and verdict.reading:
            verdict = replace(
                verdict, reading=f"{verdict.reading} Only what {'moves' if timed.moving else 'stands still'}."
            )
        if (footage := sources.footage) is None:
            return verdict.doubted(
                *[FIRST_FRAME] * (verdict.model != "none" and "frame" not in str(verdict.doubts))
            )
        is_placed = any(
            isinstance(one, Within | Near | Side | Between | Extreme | Distance | Bearing)
            or (isinstance(one, Locate) and not one.on_earth)
            for one in walk(query)
        )
        may_return = (
            timed.kind == "all"
            and verdict.value is not True
            and any(one.id in footage.moving for one in verdict.boxes)
        )
        return verdict.doubted(*footage.doubts, *[_BY_BEST_VIEW] * is_placed, *[_MAY_RETURN] * may_return)

    def _timed(self, timed: OverTime, things: Filter) -> Verdict:
        words = things_in_words(things)
        try:
            selection = Selection.of(self.sources, things)
        except CannotTell as unknown:
            return unknown.verdict
        verdict, objects = selection.as_found(), selection.filtering.layer.found
        if timed.kind == "peak":
            (low, _), (count, time), (high, _) = (_peak(objects[rows]) for rows in selection.match)
            return replace(
                verdict,
                text=f"{count}, at {as_time(time)}" if count else "0",
                value=count,
                range=(low, high),
                spread=verdict.spread * (low != high),
                boxes=_shown_at(verdict.boxes, time),
                reading=f"At most how many {words} are in view at once?",
            )
        reading = f"When are {words} {timed.kind} in view?"
        if not verdict.boxes:
            return replace(verdict, text="never", value=None, range=None, reading=reading)
        sure, likely, possible = ([one.seen for one in objects[rows]] for rows in selection.match)
        pick, end = (min, 0) if timed.kind == "first" else (max, 1)
        time = pick(span[end] for span in likely)
        others = [pick((span[end] for span in each), default=np.inf) for each in (sure, possible)]
        spans = [f"{as_time(first)} to {as_time(last)}" for first, last in _joined(likely)]
        return replace(
            verdict,
            text=f"{time:.1f} s",
            value=time,
            unit="s",
            range=None,
            spread=verdict.spread * any(abs(other - time) > 0.5 for other in others),
            remarks=(f"In view from {some_names(spans, 5)}.",),
            boxes=_shown_at(verdict.boxes, time),
            reading=reading,
        )

    def _from_models(self, viewing: Viewing, asks: list[Ask]) -> list[Verdict]:
        """A yes in any frame is a yes. Else the middle one answers."""
        times, ask_of = (
            np.linspace(0, self.sources.video.duration, _FRAMES_SHOWN).round(1).tolist(),
            super()._from_models,
        )
        middle, verdicts = times.pop(_FRAMES_SHOWN // 2), dict[Ask, tuple[float, Verdict]]()
        for time in (middle, *times):
            if waiting := [ask for ask in asks if ask not in verdicts or verdicts[ask][1].text == "no"]:
                seen = ask_of(replace(self.sources.frame_at(time), region=viewing.region), waiting)
                verdicts |= {ask: (time, one) for ask, one in zip(waiting, seen, strict=True)}
        return [
            replace(one, boxes=tuple(replace(found, time=time) for found in one.boxes)).doubted(
                f"Only {_FRAMES_SHOWN} frames were looked at."
                if one.text == "no"
                else f"This is about the frame at {as_time(time)}."
            )
            for time, one in map(verdicts.__getitem__, asks)
        ]


def _peak(objects: Iterable[Detection]) -> tuple[int, float]:
    """The most that are in view together, and the middle of the times when they are."""
    times, counts = np.unique(np.concatenate([[], *(one.steps[:, 0] for one in objects)]), return_counts=True)
    busiest = times[counts == counts.max(initial=0)]
    return (int(counts.max()), round(float(busiest[len(busiest) // 2]), 3)) if len(times) else (0, 0.0)


def _shown_at(objects: Iterable[Detection], time: float) -> tuple[Detection, ...]:
    rows = ((one, row) for one in objects for row in one.steps[abs(one.steps[:, 0] - time) < 0.002].tolist())
    return tuple(replace(one, box=Box(*row[1:]), time=time, outline=()) for one, row in rows)


def _joined(spans: Iterable[tuple[float, float]]) -> list[list[float]]:
    joined: list[list[float]] = []
    for first, last in sorted(spans):
        if joined and first <= joined[-1][1] + 0.5:
            joined[-1][1] = max(last, joined[-1][1])
        else:
            joined.append([first, last])
    return joined
