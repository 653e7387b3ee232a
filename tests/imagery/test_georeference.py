import numpy as np
import pytest
from doubles import scene, write_raster
from hypothesis import given
from hypothesis import strategies as st
from photos import drone_photo
from rasterio import Affine

from lookdown import Box
from lookdown.imagery import Flight, open_picture, read_flight
from lookdown.imagery.camera_placing import from_flight
from lookdown.imagery.georeference import EARTH


def georeference_of(path):
    with open_picture(path) as picture:
        return picture.georeference


def test_a_raster_in_degrees(tmp_path):
    place = {"crs": "EPSG:4326", "transform": Affine(2e-5, 0, 10, 0, -1e-5, 60)}
    georeference = georeference_of(write_raster(tmp_path / "a.tif", scene((200, 200)), **place))
    longitudes, latitudes = georeference.outline(Box(50, 100, 70, 120))
    assert (min(longitudes), max(longitudes)) == pytest.approx((10.0010, 10.0014), abs=1e-9)
    assert (min(latitudes), max(latitudes)) == pytest.approx((59.9988, 59.9990), abs=1e-9)
    assert np.multiply(georeference.resolution(60, 110), 20) == pytest.approx((22.3, 22.3), abs=0.05)
    assert georeference.area(Box(50, 100, 70, 120)) == pytest.approx(22.3**2, rel=0.01)
    assert np.array(georeference.to_pixels(longitudes, latitudes))[:, 0] == pytest.approx((50, 100))


def test_web_mercator_units_are_not_taken_for_metres(tmp_path):
    place = {"crs": "EPSG:3857", "transform": Affine(1, 0, 0, 0, -1, 8_399_738)}  # 60 degrees north
    georeference = georeference_of(write_raster(tmp_path / "a.tif", scene((9, 9)), **place))
    assert georeference.resolution(0, 0) == pytest.approx((0.5, 0.5), rel=0.01)


@pytest.mark.parametrize(("yaw", "roll", "top"), [(0, 0, 0), (90, 0, 90), (-135, 0, -135), (180, 180, 0)])
def test_a_drone_photo_lies_along_its_heading(tmp_path, yaw, roll, top):
    path = drone_photo(
        tmp_path / "a.jpg", scene((500, 400)), GimbalYawDegree=f"{yaw:+}", GimbalRollDegree=f"{roll:+}"
    )
    georeference = georeference_of(path)
    for pixel, bearing, metres in [((250, 0), top, 20), ((500, 200), top + 90, 25)]:
        expected = EARTH.fwd(-92.25, 46.5, bearing, metres)[:2]
        assert georeference.to_lonlat(*pixel) == pytest.approx(expected, abs=1e-7)


def test_a_tilted_camera_looks_ahead(tmp_path):
    georeference = georeference_of(
        drone_photo(tmp_path / "a.jpg", scene((500, 400)), GimbalPitchDegree="-80")
    )
    ahead = EARTH.fwd(-92.25, 46.5, 0, 50 * np.tan(np.radians(10)))[:2]
    assert georeference.to_lonlat(250, 200) == pytest.approx(ahead, abs=1e-7)


DEGREES = {2: (46.0, 30.0, 0.0), 4: (92.0, 15.0, 0.0)}


@pytest.mark.parametrize(
    ("tags", "why"),
    [
        ({"GimbalPitchDegree": "-45"}, "tilted 45 degrees"),
        ({"RelativeAltitude": ""}, "height above the ground"),
        ({"RelativeAltitude": "-3"}, "below its take-off point"),
        ({"GimbalYawDegree": ""}, "heading"),
        ({"latitude": 0, "longitude": 0}, "no satellite fix"),
        ({"GimbalPitchDegree": "+0.00", "GimbalRollDegree": "+0.00"}, "0 for every gimbal angle"),
        ({"gps": DEGREES}, "north or south"),
        ({"gps": DEGREES | {1: "N", 3: ""}}, "east or west"),
        ({"lens": {}}, "focal length"),
        ({"lens": {"FocalLengthIn35mmFilm": 24, "DigitalZoomRatio": 2.0}}, "zoomed"),
    ],
)
def test_a_photo_that_cannot_be_placed_says_why(tmp_path, tags, why):
    with open_picture(drone_photo(tmp_path / "a.jpg", scene((50, 40)), **tags)) as picture:
        assert picture.georeference is None
        assert why in picture.why_unplaced


@pytest.mark.parametrize(("refs", "position"), [({}, (None, None)), ({1: "s", 3: "West"}, (-92.25, -46.5))])
def test_a_hemisphere_is_read_and_never_assumed(tmp_path, refs, position):
    flight = read_flight(drone_photo(tmp_path / "a.jpg", scene((50, 40)), gps=DEGREES | refs))
    assert (flight.longitude, flight.latitude) == position


