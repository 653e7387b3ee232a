import random
import re
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lookdown.core.notation import read_boxes
from lookdown.core.questions import Question
from lookdown.datasets.annotations import Annotation, Object
from lookdown.datasets.blind import BlindGuess
from lookdown.datasets.collection import Collection
from lookdown.datasets.generation import generate
from lookdown.datasets.log import Log
from lookdown.datasets.options import Options
from lookdown.datasets.tasks import TASKS
from lookdown.datasets.tasks.written import reworded
from lookdown.language.categories import Categories
from lookdown.language.wordings import WORDINGS

LABELS = ["car", "truck", "pedestrian", "person"]
is_a = Categories().is_a


def made(images, split="test", writer=None, **options):
    """Each question with the objects of its image."""
    annotations = [
        Annotation(f"/{n}.jpg", 400, 300, "made up", split, objects=objects, exhaustive=True)
        for n, objects in enumerate(images)
    ]
    pairs = generate(Collection(annotations, {}, Log()), Options(**options), Path("/"), writer)
    return [(question, annotation.objects) for annotation, questions in pairs for question in questions]


def street(images):
    draw = random.Random(1)

    def thing():
        x, y = draw.randrange(360), draw.randrange(260)
        return Object(
            draw.choices(LABELS, (12, 1, 3, 1))[0], x, y, x + draw.randint(8, 40), y + draw.randint(8, 40)
        )

    return [[thing() for _ in range(draw.randint(0, 9))] for _ in range(images)]


things = st.builds(
    lambda label, x, y, w, h: Object(label, x, y, x + w, y + h),
    st.sampled_from(LABELS),
    st.integers(0, 300),
    st.integers(0, 200),
    st.integers(1, 100),
    st.integers(1, 100),
)
RANKS = {
    "leftmost": lambda box: box.centre[0],
    "rightmost": lambda box: -box.centre[0],
    "topmost": lambda box: box.centre[1],
    "bottommost": lambda box: -box.centre[1],
    "largest": lambda box: -box.area,
    "only": lambda box: 0,
}


@settings(max_examples=150)
@given(st.lists(st.lists(things, max_size=7), min_size=1, max_size=4), st.sampled_from(["train", "test"]))
def test_every_answer_follows_from_the_labels(images, split):
    for question, objects in made(images, split):
        boxes = [found.box for found in objects if question.category and is_a(found.label, question.category)]
        here = [found.label for found in objects if found.box == question.region]
        if question.type == "count":
            assert int(question.answer) == len(boxes)
        elif question.type == "presence":
            assert (question.answer == "yes") == bool(boxes)
        elif question.type == "detection":
            assert question.boxes == read_boxes(question.answer) == sorted(boxes)
        elif question.type == "region_count":
            assert int(question.answer) == sum(question.region.contains(*box.centre) for box in boxes)
        elif question.type == "region_classification":
            assert all(is_a(label, question.answer) for label in here) and here
        elif question.type == "identity":
            assert {is_a(label, question.category) for label in here} == {question.answer == "yes"}
        elif question.type == "grounding":
            rank = RANKS[re.search(rf"the ({'|'.join(RANKS)}) ", question.question)[1]]
            boxes.remove(question.boxes[0])
            assert all(rank(question.boxes[0]) < rank(rival) for rival in boxes)


def test_every_class_present_is_counted_and_vehicles_are_all_that_map_to_them():
    objects = [
        Object(label, n * 20, 0, n * 20 + 9, 9) for n, label in enumerate(["car", "car", "bus", "tuk tuk"])
    ]

    def counts(**options):
        return {q.category: q.answer for q, _ in made([objects], tasks=("count",), **options)}

    assert counts() == {"car": "2", "bus": "1", "tuk tuk": "1", "vehicle": "3"}
    assert counts(categories={"tuk-tuk": ["vehicle"]})["vehicle"] == "4"


