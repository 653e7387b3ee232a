"""What an engine knows of the earlier date."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from lookdown.answer.measuring.sources import Sources
from lookdown.core.errors import LookdownError, PictureError
from lookdown.core.examples import Example
from lookdown.imagery import Picture, PictureSource, list_pictures, open_picture

if TYPE_CHECKING:
    from lookdown.answer.change.comparison import Comparison
    from lookdown.answer.change.questions import Changes

NAMES_OF_CHANGE = ("change", "changed", "changes")


@dataclass
class Earlier:
    source: PictureSource
    """A picture, or a folder that holds one of the same name for each."""
    bands: Sequence[int] | None
    _latest: "Comparison | None" = field(default=None, repr=False)

    def __post_init__(self) -> None:
        self._by_stem: dict[str, list[Path]] | None = None
        if isinstance(self.source, str | Path) and not Path(self.source).exists():
            raise LookdownError(f"{self.source}: No such file or directory")
        if isinstance(self.source, str | Path) and Path(self.source).is_dir():
            self._by_stem = {}
            for path in list_pictures(Path(self.source)):
                self._by_stem.setdefault(path.stem, []).append(path)

    def changes(self, sources: Sources, marks: Sequence[Example]) -> "Changes":
        """Refuses pictures that do not overlap."""
        from lookdown.answer.change.comparison import Comparison
        from lookdown.answer.change.questions import Changes

        after = sources.viewing.picture
        if self._latest is None or self._latest.after is not after:
            if self._latest:
                self._latest.before.close()
            self._latest = None
            self._latest = Comparison(open_picture(self._source_for(after), self.bands), after)
        return Changes(self._latest, sources, marks)

    def _source_for(self, after: Picture) -> PictureSource:
        if self._by_stem is None:
            return self.source
        own = Path(after.name)
        found = self._by_stem.get(own.stem, [])
        found = found if len(found) < 2 else [path for path in found if path.parent.name == own.parent.name]
        if len(found) != 1:
            raise PictureError(f"{own}: {self.source} does not hold exactly one picture named {own.stem}")
        return found[0]
