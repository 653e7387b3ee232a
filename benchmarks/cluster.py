"""Times `lookdown detect` on a folder, in one process and with `--ray local`, and compares the results.

python benchmarks/cluster.py FOLDER --detector M [--images 240]

The rate is the slope of results against time, after the first quarter. The rest of the time is start-up.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path
from statistics import linear_regression

from lookdown.imagery import list_pictures
from lookdown.models.loading import EVERYDAY_DETECTOR


def timed(folder, detector, *options):
    command = [sys.executable, "-m", "lookdown", "detect", folder, "--detector", detector, "--json", *options]
    start, arrivals, results = time.perf_counter(), [], []
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        for line in process.stdout:
            arrivals.append(time.perf_counter() - start)
            results.append(json.loads(line))
    seconds, warm = time.perf_counter() - start, len(results) // 4
    if process.returncode:
        sys.exit(process.returncode)
    rate = 1 / linear_regression(range(warm, len(results)), arrivals[warm:]).slope
    name = " ".join(options) or "one process"
    print(f"{name:12} {rate:6.2f} images/s, {seconds - len(results) / rate:5.1f} s to start and stop")
    return results


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--detector", default=EVERYDAY_DETECTOR)
    parser.add_argument("--images", type=int, default=240, help="A smaller folder is repeated.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for n, path in enumerate(islice(cycle(list_pictures(options.folder)), options.images)):
            Path(folder, f"{n:06}{path.suffix}").symlink_to(path.resolve())
        alone, spread = timed(folder, options.detector), timed(folder, options.detector, "--ray", "local")
    pairs = list(zip(alone, spread, strict=True))
    identical = sum(one == other for one, other in pairs)
    counts = sum(len(one["boxes"]) == len(other["boxes"]) for one, other in pairs)
    print(f"Of {len(pairs)} results, {identical} are identical and {counts} have the same count.")


if __name__ == "__main__":
    main()
