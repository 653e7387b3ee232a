"""A run's folder: who answered which data, and the answers so far."""

import json
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec

from lookdown.core.errors import LookdownError
from lookdown.core.files import Inputs, read_text, replacing, write_text
from lookdown.evaluate.predictions import Prediction, read_predictions
from lookdown.store.resume import SavedResults

FORMAT_VERSION = 1
MANIFEST, PREDICTIONS, SCORES = "run.json", "predictions.jsonl", "scores.json"
RESAMPLES, REPORT, UNFINISHED = "resamples.json", "report.html", "unfinished.sqlite"

_ENCODER = msgspec.json.Encoder()
_WHAT_DIFFERS = {
    "predictions": "answers from another source",
    "questions": "another dataset",
    "model": "another model",
    "detector": "another detector",
    "weights": "model files that have changed since",
}


def write_json(path: Path, content: Any, indent: int | None = 2) -> None:
    write_text(path, json.dumps(content, indent=indent, ensure_ascii=False, allow_nan=False) + "\n")


def read_versioned(path: Path) -> dict[str, Any]:
    """One of a run's JSON files."""
    try:
        content = json.loads(read_text(path))
        version = content["format_version"]
    except (ValueError, KeyError, TypeError):
        raise LookdownError(f"{path}: not a file that lookdown eval wrote") from None
    if version != FORMAT_VERSION:
        raise LookdownError(f"{path}: its format is version {version}; this Lookdown reads {FORMAT_VERSION}")
    return content


def files_of(runs: Iterable[Path]) -> Inputs:
    return Inputs(run / name for run in runs for name in (MANIFEST, PREDICTIONS, SCORES, RESAMPLES, REPORT))


