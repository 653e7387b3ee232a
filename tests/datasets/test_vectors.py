"""GeoJSON, Shapefiles and GeoPackages over rasters of 200 x 100 pixels of one metre."""

import numpy as np
import pyogrio
import pytest
import rasterio
import shapely
from pyproj import Transformer

from lookdown import LookdownError
from lookdown.imagery.georeference import Georeference

UTM, WEST, NORTH = "EPSG:32633", 500_000, 6_000_000


def raster(folder, name, left=0):
    (path := folder.root / name).parent.mkdir(parents=True, exist_ok=True)
    profile = {"width": 200, "height": 100, "count": 3, "dtype": "uint8", "crs": UTM}
    with rasterio.open(
        path, "w", transform=rasterio.Affine(1, 0, WEST + left, 0, -1, NORTH), **profile
    ) as file:
        file.write(np.full((3, 100, 200), 99, np.uint8))


def square(x, y=10):
    return shapely.box(x, y, x + 10, y + 10)


def write(folder, name, shapes, /, crs=UTM, layer=None, **columns):
    """Shapes are given in pixels of the first raster."""
    project = Transformer.from_crs(UTM, crs or UTM, always_xy=True).transform
    placed = shapely.transform(shapes, lambda xs, ys: project(WEST + xs, NORTH - ys), interleaved=False)
    (path := folder.root / name).parent.mkdir(parents=True, exist_ok=True)
    values = [np.array(column, dtype=object) for column in columns.values()]
    pyogrio.raw.write(
        path,
        shapely.to_wkb(placed),
        values,
        list(columns),
        layer=layer,
        geometry_type="Unknown",
        crs=crs or UTM,
    )
    if not crs:
        path.with_suffix(".prj").unlink()


def counts(folder):
    return {name: answer for (_, name), answer in folder.counts().items()}


@pytest.mark.parametrize(
    ("name", "crs"),
    [("a.geojson", "EPSG:4326"), ("a.shp", "EPSG:3857"), ("site.shp", None), ("a.gpkg", "EPSG:32633+5773")],
)
def test_every_format_gives_each_part_of_a_multipolygon(folder, name, crs):
    raster(folder, "site.tif")
    tents = shapely.MultiPolygon([square(10), square(30), square(50)])
    write(folder, name, [tents, square(90)], crs, Class=["tent", "Caf\u00e9"])
    expected = [("tent", 10), ("tent", 30), ("tent", 50), ("caf\u00e9", 90)]
    assert folder.objects() == {"site.tif": [(label, x, 10, x + 10, 20) for label, x in expected]}


@pytest.mark.parametrize("crs", ["EPSG:32633+5773", "urn:ogc:def:crs,crs:EPSG::32633,crs:EPSG::5773"])
def test_heights_make_no_difference(folder, crs):
    raster(folder, "site.tif")
    ring = [[WEST + x, NORTH - y, 250] for x, y in square(10).exterior.coords]
    feature = {"properties": {"class": "tent"}, "geometry": {"type": "Polygon", "coordinates": [ring]}}
    folder.text(
        "site.geojson",
        {"type": "FeatureCollection", "crs": {"properties": {"name": crs}}, "features": [feature]},
    )
    assert folder.objects() == {"site.tif": [("tent", 10, 10, 20, 20)]}


@pytest.mark.parametrize(
    ("file", "names", "expected"),
    [
        ("labels", ["solar panel", "latrine"], {"solar panel": "1", "latrine": "1"}),
        ("site", ["Solar Panel", "Latrine 1", "Latrine 2"], {"solar panel": "1", "latrine": "2"}),
        ("camp", ["20 ft container", "Latrine"], {"20 ft container": "1", "latrine": "1"}),
        ("schools", ["St Mary's", "Hill Primary", None], {"school": "3"}),
        ("site_water_tanks_2024", [None, None], {"water tank": "2"}),
    ],
)
def test_the_class_comes_from_name_or_from_the_layer(folder, file, names, expected):
    raster(folder, "site.tif")
    write(folder, f"{file}.geojson", [square(20 * n) for n in range(len(names))], name=names)
    assert counts(folder) == expected


