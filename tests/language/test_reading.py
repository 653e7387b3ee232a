import random
from string import Formatter

import pytest

from lookdown.core.filters import (
    COMPASS,
    DIRECTIONS,
    And,
    Class,
    Colour,
    Extreme,
    Near,
    Not,
    Or,
    Side,
    Size,
    The,
    Trait,
    Within,
    all_of,
)
from lookdown.core.queries import (
    Arithmetic,
    Breakdown,
    Choose,
    Compare,
    Count,
    Describe,
    Distance,
    Every,
    Exists,
    Fact,
    Judge,
    Locate,
    Measure,
    Untellable,
    Which,
)
from lookdown.core.units import Amount
from lookdown.language.nouns import plural
from lookdown.language.reading import read
from lookdown.language.wordings import WORDINGS
from lookdown.language.writing import things_in_words, write

CAR, BUS, RED = Class("car"), Class("bus"), Colour("red")
NAMES = ["car", "bus", "person", "swimming pool", "mangrove", "canoe", "latrine", "storage tank", "ferry"]


def random_condition(draw, sort):
    other = draw.choice([The, lambda thing: thing])(Class(draw.choice(NAMES)))
    unit, relation = draw.choice(["m", "ft", "km"]), draw.choice(["<", "<=", ">=", ">"])
    condition = [
        Colour(draw.choice(["red", "white", "orange"])),
        Within(draw.choice([*DIRECTIONS, "centre"])),
        Near(other, draw.choice([None, Amount(draw.randint(1, 500), unit)])),
        Side(draw.choice(["left", "right", "top", "bottom", *COMPASS]), other),
        draw.choice([Size("length", relation, Amount(4.5, unit)), Size("area", relation, Amount(20, "m2"))]),
    ][sort]
    return Not(condition) if draw.random() < 0.25 and not isinstance(condition, Size) else condition


def random_things(draw, most=2):
    sorts = sorted(draw.sample(range(5), draw.randint(0, most)))
    return all_of([Class(draw.choice(NAMES)), *(random_condition(draw, sort) for sort in sorts)])


def random_query(draw):
    things, plain, other = random_things(draw), Class(draw.choice(NAMES[:4])), Class(draw.choice(NAMES[4:]))
    extreme = Extreme(draw.choice(["area", "length", "left", "north", "top"]), plain)
    relation = draw.choice(["<", "<=", "==", ">=", ">"])
    return draw.choice(
        [
            *(form(things) for form in (Count, Count, Exists, Exists, Locate)),
            Not(Exists(things)),
            Count(Or((plain, other))),
            draw.choice([And, Or])((Exists(plain), Exists(other))),
            And((Exists(plain), Not(Exists(other)))),
            Every(
                draw.choice([plain, The(plain)]),
                draw.choice([RED, Within("left"), Side("north", The(other))]),
            ),
            Compare(Count(things), relation, Amount(draw.randint(2, 99))),
            Compare(Count(plain), relation, Count(other)),
            Arithmetic(draw.choice(["minus", "difference", "ratio"]), Count(plain), Count(other)),
            Arithmetic("share", Count(And((plain, RED))), Count(plain)),
            Measure(
                draw.choice(["length", "width"]), draw.choice([extreme, The(plain)]), draw.choice(["", "ft"])
            ),
            Measure("area", plain, draw.choice(["", "ha"]), draw.choice(["total", "mean"])),
            Distance(The(plain), The(other), draw.choice(["", "km"])),
            Breakdown(extreme, "colour"),
            Locate(extreme),
            Fact(draw.choice(["altitude", "elevation", "width"]), draw.choice(["", "ft"])),
            Fact(draw.choice(["date", "heading", "crs", "position", "resolution", "area"])),
            Compare(Fact("altitude"), relation, Amount(120, "m")),
        ]
    )


WAYS = {
    Count: [
        "how many {}",
        "count the {}",
        "number of {}",
        "{}, how many",
        "give me a tally of the {}",
        "# of {}",
    ],
    Exists: [
        "any {}",
        "are there any {}",
        "does this picture contain {}",
        "can you see any {}",
        "do we have {}",
    ],
    Locate: ["where are the {}", "find all the {}", "show me the {}", "highlight the {}"],
    Not: ["is the area free of {}", "are there no {}", "is it true that there are no {}", "no {}, right"],
}
AROUND = ["{}", "{}?", "Please {}.", "hi, {} pls", "Could you tell me {}? Thanks!", "In this image, {}?"]


def wordings(query, draw):
    yield write(query)
    claim = query.part if isinstance(query, Not) else query
    for way in (
        WAYS.get(type(query), ())
        if not isinstance(claim.of if type(query) in WAYS else None, Extreme)
        else ()
    ):
        around = "{}?" if way.endswith("right") else draw.choice(AROUND)
        yield draw.choice([str.upper, str.lower, str])(around.format(way.format(things_in_words(claim.of))))


@pytest.mark.parametrize("seed", range(10))
def test_random_queries_in_many_wordings_are_read_back(seed):
    draw = random.Random(seed)
    for query in (random_query(draw) for _ in range(100)):
        for text in wordings(query, draw):
            reading = read(text)
            assert ([part.query for part in reading.parts], reading.left_over) == ([query], ()), text


