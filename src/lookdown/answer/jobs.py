"""One `ask` or `detect`. Its images or tiles are saved as they are done, here or on a cluster."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from PIL import Image

from lookdown.answer.engine import Lookdown
from lookdown.answer.requests import Request, Segmenting, Setup
from lookdown.cluster import Cluster
from lookdown.core.answers import Findings
from lookdown.core.errors import LookdownError, PictureError
from lookdown.core.examples import Like, as_examples
from lookdown.core.progress import Progress, quiet
from lookdown.imagery import Picture, PictureSource, list_pictures, open_picture
from lookdown.imagery.georeference import Georeference
from lookdown.models.loading import is_url
from lookdown.perceive.tile_runner import TileWork, run_here
from lookdown.store.file_versions import model_stamp, picture_stamp
from lookdown.store.resume import SavedResults, digest

FEWEST_TILES_SAVED = 16


class Job(ExitStack):
    """Iterate it for each picture's results. What was saved is dropped when the `with` block ends well.

    `options` are those of `Lookdown`.
    """

    def __init__(
        self,
        path: PictureSource,
        request: Request,
        like: Like = (),
        like_in: PictureSource | None = None,
        ray: str | None = None,
        progress: Progress | None = None,
        **options: Any,
    ) -> None:
        super().__init__()
        self._path, self._request, self._progress = path, request, progress or quiet
        self._is_folder = not isinstance(path, Image.Image) and Path(path).is_dir()
        if (like := as_examples(like)) and like_in is None and self._is_folder:
            raise LookdownError(f"{path} is a folder: say with --like-in which image the examples are in")
        if ray is not None and isinstance(path, Image.Image):
            raise LookdownError("workers read an image from its file: save it, and give its path")
        if isinstance(request, Segmenting) and request.classes:  # so that workers know their class too
            like = tuple(one._replace(name=one.name or request.classes[0]) for one in like)
        self._setup = Setup(
            options, like, like_in or (path if like else None), isinstance(request, Segmenting)
        )
        self._cluster = None if ray is None else self.enter_context(Cluster(ray))
        self._journals: dict[str, SavedResults] = {}
        # Taken before they are read, in case they change meanwhile.
        self._stamps = {role: model_stamp(n) for role, n in self._setup.names.items() if Path(n).is_dir()}
        if isinstance(examples := self._setup.like_in, str | os.PathLike):
            self._stamps["examples"] = picture_stamp(Path(examples))
        if isinstance(before := options.get("before"), str | os.PathLike):
            earlier = list_pictures(Path(before)) if Path(before).is_dir() else [Path(before)]
            self._stamps["before"] = digest([picture_stamp(path) for path in earlier])
        self._stamps |= {"lookdown": version("lookdown"), "precision": os.environ.get("LOOKDOWN_PRECISION")}
        self.push(self._discard_unless_failed)

    def __iter__(self) -> Iterator[list[Any]]:
        if not self._is_folder:
            yield self._with_tiles_saved(self._path, partial(self._request, self._engine))
            return
        pictures = list_pictures(Path(str(self._path)), videos=True)
        if not pictures:
            raise LookdownError(f"{self._path}: the folder holds no pictures")
        request: Request | _Placed = self._request
        if self._request.zones and len(pictures) > 1:
            from lookdown.perceive.alignment.survey import aligned_places

            places = aligned_places([str(picture) for picture in pictures], self._progress)
            request = _Placed(self._request, places, self._setup.options.get("bands"))
            self._stamps["places"] = digest([place.matrix.round(3).tolist() for place in places.values()])
        self._progress("Images", 0, len(pictures))
        with self._results(
            self._journal(""),
            {picture: digest(str(picture), picture_stamp(picture)) for picture in pictures},
            self._request.results,
            lambda one: self._with_tiles_saved(one, partial(_or_failed, request, self._engine)),
            partial(_picture_worker, self._setup, request),
        ) as results_of:
            for done, picture in enumerate(pictures, 1):
                results = results_of(picture)
                if tiles := self._journals.pop(str(picture), None):
                    tiles.discard()
                self._progress("Images", done, len(pictures))
                yield results

    def added_up(self, done: Sequence[Sequence[Any]]) -> Sequence[Sequence[Any]]:
        """The results of all its pictures, with their totals."""
        if len(done) < 2:
            return done
        from lookdown.answer.totals import with_totals

        return with_totals(done, self._progress)

    @cached_property
    def _engine(self) -> Lookdown:
        return self._setup.engine(self._progress)

    def _with_tiles_saved(self, picture: PictureSource, work: Callable[[Any], list[Any]]) -> list[Any]:
        if isinstance(picture, Image.Image):
            return work(picture)
        self._engine.run_tiles = partial(self._tile_results, picture_stamp(Path(picture)))
        return work(picture)

    def _tile_results(
        self, stamp: str, picture: Picture, looker: Any, work: TileWork, tiles: Sequence[Any], kind: Any
    ) -> Any:
        if len(tiles) < (2 if self._cluster else FEWEST_TILES_SAVED):
            return run_here(picture, looker, work)
        role = self._engine.role_of(looker)
        return self._results(
            self._journal(picture.name),
            {tile: digest(stamp, role, work, tile) for tile in tiles},
            kind,
            partial(work, picture, looker),
            partial(_tile_worker, self._setup, picture.name, role, work),
        )

    @contextmanager
    def _results(
        self,
        journal: SavedResults,
        keys: dict[Any, str],
        kind: Any,
        work_here: Callable[[Any], Any],
        start_worker: Callable[[], Callable[[Any], Any]],
    ) -> Iterator[Callable[[Any], Any]]:
        """Gives the function from an item of `keys` to its result, which is saved as soon as it is there."""
        models = self._models_stamp()
        saved = {item: journal.get(models + key, kind) for item, key in keys.items()}
        ready = {item: result for item, result in saved.items() if result is not None}
        waiting = [item for item in keys if item not in ready]

        with ExitStack() as stack:
            spread = self._cluster and stack.enter_context(closing(self._cluster.map(start_worker, waiting)))

            def result_of(wanted: Any) -> Any:
                while wanted not in ready:
                    if spread:
                        index, result = next(spread)
                        item = waiting[index]
                    else:
                        item, result = wanted, work_here(wanted)
                    if not _has_error(result):  # which may be gone by the next run
                        journal.save(self._models_stamp() + keys[item], result)
                    ready[item] = result
                return ready.pop(wanted)

            yield result_of

    def _journal(self, part: str) -> SavedResults:
        """Named for the command. What may change under the same command goes into its keys."""
        if part not in self._journals:
            command = (Path(str(self._path)).absolute(), str(self._path), self._request, self._setup, part)
            self._journals[part] = SavedResults(digest(command) if self._setup.is_by_name else None)
        return self._journals[part]

    def _models_stamp(self) -> str:
        """A model from Hugging Face gets its stamp once it is downloaded. A server's is known by its name."""
        for role, name in self._setup.names.items():
            if self._stamps.get(role) is None:
                self._stamps[role] = getattr(self._engine, role).name if is_url(name) else model_stamp(name)
        return digest(sorted(self._stamps.items()))

    def _discard_unless_failed(self, failure: object, *_: object) -> None:
        for journal in self._journals.values() if failure is None else ():
            journal.discard()


