"""Pictures, and stand-ins that leave a trace of the process they ran in. Workers import this too."""

import os
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager, suppress

from doubles import StubDetector, scene, write_raster
from evaluate.chat_server import chat_server

PATIENCE = 300


def write_folder(folder, count):
    """Image n has n cars, and is 100 + n pixels high."""
    folder.mkdir()
    for n in range(count):
        cars = [(10 + 20 * k, 10, 20 + 20 * k, 40) for k in range(n)]
        scene((300, 100 + n), red=cars).save(folder / f"{n:02}.png")
    return folder


def write_mosaic(path, shift=0):
    """Cars on the seams of 128 px tiles, a truck larger than a tile, and much blank ground."""
    cars = [(x, y, x + 12, y + 25) for x in range(5 + shift, 400, 47) for y in range(5, 250, 61)]
    return write_raster(path, scene((900, 600), red=cars, yellow=[(450, 300, 750, 500)]))


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


class Traced(StubDetector):
    """Works only once two processes hold it. `kills` is how often its second tile kills the process."""

    def __init__(self, folder, kills=0, **options):
        super().__init__(**options)
        self.folder, self.kills = folder, kills
        folder.mkdir()

    def __setstate__(self, state):
        self.__dict__.update(state)
        with (self.folder / "loads").open("a") as loads:
            loads.write(f"{os.getpid()}:{os.environ['OMP_NUM_THREADS']}\n")

    def loads(self):
        return (self.folder / "loads").read_text().split()

    def detect(self, tile, labels, min_score):
        wait_until(lambda: len(self.loads()) >= 2)
        for kill in range(self.kills if self.calls == 1 else 0):
            with suppress(FileExistsError):
                (self.folder / f"killed-{kill}").touch(exist_ok=False)
                os.kill(os.getpid(), signal.SIGKILL)
        return super().detect(tile, labels, min_score)


def crash(_):
    os.kill(os.getpid(), signal.SIGKILL)


def command(*arguments):
    return [sys.executable, "-m", "lookdown", *map(str, arguments)]


def run(*arguments):
    done = subprocess.run(command(*arguments), capture_output=True, text=True, timeout=PATIENCE)
    return done.returncode, done.stdout, done.stderr


@contextmanager
def height_server(holds=None):
    """Says how high the image is. Request number `holds` gets no reply while the server lasts."""
    ending = threading.Event()

    def reply(request):
        if holds and len(server.requests) >= holds and request is server.requests[holds - 1]:
            ending.wait(PATIENCE)
        return f"{request.image.height} pixels"

    with chat_server(reply) as server:
        try:
            yield server
        finally:
            ending.set()


def kill_when(condition, *arguments):
    with subprocess.Popen(command(*arguments), stdout=subprocess.DEVNULL) as driver:
        try:
            wait_until(lambda: driver.poll() is not None or condition())
        finally:
            driver.kill()
    assert driver.returncode == -signal.SIGKILL


def records(folder):
    if not (path := folder / "results.sqlite").exists():
        return 0
    with closing(sqlite3.connect(path)) as file, suppress(sqlite3.OperationalError):  # until it has its table
        return file.execute("SELECT count(*) FROM results").fetchone()[0]
    return 0
