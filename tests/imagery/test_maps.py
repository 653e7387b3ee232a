"""Rasters are placed as the outside world places them."""

import json
import zipfile

import numpy as np
import pytest
from doubles import StubDetector, scene, write_raster
from PIL import Image
from pyproj import CRS, Transformer
from rasterio import Affine
from rasterio.control import GroundControlPoint
from rasterio.rpc import RPC
from shapely.geometry import shape

import lookdown
from lookdown import Box
from lookdown.answer.exports import features
from lookdown.imagery import LabelledPath, open_picture
from lookdown.imagery.georeference import EARTH
from lookdown.web.annotations import Marked, write_annotations
from lookdown.web.pictures import File, Shown

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
GLOBE = 510.066e12
CAR = Box(10, 5, 30, 15)
MAP = scene((100, 80), red=[CAR])


def opened(tmp_path, image=MAP, **place):
    return open_picture(write_raster(tmp_path / "a.tif", image, **{"transform": None} | place))


def radar_swath(longitude, latitude):
    """Pixels of 3 km, on a slant across the meridians."""
    plane = f"+proj=aeqd +lon_0={longitude} +lat_0={latitude} +datum=WGS84"
    to_globe = Transformer.from_crs(plane, "EPSG:4326", always_xy=True).transform
    return lambda x, y: to_globe(2940 * (x - 50) + 597 * (40 - y), 2940 * (40 - y) - 597 * (x - 50))


@pytest.mark.parametrize("centre", [(15, 65), (180, -17), (-179.9, 62), (30, 89.9)])
def test_control_points_follow_a_curved_grid_anywhere(tmp_path, centre):
    truth = radar_swath(*centre)
    points = [GroundControlPoint(y, x, *truth(x, y)) for x in range(0, 101, 5) for y in range(0, 81, 8)]
    with opened(tmp_path, gcps=points, crs="EPSG:4326") as picture:
        xs, ys = np.random.default_rng(0).uniform(0, (100, 80), (200, 2)).T
        place = picture.georeference
        assert EARTH.inv(*place.to_lonlat(xs, ys), *truth(xs, ys))[2].max() < 100
        assert np.array(place.to_pixels(*place.to_lonlat(xs, ys))) == pytest.approx(
            np.array([xs, ys]), abs=1e-3
        )
        assert picture.covered_area() == pytest.approx(300e3 * 240e3, rel=0.002)


def test_a_raster_past_180_degrees_takes_longitudes_of_either_sign(tmp_path):
    with opened(tmp_path, crs="EPSG:4326", transform=Affine(0.02, 0, 179, 0, -0.02, 0)) as picture:
        assert picture.georeference.to_lonlat(75, 50) == pytest.approx((-179.5, -1))
        assert picture.georeference.to_pixels(-179.5, -1) == pytest.approx((75, 50))


@pytest.mark.parametrize(
    ("crs", "transform"),
    [
        ("EPSG:4326", Affine(3.6, 0, -180, 0, -2.25, 90)),
        ("EPSG:4326", Affine(3.6, 0, 0, 0, -180 / 79, 90 + 90 / 79)),
        ("ESRI:54008", Affine(400_750, 0, -20_037_508, 0, -250_049, 10_001_965)),
        ("ESRI:54030", Affine(342_000, 0, -17_100_000, 0, -217_500, 8_700_000)),
        ("ESRI:54009", Affine(362_000, 0, -18_100_000, 0, -227_500, 9_100_000)),
    ],
)
def test_the_area_of_the_whole_globe(tmp_path, crs, transform):
    with opened(tmp_path, crs=crs, transform=transform) as picture:
        assert picture.covered_area() == pytest.approx(GLOBE, rel=0.003)