# The makers' calibrations: Skydio 2, Mavic 3 Enterprise, Phantom 4 Pro, and a Phantom 3 set to 16:9.
@pytest.mark.parametrize(
    ("size", "equivalent", "calibrated"),
    [((4056, 3040), 21, 2377), ((5280, 3956), 24, 3725), ((5472, 3648), 24, 3666), ((4000, 2250), 20, 2286)],
)
def test_the_equivalent_focal_length_goes_by_the_sensors_diagonal(tmp_path, size, equivalent, calibrated):
    reduced = scene((size[0] // 8, size[1] // 8))
    place = georeference_of(
        drone_photo(tmp_path / "a.jpg", reduced, lens={"FocalLengthIn35mmFilm": equivalent})
    )
    assert place.resolution(*np.divide(reduced.size, 2))[0] == pytest.approx(8 * 50 / calibrated, rel=0.035)
    assert 0.07 < place.scale_error < 0.12


@pytest.mark.parametrize(("exif_width", "focal"), [(4000, 282), (400, 277.3)])
def test_the_sensors_own_size_is_preferred_unless_it_is_stale(tmp_path, exif_width, focal):
    lens = {"FocalLength": 4.3, "FocalPlaneXResolution": 16657.7, "FocalLengthIn35mmFilm": 24}
    path = drone_photo(tmp_path / "a.jpg", scene((400, 300)), lens=lens | {"ExifImageWidth": exif_width})
    assert read_flight(path).focal_pixels == pytest.approx(focal, abs=0.1)


def elements(**tags):
    return "".join(f'<m:{name} xmlns:m="maker">{value}</m:{name}>' for name, value in tags.items())


@pytest.mark.parametrize(
    "xml",
    [
        elements(AboveGroundAltitude="52428800/1048576", CameraYawDegree=90, CameraPitchDegree=-80, Pitch=10),
        elements(AboveGroundAltitude=50, Yaw=90, Pitch=10, Roll=0),
        elements(Height=50, Heading=90, PitchAngle=10, RollAngle=0),
        elements(
            RelativeAltitude=50,
            CameraOrientationNED=elements(Roll=0, Pitch=-80, Yaw=90),
            VehicleOrientationNED=elements(Roll=5, Pitch=3, Yaw=20),
            CalibratedFocalLength=elements(X=500, Y=500),
        ),
        elements(
            Model="FC7303", RelativeAltitude=50, GimbalYawDegree=0, GimbalPitchDegree=-80, FlightYawDegree=90
        ),
    ],
    ids=["Parrot", "Autel", "senseFly", "Skydio", "Mini"],
)
def test_each_makers_tags_give_the_same_place(tmp_path, xml):
    place = georeference_of(drone_photo(tmp_path / "a.jpg", scene((500, 400)), xml=xml))
    for pixel, tilt in [((250, 200), np.radians(10)), ((250, 0), np.radians(10) + np.arctan(0.4))]:
        ahead = EARTH.fwd(-92.25, 46.5, 90, 50 * np.tan(tilt))[:2]
        assert place.to_lonlat(*pixel) == pytest.approx(ahead, abs=1e-7)


def test_an_aircraft_that_banks_right_looks_left(tmp_path):
    xml = elements(AboveGroundAltitude=50, Yaw=0, Pitch=0, Roll=10)
    place = georeference_of(drone_photo(tmp_path / "a.jpg", scene((500, 400)), xml=xml))
    west = EARTH.fwd(-92.25, 46.5, 270, 50 * np.tan(np.radians(10)))[:2]
    assert place.to_lonlat(250, 200) == pytest.approx(west, abs=1e-7)


def test_real_sensefly_photos_of_two_sizes_cover_the_same_ground(data):
    for name, height in [("0446", 66.1), ("0447", 67.9)]:
        with open_picture(data / "other-drones" / f"sensefly_{name}.jpg") as picture:
            assert picture.flight.altitude == pytest.approx(height, abs=0.05)
            sensor = 6.2 * 4.65  # mm, behind a lens of 4.3 mm
            assert picture.covered_area() == pytest.approx(sensor * (height / 4.3) ** 2, rel=0.02)


def test_djis_misspelt_longitude(tmp_path):
    path = drone_photo(tmp_path / "a.jpg", scene((50, 40)), GpsLongtitude="+8.5", GpsLatitude="-33.25")
    assert (read_flight(path).longitude, read_flight(path).latitude) == (8.5, -33.25)


@given(
    st.floats(-179, 179), st.floats(-80, 80), st.floats(-180, 180), st.floats(-104, -76), st.floats(0, 4000)
)
def test_pixels_come_back_from_the_ground(longitude, latitude, yaw, pitch, x):
    georeference = from_flight(Flight(longitude, latitude, 80, None, yaw, pitch, 0, 3000), (4000, 3000))
    assert georeference.to_pixels(*georeference.to_lonlat(x, 700)) == pytest.approx((x, 700), abs=0.01)
