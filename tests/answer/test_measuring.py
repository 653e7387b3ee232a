import json
import random

import pytest
import shapely
from doubles import StubDetector, StubModel, scene, write_raster
from photos import drone_photo
from pyproj import Transformer
from rasterio import Affine

from lookdown import Box, Detection, Lookdown, LookdownError
from lookdown.core.prompts import Reply
from lookdown.language.grammar.lexicon import PHRASES
from lookdown.models.protocols import TileResult

# At 0.1 m a pixel: cars of 4 m and one of 5 m, a truck of 12 m, and two people.
YARD = scene(
    (500, 400),
    red=[(20, 20, 60, 38), (100, 300, 140, 318), (400, 50, 450, 68)],
    blue=[(420, 340, 460, 358)],
    yellow=[(100, 100, 220, 125)],
    green=[(240, 110, 246, 116), (300, 300, 306, 306)],
)


@pytest.fixture
def yard(tmp_path):
    return write_raster(tmp_path / "yard.tif", YARD)


def ask(image, question, model=None, detector=None, **options):
    return Lookdown(model or StubModel(), detector or StubDetector(), segmenter=None).ask(
        image, question, **options
    )[0]


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("How many cars are not red?", "1"),
        ("How many vehicles other than cars are in the north?", "1"),
        ("How many people are within 5 m of the truck?", "1"),
        ("How many cars are more than 30 feet from the truck?", "3"),
        ("How many cars are left of the truck?", "2"),
        ("How many vehicles are longer than 8 m?", "1"),
        ("How long is the truck in feet?", "39.4 ft"),
        ("How far is the truck from the nearest person?", "2 m"),
        ("What colour is the southernmost car?", "blue"),
        ("What is the largest vehicle?", "truck"),
        ("What share of the cars are red?", "75%"),
        ("How many more cars than people are there?", "2"),
        ("Are all the cars red?", "no"),
        ("Are there cars on the left but not on the right?", "no"),
        ("Are there trucks on the left and on the right?", "no"),
        ("Are there half as many people as cars?", "yes"),
        ("Is there one car?", "yes"),
        ("How many cars are more than 5 m from the blue car?", "3"),
        ("Is the truck 20 m long or more?", "no"),
        ("How much ground does the picture span top to bottom?", "40 m"),
        ("Is the truck longer than the blue car?", "yes"),
        ("Are there between 3 and 5 cars?", "yes"),
        ("Is the area free of people?", "no"),
        ("Which half has more people, left or right?", "neither"),
        ("In which direction is the blue car from the truck?", "130 degrees (south-east)"),
        ("How many cars? Any trucks?", "4 cars; yes"),
        ("How wide is the picture in yards?", "54.7 yd"),
        ("Does it cover more than a hectare?", "no"),
        ("CRS?", "WGS 84 / UTM zone 33N (EPSG:32633)"),
    ],
)
def test_measured_answers(yard, question, answer):
    result = ask(yard, question)
    assert (result.answer, result.unsure) == (answer, False)


def test_values_are_metric_whatever_was_asked(yard):
    length, share, none = Lookdown(StubModel(), StubDetector()).ask(
        yard, ["length of the truck in ft", "% of cars that are blue", "no trucks?"]
    )
    assert (length.value, length.unit) == (pytest.approx(12, rel=0.001), "m")
    assert (
        length.range[0] < 12 < length.range[1] and length.reading == "What is the length of the truck in ft?"
    )
    assert (share.value, share.unit, none.value) == (25, "%", False)


@pytest.mark.parametrize("turn", [0, 90, 180, 270])
def test_north_is_true_north_however_the_picture_lies(tmp_path, turn):
    image = scene((400, 400), red=[(20, 20, 60, 40)])  # at the top left
    place = Affine.translation(5e5, 6e6) @ Affine.rotation(-turn) @ Affine.scale(0.1, -0.1)
    raster = write_raster(tmp_path / "a.tif", image, transform=place)
    photo = drone_photo(tmp_path / "a.jpg", image, GimbalYawDegree=str(turn) + ".0")
    corners = ["north-west", "north-east", "south-east", "south-west"]
    for picture in (raster, photo):
        for detector in (StubDetector(), None):
            answers = Lookdown(StubModel(), detector).ask(
                picture, [f"Any cars in the {one}?" for one in corners]
            )
            assert [one.value for one in answers] == [turn == 90 * number for number in range(4)]


