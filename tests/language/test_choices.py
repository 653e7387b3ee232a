import pytest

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