@pytest.mark.parametrize(
    "files", [("site.geojson", "tents.geojson", "wells.geojson"), ("site.shp", "tents.geojson", "wells.gpkg")]
)
def test_three_layers_beside_one_raster(folder, files):
    raster(folder, "site.tif")
    write(folder, files[0], [square(10)], label=["latrine"])
    write(folder, files[1], [square(30), square(50)])
    write(folder, files[2], [shapely.Point(90, 50)])
    assert counts(folder) == {"latrine": "1", "tent": "2", "well": "1"}


def test_every_layer_of_a_geopackage(folder):
    raster(folder, "site.tif")
    write(folder, "site.gpkg", [square(10)], layer="tents")
    write(folder, "site.gpkg", [square(30), square(50)], layer="solar_panels")
    assert counts(folder) == {"tent": "1", "solar panel": "2"}


def test_layers_of_one_class_add_up_only_if_they_mark_other_things(folder):
    raster(folder, "site.tif")
    write(folder, "a/tents.shp", [square(10), square(30)])
    for second, expected in ([50], {"tent": "3"}), ([11, 31], {"tent": "2"}), ([11, 50], {}):
        write(folder, "b/tents.shp", list(map(square, second)))
        assert counts(folder) == expected


def test_a_layer_is_for_the_closest_rasters(folder):
    for month, number in (("june", 1), ("july", 2)):
        raster(folder, f"{month}/{month}.tif")
        write(folder, f"{month}/tents.shp", [square(20 * n) for n in range(number)])
    assert {image: len(found) for image, found in folder.objects().items()} == {"june.tif": 1, "july.tif": 2}


def test_one_layer_covers_several_rasters_with_points_and_shapes(folder):
    raster(folder, "west.tif")
    raster(folder, "east.tif", 200)
    bent = shapely.Polygon([(150, -30), (260, -30), (260, -20), (160, -20), (160, 40), (150, 40)])
    shapes = [bent, shapely.Point(250, 50), shapely.Point(900, 0)]
    write(folder, "a.geojson", shapes, label=["wall", "tree", "tree"])
    assert folder.objects() == {
        "east.tif": [("tree", 50, 50, 50, 50)],
        "west.tif": [("wall", 150, 0, 160, 40)],
    }
    assert [problem.where for problem in folder.read().log.skipped] == ["features[2]"]
    assert {q.category for q in folder.questions("detection")} == {"wall"}


def test_a_tile_projects_only_the_shapes_near_it(folder, monkeypatch):
    for tile in range(30):
        raster(folder, f"{tile}.tif", 200 * tile)
    write(folder, "tents.geojson", [shapely.Point(200 * tile + 100, 50) for tile in range(30)], "EPSG:4326")
    sizes, project = [], Georeference.to_pixels

    def counting(self, xs, ys, crs):
        sizes.append(len(xs))
        return project(self, xs, ys, crs)

    monkeypatch.setattr(Georeference, "to_pixels", counting)
    assert [len(found) for found in folder.objects().values()] == [1] * 30
    assert 1 <= max(sizes) <= 3


def test_a_layer_in_the_wrong_system_is_not_a_count_of_zero(folder):
    raster(folder, "plot.tif")
    feature = {"geometry": {"type": "Point", "coordinates": [WEST + 5, NORTH - 5]}}
    folder.text("plot.geojson", {"type": "FeatureCollection", "features": [feature]})
    with pytest.raises(LookdownError, match="check the file's crs"):
        folder.read()


def test_a_damaged_shapefile_is_named(folder):
    raster(folder, "site.tif")
    write(folder, "tents.shp", [square(10)])
    (folder.root / "tents.shx").unlink()
    with pytest.raises(LookdownError, match=r"tents\.shx"):
        folder.read()
    folder.text("tents.shp", "<OGRVRTDataSource/>")
    with pytest.raises(LookdownError, match=r"not a \.shp file"):
        folder.read()


def test_a_layer_named_after_a_raster_is_not_laid_over_its_neighbour(folder):
    raster(folder, "a.tif")
    raster(folder, "b.tif", 100)
    write(folder, "a_tents.shp", [square(10), square(150)])
    assert folder.counts() == {("a.tif", "tent"): "2"}


def test_a_raster_stored_south_up_is_labelled_as_stored(folder):
    raster(folder, "site.tif")
    with rasterio.open(folder.root / "site.tif", "r+") as file:
        file.transform = rasterio.Affine(1, 0, WEST, 0, 1, NORTH - 100)
    write(folder, "tents.shp", [square(10)])
    assert folder.objects() == {"site.tif": [("tent", 10, 80, 20, 90)]}