@dataclass(frozen=True)
class _Placed:
    """A request about zones, which lie on each photo as its neighbours' pixels say, not as its tags do."""

    request: Request
    places: Mapping[str, Georeference]
    bands: Sequence[int] | None

    def __call__(self, engine: Lookdown, path: Path) -> Sequence[Findings]:
        with open_picture(path, self.bands) as picture:
            picture.georeference = self.places.get(str(path), picture.georeference)
            return self.request(engine, picture)  # type: ignore[arg-type]

    def failed(self, picture: Path, error: Exception) -> Sequence[Findings]:
        return self.request.failed(picture, error)


def _has_error(result: object) -> bool:
    return any(getattr(part, "error", None) for part in (result if isinstance(result, list) else ()))


def _or_failed(request: Request | _Placed, engine: Lookdown, picture: Path) -> list[Findings]:
    """In a folder, a bad picture gives results with an `error`, and the others are still done."""
    try:
        return list(request(engine, picture))
    except PictureError as error:
        return list(request.failed(picture, error))


def _picture_worker(setup: Setup, request: Request | _Placed) -> Callable[[Path], list[Findings]]:
    return partial(_or_failed, request, setup.engine())


def _tile_worker(setup: Setup, path: str, role: str, work: TileWork) -> Callable[[Any], Any]:
    return partial(work, open_picture(path, setup.options.get("bands")), getattr(setup.engine(), role))