class Run:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.log = folder / PREDICTIONS
        has_manifest = (folder / MANIFEST).exists()
        self.identity = read_versioned(folder / MANIFEST).get("identity", {}) if has_manifest else None
        """What the answers here depend on; None in a new folder."""
        if self.identity and self.identity.get("partner"):
            self.identity.setdefault("policy", "paper")  # the only one, until runs began to name theirs

    def resume(
        self, identity: dict[str, Any], still_valid: Callable[[dict[str, Prediction]], dict[str, Prediction]]
    ) -> dict[str, Prediction]:
        """The answers that need not be asked for again. Failed ones are."""
        self._refuse_strangers(PREDICTIONS, UNFINISHED, SCORES, REPORT, RESAMPLES)
        answered = {}
        if self._has_answers:
            earlier = self.identity or {}
            self._refuse_mixing(_to_compare(identity, earlier))
            identity = identity | {"contents": earlier.get("contents", {}) | identity["contents"]}
            if "contents" not in earlier and self.log.exists():
                self._drop_unfinished_line()
            answered = self.answers()
        answered = still_valid({key: one for key, one in answered.items() if not one.error})
        self._begin(identity, answered.values())
        return answered

    def answers(self) -> dict[str, Prediction]:
        """By question id, with those of a run that was killed."""
        found = read_predictions(self.log) if self.log.exists() else {}
        return found | {str(one.question_id): one for one in self._saved()}

    @contextmanager
    def saving(self, answers: dict[str, Prediction]) -> Iterator[Callable[[list[Prediction]], None]]:
        """Gives the function that adds to `answers`. However the block ends, they are then all written."""

        def save(new: list[Prediction]) -> None:
            answers.update({str(one.question_id): one for one in new})
            saved.save(str(new[0].question_id), new)

        try:
            with closing(self._unfinished()) as saved:
                yield save
        except BaseException:
            with suppress(LookdownError):  # a full disk must not hide why the run stopped
                self._begin(self.identity or {}, answers.values())
            raise
        self._begin(self.identity or {}, answers.values())

    def adopt(self, file: Path, questions: str, answers: Iterable[Prediction]) -> None:
        """Keep a copy of answers that were made elsewhere, unless `file` is this folder's own."""
        identity = {"questions": questions, "predictions": str(file)}
        if self.log.exists() and self.log.samefile(file):
            self._refuse_strangers(SCORES, REPORT, RESAMPLES)
            if self.identity is None:
                self._begin(identity | {"only_copy": True}, None)
            elif "predictions" not in self.identity:
                self._refuse_mixing({"questions": questions})
            return
        self._refuse_strangers(PREDICTIONS, UNFINISHED, SCORES, REPORT, RESAMPLES)
        earlier = self.identity or {}
        irreplaceable = "predictions" not in earlier or earlier.get("only_copy")
        if irreplaceable and self._has_answers:
            raise LookdownError(f"{self.folder}: holds the answers of another run; choose another folder")
        self._begin(identity, answers)

    def _begin(self, identity: dict[str, Any], answers: Iterable[Prediction] | None) -> None:
        """An earlier run's scores go only once there has been room for the answers, which arrive last."""
        with ExitStack() as stack:
            if answers is not None:
                stack.enter_context(replacing(self.log)).write_bytes(_ENCODER.encode_lines(answers))
            write_json(self.folder / MANIFEST, {"format_version": FORMAT_VERSION, "identity": identity})
            self.identity = identity
            for stale in (SCORES, RESAMPLES, REPORT):
                (self.folder / stale).unlink(missing_ok=True)
        if answers is not None:
            (self.folder / UNFINISHED).unlink(missing_ok=True)

    @property
    def _has_answers(self) -> bool:
        return (self.log.exists() and self.log.stat().st_size > 0) or bool(self._saved())

    def _saved(self) -> list[Prediction]:
        if not (self.folder / UNFINISHED).exists():
            return []
        with closing(self._unfinished()) as saved:
            return [one for each in saved.all(list[Prediction]) for one in each]

    def _unfinished(self) -> SavedResults:
        """In the folder and not the cache, so that a killed run can move, and wait for as long as it must."""
        return SavedResults("answers", file=self.folder / UNFINISHED)

    def _drop_unfinished_line(self) -> None:
        """0.2.0 appended each answer, so a kill could leave one half written."""
        written = self.log.stat()
        os.truncate(self.log, self.log.read_bytes().rfind(b"\n") + 1)
        os.utime(self.log, ns=(written.st_atime_ns, written.st_mtime_ns))  # it tells which pictures are newer

    def _refuse_strangers(self, *names: str) -> None:
        for name in names if self.identity is None else ():
            if (self.folder / name).exists():
                raise LookdownError(f"{self.folder / name}: not from lookdown eval; choose another folder")

    def _refuse_mixing(self, identity: dict[str, Any]) -> None:
        earlier = self.identity or {}
        for key, value in identity.items():
            if earlier.get(key) != value:
                what = _WHAT_DIFFERS.get(key, f"another setting of {key}")
                was = f" ({earlier.get(key) or 'none'})" if key not in ("questions", "weights") else ""
                raise LookdownError(f"{self.folder}: holds a run with {what}{was}; choose another folder")


def _to_compare(identity: dict[str, Any], earlier: dict[str, Any]) -> dict[str, Any]:
    """Data and models may move. A model with the same files is the same model."""
    now, then = identity["contents"], earlier.get("contents")
    settled = {"images", "contents"}
    if then is None:  # a run of 0.2.0, which knew a folder by its files' sizes and times
        if identity["weights"] == earlier.get("weights"):
            settled |= {role for role in now if Path(identity.get(role) or "?").is_dir()}
    elif all(now[key] == then[key] for key in now.keys() & then.keys()):
        settled |= {"weights", *(now.keys() & then.keys())}
    else:
        identity = identity | {"weights": "changed"}
    return {key: value for key, value in identity.items() if key not in settled}


def earlier_policy(folder: Path) -> str | None:
    """A run goes on with the policy that it began with."""
    return (Run(folder).identity or {}).get("policy")
