"""What a command wants of each picture, and of whom, as plain values that can be sent to a worker."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from lookdown.answer.engine import Lookdown
from lookdown.core.answers import Answer, Ask, Cover, Findings
from lookdown.core.boxes import Box
from lookdown.core.examples import Example
from lookdown.core.progress import Progress
from lookdown.imagery import PictureSource
from lookdown.imagery.zones import Zone
from lookdown.models.loading import AUTO, DEFAULT_DETECTOR, DEFAULT_MODEL


@dataclass(frozen=True)
class Asking:
    asks: Sequence[Ask]
    region: Box | None
    zones: Sequence[Zone] = ()
    outlines: bool = False
    results: ClassVar = list[Answer]

    def __call__(self, engine: Lookdown, picture: PictureSource) -> list[Answer]:
        answers = engine.ask(picture, self.asks, self.region, self.zones)
        return engine.outlined(picture, answers) if self.outlines else answers

    def failed(self, picture: Path, error: Exception) -> list[Answer]:
        return [
            Answer(question=ask.text, answer="", **fault)
            for fault in _faults(picture, error, self.zones)
            for ask in self.asks
        ]


@dataclass(frozen=True)
class Detecting:
    classes: Sequence[str]
    region: Box | None
    zones: Sequence[Zone] = ()
    outlines: bool = False
    results: ClassVar = list[Findings]

    def __call__(self, engine: Lookdown, picture: PictureSource) -> list[Findings]:
        found = engine.detect_within(picture, self.zones, self.classes, region=self.region)
        return engine.outlined(picture, found) if self.outlines else found

    def failed(self, picture: Path, error: Exception) -> list[Findings]:
        return [Findings(**fault) for fault in _faults(picture, error, self.zones)]


@dataclass(frozen=True)
class Segmenting:
    classes: Sequence[str]
    region: Box | None
    zones: Sequence[Zone] = ()
    results: ClassVar = list[Cover]

    def __call__(self, engine: Lookdown, picture: PictureSource) -> list[Cover]:
        return engine.segment(picture, self.classes, self.region, self.zones)

    def failed(self, picture: Path, error: Exception) -> list[Cover]:
        return [Cover(**fault) for fault in _faults(picture, error, self.zones)]


Request = Asking | Detecting | Segmenting


def _faults(picture: Path, error: Exception, zones: Sequence[Zone]) -> list[dict[str, Any]]:
    fault = {"image": str(picture), "confidence": 0.0, "unsure": True, "model": "none", "error": str(error)}
    return [fault | {"zone": zone.name} for zone in zones] or [fault]


@dataclass(frozen=True)
class Setup:
    options: dict[str, Any]
    """Those of `Lookdown`."""
    like: Sequence[Example]
    like_in: PictureSource | None
    of_ground: bool = False
    """The examples are for `segment`."""

    def engine(self, progress: Progress | None = None) -> Lookdown:
        engine = Lookdown(**self.options, progress=progress)
        if self.like_in is None:
            return engine
        return (engine.like_ground if self.of_ground else engine.like)(self.like_in, self.like)

    @property
    def names(self) -> dict[str, str]:
        """Of the models that are given by name, for each role."""
        given = {"model": DEFAULT_MODEL, "detector": AUTO, "partner": None}
        given = {role: self.options.get(role, default) for role, default in given.items()}
        if given["detector"] == AUTO:
            given["detector"] = DEFAULT_DETECTOR
        if self.options.get("segmenter", AUTO) != AUTO:
            given["segmenter"] = self.options["segmenter"]
        return {role: str(name) for role, name in given.items() if isinstance(name, str | Path)}

    @property
    def is_by_name(self) -> bool:
        """Else it holds an object, such as a loaded model, that a later run could not recognise."""
        plain = str | os.PathLike | bool | list | tuple | None
        return all(isinstance(value, plain) for value in (*self.options.values(), self.like_in))
