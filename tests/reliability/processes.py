"""Runs a command or a function in a process of its own, under a hardship."""

import os
import re
import resource
import signal
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count

import psutil
from forking import CONTEXT

_CHANGES = ("open", "os.mkdir", "os.remove", "os.rename", "os.rmdir")
SPARE_MEMORY = 500_000_000


@dataclass
class Outcome:
    status: int
    errors: str

    @property
    def killed(self):
        return self.status == -signal.SIGKILL

    def refusal(self):
        """The one line of a command that failed as it should."""
        assert self.status == 1 and self.errors.startswith("error: "), self
        assert self.errors.count("\n") == 1, self
        return self.errors


def command(*arguments):
    from lookdown.cli.app import main

    sys.argv = ["lookdown", *map(str, arguments)]
    main()


def run(function, *arguments, kill_at=None, file_bytes=None, little_memory=False, output=os.devnull):
    """`kill_at` is the number of the change to the disk before which the process is killed."""
    with started(function, arguments, kill_at, file_bytes, little_memory, output) as (process, errors):
        text = errors.read()
        process.join()
        return Outcome(process.exitcode, text)


@contextmanager
def started(function, arguments, kill_at=None, file_bytes=None, little_memory=False, output=os.devnull):
    """Yields the process and its standard error, and then kills it."""
    ours, theirs = CONTEXT.Pipe(duplex=False)
    hardships = kill_at, file_bytes, little_memory
    homes = {name: os.environ[name] for name in ("LOOKDOWN_CACHE", "XDG_DATA_HOME")}
    process = CONTEXT.Process(target=_child, args=(function, arguments, homes, output, theirs, *hardships))
    process.start()
    theirs.close()
    with ours, os.fdopen(ours.fileno(), closefd=False) as errors:
        try:
            yield process, errors
        finally:
            process.kill()
            process.join()


def url_in(errors):
    """Of a server that is starting."""
    return next(found[0] for line in errors if (found := re.search(r"http://[^/\s]+", line)))


def _child(function, arguments, homes, output, errors, kill_at, file_bytes, little_memory):
    os.environ.update(homes)  # the fork server has those of the first test
    os.dup2(os.open(output, os.O_WRONLY), 1)
    os.dup2(errors.fileno(), 2)
    sys.dont_write_bytecode = True
    if file_bytes is not None:
        resource.setrlimit(resource.RLIMIT_FSIZE, (file_bytes, file_bytes))
    if little_memory:
        most = psutil.Process().memory_info().data + SPARE_MEMORY
        resource.setrlimit(resource.RLIMIT_DATA, (most, most))
    if kill_at is not None:
        sys.addaudithook(_killer(kill_at))
    function(*arguments)


def _killer(kill_at):
    changes = count()

    def hook(event, details):
        reads = event == "open" and not details[2] & (os.O_WRONLY | os.O_RDWR)
        if event in _CHANGES and not reads and next(changes) == kill_at:
            os.kill(os.getpid(), signal.SIGKILL)

    return hook
