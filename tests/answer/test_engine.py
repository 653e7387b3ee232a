import numpy as np
import pytest
from doubles import StubDetector, StubModel, scene, write_raster
from photos import drone_photo
from PIL import Image
from rasterio import Affine

from lookdown import Ask, Box, Lookdown, LookdownError
from lookdown.core.prompts import Reply

STREET = scene(
    (900, 600),
    red=[(20, 20, 60, 40), (100, 400, 140, 420), (700, 50, 740, 70)],
    blue=[(800, 500, 840, 520)],
    yellow=[(300, 100, 380, 130)],
    green=[(600, 400, 612, 412), (640, 400, 652, 412)],
)


def ask(question, image=STREET, model=None, detector=None, **options):
    return Lookdown(model or StubModel(), detector or StubDetector()).ask(image, question, **options)[0]


@pytest.mark.parametrize(
    ("question", "answer", "boxes"),
    [
        ("How many cars are there?", "4", 4),
        ("HOW MANY CARS", "4", 4),
        ("Could you please tell me how many automobiles are visible in this aerial photo?", "4", 4),
        ("What is the number of vehicles?", "5", 5),
        ("Count the people.", "2", 2),
        ("How many lorries does the image contain?", "1", 1),
        ("How many cars and trucks can you see? Answer with a number.", "5", 5),
        ("How many red cars are there?", "3", 3),
        ("How many of the cars are blue?", "1", 1),
        ("How many cars are on the left?", "2", 2),
        ("How many red cars are in the top right corner of the image?", "1", 1),
        ("Where is the rightmost car?", "1 at the bottom right", 1),
        ("Where are the people?", "2 at the bottom right", 2),
        ("Is there a truck?", "yes", 1),
        ("Is there anyone?", "yes", 2),
        ("Are there any trucks on the right?", "no", 0),
        ("Is there a black car?", "no", 0),
        ("Are there cars and people on the left?", "no", 0),
        ("Are there cars or people on the left?", "yes", 2),
        ("Are there more than three cars?", "yes", 4),
        ("Are there at least 5 cars?", "no", 4),
        ("Are there more cars than people?", "yes", 6),
        ("Are there fewer vehicles than trucks?", "no", 5),
        ("Are there more cars than people on the right?", "no", 4),
        ("Are there more people or trucks?", "people", 3),
        ("Is the number of red cars equal to the number of people?", "no", 5),
    ],
)
def test_questions_for_the_detector(question, answer, boxes):
    result = ask(question)
    assert (result.answer, len(result.boxes), result.model, result.unsure) == (
        answer,
        boxes,
        "stub-detector",
        False,
    )


@pytest.mark.parametrize(
    ("question", "words"),
    [
        ("How many damaged cars are there?", "damaged"),
        ("How many cars are parked?", "parked"),
        ("How many cars are near the bridge?", "near the bridge"),
        ("How many cars are turning to the left?", "turning to the left"),
        ("How many cars need help?", "need"),
        ("How many cars are in each row?", "in each row"),
        ("How many taxis?", "taxis"),
    ],
)
def test_a_qualifier_is_never_dropped_in_silence(question, words):
    result = ask(question)
    assert result.unsure
    assert f"Not applied: '{words}" in result.note
    assert result.answer == "4"


def test_a_colour_needs_a_general_model():
    (result,) = Lookdown(None, StubDetector()).ask(STREET, "How many red cars?")
    assert result.unsure and "Not applied: 'red'" in result.note


@pytest.mark.parametrize(
    "question",
    [
        "Is there a truck stop?",
        "Is there a car on the bridge?",
        "What kind of car is it?",
    ],
)
def test_questions_that_only_look_like_the_detectors(question):
    assert ask(question).model == "stub-model"


@pytest.mark.parametrize(("words", "count"), [("Two.", "2"), ("There are no trees.", "0"), ("Many", "0")])
def test_asked_word_for_word_a_general_models_count_is_digits_and_unsure(words, count):
    (result,) = Lookdown(StubModel(words), None, as_asked=True).ask(STREET, "How many trees?")
    assert (result.answer, result.unsure, result.raw) == (count, True, words)


