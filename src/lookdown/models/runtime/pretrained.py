"""Reads models from a folder or the Hugging Face hub, and words the ways in which that fails."""

import os
import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import get_hf_file_metadata, hf_hub_url
from huggingface_hub.errors import GatedRepoError, HfHubHTTPError, HFValidationError
from huggingface_hub.utils import httpx
from safetensors import SafetensorError
from transformers import PreTrainedTokenizerBase
from transformers.utils import logging

from lookdown.core.errors import LookdownError, first_line
from lookdown.core.garbage_collection import without_garbage_collection
from lookdown.models.runtime.downloads import complete_download

_LOAD_FAILURES = (OSError, ValueError, ImportError, SafetensorError, pickle.UnpicklingError, EOFError)


@without_garbage_collection()
def fetch(load: Callable[..., Any], name: str, **options: Any) -> Any:
    """Call a `from_pretrained`. What is on disk is used without asking the network."""
    options["trust_remote_code"] = False
    with quietly():
        if not Path(name).is_dir():
            complete_download(name)
        with suppress(*_LOAD_FAILURES):
            return _with_words(load(name, local_files_only=True, **options))
        if not Path(name).is_dir():
            _require_on_the_hub(name)
        try:
            return _with_words(load(name, **options))
        except _LOAD_FAILURES as error:
            no_config = Path(name).is_dir() and not Path(name, "config.json").exists()
            cause = "the folder has no config.json" if no_config else first_line(error)
            if isinstance(error, pickle.UnpicklingError):
                cause = "its .bin file is damaged, or holds more than tensors"
            raise LookdownError(f"model {name}: {cause}") from None


def _with_words(loaded: Any) -> Any:
    """Without its files, transformers makes a tokenizer of special tokens alone, and does not complain."""
    tokenizer = getattr(loaded, "tokenizer", loaded)
    if isinstance(tokenizer, PreTrainedTokenizerBase) and (
        tokenizer.vocab_size <= len(tokenizer.all_special_tokens) + 1
    ):
        raise OSError("the files of its tokenizer are missing")
    return loaded


def fetch_network(model_class: Any, name: str, dtype: torch.dtype | None) -> tuple[Any, list[str]]:
    """With the names of the weights that its files lack, which transformers fills with random numbers."""
    # Some hub models, such as CLIP and FLAVA, have only .bin weights, which torch reads as bare tensors.
    # transformers would ask an outside service to convert them.
    os.environ["DISABLE_SAFETENSORS_CONVERSION"] = "1"
    model, report = fetch(
        model_class.from_pretrained,
        name,
        dtype=dtype or "auto",
        use_safetensors=Path(name).exists() or None,
        weights_only=True,
        output_loading_info=True,
    )
    return model, sorted(report["missing_keys"])


def fetch_weights(model_class: Any, name: str, dtype: torch.dtype | None) -> Any:
    """With no `dtype`, in the precision that they are stored in."""
    model, missing = fetch_network(model_class, name, dtype)
    if missing:
        raise LookdownError(f"model {name}: {len(missing)} weights are missing, such as {missing[0]}")
    return model.eval().requires_grad_(False)


@contextmanager
def quietly() -> Iterator[None]:
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    hook = logging.set_tqdm_hook(lambda bar, args, options: bar(*args, **options | {"disable": True}))
    try:
        yield
    finally:
        logging.set_tqdm_hook(hook)
        logging.set_verbosity(verbosity)


def _require_on_the_hub(name: str) -> None:
    """One quick request. Without a network, the download itself would retry aloud for half a minute."""
    missing = "no such folder, and Hugging Face has no such model to give"
    try:
        get_hf_file_metadata(hf_hub_url(name, "config.json"))
        return
    except GatedRepoError:
        cause = "access is restricted; accept its terms on Hugging Face and log in with `hf auth login`"
    except HFValidationError:
        cause = missing
    except HfHubHTTPError as error:
        if error.response.status_code not in (401, 403, 404):
            return  # a busy server is worth the retries
        cause = missing
    except (httpx.TransportError, ConnectionError):
        cause = "it is not on this computer, and Hugging Face cannot be reached to download it"
    raise LookdownError(f"model {name}: {cause}")
