import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from numpy.typing import NDArray
from PIL import Image
from rasterio.enums import Interleaving, MaskFlags, Resampling
from rasterio.errors import NotGeoreferencedWarning, RasterioError

from lookdown.core.boxes import Box
from lookdown.core.errors import PictureError, first_line
from lookdown.core.files import size_in_words
from lookdown.core.filters import INDEXES, LIGHTS
from lookdown.imagery.colours import Stretch, checked_bands, default_bands
from lookdown.imagery.fill import Fill, usual_filler
from lookdown.imagery.flight import Flight
from lookdown.imagery.georeference import Georeference
from lookdown.imagery.map_placing import from_dataset
from lookdown.imagery.picture import Picture, Size, Unplaced, Window, chunks
from lookdown.imagery.spectrum import infrared_bands

MAX_SIDE = 1_000_000
MAX_UNTILED_PIXELS = 5_000_000_000
"""Of a PNG, JPEG or BMP, which is decoded a whole row at a time."""
MAX_BLOCK_BYTES = 1_000_000_000
# GDAL's own limit is 5% of the machine's memory. This holds a row of tiles of a 50,000 px mosaic.
_CACHE_BYTES = 320 << 20
_SAMPLES, _SAMPLE_SIDE = 16, 64
_DRIVERS = ["GTiff", "VRT", "PNG", "JPEG", "JP2OpenJPEG", "WEBP", "BMP", "HFA"]


@contextmanager
def _reading(path: Path | str, fault: str) -> Iterator[None]:
    try:
        with rasterio.Env(GDAL_CACHEMAX=_CACHE_BYTES, GDAL_ERROR_ON_LIBJPEG_WARNING=True):
            yield
    except RasterioError as error:
        cause: BaseException = error
        while cause.__cause__:
            cause = cause.__cause__
        detail = "" if "not recognized" in str(cause) else f": {first_line(cause)}"
        raise PictureError(f"{path}: {fault}{detail}") from None


def open_dataset(path: Path) -> Any:
    with _reading(path, "not an image, or a damaged one"), warnings.catch_warnings():
        warnings.simplefilter("ignore", NotGeoreferencedWarning)
        # An absolute path, so that GDAL takes no file name for a URL or a connection string.
        return rasterio.io.DatasetReader(str(path.absolute()), driver=_DRIVERS)


def past_limits(dataset: Any) -> str | None:
    """Why a dataset is too large to read, going by its header."""
    (rows, columns), pixels = dataset.block_shapes[0], dataset.width * dataset.height
    together = 1 if dataset.interleaving is Interleaving.band else dataset.count
    value_bytes = np.dtype(dataset.dtypes[0].replace("complex_int16", "int32")).itemsize
    if (side := max(dataset.shape)) > MAX_SIDE:
        return f"a side of {side:,} px is past the limit of {MAX_SIDE:,}"
    if dataset.driver in ("PNG", "JPEG", "BMP") and pixels > MAX_UNTILED_PIXELS:
        return f"{pixels:,} pixels are past the limit of {MAX_UNTILED_PIXELS:,}; save it as a tiled GeoTIFF"
    if rows * columns * together * value_bytes > MAX_BLOCK_BYTES:
        return (
            f"its blocks are past the limit of {size_in_words(MAX_BLOCK_BYTES)}; save it as a tiled GeoTIFF"
        )
    return None


def stored_georeference(path: Path) -> Georeference | None:
    try:
        with open_dataset(path) as dataset:
            return from_dataset(dataset)
    except PictureError:
        raise Unplaced("Map coordinates cannot be read from beside a file of this format.") from None


