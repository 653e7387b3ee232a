import pytest
from hypothesis import given
from hypothesis import strategies as st

from lookdown.answer.facts import fact_asked
from lookdown.answer.intents import intent_of
from lookdown.answer.subjects import Vocabulary
from lookdown.language.categories import Categories
from lookdown.language.choices import YES_NO, choices_in, one_question_each


@pytest.mark.parametrize(
    ("question", "choices"),
    [
        ("Is there a road?", YES_NO),
        ("does the river flood the fields", YES_NO),
        ("Can you see a boat?", YES_NO),
        ("Can you tell me if the road is blocked?", YES_NO),
        ("In this image, is the roof damaged?", YES_NO),
        ("Are there cars or trucks?", YES_NO),
        ("Is the road flooded or not?", YES_NO),
        ("Are there 3 or more tents?", YES_NO),
        ("The bridge is intact. Answer yes or no.", YES_NO),
        ("I need to land a helicopter. Is the field clear?", YES_NO),
        ("Is it a rural or an urban area", ("rural", "urban")),
        ("Is the road flooded or dry?", ("flooded", "dry")),
        ("Is the road flooded or non flooded?", ("flooded", "non flooded")),
        ("Is this a parking lot or a tennis court?", ("parking lot", "tennis court")),
        ("Is this a forest, a beach, or a city?", ("forest", "beach", "city")),
        ("Was it taken by day or by night?", ("day", "night")),
        ("Day or night?", ("day", "night")),
        ("Is there more water or more land?", ("water", "land")),
        ("Which is larger, the forest or the lake?", ("forest", "lake")),
        ("What is the weather: sunny, foggy or rainy?", ("sunny", "foggy", "rainy")),
        ("What is this? Choose from: Beach, Golf course, Runway.", ("Beach", "Golf course", "Runway")),
        ("Classify the scene. Options: farm; city", ("farm", "city")),
        ("What is this?", ()),
        ("Can you describe the scene?", ()),
        ("How many cars or trucks are there?", ()),
        ("What colour is the car or van?", ()),
    ],
)
def test_choices(question, choices):
    assert choices_in(question) == choices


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
    assert fact_asked(question) == fact


@pytest.mark.parametrize(
    ("question", "each"),
    [
        ("Is it a rural or an urban area", ["Is it a rural area?", "Is it an urban area?"]),
        ("Is this farmland or a city?", ["Is this farmland?", "Is this a city?"]),
        ("Is this a lake or ocean?", ["Is this a lake?", "Is this an ocean?"]),
        ("Is the road flooded or non flooded?", ["Is the road flooded?", "Is the road non flooded?"]),
        (
            "What is this? Choose from: farm, city.",
            ["What is this? Is it farm?", "What is this? Is it city?"],
        ),
    ],
)
def test_choices_become_questions_of_their_own(question, each):
    assert one_question_each(question, choices_in(question)) == each


WORDS = "how many is are there more than or and a the red cars on left , ? : of 3 not"


@given(st.lists(st.sampled_from(WORDS.split()), max_size=9))
def test_any_words_can_be_read(words):
    question = " ".join(words)
    assert len(choices_in(question)) != 1
    for phrase in intent_of(question).subjects:
        subject = Vocabulary(["car"], Categories()).subject(phrase)
        assert subject is None or "cars" in phrase