@pytest.mark.parametrize("space_is_marked", [False, True])
def test_the_area_of_a_full_disk(tmp_path, space_is_marked):
    view = "+proj=geos +h=35786023 +lon_0=-75 +sweep=x +R=6371007"
    ys, xs = np.mgrid[:1100, :1100] - 549.5
    disk = np.hypot(xs, ys) < 543 if space_is_marked else np.ones(xs.shape)
    place = {"crs": view, "transform": Affine(1e4, 0, -5.5e6, 0, -1e4, 5.5e6), "nodata": 0}
    with opened(tmp_path, disk[None].astype(np.uint8), **place) as picture:
        in_sight = GLOBE / 2 * (1 - 6371007 / (6371007 + 35786023))
        assert picture.covered_area() == pytest.approx(in_sight, rel=0.02)
        assert np.isnan(picture.georeference.to_lonlat(0, 0)).all()


@pytest.mark.parametrize(
    ("place", "why"),
    [
        ({"crs": "EPSG:4326", "transform": Affine(0.1, 0, 500_000, 0, -0.1, 6_000_000)}, "too large"),
        ({"crs": "EPSG:32633", "transform": Affine(1e-5, 0, 15, 0, -1e-5, 54)}, "look like degrees"),
        ({"crs": "EPSG:32633", "transform": Affine(1, 0, 5e8, 0, -1, 6e6)}, "outside the Earth"),
        ({"crs": None, "transform": Affine(0.1, 0, 500_000, 0, -0.1, 6_000_000)}, ".prj"),
        ({"crs": 'LOCAL_CS["site",UNIT["metre",1]]', "transform": Affine(1, 0, 5, 0, -1, 6)}, "local"),
        ({"gcps": [GroundControlPoint(n, n, 5e5 + n, 6e6 - n) for n in range(4)]}, "one line"),
        ({"crs": None}, "no map coordinates"),
    ],
)
def test_coordinates_that_cannot_be_right_give_no_place(tmp_path, place, why):
    with opened(tmp_path, **place) as picture:
        assert picture.georeference is None
        assert why in picture.why_unplaced


@pytest.mark.parametrize(
    ("name", "world", "projection"),
    [("a.jpg", "a.jgw", "a.prj"), ("a.png", "a.wld", "a.prj"), ("A.TIF", "A.TFW", "A.PRJ")],
)
def test_a_world_file_and_its_projection(tmp_path, name, world, projection):
    MAP.save(tmp_path / name)
    (tmp_path / world).write_bytes(b"0.5\r\n0\r\n0\r\n-0.5\r\n500000.25\r\n5999999.75\r\n")
    (tmp_path / projection).write_text(CRS("EPSG:32633").to_wkt("WKT1_ESRI") + "\r\n", "utf-8-sig")
    with open_picture(tmp_path / name) as picture:
        assert picture.georeference.to_pixels(500_010, 5_999_980, "EPSG:32633") == pytest.approx((20, 40))
        assert (picture.why_unplaced, picture.georeference.scale_error) == (None, 0)
    (tmp_path / projection).write_text("no such thing")
    with open_picture(tmp_path / name) as picture:
        assert ".prj file" in picture.why_unplaced


def test_rpcs_place_a_scene_at_its_mean_height(tmp_path):
    def terms(**given):
        return [given.get(name, 0.0) for name in ("one", "lon", "lat", "height", *"." * 16)]

    rpcs = RPC(
        **{"height_off": 300, "height_scale": 500, "lat_off": 48, "lat_scale": 0.01, "long_off": 11},
        **{"long_scale": 0.02, "line_off": 39.5, "line_scale": 40, "samp_off": 49.5, "samp_scale": 50},
        line_num_coeff=terms(lat=-1.0),
        line_den_coeff=terms(one=1.0),
        samp_num_coeff=terms(lon=1.0, height=0.1),
        samp_den_coeff=terms(one=1.0),
    )
    with opened(tmp_path, crs=None, rpcs=rpcs) as picture:
        assert picture.georeference.to_lonlat(75, 20) == pytest.approx((11.01, 48.005), abs=1e-6)
        assert picture.georeference.error == pytest.approx(80, abs=2)  # 250 m higher is 75 m aside


