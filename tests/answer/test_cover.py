import json

import numpy as np
import pyogrio
import pytest
import rasterio
import shapely
import tiny
from doubles import StubDetector, StubSegmenter, scene, write_raster
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import lookdown
from lookdown import Box, Lookdown, LookdownError
from lookdown.core.masks import MISSING, Mask, packed, pieces_of

LAKE, POND, ROAD = (0, 0, 600, 400), (1000, 500, 1200, 700), (0, 760, 1500, 800)
CARS = [(100, 100, 140, 120), (700, 700, 740, 720), (1300, 100, 1340, 120)]
SHORE = scene((1500, 800), blue=[LAKE, POND], yellow=[ROAD], red=CARS)
WATER = 600 * 400 + 200 * 200 - 40 * 20


@pytest.fixture(scope="module")
def shore(tmp_path_factory):
    return write_raster(tmp_path_factory.mktemp("cover") / "shore.tif", SHORE)


@pytest.fixture(scope="module")
def engine():
    return Lookdown(None, StubDetector(sees=["red"]), segmenter=StubSegmenter())


def zones(path, **boxes):
    shapes = [
        shapely.box(5e5 + x1 / 10, 6e6 - y2 / 10, 5e5 + x2 / 10, 6e6 - y1 / 10)
        for x1, y1, x2, y2 in boxes.values()
    ]
    names = [np.array(list(boxes), object)]
    pyogrio.raw.write(
        path, shapely.to_wkb(shapes), names, ["name"], geometry_type="Polygon", crs="EPSG:32633"
    )
    return path


@pytest.mark.parametrize(
    ("question", "value"),
    [
        ("What percentage is water?", WATER / 12_000),
        ("What share is flooded?", WATER / 12_000),
        ("How much of it is under water?", WATER / 12_000),
        ("How many hectares of water?", WATER / 100),
        ("How much dry land is there?", 12_000 - WATER / 100),
        ("How much of the right half is water?", 400 / 60),
        ("How much of the east half is water?", 400 / 60),
        ("What is the area covered by roads in square feet?", 600),
        ("Is there more water than land?", False),
        ("Is there more water than road?", True),
        ("Is more than 20% of the picture water?", True),
        ("Is there any water in the bottom left?", False),
        ("Is the entire road non flooded?", False),
        ("How many separate lakes are there?", 2),
        ("How big is the smallest lake?", 400),
        ("How many cars are in the water?", 1),
        ("How many non flooded cars are there?", 2),
        ("How many cars are within 5 m of a road?", 1),
        ("How many cars are within 3 m of a road?", 0),
        ("How far is the nearest car from the road?", 4),
    ],
)
def test_questions_are_answered_from_the_layer(engine, shore, question, value):
    (answer,) = engine.ask(shore, question)
    assert answer.value == pytest.approx(value, rel=0.03), answer


def test_an_answer_has_its_unit_range_and_mask(engine, shore):
    area, side = engine.ask(shore, ["How many hectares of water?", "Which side is the water on?"])
    assert (area.answer, area.unit, area.unsure, side.answer) == ("0.279 ha", "m2", False, "top left")
    assert area.range[0] <= area.value <= area.range[1]
    assert (area.mask.read() == 1).sum() == pytest.approx(WATER, rel=0.01)


def test_a_photo_without_a_scale_gives_shares_only(engine):
    share, area = engine.ask(SHORE, ["How much is flooded?", "How many hectares of water?"])
    assert (share.unit, area.answer) == ("%", "unknown") and "oblique" in share.note


def test_a_class_that_nothing_knows_is_unknown_and_keeps_its_number(engine, shore):
    (cover,), (answer,) = (
        engine.segment(shore, ["snow", "road"]),
        engine.ask(shore, "How much snow is there?"),
    )
    assert (cover.classes[0].answer, answer.answer) == ("unknown", "unknown")
    assert cover.unsure and "--like" in cover.note and "--like" in answer.note
    assert set(np.unique(cover.mask.read())) == {0, 2}


def test_a_segmenter_that_errs_widens_the_range_and_doubts_the_joins(shore):
    rough = Lookdown(None, StubDetector(sees=["red"]), segmenter=StubSegmenter(slack=0.1))
    share, cars = rough.ask(shore, ["What share is water?", "How many cars are in the water?"])
    assert share.range[0] < share.value - 5 and share.unsure and cars.unsure and cars.value == 1


def test_each_class_has_its_own_slack_which_its_opposite_shares(shore):
    (stub := StubSegmenter(slack=0.2)).slacks = {"water": 0}
    (cover,) = Lookdown(None, None, segmenter=stub).segment(shore, ["water", "road", "land"])
    assert [one.unsure for one in cover.classes] == [False, True, False]