@pytest.mark.parametrize(
    ("question", "needed"),
    [
        ("How many trees?", "--like"),
        ("Where is the bridge?", "--detector"),
        ("What percentage is snow?", "No segmenter"),
        ("Are there more cars than trees?", "trees"),
        ("How long is the truck?", "georeferenced"),
        ("Any cars in the north?", "north"),
        ("Any trees within 5 m of the truck?", "trees"),
        ("How fast is the truck?", "video"),
        ("Who owns the truck?", "records"),
        ("How many cars have arrived since Monday?", "other time"),
        ("\u00bfCu\u00e1ntos coches hay?", "English"),
    ],
)
def test_what_cannot_be_told_is_unknown_and_no_model_guesses(question, needed):
    model = StubModel("Seven.")
    result = ask(YARD, question, model)
    assert (result.answer, result.value, result.unsure, model.calls) == ("unknown", None, True, [])
    assert needed in result.note


class Agreeable(StubModel):
    def answer(self, image, prompts):
        return [Reply("yes", 0.99, {"yes": 0.99, "no": 0.01}) for _ in prompts]


@pytest.mark.parametrize(
    "pair",
    [
        ("Is there water?", "Is the area free of water?"),
        ("Is there a bridge or an airport?", "Is there neither a bridge nor an airport?"),
        ("Is the road flooded?", "Is the road not flooded?"),
        ("Is it raining?", "Is it not raining?"),
        ("Are all the roofs intact?", "Is it false that all the roofs are intact?"),
    ],
)
def test_a_question_and_its_opposite_differ_even_if_the_model_agrees_to_all(pair):
    assert [one.answer for one in Lookdown(Agreeable(), None, segmenter=None).ask(YARD, pair)] == [
        "yes",
        "no",
    ]


def test_the_logic_is_not_the_models():
    model = StubModel()
    both, either = Lookdown(model, None).ask(
        YARD, ["Is there a car and a lake?", "Is there a car or a lake?"]
    )
    assert (both.answer, either.answer, len(model.calls)) == ("no", "yes", 1)


@pytest.mark.parametrize(
    "question",
    [
        "What is going on?",
        "Is the road flooded?",
        "Is there a damaged car?",
        "Are there many cars?",
        "Is the number of cars even?",
    ],
)
def test_what_nothing_checked_is_unsure(question):
    assert ask(YARD, question).unsure


@pytest.mark.parametrize(("chance", "unsure"), [(0.9, True), (0.96, False), (0.02, True), (0.005, False)])
def test_a_general_models_yes_and_no_have_their_levels(chance, unsure):
    model = StubModel()
    model.answer = lambda _, prompts: (
        [Reply("yes" if chance > 0.5 else "no", 0.9, {"yes": chance})] * len(prompts)
    )
    assert ask(YARD, "Is there a lake?", model).unsure == unsure


@pytest.mark.parametrize(
    ("question", "answer", "unsure"),
    [
        ("How many red cars?", "0", True),
        ("Is there a red car?", "no", True),
        ("How many cars on the left?", "0", True),
        ("Are there fewer than 3 cars?", "yes", True),
        ("Are there fewer than 9 cars?", "yes", False),
        ("How many cars at the bottom right?", "1", False),
    ],
)
def test_near_misses_count_against_a_filtered_answer_where_they_could_change_it(question, answer, unsure):
    result = ask(YARD, question, detector=StubDetector(scores={"red": 0.49}))
    assert (result.answer, result.unsure) == (answer, unsure)


def test_a_range_runs_from_the_clear_boxes_to_the_near_misses():
    result = ask(YARD, "How many vehicles?", detector=StubDetector(scores={"red": 0.4, "blue": 0.55}))
    assert (result.value, result.range, result.unsure) == (2, (1, 5), True)


