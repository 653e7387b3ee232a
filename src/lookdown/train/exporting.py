"""Merges a LoRA into its base, for programs that know nothing of Lookdown."""

import shutil
from pathlib import Path

from safetensors import SafetensorError

from lookdown.core.errors import LookdownError, first_line
from lookdown.core.files import DRAFT_PREFIX, writing
from lookdown.models.folders import read_description
from lookdown.models.general.tuned import load_network
from lookdown.models.runtime.hardware import choose_hardware
from lookdown.models.runtime.pretrained import quietly


def export(folder: str | Path, output: str | Path) -> Path:
    """Write the model that `train lora` made as an ordinary transformers folder."""
    folder, output = Path(folder), Path(output)
    description = read_description(folder)
    if description is None or description["lookdown_recipe"] != "lora":
        raise LookdownError(f"{folder}: not a folder that lookdown train lora wrote")
    if description["model"].get("fusion"):
        raise LookdownError(f"{folder}: was tuned with --fusion, for which transformers has no model class")
    if output.exists() and (not output.is_dir() or any(output.iterdir())):
        raise LookdownError(f"{output}: exists already; choose another folder")
    config, network = load_network(folder, choose_hardware())
    general = network.merged()
    if network.is_small:
        general.model.float()
    if config.box_scale:
        general.model.config.box_dialect = config.box_scale
    draft = output.resolve().with_name(DRAFT_PREFIX + output.resolve().name)
    try:
        with writing(output), quietly():
            general.model.save_pretrained(draft)
            general.chat.processor.save_pretrained(draft)
            if output.exists():  # Windows renames nothing onto a folder, even an empty one
                output.resolve().rmdir()
            draft.replace(output.resolve())
    except SafetensorError as error:
        raise LookdownError(f"{output}: cannot be written: {first_line(error)}") from None
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    return output