def test_missing_pixels_are_left_out_and_areas_are_geodesic(tmp_path, engine):
    bands = np.moveaxis(np.array(scene((200, 200), blue=[(0, 0, 200, 100)])), -1, 0)
    bands[:, :, :100] = 0
    north = write_raster(
        tmp_path / "n.tif",
        bands,
        nodata=0,
        crs="EPSG:4326",
        transform=rasterio.Affine(0.1, 0, 0, 0, -0.3, 60),
    )
    ((water,),) = (cover.classes for cover in engine.segment(north, "water"))
    assert water.share == pytest.approx(100 * (0.866 - 0.5) / 0.866, abs=0.5)
    assert water.area == pytest.approx(6371e3**2 * np.radians(10) * (0.866 - 0.5), rel=0.01)


def test_zones_get_a_row_each_and_only_their_tiles_are_seen(tmp_path, shore):
    within = zones(tmp_path / "z.gpkg", corner=(-100, 0, 100, 100), away=(5000, 0, 5100, 100))
    corner, away = lookdown.segment(shore, "water", within=within, segmenter=(stub := StubSegmenter()))
    assert (corner.zone, corner.classes[0].share, stub.calls) == ("corner", 100, 1)
    assert "50%" in corner.note and away.classes[0].share is None and "outside" in away.note


def test_a_road_just_outside_the_zone_is_still_near(tmp_path, engine, shore):
    within = zones(tmp_path / "z.gpkg", yard=(650, 650, 800, 740))
    assert engine.ask(shore, "How many cars are within 5 m of a road?", within=within)[0].value == 1


def test_tiles_that_disagree_leave_no_seam():
    class Moody(StubSegmenter):
        def segment(self, tile, labels):
            chances = super().segment(tile, labels)
            chances[:, :, -3:] = chances[::-1, :, -3:]  # wrong where it sees least around a pixel
            return chances

    (cover,) = Lookdown(None, None, segmenter=Moody()).segment(
        scene((2300, 64), blue=[(0, 0, 2300, 64)]), "water"
    )
    assert (cover.mask.read()[:, :-20] == 1).all()


@pytest.mark.parametrize("upside_down", [False, True])
def test_the_mask_lies_on_the_grid_of_the_file(tmp_path, engine, upside_down):
    grid = rasterio.Affine(0.1, 0, 5e5, 0, 0.1 if upside_down else -0.1, 6e6)
    source = write_raster(tmp_path / "a.tif", SHORE, transform=grid)
    results = engine.segment(source, ["road", "water"], region=(0, 0, 1400, 800))
    for name in ("m.tif", "m.png") * 2:
        lookdown.write_mask(tmp_path / name, results)
    with rasterio.open(tmp_path / "m.tif") as mask:
        numbers = mask.read(1)
        assert (mask.transform, mask.crs, mask.compression.name) == (grid, "EPSG:32633", "deflate")
        assert (mask.tags()["CLASS_2"], mask.colormap(1)[2][2]) == ("water", 255)
        assert not mask.read_masks(1)[:, 1400:].any()
    assert ((numbers == 2) != (np.array(SHORE)[..., 2] == 255)).mean() < 0.003
    assert (np.array(Image.open(tmp_path / "m.png")) == numbers).all()
    with pytest.raises(LookdownError, match="overwrite"):
        lookdown.write_mask(write_raster(tmp_path / "own.tif", SHORE), results)


@pytest.mark.parametrize("name", ["out.geojson", "out.gpkg"])
def test_polygons_are_valid_simple_and_carry_their_areas(tmp_path, engine, shore, name):
    for _ in range(2):
        lookdown.write_geojson(tmp_path / name, engine.segment(shore, "water"))
    about, _, shapes, columns = pyogrio.raw.read(tmp_path / name)
    shapes, fields = shapely.from_wkb(shapes), dict(zip(about["fields"], columns, strict=True))
    assert pyogrio.read_info(tmp_path / name)["driver"] == ("GPKG" if "gpkg" in name else "GeoJSON")
    assert shapely.is_valid(shapes).all() and shapely.get_num_coordinates(shapes).max() < 60
    assert sorted(fields["area"]) == pytest.approx([400, 2392], rel=0.02)


def test_water_across_180_degrees_is_cut_in_two(tmp_path, engine):
    grid = rasterio.Affine(1e-4, 0, 179.995, 0, -1e-4, 0)
    source = write_raster(
        tmp_path / "a.tif", scene((100, 50), blue=[(0, 0, 100, 50)]), crs="EPSG:4326", transform=grid
    )
    lookdown.write_geojson(tmp_path / "a.json", engine.segment(source, "water"))
    (feature,) = json.loads((tmp_path / "a.json").read_text())["features"]
    assert [round(one.area * 1e8) for one in shapely.geometry.shape(feature["geometry"]).geoms] == [2500] * 2


@pytest.fixture
def reflectance(tmp_path):
    """NDVI is 0.6 on the left quarter and -0.2 elsewhere, once the offset is taken off."""
    bands = np.full((4, 40, 80), 1300, np.uint16)
    bands[3], bands[3, :, :20], bands[:, :10] = 1200, 2200, 0
    with rasterio.open(write_raster(tmp_path / "r.tif", bands, nodata=0), "r+") as dataset:
        dataset.scales, dataset.offsets, dataset.descriptions = (
            [1e-4] * 4,
            [-0.1] * 4,
            ["blue", "green", "red", "nir"],
        )
    return tmp_path / "r.tif"