class Raster(Picture):
    """A picture that GDAL reads by window and overview, whatever its size, depth and bands."""

    def __init__(self, path: Path, bands: Sequence[int] | None, flight: Flight | None) -> None:
        self._dataset = dataset = open_dataset(path)
        self.name, self.size, self.flight = str(path), (dataset.width, dataset.height), flight
        if fault := past_limits(dataset):
            raise PictureError(f"{path}: {fault}")
        if dataset.tags().get("EXIF_Orientation", "1") not in ("0", "1"):
            raise PictureError(f"{path}: too large to turn upright; save it without its rotation tag")
        self._meanings = [meaning.name for meaning in dataset.colorinterp]
        self._about = f"{path.name} {dataset.tags()}"
        self._given = checked_bands(bands, dataset.count, self.name) if bands else ()
        self._usual = default_bands(dataset.descriptions, self._meanings, self._about)
        self._bands = list(self._given[:3] if self._given and all(self._given[:3]) else self._usual)
        self._palette = self._read_palette()

    def close(self) -> None:
        self._dataset.close()

    def _stored_georeference(self) -> Georeference | None:
        return from_dataset(self._dataset)

    @cached_property
    def lights(self) -> dict[str, int]:
        """Three bands that the user gave only choose what is shown, which may be false colour."""
        usual, count = self._usual, self._dataset.count
        lights = dict(zip(LIGHTS, usual, strict=False)) if len(usual) == 3 else {}
        lights |= infrared_bands(self._dataset.descriptions, usual[0], self._about)
        if count == 4 and max(usual) == 3 and not self._dataset.descriptions[3] and not self._alpha:
            lights["nir"] = 4
        if len(self._given) > 3:
            given = {light: band for light, band in zip(LIGHTS, self._given, strict=False) if band}
            lights = {light: band for light, band in lights.items() if band not in given.values()} | given
        return lights

    def index(self, name: str, box: Box, size: Size) -> NDArray[np.float32]:
        dataset, lights = self._dataset, []
        for band in (self.lights[light] for light in INDEXES[name]):
            stored = self._fetch([band], self.stored_box(box), size, Resampling.nearest)[0]
            values = stored * np.float64(dataset.scales[band - 1]) + dataset.offsets[band - 1]
            lights.append(np.where(stored == dataset.nodatavals[band - 1], np.nan, values))
        (first, second), (across, down) = lights, self.flips
        with np.errstate(all="ignore"):
            ratio = np.where(first + second > 0, (first - second) / (first + second), np.nan).clip(-1, 1)
        return ratio[:: 1 - 2 * down, :: 1 - 2 * across].astype(np.float32)

    def _read(self, box: Box, size: Size) -> Window:
        smooth = Resampling.cubic if size[0] > box.width else Resampling.average
        resampling = smooth if self._palette is None else Resampling.nearest
        values, valid = self._values_and_validity(box, size, resampling)
        if self._palette is not None:
            rgba = self._palette[values[0]]
            rgb, valid = rgba[..., :3], _both(valid, rgba[..., 3] > 0)
            values = np.moveaxis(rgb, -1, 0)
        if valid is not None and not valid.any():
            return Window(Image.new("RGB", size), valid)
        if values.dtype != np.uint8:
            values = self._stretch(values)
        if valid is not None:
            values = values * valid
        return Window(Image.merge("RGB", ([Image.fromarray(band) for band in values] * 3)[:3]), valid)

    def _fetch(
        self, bands: list[int], box: Box, size: Size, resampling: Resampling, masks: bool = False
    ) -> NDArray[Any]:
        read = self._dataset.read_masks if masks else self._dataset.read
        with _reading(self.name, "the image is damaged"):
            window = ((box.y1, box.y2), (box.x1, box.x2))
            values = read(bands, window=window, out_shape=(len(bands), *size[::-1]), resampling=resampling)
        return np.abs(values) if np.iscomplexobj(values) else values

    def _values_and_validity(
        self, box: Box, size: Size, resampling: Resampling
    ) -> tuple[NDArray[Any], NDArray[np.bool_] | None]:
        values, valid = self._fetch(self._bands, box, size, resampling), None
        nodata = self._dataset.nodatavals[self._bands[0] - 1]
        if nodata is not None:
            # Only a pixel that is nodata in every band is missing: a deep shadow can be 0 in one.
            valid = (values != (values.dtype.type(nodata) if values.dtype.kind == "f" else nodata)).any(0)
        if values.dtype.kind == "f":
            valid = _both(valid, np.isfinite(values).all(0))
        if self._alpha:
            valid = _both(valid, self._fetch([self._alpha], box, size, Resampling.nearest)[0] > 0)
        if self._dataset.mask_flag_enums[self._bands[0] - 1] == [MaskFlags.per_dataset]:
            valid = _both(valid, self._fetch(self._bands[:1], box, size, Resampling.nearest, True)[0] > 0)
        if self._fill:
            valid = _both(valid, ~self._fill.covers(values, box))
        return values, valid

    def _read_palette(self) -> NDArray[np.uint8] | None:
        if len(self._bands) > 1 or self._meanings[self._bands[0] - 1] != "palette":
            return None
        colours = self._dataset.colormap(self._bands[0])
        palette = np.zeros((65536, 4), np.uint8)
        palette[list(colours)] = list(colours.values())
        return palette

    def _samples(self) -> list[tuple[Box, Size]]:
        """Cheap windows that stand for the scene."""
        width, height = self.size
        if max(self.size) <= 4096 or self._dataset.overviews(1):
            return [(self.bounds, (min(width, 1024), min(height, 1024)))]
        across, down = min(width, _SAMPLE_SIDE), min(height, _SAMPLE_SIDE)
        return [
            (Box(x, y, x + across, y + down), (across, down))
            for y in np.linspace(0, height - down, _SAMPLES, dtype=int).tolist()
            for x in np.linspace(0, width - across, _SAMPLES, dtype=int).tolist()
        ]

    @cached_property
    def _alpha(self) -> int | None:
        """The band that marks missing pixels. GDAL tags any fourth 8-bit band alpha, near-infrared too."""
        band = self._meanings.index("alpha") + 1 if "alpha" in self._meanings else None
        if band is None or band in (*self._bands, *self._given):
            return None
        sample = np.concatenate(
            [self._fetch([band], *s, Resampling.nearest).ravel() for s in self._samples()]
        )
        shown = sample[sample > 0]
        return band if np.isin(shown, (1, 255, 32767, 65535)).sum() >= len(shown) / 2 else None

    @cached_property
    def _fill(self) -> Fill | None:
        dataset, (width, height) = self._dataset, self.size
        flags = dataset.mask_flag_enums[self._bands[0] - 1]
        declared = MaskFlags.nodata in flags or flags == [MaskFlags.per_dataset] or self._alpha
        plain_photo = dataset.dtypes[0] == "uint8" and dataset.transform.is_identity and not dataset.gcps[0]
        if declared or plain_photo or self._palette is not None:
            return None
        # Whichever way a swath crosses the picture, it leaves a corner empty.
        corners = [Box(x, y, x + 1, y + 1) for y in (0, height - 1) for x in (0, width - 1)]
        value = usual_filler(
            [self._fetch(self._bands, c, (1, 1), Resampling.nearest).ravel() for c in corners]
        )
        if value is None:
            return None
        parts = [self._fetch(self._bands, *sample, Resampling.nearest) for sample in self._samples()]
        overview = np.block([parts[start : start + _SAMPLES] for start in range(0, len(parts), _SAMPLES)])
        return Fill.around(value, overview, 1 if len(parts) == 1 else _SAMPLE_SIDE, self.size)

    @cached_property
    def _stretch(self) -> Stretch:
        def valid_values(box: Box, size: Size) -> NDArray[Any]:
            values, valid = self._values_and_validity(box, size, Resampling.nearest)
            return values.reshape(len(values), -1) if valid is None else values[:, valid]

        sample = np.concatenate([valid_values(*window) for window in self._samples()], axis=1)
        for chunk in chunks(self.bounds):  # the data may be a speck that the samples missed
            if sample.size and sample.min() < sample.max():
                break
            found = valid_values(chunk, (int(chunk.width), int(chunk.height)))
            sample = np.concatenate([sample[:, :1], found], axis=1)
        return Stretch.fit(sample)


def _both(first: NDArray[np.bool_] | None, second: NDArray[np.bool_]) -> NDArray[np.bool_]:
    return second if first is None else first & second
