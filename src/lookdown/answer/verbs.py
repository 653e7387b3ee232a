"""`ask`, `detect` and `segment` on an image or a folder of them."""

from collections.abc import Iterable
from typing import Any

from lookdown.answer.asks import Region, Within, as_box, as_zones, checked_questions
from lookdown.answer.jobs import Job
from lookdown.answer.requests import Asking, Detecting, Segmenting
from lookdown.core.answers import Answer, Ask, Cover, Findings
from lookdown.core.examples import Like
from lookdown.imagery import PictureSource


def ask(
    path: PictureSource,
    *questions: str | Ask | Iterable[str | Ask],
    region: Region | None = None,
    within: Within = None,
    like: Like = (),
    like_in: PictureSource | None = None,
    outlines: bool = False,
    ray: str | None = None,
    **options: Any,
) -> list[Answer]:
    """One answer for each image and question. `ray` is a cluster's address; `options` are `Lookdown`'s."""
    flat = [one for given in questions for one in ([given] if isinstance(given, str | Ask) else given)]
    request = Asking(checked_questions(flat), as_box(region), as_zones(within), outlines)
    with Job(path, request, like, like_in, ray, **options) as job:
        return [answer for answers in job.added_up(list(job)) for answer in answers]


def detect(
    path: PictureSource,
    *classes: str | Iterable[str],
    region: Region | None = None,
    within: Within = None,
    like: Like = (),
    like_in: PictureSource | None = None,
    outlines: bool = False,
    ray: str | None = None,
    **options: Any,
) -> list[Findings]:
    """The boxes of each image. `ray` is a cluster's address; `options` are `Lookdown`'s."""
    flat = [one for given in classes for one in ([given] if isinstance(given, str) else given)]
    request = Detecting(flat, as_box(region), as_zones(within), outlines)
    with Job(path, request, like, like_in, ray, **options) as job:
        return [found for each in job.added_up(list(job)) for found in each]


def segment(
    path: PictureSource,
    *classes: str | Iterable[str],
    region: Region | None = None,
    within: Within = None,
    like: Like = (),
    like_in: PictureSource | None = None,
    ray: str | None = None,
    **options: Any,
) -> list[Cover]:
    """The ground cover of each image. `ray` is a cluster's address; `options` are `Lookdown`'s."""
    flat = [one for given in classes for one in ([given] if isinstance(given, str) else given)]
    with Job(path, Segmenting(flat, as_box(region), as_zones(within)), like, like_in, ray, **options) as job:
        return [cover for each in job.added_up(list(job)) for cover in each]
