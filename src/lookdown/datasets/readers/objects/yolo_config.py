"""Ultralytics' data.yaml, and the images that it gives each split."""

from dataclasses import dataclass
from pathlib import Path
from posixpath import join, normpath
from typing import Any

from lookdown.core.files import MAX_TYPED_BYTES, read_start
from lookdown.datasets.annotations import SPLITS
from lookdown.datasets.readers.classes import load_yaml
from lookdown.datasets.readers.paths import folder_of, split_in, suffix_of
from lookdown.datasets.readers.source import Source


@dataclass
class Config:
    file: str
    has_keypoints: bool
    members: dict[str, dict[str, None]]
    """The images of each split, in order."""

    def governs(self, label_folder: str, images: list[str]) -> bool:
        if self.members:
            return any(image in members for members in self.members.values() for image in images)
        return f"{label_folder}/".startswith(f"{folder_of(self.file)}/")

    def splits(self) -> dict[str, str]:
        """Giving the same images as train and val is how YOLO users say that they have no split."""
        train, val, test = (self.members.get(split, {}) for split in SPLITS)
        splits = {} if train == val else dict.fromkeys(train, "train") | dict.fromkeys(val, "val")
        return splits if test in (train, val) else splits | dict.fromkeys(test, "test")


def read_configs(source: Source) -> list[Config]:
    configs = []
    for file in source.nearby:
        if suffix_of(file) in (".yaml", ".yml") and "names" in read_start(Path(file), MAX_TYPED_BYTES):
            fields = load_yaml(Path(file))
            if isinstance(fields, dict) and "names" in fields:
                members = {split: _members(source, file, fields, split) for split in SPLITS}
                configs.append(Config(file, "kpt_shape" in fields, {k: v for k, v in members.items() if v}))
                _report_overlap(source, configs[-1])
    return configs


def _report_overlap(source: Source, config: Config) -> None:
    splits = config.splits()
    for split, images in config.members.items():
        moved = sum(SPLITS.index(splits.get(image, split)) > SPLITS.index(split) for image in images)
        if moved:
            source.note(f"{source.shown(config.file)} also holds out {moved:,} of its {split} images")


def _members(source: Source, file: str, fields: dict[str, Any], split: str) -> dict[str, None]:
    entries, images = fields.get(split) or [], []
    for entry in entries if isinstance(entries, list) else [entries]:
        path = _locate(source, folder_of(file), str(fields.get("path") or "."), str(entry))
        if path is None:
            source.note(f"{source.shown(file)} gives {split} as {entry}, which is not there")
        elif path in source.nearby:
            images += (listed := source.images_listed(path))
            if not listed:
                source.note(f"{source.shown(path)} names none of the images")
        else:
            for folder, found in source.pictures.by_folder.items():
                images += found if f"{folder}/".startswith(f"{path}/") else []
    return dict.fromkeys(images)


def _locate(source: Source, here: str, base: str, entry: str) -> str | None:
    """A list file or a folder. A path may be another machine's, so its first parts are dropped in turn."""
    base, entry = base.replace("\\", "/"), entry.replace("\\", "/")
    parts = join(base, entry).split("/")
    tails = ["/".join(parts[start:]) for start in range(len(parts)) if parts[start] not in ("", "..")]
    # Without its split's name, test/images would be taken for a folder of all the images.
    moved = [
        join(top, tail)
        for tail in tails
        for top in (here, source.root)
        if split_in(tail) or not split_in(entry)
    ]
    for path in map(normpath, [join(here, base, entry), *moved]):
        if path in source.nearby or any(
            f"{folder}/".startswith(f"{path}/") for folder in source.pictures.by_folder
        ):
            return path
    return None
