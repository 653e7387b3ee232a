"""Times each verb through each interface, on a small input and on one ten times as large. For Linux.

    python benchmarks/every_verb.py DATA [ROW...]

DATA holds the sets rsvqa-lr, hit-uav, visdrone and ucmerced. Cold is a new process, from its start to its
end, with its files in the system's cache. Warm is a process that has done the same on another input.
Memory is the peak of the whole process, with its libraries and the weights that it has mapped.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
import traceback
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import groupby, product
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple
from urllib.request import Request, urlopen

import psutil

import lookdown

WARM_UP, SIZES = "warm-up", ("small", "large")
SMALL_MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
LOOKDOWN = (sys.executable, "-m", "lookdown")
MOST_IN_A_REQUEST = 200
DESCRIBE = "Describe the image in detail."
"""Its many passes bring a language model to its full speed."""


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    mebibytes: float


def share(items, count, size):
    """The small input has `count` items. No two sizes share one, so no cache helps."""
    start, end = {WARM_UP: (0, 1), "small": (1, 2), "large": (2, 12)}[size]
    assert len(items) >= end * count, f"{end * count} items are needed, and there are {len(items)}"
    return items[start * count : end * count]


def copy(paths, folder):
    folder.mkdir(exist_ok=True)
    for path in paths:
        shutil.copy(path, folder)


def read_lines(path):
    return list(map(json.loads, path.read_text().splitlines()))


def write_lines(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))


def rsvqa_by_image(data, split):
    records = read_lines(data / "rsvqa-lr" / f"{split}.jsonl")
    placed = [one | {"image": str(data / "rsvqa-lr" / one["image"])} for one in records]
    return [list(group) for _, group in groupby(placed, lambda one: one["image"])]


class AskImages:
    verb, small = "ask", "1 image, 3 questions, default models"
    questions = ("Is there a road?", "Is this farmland or a city?", "Is there a harbour?")

    def __init__(self):
        self.options = {}

    def make(self, data, folder, size):
        copy(share(sorted(data.glob("ucmerced/test/*/*"))[::10], 1, size), folder)

    def asked(self, folder):
        return self.questions

    def flags(self):
        return [f"--{name}={value or 'none'}" for name, value in self.options.items()]

    def command(self, folder, output):
        return ["ask", folder, *self.asked(folder), *self.flags()]

    def python(self):
        engine = lookdown.Lookdown(**self.options)
        return lambda folder, _: [engine.ask(image, self._said(folder)) for image in pictures(folder)]

    def http(self, url, folder):
        said = self._said(folder)
        for image, start in product(pictures(folder), range(0, len(said), MOST_IN_A_REQUEST)):
            part = said[start : start + MOST_IN_A_REQUEST]
            call(f"{url}/v1/ask", image=f"{folder.name}/{image.name}", questions=part)

    def _said(self, folder):
        return [*self.asked(folder), *[DESCRIBE] * (folder.name == WARM_UP)]


class AskQuestions(AskImages):
    small = "30 questions, 1 image, SmolVLM-256M"

    def __init__(self):
        self.options = {"model": SMALL_MODEL, "detector": None}

    def make(self, data, folder, size):
        super().make(data, folder, size)
        for other in pictures(folder)[1:]:
            other.unlink()
        distinct = dict.fromkeys(one["question"] for one in read_lines(data / "rsvqa-lr/test.jsonl"))
        write_lines(folder / "questions.jsonl", share(list(distinct), 30, size))

    def asked(self, folder):
        return read_lines(folder / "questions.jsonl")


class Detect:
    verb, small = "detect", "1 picture of 1,360 x 765 px"

    def make(self, data, folder, size):
        from PIL import Image

        photos = share(sorted(data.glob("visdrone/images/*")), 1, size)
        mosaic = Image.new("RGB", (1360 * min(2, len(photos)), 765 * -(-len(photos) // 2)))
        for number, path in enumerate(photos):
            mosaic.paste(Image.open(path).resize((1360, 765)), (number % 2 * 1360, number // 2 * 765))
        mosaic.save(folder / "a.jpg", quality=95)

    def flags(self):
        return ["--model=none"]

    def command(self, folder, output):
        return ["detect", folder / "a.jpg"]

    def python(self):
        engine = lookdown.Lookdown()
        return lambda folder, _: engine.detect(folder / "a.jpg")

    def http(self, url, folder):
        call(f"{url}/v1/detect", image=f"{folder.name}/a.jpg")


class Build:
    verb, small = "build", "75 labelled frames"

    def make(self, data, folder, size):
        coco = json.loads((data / "hit-uav/annotations/train.json").read_text())
        images = share(coco["images"], 75, size)
        kept = {image["id"] for image in images}
        boxes = [box for box in coco["annotation"] if box["image_id"] in kept]
        (folder / "labels.json").write_text(json.dumps(coco | {"images": images, "annotation": boxes}))
        copy([data / "hit-uav/train" / image["filename"] for image in images], folder)

    def command(self, folder, output):
        return ["build", folder, "-o", output]

    def python(self):
        return lookdown.build


class Train:
    verb, small = "train head", "100 questions on 1 image, as many to validate, 5 steps"

    def make(self, data, folder, size):
        for split in ("train", "val"):
            groups = share(rsvqa_by_image(data, split), 1, size)
            write_lines(folder / f"{split}.jsonl", (one for group in groups for one in group))

    def options(self, folder):
        return {"val": folder / "val.jsonl", "steps": 50 if folder.name == "large" else 5}

    def command(self, folder, output):
        flags = (f"--{name}={value}" for name, value in self.options(folder).items())
        return ["train", "head", folder / "train.jsonl", "-o", output, *flags]

    def python(self):
        return lambda folder, output: lookdown.train(
            "head", folder / "train.jsonl", output, **self.options(folder)
        )


class Eval:
    verb, small = "eval", "1 image, 10 questions, SmolVLM-256M"

    def make(self, data, folder, size):
        groups = share(rsvqa_by_image(data, "test"), 1, size)
        write_lines(folder / "test.jsonl", (one for group in groups for one in group[:10]))

    def command(self, folder, output):
        return ["eval", folder, "-o", output, f"--model={SMALL_MODEL}"]

    def python(self):
        from PIL import Image

        engine = lookdown.Lookdown(SMALL_MODEL, None)
        engine.ask(Image.radial_gradient("L"), DESCRIBE)
        return partial(lookdown.eval, model=engine.model)


class Score:
    verb, small = "eval --predictions", "800 answers"

    def make(self, data, folder, size):
        records = [one for group in share(rsvqa_by_image(data, "test"), 8, size) for one in group]
        write_lines(folder / "test.jsonl", records)
        for guess in ("yes", "no"):
            answers = ({"question_id": one["question_id"], "answer": guess} for one in records)
            write_lines(folder / f"{guess}.jsonl", answers)

    def command(self, folder, output):
        return ["eval", folder / "test.jsonl", "-o", output, "--predictions", folder / "yes.jsonl"]

    def python(self):
        return partial(self.scored, "yes")

    def scored(self, guess, folder, output):
        lookdown.eval(folder / "test.jsonl", output, predictions=folder / f"{guess}.jsonl")


class Compare(Score):
    verb, small = "compare", "2 runs of 800 answers"

    def make(self, data, folder, size):
        super().make(data, folder, size)
        for guess in ("yes", "no"):
            self.scored(guess, folder, folder / guess)

    def command(self, folder, output):
        return ["compare", folder / "yes", folder / "no", "-o", output]

    def python(self):
        return lambda folder, output: lookdown.compare([folder / "yes", folder / "no"], output)


class Gap:
    verb, small = "gap", "2 folders of 5 images"

    def make(self, data, folder, size):
        copy(share(sorted(data.glob("hit-uav/test/*")), 5, size), folder / "a")
        copy(share(sorted(data.glob("ucmerced/test/*/*")), 5, size), folder / "b")

    def command(self, folder, output):
        return ["gap", folder / "a", folder / "b", "-o", output]

    def python(self):
        return lambda folder, output: lookdown.gap([folder / "a", folder / "b"], output)


class Review(Build):
    verb, small = "review --write", "The dataset of 75 frames"

    def make(self, data, folder, size):
        from lookdown.web.reviews.checks import Checks, Decision

        (folder / "source").mkdir()
        super().make(data, folder / "source", size)
        checks = Checks(lookdown.build(folder / "source", folder / "built").folder)
        for number, (item, case) in enumerate(checks.cases.items()):
            verdict = "accept" if number % 10 else "reject"
            checks.decide(
                Decision(
                    item=item,
                    question_id=case.record.question_id,
                    image=case.record.image,
                    reviewer="a",
                    verdict=verdict,
                )
            )

    def command(self, folder, output):
        return ["review", folder / "built", "--write", "-o", output]

    def python(self):
        return lambda folder, output: lookdown.review(folder / "built", output, write=True)


class Serve:
    verb, small = "serve, until it lists", "60 images, default models"

    def make(self, data, folder, size):
        copy(share(sorted(data.glob("hit-uav/train/*")), 60, size), folder)


def pictures(folder):
    return sorted(path for path in folder.iterdir() if path.suffix != ".jsonl")


def call(url, **body):
    content = json.dumps(body).encode() if body else None
    with urlopen(Request(url, content, {"Content-Type": "application/json"}), timeout=600) as reply:
        return json.load(reply)


def apart(function, *arguments):
    """In a new process. This one stays small, since a child's peak memory starts from its parent's."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def so_far(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    peak = int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1024
    return Cost(time.perf_counter(), sum(psutil.Process(pid).cpu_times()[:2]), peak)