def test_a_count_that_the_general_model_bears_out_is_sure():
    assert not ask("How many cars?", detector=StubDetector(aerial=False)).unsure


@pytest.mark.parametrize(("sees", "count"), [(["red"], "3"), ([], "0")])
def test_missed_cars_make_a_count_unsure(sees, count):
    result = ask("How many cars?", detector=StubDetector(aerial=False, sees=sees))
    assert (result.answer, result.unsure) == (count, True)
    assert result.confidence < 0.5
    assert "--detector" in result.note


@pytest.mark.parametrize(
    ("image", "unsure"),
    [(scene((600, 600)), False), (scene((600, 600)).convert("L"), True), (scene((1900, 600)), True)],
)
def test_nothing_found_is_sure_only_where_the_models_see_well(image, unsure):
    answers = Lookdown(StubModel(), StubDetector(aerial=False)).ask(image, ["How many cars?", "Any people?"])
    assert [(one.answer, one.unsure) for one in answers] == [("0", unsure), ("no", unsure)]


@pytest.mark.parametrize(
    ("metres", "trained_at", "unsure"),
    [(0.1, None, False), (10, None, True), (10, 10, False), (0.3, 0.1, True)],
)
def test_a_picture_too_coarse_for_the_detector_gives_no_sure_zero(tmp_path, metres, trained_at, unsure):
    path = write_raster(
        tmp_path / "a.tif", scene((99, 99)), transform=Affine(metres, 0, 5e5, 0, -metres, 6e6)
    )
    detector = StubDetector()
    detector.ground_resolution = trained_at
    engine = Lookdown(None, detector)
    assert (engine.ask(path, "How many cars?")[0].unsure, engine.detect(path).unsure) == (unsure, unsure)


@pytest.mark.parametrize("question", ["Are there fewer than 10 cars?", "Are there more people than cars?"])
def test_a_comparison_that_rests_on_a_doubted_zero_is_unsure(question):
    people, cars = ([(x, y, x + 20, y + 20) for x in range(20, 500, 40)] for y in (50, 150))
    blind_to_cars = StubDetector(aerial=False, sees=["green"])
    result = ask(question, scene((520, 200), green=people, red=cars), detector=blind_to_cars)
    assert result.unsure and result.confidence < 0.7


def test_what_the_detector_misses_is_not_denied():
    blind = StubDetector(aerial=False, sees=[])
    result = ask("Is there a car?", detector=blind)
    assert (result.answer, result.unsure, result.model) == ("yes", False, "stub-model")
    only_trucks = StubDetector(aerial=False, sees=["yellow"])  # which the model may have taken for cars
    assert ask("Is there a car?", detector=only_trucks).unsure
    assert Lookdown(None, blind).detect(STREET, "car").unsure


def test_questions_share_one_scan_and_one_model_call(tmp_path):
    STREET.save(path := tmp_path / "a.png")
    model, detector = StubModel(), StubDetector()
    engine = Lookdown(model, detector)
    engine.detect(path)
    one_scan = detector.calls
    questions = ["How many cars?", "What is this?", "Where are the people?", "Is it wet?", "How many cars?"]
    assert [answer.question for answer in engine.ask(path, questions)] == questions
    assert (detector.calls, len(model.calls)) == (one_scan, 1)
    scene((900, 600)).save(path)
    assert engine.ask(path, "How many cars?")[0].answer == "0"


def test_a_region_is_seen_at_full_detail_and_boxes_keep_their_place():
    model = StubModel()
    ask("What is this?", model=model, region=(600, 0, 1000, 200))
    assert model.calls[0][0] == STREET.crop((600, 0, 900, 200))
    assert [one.box for one in ask("How many cars?", region=(600, 0, 900, 200)).boxes] == [(700, 50, 740, 70)]


def test_a_mosaic_gets_one_answer_and_a_yes_says_where():
    mosaic = scene((5000, 3000), blue=[(4500, 2500, 4512, 2512)])
    model = StubModel()
    found, absent = Lookdown(model, None).ask(mosaic, ["Is there a blue tent?", "Is there a yellow tent?"])
    assert (found.answer, absent.answer, absent.boxes) == ("yes", "no", ())
    assert [one.box.contains(4506, 2506) and one.box.width <= 1024 for one in found.boxes] == [True]
    assert len(model.calls) == 2  # the overview, and the one tile that is not blank