def test_a_weak_box_gives_no_sure_yes():
    detector = StubDetector(scores={"yellow": 0.31})
    detector.threshold = 0.3
    result = ask(YARD, "Is there a truck?", detector=detector)
    assert (result.answer, result.confidence, result.unsure) == ("yes", 0.31, True)


@pytest.mark.parametrize(
    ("things", "unsure"), [("vehicles", True), ("cars and trucks", True), ("cars", False)]
)
def test_a_class_that_failed_validation_keeps_its_doubt_among_others(things, unsure):
    detector = StubDetector()
    detector.unproven = {"truck"}
    assert ask(YARD, f"How many {things}?", detector=detector).unsure == unsure
    assert Lookdown(None, detector).detect(YARD, things.split(" and ")).unsure == unsure


class Given:
    name, tile_side, threshold, aerial = "given", 1024, 0.5, True

    def __init__(self, *labels, outline=()):
        self.labels = tuple(dict.fromkeys(labels))
        self.found = [
            Detection(Box(50 * n, 0, 50 * n + 40, 40), one, 0.9, outline) for n, one in enumerate(labels)
        ]

    def detect(self, tile, labels, min_score):
        return TileResult(self.found)


@pytest.mark.parametrize(
    ("labels", "things", "count"),
    [
        (("car", "motorcycle", "bicycle"), "vehicles", 2),
        (("airplane", "boat"), "jets", 1),
        (("ship", "boat", "boat"), "ships", 1),
        (("red car", "blue car", "red car"), "red cars", 2),
        (("red car", "blue car", "red car"), "cars that are not red", 1),
        (("orange tree", "olive tree"), "orange trees", 1),
        (("orange tree", "olive tree"), "trees", 2),
        (("mangrofe", "canoe"), "mangroves", 1),  # as 0.2.0 stored it
        (("cafe", "canoe"), "caves", 1),
        (("flooded building", "non-flooded building", "non-flooded building"), "buildings are flooded", 1),
        (
            ("flooded building", "non-flooded building", "non-flooded building"),
            "buildings are non flooded",
            2,
        ),
        (("dog", "hot dog"), "dogs", 1),
    ],
)
def test_names_follow_ordinary_english(labels, things, count):
    (result,) = Lookdown(None, Given(*labels)).ask(YARD, f"How many {things}?")
    assert (result.value, result.unsure) == (count, False)


def test_an_outline_is_measured_in_place_of_its_box(yard):
    diamond = Given("pool", outline=((20, 0), (40, 20), (20, 40), (0, 20)))
    outlined, boxed = (
        ask(yard, "What is the area of the pool?", detector=one) for one in (diamond, Given("pool"))
    )
    assert outlined.value == pytest.approx(8, rel=0.01) and outlined.range[1] < boxed.range[1]
    assert boxed.unsure and boxed.range[0] < 8 < boxed.range[1]
    assert outlined.to_dict()["boxes"][0]["outline"][0] == [20, 0]


@pytest.mark.parametrize("seed", range(5))
def test_a_filter_and_its_opposite_add_up(yard, seed):
    conditions = [
        "red",
        "on the left",
        "in the south",
        "near the truck",
        "within 9 m of a person",
        "longer than 4.5 m",
    ]
    first, second = random.Random(seed).sample(conditions, 2)
    asked = [
        f"How many cars are {one}?" for one in (first, f"{first} and {second}", f"{first} and not {second}")
    ]
    whole, part, rest = (one.value for one in Lookdown(StubModel(), StubDetector()).ask(yard, asked))
    assert whole == part + rest


@pytest.mark.parametrize("seed", range(4))
def test_any_words_get_an_answer(yard, seed):
    draw, by_tag = random.Random(seed), {}
    for words, (tag, _) in PHRASES.items():
        by_tag.setdefault(tag, []).append(" ".join(words))
    things = [
        "cars",
        "the truck",
        "a person",
        "blorps",
        "3",
        "10 m",
        "2024-06-15",
        "{<1><1><90><90>}",
        "is",
        "than",
    ]
    pools = [*by_tag.values(), *[things] * 40]
    openings = [
        "how many",
        "is there",
        "where are",
        "how long is",
        "is",
        "which",
        "what share of",
        "are there more",
        "a",
    ]
    asked = [
        " ".join(
            [draw.choice(openings), *(draw.choice(draw.choice(pools)) for _ in range(draw.randint(1, 7)))]
        )
        for _ in range(500)
    ]
    for answer in Lookdown(StubModel(), StubDetector(scores={"blue": 0.4})).ask(yard, asked):
        assert answer.answer and (answer.note or not answer.unsure), answer.question
        json.dumps(answer.to_dict(), allow_nan=False)


