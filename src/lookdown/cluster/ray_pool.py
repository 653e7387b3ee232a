"""Runs one function over many items, on workers that each set it up once."""

import math
import os
import pickle
import warnings
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lookdown.core.errors import LookdownError, first_line

Start = Callable[[], Callable[[Any], Any]]

MOST_THREADS = 4
MOST_IN_A_BLOCK = 8
"""Items that travel together. A worker's death costs the work on one block."""
RETRIES = 5
"""Of a block whose worker died. Without a limit, an image that crashes every worker would never end."""


@dataclass(frozen=True)
class Share:
    """How many workers there are, and what each one gets."""

    workers: int
    threads: int
    gpus: int

    @classmethod
    def of(cls, machines: Sequence[Mapping[str, float]]) -> "Share":
        """A worker a GPU. Without any, a few cores each: one a core would fill memory with models."""
        sizes = [(int(machine.get("CPU", 0)), int(machine.get("GPU", 0))) for machine in machines]
        if with_gpus := [(cores, min(gpus, cores)) for cores, gpus in sizes if cores and gpus]:
            return cls(sum(gpus for _, gpus in with_gpus), min(c // gpus for c, gpus in with_gpus), 1)
        if not (most := max(cores for cores, _ in sizes)):
            raise LookdownError("--ray: no machine of the cluster offers a CPU")
        threads = min(max(most // MOST_THREADS, 1), MOST_THREADS)
        return cls(sum(cores // threads for cores, _ in sizes), threads, 0)


class Cluster(ExitStack):
    """`address` is local, auto or HOST:PORT. It connects when there is work, until the `with` block ends."""

    def __init__(self, address: str) -> None:
        from lookdown.cluster.connection import check

        super().__init__()
        check(address)
        self._address, self._connected = address, False
        self._connection = self.enter_context(ExitStack())  # ends after any work that is still under way

    def map(self, start: Start, items: Sequence[Any]) -> Generator[tuple[int, Any], None, None]:
        """Each item's index and result, once, as they come. `start` gives a worker the function to call."""
        return self.enter_context(closing(self._map(start, items)))

    def _map(self, start: Start, items: Sequence[Any]) -> Generator[tuple[int, Any], None, None]:
        import ray
        from ray.data.exceptions import SystemException

        from lookdown.cluster.connection import connected

        if not items:
            return
        sent = _packed(start)
        if not self._connected:
            self._connection.enter_context(connected(self._address))
            self._connected = True
        share = Share.of([machine["Resources"] for machine in ray.nodes() if machine["Alive"]])
        dataset = _dataset(sent, items, share)
        try:
            for batch in dataset.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0):
                for row in batch.to_pylist():
                    if isinstance(result := pickle.loads(row["result"]), LookdownError):
                        raise result
                    yield row["index"], result
        except (ray.exceptions.RayActorError, ray.exceptions.OutOfMemoryError, SystemException) as error:
            raise LookdownError(f"--ray: the workers keep dying: {first_line(error)}") from None


def _dataset(start: bytes, items: Sequence[Any], share: Share) -> Any:
    import ray

    block = min(MOST_IN_A_BLOCK, math.ceil(len(items) / share.workers / MOST_IN_A_BLOCK))
    rows = [{"index": index, "item": pickle.dumps(item)} for index, item in enumerate(items)]
    dataset = ray.data.from_items(rows, override_num_blocks=math.ceil(len(items) / block))
    dataset.context.enable_progress_bars = dataset.context.print_on_execution_start = False
    dataset.context.execution_no_progress_timeout_s = -1  # one image may be a mosaic that takes hours
    with warnings.catch_warnings(action="ignore"):  # max_task_retries is deprecated, and has no successor yet
        return dataset.map(
            _Worker,
            fn_constructor_args=(start, share.threads, Path.cwd(), os.environ.get("LOOKDOWN_PRECISION", "")),
            compute=ray.data.ActorPoolStrategy(size=min(share.workers, len(items))),
            num_cpus=share.threads,
            num_gpus=share.gpus,
            max_task_retries=RETRIES,
        )


def _packed(start: Start) -> bytes:
    from ray import cloudpickle

    try:
        return cloudpickle.dumps(start)
    except (TypeError, RuntimeError, pickle.PicklingError) as error:
        cause = first_line(error)
        raise LookdownError(f"a loaded model cannot be sent to workers ({cause}): give its name") from None


class _Worker:
    def __init__(self, start: bytes, threads: int, folder: Path, precision: str) -> None:
        # Set before `start` is unpacked, since torch reads the number of threads when it is imported.
        os.environ.update(OMP_NUM_THREADS=str(threads), MKL_NUM_THREADS=str(threads))
        os.environ.update(LOOKDOWN_PRECISION=precision)
        with suppress(OSError):  # a machine that lacks the folder can still do with absolute paths
            os.chdir(folder)
        self._start = start
        self._work: Callable[[Any], Any] | None = None

    def __call__(self, row: dict[str, Any]) -> dict[str, Any]:
        """A user's mistake goes back as a result, since Ray would wrap it in tracebacks."""
        try:
            self._work = self._work or pickle.loads(self._start)()
            result = self._work(pickle.loads(row["item"]))
        except LookdownError as error:
            result = error
        return {"index": row["index"], "result": pickle.dumps(result)}