@pytest.mark.parametrize("crs", ["EPSG:32760", "EPSG:4326"])
def test_a_boat_on_the_180th_meridian_is_cut_in_two(tmp_path, crs):
    x, y = Transformer.from_crs("EPSG:4326", crs, always_xy=True).transform(180, -17)
    size = 1e-5 if crs == "EPSG:4326" else 1
    with opened(tmp_path, crs=crs, transform=Affine(size, 0, x - 20 * size, 0, -size, y)) as picture:
        (feature,) = features(picture, lookdown.detect(picture.name, model=None, detector=StubDetector()))
        halves = shape(feature["geometry"]).geoms
        assert sorted(round(half.centroid.x, 2) for half in halves) == [-180, 180]
        areas = [EARTH.geometry_area_perimeter(half)[0] for half in halves]
        assert areas == pytest.approx([picture.covered_area(CAR) / 2] * 2, rel=0.05)


def stored_flipped(path, across, down):
    pixels = np.asarray(MAP)[:: -1 if down else 1, :: -1 if across else 1]
    x, y = 500_000 + 100 * across, 6_000_000 - 80 * down
    transform = Affine(-1 if across else 1, 0, x, 0, 1 if down else -1, y)
    return write_raster(path, Image.fromarray(pixels), transform=transform)


@pytest.mark.parametrize(("across", "down"), [(False, True), (True, False), (True, True)])
def test_a_raster_is_shown_north_up_however_it_is_stored(tmp_path, across, down):
    plain, flipped = (
        stored_flipped(tmp_path / "a.tif", False, False),
        stored_flipped(tmp_path / "b.tif", across, down),
    )
    with open_picture(plain) as expected, open_picture(flipped) as picture:
        for region in (None, Box(5, 0, 45, 30)):
            assert picture.view(region) == expected.view(region)
        assert np.allclose(picture.georeference.outline(CAR), expected.georeference.outline(CAR), 0, 1e-9)
    (found,) = lookdown.detect(flipped, model=None, detector=StubDetector())
    assert [one.box for one in found.boxes] == [CAR]


@pytest.mark.parametrize(
    ("crs", "transform"),
    [
        ("EPSG:32633", Affine.translation(5e5, 6e6) @ Affine.rotation(150) @ Affine.scale(1, -1)),
        ("EPSG:3031", Affine(1, 0, 0, 0, -1, -1e6)),  # north is down on any map of Antarctica here
        ("EPSG:2053", Affine(-1, 0, 5e4, 0, 1, 2.9e6)),  # its axes point west and south
    ],
)
def test_a_raster_that_is_no_mirror_image_stays_as_it_is(tmp_path, crs, transform):
    with opened(tmp_path, crs=crs, transform=transform) as picture:
        assert picture.view().tobytes() == MAP.tobytes()


@pytest.mark.parametrize("labels", ["from the page", "GeoJSON"])
def test_labels_of_a_bottom_up_raster_stay_on_their_objects(tmp_path, labels):
    (source := tmp_path / "source").mkdir()
    if labels == "GeoJSON":
        with open_picture(stored_flipped(source / "a.tif", False, True)) as picture:
            ring = np.transpose(picture.georeference.outline(CAR)).tolist()
        polygon = {"type": "Polygon", "coordinates": [[*ring, ring[0]]]}
        listed = [{"type": "Feature", "geometry": polygon, "properties": {"class": "car"}}]
        (source / "a.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": listed}))
    else:
        shown = Shown("a.tif", File.on_disk(stored_flipped(tmp_path / "a.tif", False, True), "a.tif"))
        write_annotations(tmp_path / "a.zip", [Marked(shown, "car", Box(0, 0, 100, 80), [CAR])])
        zipfile.ZipFile(tmp_path / "a.zip").extractall(source)
    lookdown.build(source, tmp_path / "set", tasks=["detection"])
    scores = lookdown.eval(tmp_path / "set", tmp_path / "run", detector=StubDetector())
    assert scores["by_task"]["detection"]["ap50"] == pytest.approx(100)
    (answer,) = map(json.loads, (tmp_path / "run" / "predictions.jsonl").read_text().splitlines())
    assert answer["boxes"][0]["box"] == [10, 65, 30, 75]
    with open_picture(LabelledPath(next(source.rglob("*.tif")))) as picture:
        assert picture.view().getpixel((20, 70)) == (255, 0, 0)