def test_a_path_is_no_question_and_degrees_are_no_pixels(yard):
    engine = Lookdown(StubModel(), StubDetector())
    for call in (engine.ask, engine.detect):
        with pytest.raises(LookdownError, match="is a path"):
            call(yard, str(yard))
        with pytest.raises(LookdownError, match=r"looks like degrees.*--within"):
            call(yard, "cars", region=(120.98, 14.59, 120.99, 14.60))


def zones(path, **pixels):
    """Polygons on the yard, written in degrees."""
    to_degrees = Transformer.from_crs("EPSG:32633", "EPSG:4326", always_xy=True).transform
    placed = {
        name: shapely.transform(shape, lambda x, y: to_degrees(5e5 + x / 10, 6e6 - y / 10), interleaved=False)
        for name, shape in pixels.items()
    }
    features = [
        {"type": "Feature", "properties": {"Name": name}, "geometry": shapely.geometry.mapping(shape)}
        for name, shape in placed.items()
    ]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path


def test_each_zone_gets_its_own_answers(yard, tmp_path):
    within = zones(
        tmp_path / "zones.geojson",
        west=shapely.box(0, 0, 130, 400),  # its edge cuts a car and the truck
        east=shapely.box(130, 0, 500, 400) - shapely.box(390, 40, 460, 80),
        half=shapely.box(400, 300, 600, 400),
        away=shapely.box(900, 0, 990, 90),
    )
    engine = Lookdown(StubModel(), StubDetector())
    counts = engine.ask(yard, "How many vehicles?", within=within)
    assert [(one.zone, one.answer, one.unsure) for one in counts] == [
        ("west", "2", False), ("east", "2", False), ("half", "1", True), ("away", "unknown", True),
    ]  # fmt: skip
    assert "Only 50%" in counts[2].note and "outside" in counts[3].note
    assert [len(one.boxes) for one in engine.detect_within(yard, within, "vehicles")] == [2, 2, 1, 0]
    assert engine.ask(yard, "What area does it cover?", within=within)[1].value == pytest.approx(
        1452, rel=0.01
    )
    assert [one.value for one in Lookdown(StubModel(), None).ask(yard, "Any people?", within=within)][:2] == [
        False,
        True,
    ]


def test_only_the_tiles_of_a_zone_are_scanned(tmp_path):
    cars = [(x, y, x + 30, y + 20) for x in range(50, 3000, 250) for y in range(50, 3000, 250)]
    mosaic, calls = write_raster(tmp_path / "a.tif", scene((3000, 3000), red=cars)), []
    for within in (None, zones(tmp_path / "z.geojson", corner=shapely.box(0, 0, 500, 500))):
        calls.append(
            (
                ask(mosaic, "car count", detector=(detector := StubDetector()), within=within).value,
                detector.calls,
            )
        )
    assert [count for count, _ in calls] == [144, 4] and calls[1][1] < calls[0][1] / 8


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("hello", "cannot be read"),
        ('{"type": "Feature", "geometry": {"type": "Polygonn"}, "properties": {}}', "feature 1 .* no shape"),
        ('{"type": "Point", "coordinates": [15, 54]}', "no polygon"),
        (
            '{"type": "Polygon", "coordinates": [[[5e5, 6e6], [6e5, 6e6], [5e5, 7e6], [5e5, 6e6]]]}',
            "no longitudes",
        ),
    ],
)
def test_bad_zones(yard, tmp_path, text, cause):
    (tmp_path / "z.geojson").write_text(text)
    with pytest.raises(LookdownError, match=cause):
        ask(yard, "How many cars?", within=tmp_path / "z.geojson")
