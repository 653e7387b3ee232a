"""What a picture's tags say of it, and where it lies among the others in the end."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import shapely

from lookdown.core.boxes import Box
from lookdown.imagery import Picture
from lookdown.imagery.georeference import EARTH, Floats, Georeference, local_crs
from lookdown.imagery.picture import Size
from lookdown.perceive.alignment.ties import projected

LonLat = tuple[float, float]
_GPS_ERROR = 3.0


@dataclass(frozen=True)
class Shot:
    """A picture without its pixels."""

    size: Size
    georeference: Georeference | None = None
    position: LonLat | None = None
    """Of the ground below the camera, or of a map's middle."""
    is_map: bool = False
    """It stays where its file puts it."""

    @classmethod
    def of(cls, picture: Picture) -> Self:
        if not (place := picture.georeference):
            return cls(picture.size, is_map=picture.is_video)
        if place.error and not place.warp and (flight := picture.flight):
            assert flight.longitude is not None and flight.latitude is not None
            return cls(picture.size, place, (flight.longitude, flight.latitude))
        if not np.isfinite(place.outline(picture.bounds)).all():  # the whole globe
            return cls(picture.size, is_map=True)
        longitude, latitude = place.to_lonlat(*picture.bounds.centre)
        return cls(picture.size, place, (float(longitude), float(latitude)), is_map=True)

    @property
    def corners(self) -> Floats:
        return np.array([(0, 0), (0, 1), (1, 1), (1, 0)], float) * self.size

    @cached_property
    def outline(self) -> list[LonLat]:
        """Its corners by its tags, with no jump at 180 degrees. Empty if it has no place."""
        if not self.georeference:
            return []
        longitudes, latitudes = self.georeference.to_lonlat(*self.corners.T)
        return np.column_stack([np.unwrap(longitudes, period=360), latitudes]).round(7).tolist()

    @property
    def error(self) -> float:
        return self.georeference.error if self.georeference else _GPS_ERROR

    @cached_property
    def matrix(self) -> Floats:
        """To metres east and north of the position, or else to pixels right of and above the middle."""
        if self.georeference:
            return self.georeference.matrix
        return np.array([[1, 0, -self.size[0] / 2], [0, -1, self.size[1] / 2], [0, 0, 1]])

    @cached_property
    def reach(self) -> float:
        """Metres from the position to the farthest corner, whichever way it is turned."""
        assert self.georeference and self.position
        lon, lat = (np.array(one) for one in self.position)
        return float(np.hypot(*self.georeference.to_metres(self.corners, (lon, lat)).T).max()) + self.error


@dataclass(frozen=True)
class Place:
    """A picture on a plane that it shares with the others of its `site`."""

    shot: Shot
    site: int
    block: int
    """Pictures of one block are aligned with each other: by their pixels, or since all are exact maps."""
    origin: LonLat | None
    """The plane is in metres east and north of this. None if it is not known where on Earth it lies."""
    matrix: Floats | None
    """From pixels to the plane; None for a map."""

    def to_plane(self, points: Floats) -> Floats:
        if self.matrix is not None:
            return projected(self.matrix, points)
        assert self.shot.georeference and self.origin
        return self.shot.georeference.to_metres(points, (np.array(self.origin[0]), np.array(self.origin[1])))

    def to_pixels(self, points: Floats) -> Floats:
        if self.matrix is not None:
            return projected(np.linalg.inv(self.matrix).astype(float), points)
        assert self.shot.georeference
        return np.column_stack(self.shot.georeference.to_pixels(*self.to_lonlat(points).T))

    def to_lonlat(self, points: Floats) -> Floats:
        """From the plane."""
        assert self.origin
        (east, north), (lon, lat) = points.T, (np.full(len(points), one) for one in self.origin)
        return np.column_stack(
            EARTH.fwd(lon, lat, np.degrees(np.arctan2(east, north)), np.hypot(east, north))[:2]
        )

    @cached_property
    def footprint(self) -> shapely.Polygon:
        """On the plane."""
        return shapely.multipoints(self.to_plane(self.shot.corners)).convex_hull

    @cached_property
    def pixel(self) -> float:
        """Its side on the plane."""
        return float(np.sqrt(self.footprint.area / Box(0, 0, *self.shot.size).area))

    @cached_property
    def georeference(self) -> Georeference | None:
        if self.matrix is None or self.origin is None:
            return self.shot.georeference
        tags = self.shot.georeference
        return Georeference(
            self.matrix, local_crs(*self.origin), self.shot.error, tags.scale_error if tags else 0.1
        )
