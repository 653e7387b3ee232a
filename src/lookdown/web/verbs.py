"""`serve` and `review`, as Python calls. Each runs until it is interrupted."""

import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from lookdown.answer.engine import Lookdown
from lookdown.core.errors import LookdownError
from lookdown.core.files import Location, as_paths
from lookdown.core.locking import only_writer
from lookdown.models.protocols import Detector
from lookdown.store.project import Project
from lookdown.store.project_choice import project_for
from lookdown.web.app import create_app
from lookdown.web.hosting import LOOPBACK, Listener
from lookdown.web.library import Library
from lookdown.web.limits import Limits
from lookdown.web.project.shelf import by_content

Say = Callable[[str], None]


def _to_stderr(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def serve(
    folder: Location | None = None,
    *,
    project: Location | None = None,
    host: str = LOOPBACK,
    port: int = 8000,
    token: str | None = None,
    bands: Sequence[int] | None = None,
    say: Say = _to_stderr,
    **options: Any,
) -> None:
    """The page and the API. The folder `project` keeps the page's work. `options` are `Lookdown`'s."""
    pictures = None if folder is None else Path(folder)
    if pictures and not pictures.is_dir():
        raise LookdownError(f"{pictures}: not a folder")
    with (
        Listener(host, port, token) as listener,
        _scratch() as scratch,
        closing(_project(project, pictures, scratch, say)) as kept,
    ):
        say("Loading the models")
        engine = Lookdown(bands=bands, **options)
        app = create_app(engine, scratch, kept, folder=pictures, bands=bands, token=listener.token)
        if engine.detector:
            _fetch_helpers(engine.detector, say)
        say(f"The project is kept in {kept.folder}")
        say(f"Lookdown is at {listener.links_with(listener.token or kept.key)} (Ctrl+C stops it)")
        listener.run(app)


def review(
    paths: Location | Iterable[Location],
    output: Location | None = None,
    *,
    data: Location | None = None,
    sample: int = 50,
    write: bool = False,
    overwrite: bool = False,
    host: str = LOOPBACK,
    port: int = 8001,
    token: str | None = None,
    say: Say = _to_stderr,
) -> dict[str, Any]:
    """Check a built dataset's sample, or rate the captions of runs. Returns the figures.

    The result is written when the server stops, or with `write` at once, from the decisions so far.
    """
    from lookdown.web.reviews.reviewing import open_review

    work = open_review(
        as_paths(paths),
        None if output is None else Path(output),
        Path(data) if data else None,
        sample,
        overwrite,
    )
    with ExitStack() as stack:
        if not write:
            for journal in work.journals:  # two servers would not see each other's decisions
                stack.enter_context(only_writer(journal.path.parent))
            listener = stack.enter_context(Listener(host, port, token))
            app = work.app(stack.enter_context(_scratch()), listener.token)
            say(f"The review is at {listener.links} (Ctrl+C stops it; each decision is saved at once)")
            listener.run(app)
        if work.begun:
            work.write()
            say(f"Wrote {work.output}")
        elif write:
            raise LookdownError(f"{work.journals[0].path.parent}: nothing has been reviewed yet")
        return work.summary()


def _project(given: Location | None, folder: Path | None, scratch: Path, say: Say) -> Project:
    if folder:
        say("Reading the folder")
    if given is not None:
        return Project(Path(given))
    try:
        return project_for(folder, by_content(Library(scratch, folder, Limits())).keys())
    except LookdownError as error:  # as in a container with a read-only home, where the API is still of use
        say(f"{error}. Work on the page will be LOST when the server stops; name a folder with --project")
        return Project(scratch / "project")


def _fetch_helpers(detector: Detector, say: Say) -> None:
    """Now, since there may be no internet where they are first needed."""
    from lookdown.models.detectors.starter_maps import starter_maps

    try:
        starter_maps()
        getattr(detector, "everyday", None)
    except LookdownError as error:
        say(f"Some counts will not work: {error}")


@contextmanager
def _scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="lookdown-", ignore_cleanup_errors=True) as folder:
        yield Path(folder)
