"""Opens any picture as windows of RGB with a validity mask, a georeference and flight data."""

from lookdown.imagery.flight import Flight
from lookdown.imagery.listing import PICTURE_SUFFIXES, list_pictures
from lookdown.imagery.opening import (
    LabelledPath,
    PictureSource,
    open_picture,
    picture_size,
    read_flight,
)
from lookdown.imagery.picture import Picture

__all__ = [
    "PICTURE_SUFFIXES",
    "Flight",
    "LabelledPath",
    "Picture",
    "PictureSource",
    "list_pictures",
    "open_picture",
    "picture_size",
    "read_flight",
]
