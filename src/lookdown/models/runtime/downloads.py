"""Keeps the small files of a Hugging Face model whole, and mends a download that was cut short.

transformers puts a default in the place of a missing tokenizer, chat template or processor config. So the
hub is asked once which of those a model has, and its list is kept beside them.
"""

from contextlib import suppress
from pathlib import Path

from huggingface_hub import constants, hf_hub_download, model_info, try_to_load_from_cache
from huggingface_hub.utils import disable_progress_bars, httpx

from lookdown.core.errors import LookdownError
from lookdown.core.files import read_text, write_text

_SMALL_FILES = (".json", ".jinja", ".txt", ".model", ".tiktoken")
_FAILURES = (OSError, ValueError, httpx.HTTPError)
_unlisted: set[tuple[str, str]] = set()
"""Without a network each attempt may wait for a timeout, so a process makes one."""


def downloaded_snapshot(name: str) -> Path | None:
    """The folder of the revision that is on disk."""
    with suppress(ValueError):
        if isinstance(config := try_to_load_from_cache(name, "config.json"), str):
            return Path(config).parent
    return None


def complete_download(name: str) -> None:
    """Where the hub gives no list, the loader is left to use what is on disk or to name the cause."""
    if (attempt := (str(constants.HF_HUB_CACHE), name)) in _unlisted:
        return
    try:
        snapshot, files = _small_files(name)
    except _FAILURES:
        _unlisted.add(attempt)
        return
    for file in (file for file in files if not (snapshot / file).exists()):
        try:
            _download(name, file, snapshot.name)
        except _FAILURES:
            raise LookdownError(
                f"model {name}: its download is unfinished, and {file} cannot be fetched from Hugging Face"
            ) from None


def _small_files(name: str) -> tuple[Path, list[str]]:
    snapshot = downloaded_snapshot(name)
    if snapshot and _list_of(snapshot).exists():
        return snapshot, read_text(_list_of(snapshot)).splitlines()
    # Unlike a listing of the tree, this does not retry for half a minute where there is no network.
    about = model_info(name, revision=snapshot.name if snapshot else None, timeout=10)
    listed = [file.rfilename for file in about.siblings or ()]
    if not listed:
        raise ValueError
    files = [file for file in listed if "/" not in file and file.endswith(_SMALL_FILES)]
    snapshot = snapshot or _download(name, "config.json", None).parent
    with suppress(LookdownError):  # a shared cache may be read-only
        write_text(_list_of(snapshot), "\n".join(files))
    return snapshot, files


def _list_of(snapshot: Path) -> Path:
    return snapshot.parents[1] / "lookdown" / f"{snapshot.name}.txt"


def _download(name: str, file: str, revision: str | None) -> Path:
    with disable_progress_bars():
        return Path(hf_hub_download(name, file, revision=revision))