@pytest.mark.parametrize(
    ("question", "value"),
    [
        ("What is the mean NDVI?", 0),
        ("What is the average NDWI in the right half?", 0.2),
        ("What share has an NDVI above 0.5?", 25),
        ("What percentage has NDVI between -0.3 and -0.1?", 75),
        ("How many square metres have a negative NDVI?", 18),
        ("Is the mean NDVI above 0.1?", False),
    ],
)
def test_indexes_come_from_the_files_own_values(reflectance, question, value):
    (answer,) = Lookdown(None, None, segmenter=None).ask(reflectance, question)
    assert answer.value == pytest.approx(value, abs=0.02) and not answer.unsure, answer


def test_an_index_names_the_bands_that_it_lacks_and_takes_those_given(reflectance):
    (lacking,) = Lookdown(None, None).ask(reflectance, "What is the mean NBR?")
    (given,) = Lookdown(None, None, bands=(0, 0, 0, 3, 0, 4)).ask(reflectance, "Mean NBR of the left half?")
    assert lacking.answer == "unknown" and "swir2=N" in lacking.note
    assert given.value == pytest.approx(-0.2)


@settings(max_examples=20)
@given(st.integers(0, 1100), st.integers(1, 1100), st.integers(0, 99))
def test_joined_masks_keep_every_class_and_what_is_missing(start, width, seed):
    def mask_of(name, numbers, box):
        pieces = [(one, packed(numbers[:, one.x1 : one.x2])) for one in pieces_of(box)]
        return Mask((name,), (2200, 2), tuple(pieces))

    first, second = np.random.default_rng(seed).integers(0, 2, (2, 2, 2200))
    joined = Mask.joined(
        [mask_of("a", first, Box(start, 0, start + width, 2)), mask_of("b", second, Box(0, 0, 1500, 2))]
    )
    columns = np.arange(2200)
    in_first, expected = (
        (start <= columns) & (columns < start + width),
        np.where(columns < 1500, 2 * second, MISSING),
    )
    assert (joined.read() == np.where(in_first & ((first == 1) | (columns >= 1500)), first, expected)).all()


@pytest.fixture(scope="module")
def guess(tmp_path_factory):
    return tiny.first_guess(tmp_path_factory.mktemp("guess"))


FIELD = scene((400, 300), blue=[(0, 0, 157, 300)], yellow=[(250, 101, 400, 300)], red=[(60, 60, 80, 70)])


@pytest.mark.parametrize(
    "like",
    [
        ["water=20,150,60,200"],
        [(20, 150, 60, 200)],
        ["water=20,150,21,151", "not-water=200,50,201,51", "not-water=300,200,301,201"],
        {"rice": [(300, 200, 340, 240)], "water": [(20, 150, 60, 200)], "land": [(180, 20, 220, 60)]},
    ],
)
def test_marks_map_a_class_to_the_edges_of_its_ground(guess, like):
    (cover,) = lookdown.segment(FIELD, "water", like=like, segmenter=guess)
    assert cover.model == "marked examples"
    assert ((cover.mask.read() == 1) != (np.array(FIELD)[..., 2] == 255)).mean() < 0.01


def test_marks_answer_for_their_ground_and_leave_objects_to_the_detector(guess):
    marks = ["water=20,150,60,200", "rice=300,200,301,201", "not-water=200,50,201,51"]
    engine = Lookdown(None, StubDetector(sees=["red"]), segmenter=guess).like(FIELD, marks)
    questions = ["What share is flooded?", "What percentage is rice?", "How many cars are in the water?"]
    assert [one.value for one in engine.ask(FIELD, questions)] == pytest.approx([39, 25, 1], abs=0.9)


def test_a_stopped_mosaic_goes_on_from_its_saved_tiles(tmp_path, monkeypatch):
    source, stub = (
        write_raster(tmp_path / "a.tif", scene((9000, 40), blue=[(0, 0, 4500, 40)])),
        StubSegmenter(),
    )
    monkeypatch.setattr("lookdown.answer.loaded_models.load_segmenter", lambda *_: stub)

    def stop(what, done, total):
        if done == 12:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        lookdown.segment(source, "water", progress=stop)
    (cover,) = lookdown.segment(source, "water")
    assert (stub.calls, cover.classes[0].share) == (20, pytest.approx(50, abs=0.1))


def test_a_segmenters_own_flooded_classes_tell_what_water_hides(engine, shore):
    (stub := StubSegmenter()).labels = ("flooded road", "non-flooded road", "other")
    question = "What share of the roads is under water?"
    (told,), (hidden,) = (
        Lookdown(None, None, segmenter=stub).ask(shore, question),
        engine.ask(shore, question),
    )
    assert told.value == pytest.approx(100 * WATER / (WATER + 60_000), abs=0.5) and hidden.answer == "unknown"