def test_given_choices_and_follow_ups_reach_the_model():
    model = StubModel("few")
    result = ask(Ask("How many cars?", choices=["many", "few"], history=[["Is it day?", "yes"]]), model=model)
    assert (result.answer, result.confidence) == ("few", 0.98)
    assert model.calls[0][1][0].history == (("Is it day?", "yes"),)


FACTS = ["What is the altitude?", "Where was this taken?", "What is the GSD?", "What area does it cover?"]


def test_facts_come_from_the_file(tmp_path):
    photo, model = drone_photo(tmp_path / "a.jpg", scene((500, 400))), StubModel()
    answers = [answer.answer for answer in Lookdown(model, None).ask(photo, FACTS)]
    assert answers == ["50.0 m", "46.500000 N, 92.250000 W", "10 cm per pixel", "2000 m2"]
    assert not model.calls
    assert {answer.model for answer in Lookdown(model, None, facts=False).ask(photo, FACTS)} == {"stub-model"}


def test_missing_facts_are_not_made_up(tmp_path):
    answers = Lookdown(StubModel(), None).ask(STREET, FACTS)
    assert all(answer.unsure for answer in answers)
    assert [answer.answer for answer in answers] == ["unknown"] * 4
    elevation = ask(FACTS[0], drone_photo(tmp_path / "a.jpg", STREET, RelativeAltitude=""))
    assert (elevation.answer, elevation.unsure) == ("250.0 m above sea level", True)


def test_covered_area_leaves_out_nodata(tmp_path):
    bands = np.full((3, 100, 200), 80, np.uint8)
    bands[:, :, :150] = 0
    assert ask(FACTS[3], write_raster(tmp_path / "a.tif", bands, nodata=0)).answer == "50 m2"


@pytest.mark.parametrize(
    ("question", "options", "cause"),
    [
        ("  ? ", {}, "empty"),
        ([], {}, "no question"),
        ("Why? " * 1000, {}, "past the limit"),
        ("Why?", {"region": (900, 0, 950, 50)}, "outside the 900 x 600 image"),
        ("Why?", {"region": (50, 0, 10, 50)}, "x1 < x2"),
        ("Why?", {"region": Box(0, 0, float("nan"), 5)}, "x1 < x2"),
        ("Why?", {"region": (1, 2, 3)}, "four numbers"),
        ("Why?", {"image": Image.new("RGBA", (9, 9))}, "no valid pixel"),
        ("How many cars?", {"image": Image.new("RGBA", (9, 9))}, "no valid pixel"),
    ],
)
def test_bad_input(question, options, cause):
    with pytest.raises(LookdownError, match=cause):
        ask(question, **options)


class Specialist:
    name, input_side, specialist, sure_from = "specialist", 256, True, 0.6

    def __init__(self, reply):
        self.reply = reply

    def answer(self, image, prompts):
        self.asked = [prompt.text for prompt in prompts]
        return [self.reply] * len(prompts)


def test_a_specialist_keeps_its_questions_and_its_answers():
    model = Specialist(Reply("between 0 and 10", 0.65))
    (result,) = Lookdown(model).ask(STREET, "How many cars?")
    assert (result.answer, result.unsure, model.asked) == ("between 0 and 10", False, ["How many cars?"])
    assert ask("Why?", model=Specialist(Reply("no", 0.99, doubt="Unlike its training."))).unsure


def test_only_a_disagreement_costs_a_second_pass():
    model = StubModel()
    engine = Lookdown(model, None, partner=Specialist(Reply("Yes", 0.9)))
    agreed, disputed, described = engine.ask(STREET, ["Is there a car?", "Is there a lake?", "Describe it."])
    assert (agreed.answer, agreed.unsure, disputed.unsure, described.opinions) == ("yes", False, True, ())
    assert [opinion["answer"] for opinion in disputed.to_dict()["opinions"]] == ["no", "Yes"]
    assert [prompt.text for prompt in model.calls[1][1]] == [
        "Is there a lake? The possible answer is Yes or no. The true answer may not be included in the"
        " possible answer. Answer in one word or a short phrase."
    ]