def cost_to(pid, work):
    Path(f"/proc/{pid}/clear_refs").write_text("5")  # forgets the peak
    before = so_far(pid)
    work()
    after = so_far(pid)
    return Cost(after.seconds - before.seconds, after.cpu_seconds - before.cpu_seconds, after.mebibytes)


@contextmanager
def server(folder, flags=()):
    command = [*LOOKDOWN, "serve", folder, "--port=0", *flags]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            for line in process.stderr:
                if url := re.search(r"Lookdown is at (http://[^\s/]+)", line):
                    break
            assert url, line
            yield url[1], process.pid
        finally:
            process.terminate()


def make_inputs(row, data, scratch):
    for size in (WARM_UP, *SIZES):
        (scratch / size).mkdir()
        row.make(data, scratch / size, size)


def command_cold(row, scratch):
    for size in SIZES:
        start, arguments = time.perf_counter(), row.command(scratch / size, scratch / f"command-{size}")
        with tempfile.TemporaryFile("w+") as said:
            process = subprocess.Popen([*LOOKDOWN, *arguments], stdout=subprocess.DEVNULL, stderr=said)
            _, process.returncode, used = os.wait4(process.pid, 0)
            said.seek(0)
            assert process.returncode == 0, said.read()
        yield Cost(time.perf_counter() - start, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)


