import atexit
import gc
import io
import sys

import typer

from lookdown.cli import ask, build, evaluate, export, serve, train
from lookdown.cli.console import say
from lookdown.core.errors import LookdownError, first_line

app = typer.Typer(
    help="Ask plain questions about satellite, aerial and drone imagery.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for verbs in (ask, build, train, export, evaluate, serve):
    app.add_typer(verbs.app)


def main() -> None:
    atexit.register(gc.freeze)  # or Python spends a second on torch's objects as it ends
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name that the terminal cannot spell is no reason to stop
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="lookdown")
    except LookdownError as error:
        _fail(str(error))
    except OSError as error:  # such as a full disk under standard output, or under a library's own files
        cause = error.strerror or first_line(error)
        _fail(f"{error.filename}: {cause}" if error.filename else cause)
    except MemoryError:
        _fail("there is not enough memory for this input")


def _fail(cause: str) -> None:
    say(f"error: {cause}")
    sys.exit(1)
