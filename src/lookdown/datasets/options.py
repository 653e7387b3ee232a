from collections.abc import Iterable
from typing import get_args

from msgspec import Struct, field

from lookdown.core.errors import LookdownError
from lookdown.core.notation import BoxScale

SPLIT_UNITS = ("auto", "image", "sequence")
LEGEND_SUFFIXES = (".json", ".yaml", ".yml", ".txt", ".csv", ".names", ".labels")


class Options(Struct, frozen=True, kw_only=True):
    """Everything besides the sources that decides what a dataset holds. `build` describes each."""

    format: str | None = None
    images: tuple[str, ...] = ()
    classes: str | None = None
    categories: dict[str, list[str]] = field(default_factory=dict)
    name_pattern: str | None = None
    every: int = 10
    source_box_scale: str | None = None
    split_shares: tuple[float, ...] = (80, 10, 10)
    split_by: str = "auto"
    keep_duplicates: bool = False
    tasks: tuple[str, ...] = ()
    box_scale: str = "pixels"
    identifiers: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        for scale in (self.box_scale, self.source_box_scale or "pixels"):
            require_known("box scale", scale, get_args(BoxScale))
        require_known("way to split", self.split_by, SPLIT_UNITS)
        if self.every < 1:
            raise LookdownError(f"--every is {self.every}; it must be 1 or more")
        shares = self.split_shares
        if len(shares) != 3 or not all(0 <= share < 1e9 for share in shares) or not any(shares):
            raise LookdownError("--split takes the shares of train, val and test, such as 80,10,10")

    @property
    def classes_file(self) -> str | None:
        """`classes`, if it names a file rather than the classes themselves."""
        return self.classes if self.classes and self.classes.lower().endswith(LEGEND_SUFFIXES) else None


def require_known(what: str, value: str, known: Iterable[str]) -> None:
    if value not in (known := list(known)):
        raise LookdownError(f"unknown {what} {value!r}; choose from {', '.join(known)}")
