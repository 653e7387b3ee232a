from dataclasses import dataclass, replace
from typing import Self, TypeVar

import shapely

from lookdown.core.answers import Cover, Findings
from lookdown.core.boxes import Box
from lookdown.core.errors import PictureError
from lookdown.imagery.zones import Zone
from lookdown.perceive.tile_runner import Viewing

_Result = TypeVar("_Result", bound=Findings)
_NEARLY_ALL = 0.995
FIRST_FRAME = "This is about the first frame only."
OUTSIDE = "The zone is outside the picture."


@dataclass(frozen=True)
class AskedPart:
    """The region or zone of a picture that a result is about."""

    viewing: Viewing
    region: Box | None
    zone: Zone | None = None
    share_shown: float = 1.0
    """Of the zone."""

    @classmethod
    def of(cls, viewing: Viewing, zone: Zone | None) -> Self:
        picture, region = (
            viewing.picture,
            None if viewing.region == viewing.picture.bounds else viewing.region,
        )
        if zone is None:
            return cls(viewing, region)
        if picture.is_video:
            raise PictureError(f"{picture.name}: --within is for pictures; clip a video's GeoJSON in a GIS")
        whole = zone.on(picture)
        inside = whole.intersection(shapely.box(*viewing.region))
        if inside.area < 1:
            return cls(viewing, region, zone, 0)
        viewing = replace(viewing, region=picture.clip(Box(*inside.bounds)), zone=inside)
        window = viewing.shown.read(viewing.region, 1024)
        all_valid = picture.read(viewing.region, 1024).valid_share == 1
        shown = inside.area if all_valid else window.valid_share * viewing.region.area
        return cls(viewing, region, zone, shown / whole.area * (window.valid_share > 0))

    @property
    def is_empty(self) -> bool:
        return self.share_shown == 0

    def marked(self, result: _Result) -> _Result:
        result = replace(result, region=self.region, zone=self.zone.name if self.zone else None)
        if self.viewing.picture.is_video and isinstance(result, Cover):
            return replace(result, unsure=True, note=f"{FIRST_FRAME} {result.note or ''}".strip())
        if self.share_shown >= _NEARLY_ALL:
            return result
        shown = f"Only {self.share_shown:.0%} of the zone is in the picture."
        note = OUTSIDE if self.is_empty else shown
        return replace(result, unsure=True, note=f"{note} {result.note or ''}".strip())