def server_cold(_, scratch):
    for size in SIZES:
        start = time.perf_counter()
        with server(scratch / size) as (url, pid):
            call(f"{url}/v1/images")
            used = so_far(pid)
        yield used._replace(seconds=used.seconds - start)


def python_warm(row, scratch):
    run = row.python()
    runs = (partial(run, scratch / size, scratch / f"python-{size}") for size in (WARM_UP, *SIZES))
    return [cost_to(os.getpid(), one) for one in runs][1:]


def http_warm(row, scratch):
    with server(scratch, row.flags()) as (url, pid):
        return [cost_to(pid, partial(row.http, url, scratch / size)) for size in (WARM_UP, *SIZES)][1:]


INTERFACES = {"CLI, cold": command_cold, "Python, warm": partial(apart, python_warm), "HTTP, warm": http_warm}
LOCAL = dict(list(INTERFACES.items())[:2])
ROWS = {
    "ask-images": (AskImages, INTERFACES),
    "ask-questions": (AskQuestions, INTERFACES),
    "detect": (Detect, INTERFACES),
    "build": (Build, LOCAL),
    "train": (Train, LOCAL),
    "eval": (Eval, LOCAL),
    "score": (Score, LOCAL),
    "compare": (Compare, LOCAL),
    "gap": (Gap, LOCAL),
    "review": (Review, LOCAL),
    "serve": (Serve, {"CLI, cold": server_cold}),
}


def print_row(name, data, clock):
    kind, interfaces = ROWS[name]
    row = kind()
    with tempfile.TemporaryDirectory() as scratch:
        apart(make_inputs, row, data, Path(scratch))
        for interface, measure in interfaces.items():
            costs = list(measure(row, Path(scratch)))
            times = [f"{getattr(cost, clock):.2f}" for cost in costs]
            peaks = [f"{cost.mebibytes:,.0f}" for cost in costs]
            print("|", " | ".join([f"`{row.verb}`", row.small, interface, *times, *peaks]), "|", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"of {', '.join(ROWS)}; by default all")
    parser.add_argument("--cpu", action="store_true", help="give processor time, as on a busy machine")
    args = parser.parse_args()
    if unknown := set(args.rows) - ROWS.keys():
        parser.error(f"no such row: {min(unknown)}")
    print("| Verb | Small input | Interface | Seconds | Ten times it, s | Peak MiB | Ten times it, MiB |")
    print("|---|---|---|--:|--:|--:|--:|")
    failed = []
    for name in args.rows or ROWS:
        try:
            print_row(name, args.data.resolve(), "cpu_seconds" if args.cpu else "seconds")
        except Exception:  # the other rows are still worth having
            traceback.print_exc()
            failed.append(name)
    sys.exit(f"failed: {', '.join(failed)}" if failed else 0)