def test_only_training_draws_other_names():
    def answers(split):
        return {q.answer for q, _ in made(street(200), split, tasks=("region_classification",))}

    assert answers("test") == set(LABELS)
    assert answers("train") > {*LABELS, "vehicle", "automobile"}


def test_guessing_without_the_image_does_poorly():
    questions = [question for question, _ in made(street(600))]
    guess = BlindGuess(questions).guess
    asked = Counter(question.type for question in questions)
    right = Counter(question.type for question in questions if guess(question) == question.answer)
    assert right["presence"] / asked["presence"] == 0.5
    assert right["identity"] / asked["identity"] == 0.5
    assert right["count"] / asked["count"] < 0.35
    assert {"0", "none"} <= {question.answer for question in questions}


def test_the_blind_guess_falls_back_from_the_question_to_its_type():
    answers = [("Is it wet?", "yes"), ("Is it dry?", "no"), ("is it DRY", "no")]
    guess = BlindGuess(Question("", text, answer, type="state") for text, answer in answers).guess
    assert guess(Question("", "[vqa] is it wet", "", type="state")) == "yes"
    assert guess(Question("", "Is it new?", "", type="state")) == "no"
    assert guess(Question("", "Say more.", "", task="caption")) == ""


@pytest.mark.parametrize(
    ("scale", "written"), [("hundredths", "{<10><10><30><50>}"), ("thousandths", "{<100><100><300><500>}")]
)
def test_box_scales_and_identifiers(scale, written):
    pairs = made([[Object("car", 40, 30, 120, 150)]], box_scale=scale, identifiers=True)
    [grounding] = [question for question, _ in pairs if question.task == "grounding"]
    assert (grounding.answer, grounding.box_scale, grounding.boxes) == (written, scale, [(40, 30, 120, 150)])
    assert all(question.question.startswith(f"[{TASKS[question.task].identifier}] ") for question, _ in pairs)


def test_an_object_too_small_for_the_scale_is_not_asked_about_alone():
    assert not made(
        [[Object("car", 41, 31, 42, 32)]], box_scale="hundredths", tasks=("grounding", "region_caption")
    )


def writer(prompt):
    request, _, text = prompt.partition("\n\n")
    if "other words" in request:
        return f"Please: {text}"
    if "caption" in request:
        return "Some traffic seen from above."
    return f"Question: What is it? Answer: {text.split()[4].rstrip('.')}"


def test_what_a_model_wrote_is_marked_and_nothing_else_is():
    questions = [question for question, _ in made(street(30), "train", writer)]
    for question in questions:
        by_model = question.question.startswith("Please") or question.type in ("caption", "written")
        assert question.model_generated == by_model
    assert {"caption", "written", "count"} <= {
        question.type for question in questions if question.model_generated
    }
    assert not any(question.question.startswith("Please") for question, _ in made(street(30), "test", writer))


@pytest.mark.parametrize(
    "reply", ["There are 77 cars here.", "A truck by the road.", "Question: Colour? Answer: red", ""]
)
def test_a_models_inventions_are_refused(reply):
    images = [[Object("car", 0, 0, 20, 20)], [Object("truck", 0, 0, 20, 20)]]
    kept = [q for q, _ in made(images, writer=lambda _: reply) if q.model_generated and q.image == "0.jpg"]
    assert [q for q in kept if q.task == "region_vqa" or "Question" not in reply] == []


@pytest.mark.parametrize(
    "reply",
    [
        "How many zebras are there?",
        "Are there no giraffes?",
        "Say {0} giraffes?",
        "Counting giraffes is fun.",
    ],
)
def test_a_rewording_that_loses_the_meaning_is_refused(reply):
    assert {reworded(wording, lambda _: reply) for wording in WORDINGS["count"]} == {None}
    assert reworded(WORDINGS["count"][0], lambda _: '"What number of giraffes is shown?"') == (
        "What number of {names} is shown?"
    )
