"""The files that may lie beside a picture and belong to it."""

from pathlib import Path

from lookdown.imagery.listing import is_named_as_video


def placing_files(path: Path) -> list[Path]:
    """Those in which GDAL looks for its position."""
    suffix = path.suffix.lower()
    worlds = (".wld", f"{suffix}w", f"{suffix[:2]}{suffix[-1:]}w")
    others = (".aux", ".tab", ".rpb", ".rpc", "_rpc.txt")
    return [Path(f"{path}.aux.xml"), *_in_either_case(path, *worlds, *others)]


def projection_files(path: Path) -> list[Path]:
    return [*_in_either_case(path, ".prj"), Path(f"{path}.prj")]


def subtitle_files(path: Path) -> list[Path]:
    return _in_either_case(path, ".srt")


def sidecars(path: Path) -> list[Path]:
    """With those of its mask and overviews."""
    if is_named_as_video(path):
        return subtitle_files(path)
    return [*placing_files(path), *projection_files(path), Path(f"{path}.msk"), Path(f"{path}.ovr")]


def _in_either_case(path: Path, *endings: str) -> list[Path]:
    folder, stem = path.parent, path.stem
    return [folder / (stem + spelt) for ending in endings for spelt in (ending, ending.upper())]
