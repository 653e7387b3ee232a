"""Training in a process of its own."""

import resource
import sys

from forking import CONTEXT

import lookdown
from lookdown.train import report
from lookdown.train.engine import loop
from lookdown.train.watcher import Watcher


class _Telling(Watcher):
    def __init__(self, pipe):
        self._pipe = pipe

    def stepped(self, step, progress, loss, seconds_left):
        self._pipe.send(step)


def _train(pipe, largest_file, arguments, options):
    report._curves, loop.SAVE_EVERY = lambda *_: "", 0
    if largest_file:
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))
    try:
        lookdown.train(*arguments, watcher=_Telling(pipe), **options)
    except lookdown.LookdownError as error:
        pipe.send(str(error))
        sys.exit(1)


def start(*arguments, largest_file=None, **options):
    """The process, and an iterator of what it tells: the number of each step, and then any error."""
    ours, theirs = CONTEXT.Pipe(duplex=False)
    process = CONTEXT.Process(target=_train, args=(theirs, largest_file, arguments, options), daemon=True)
    process.start()
    theirs.close()

    def told():
        with ours:
            while True:
                try:
                    yield ours.recv()
                except EOFError:
                    return

    return process, told()