KINDS = {
    **dict.fromkeys(("count", "region_count"), Count),
    **dict.fromkeys(("presence", "cover", "identity"), Exists),
    **dict.fromkeys(("detection", "referring", "grounding"), Locate),
    **dict.fromkeys(("altitude_integer", "altitude_decimal"), Fact),
    **dict.fromkeys(("colour", "region_classification"), Breakdown),
    "classification": Choose,
    "comparison": Compare,
    "cover_share": Arithmetic,
    "cover_area": Measure,
    "altitude_class": Which,
}


@pytest.mark.parametrize(
    ("kind", "wording"), [(kind, one) for kind, pool in WORDINGS.items() for one in pool]
)
@pytest.mark.parametrize("name", ["storage tank", "mangrove"])
def test_every_wording_of_build_is_read(kind, wording, name):
    fields = {
        "name": name,
        "names": plural(name),
        "a_name": f"a {name}",
        "other": "water",
        "box": "{<1><2><30><40>}",
    }
    fields |= {"choices": "beach, golf course, runway", "phrase": f"the leftmost {name}"}
    reading = read(wording.format(**{key: fields[key] for _, key, _, _ in Formatter().parse(wording) if key}))
    assert ([type(part.query) for part in reading.parts], reading.left_over) == (
        [KINDS.get(kind, Describe)],
        (),
    )


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("car count pls", Count(CAR)),
        ("how mnay cras", Count(CAR)),
        ("How many barges?", Count(Class("barge"))),  # one letter from 'large'
        ("How many car parks?", Count(Class("car park"))),
        ("count all vehicles except buses", Count(And((Class("vehicle"), Not(BUS))))),
        ("Are there neither cars nor buses?", And((Not(Exists(CAR)), Not(Exists(BUS))))),
        ("Is the area not free of cars?", Exists(CAR)),
        ("at least a dozen cars?", Compare(Count(CAR), ">=", Amount(12))),
        ("more water areas than buses?", Compare(Count(Class("water area")), ">", Count(BUS))),
        ("Is the road clear of cars?", Not(Exists(And((CAR, Near(The(Class("road")), Amount(0, "m"))))))),
        ("cars in the NE", Count(And((CAR, Within("north east"))))),
        ("Right, is there a bus?", Exists(BUS)),
        ("Was it taken before May 2024?", Compare(Fact("date"), "<", Amount(202405, "year-month"))),
        ("total roof area sqm", Measure("area", Class("building"), "m2", "total")),
        ("more small cars than buses?", Compare(Count(And((CAR, Trait("small")))), ">", Count(BUS))),
        ("How big an area does this photo take in?", Fact("area")),
        ("Are both buses red?", Every(BUS, RED)),
        ("Is this not a harbour?", Not(Judge("Is this a harbour?", of_scene=True))),
        ("How many more cars than buses?", Arithmetic("minus", Count(CAR), Count(BUS))),
        (
            "Are there twice as many cars as buses?",
            Compare(Count(CAR), "==", Arithmetic("times", Amount(2), Count(BUS))),
        ),
        ("Find the car nearest the bus", Locate(Extreme("distance", CAR, False, other=The(BUS)))),
        ("How many metres does the image span from left to right?", Fact("width", "m")),
        ("Was it taken before June 2024?", Compare(Fact("date"), "<", Amount(202406, "year-month"))),
        ("How tall is the tower?", Untellable("height")),
        ("What is the altitude of the airplane?", Untellable("height")),
        ("How many people are inside the tents?", Untellable("inside")),
        ("Combien de bateaux y a-t-il ?", Untellable("language")),
        ("\u6709\u51e0\u8f86\u8f66", Untellable("language")),
    ],
)
def test_how_people_type(text, query):
    assert [part.query for part in read(text).parts] == [query]


def test_later_questions_build_on_earlier_ones():
    queries = [part.query for part in read("How many red cars? And white? Where are they?").parts]
    white = And((CAR, Colour("white")))
    assert queries == [Count(And((CAR, RED))), Count(white), Locate(white)]
    assert read("How many of them are red?", after="Any cars?").query == Count(And((CAR, RED)))


def test_no_question_of_a_string_is_dropped():
    queries = [part.query for part in read("how high up were we, and when was this taken?").parts]
    assert queries == [Fact("altitude"), Fact("date")]


def test_a_detectors_labels_are_names_whatever_words_are_in_them():
    assert read("How many orange trees?", ("orange tree",)).query == Count(Class("orange tree"))
    assert read("How many orange trees?").query == Count(And((Class("tree"), Colour("orange"))))


@pytest.mark.parametrize(
    ("question", "fact"),
    [
        ("What is the flight altitude?", "altitude"),
        ("altitude", "altitude"),
        ("How high was the drone flying?", "altitude"),
        ("At what altitude was this photo taken?", "altitude"),
        ("What's the altitude of the drone in meters?", "altitude"),
        ("Where was this picture taken?", "position"),
        ("Where is this?", "position"),
        ("What are the GPS coordinates of this image?", "position"),
        ("What is the ground sampling distance?", "resolution"),
        ("What is the GSD?", "resolution"),
        ("How much area does the image cover?", "area"),
        ("What area is covered by this mosaic?", "area"),
        ("What is the area covered by buildings?", None),
        ("What is the height of the tower?", None),
        ("What is the position of the red car?", None),
        ("Where is the bridge?", None),
        ("What is the altitude of the airplane?", None),
    ],
)
def test_facts(question, fact):
    query = read(question).query
    assert (query.name if isinstance(query, Fact) else None) == fact
