"""Peak memory of `segment` and its files on a mosaic: python benchmarks/cover_mosaic.py PICTURE SIDE

The mosaic repeats the picture. Colours stand in for a model, so the figure is what comes on top of one.
"""

import resource
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

import lookdown

SIDE = int(sys.argv[2])


class Greenness:
    name, labels, tile_side = "greenness", ("vegetation", "other"), 640

    def segment(self, tile, labels):
        red, green, _ = np.asarray(tile.reduce(16), np.float32).transpose(2, 0, 1)
        chance = (0.5 + (green - red) / 30).clip(0, 1)
        return np.stack([chance, 1 - chance])


def mosaic(picture, folder):
    (image := Image.open(picture).convert("RGB")).save(folder / "part.tif")
    size = f'xSize="{image.width}" ySize="{image.height}"'
    bands = (
        f'<VRTRasterBand dataType="Byte" band="{band}">'
        + "".join(
            f'<SimpleSource><SourceFilename relativeToVRT="1">part.tif</SourceFilename><SourceBand>{band}'
            f'</SourceBand><SrcRect xOff="0" yOff="0" {size}/><DstRect xOff="{x}" yOff="{y}" {size}/>'
            "</SimpleSource>"
            for y in range(0, SIDE, image.height)
            for x in range(0, SIDE, image.width)
        )
        + "</VRTRasterBand>"
        for band in (1, 2, 3)
    )
    place = "<SRS>EPSG:32636</SRS><GeoTransform>450000,0.15,0,40000,0,-0.15</GeoTransform>"
    text = f'<VRTDataset rasterXSize="{SIDE}" rasterYSize="{SIDE}">{place}{"".join(bands)}</VRTDataset>'
    (path := folder / "mosaic.vrt").write_text(text)
    return path


def report(what):
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"{what}: {peak:.2f} GiB at the peak, {time.process_time():.0f} CPU seconds", flush=True)


with TemporaryDirectory() as name:
    folder = Path(name)
    results = lookdown.segment(mosaic(sys.argv[1], folder), segmenter=Greenness())
    report("segmented")
    lookdown.write_mask(folder / "mask.tif", results)
    report("mask")
    lookdown.write_geojson(folder / "cover.gpkg", results)
    report("polygons")
