import pytest
from hypothesis import given
from hypothesis import strategies as st
from num2words import num2words

from lookdown.evaluate.score.judge import Judge
from lookdown.language.categories import Categories
from lookdown.language.replies import pick_choice, stated_number, words

ANSWERS = ["rural", "urban", "car", "bus", "vehicle", "red", "flooded", "non flooded", "parkinglot", "tree"]
JUDGE = Judge(ANSWERS, Categories())


@pytest.mark.parametrize(
    ("truth", "right", "wrong"),
    [
        (
            "yes",
            ["Yes.", "It is, yes", "**YES**", "Yes, and no boats.", "yes</s>"],
            ["eyes", "Yes or no", "no"],
        ),
        ("no", ["No!", "There is no road."], ["north", "", "not sure", "I have no idea", "yes/no"]),
        (
            "3",
            ["three", "3.", "3.0", "There are 3 cars.", "3 cars, one of them red", "\uff13"],
            ["13", "30", "3.5", "-3", "2 or 3", "3-4", "more than 3", "thirty-three", "not 3"],
        ),
        ("0", ["zero", "None.", "There are no cars", "There aren't any."], ["10", "", "no idea", "0.5"]),
        ("1", ["one", "Just one car"], ["10", "someone", "one hundred"]),
        ("12", ["a dozen", "twelve"], ["1 2", "1.2", "one two"]),
        ("1205", ["1,205", "one thousand two hundred and five"], ["1.205", "1, 205"]),
        ("60 m", ["60", "60m", "About 60 metres."], ["60 feet", "160 m"]),
        (
            "urban",
            ["Urban.", "It is an urban area", "Urban, not rural."],
            ["suburban", "not urban", "rural urban"],
        ),
        (
            "car",
            ["Cars", "vehicle", "A white automobile."],
            ["cart", "car or boat", "The vehicle is a truck"],
        ),
        ("vehicle", ["Vehicles"], ["car"]),
        ("flooded", ["It is flooded."], ["non-flooded", "It isn't flooded"]),
        ("flooded,non flooded", ["Non-flooded, flooded"], ["flooded"]),
        ("parkinglot", ["Parking lot", "a parking_lot"], ["parking"]),
        ("A", ["a", "A."], ["B", "", "the"]),
        ("河流", ["河流。"], ["森林", ""]),
    ],
)
def test_the_matching_rule(truth, right, wrong):
    assert [reply for reply in right + wrong if JUDGE.accepts(reply, truth)] == right


def test_the_question_says_which_other_answers_are_rivals():
    assert JUDGE.accepts("The car is red.", "red", "What colour is the car?")
    assert not JUDGE.accepts("rural, urban", "urban", "Is it a rural or an urban area?")
    assert JUDGE.accepts("vegetation", "tree", "What is this?")
    assert not JUDGE.accepts("vegetation", "tree", "Which covers more, tree or vegetation?")


def test_an_altitude_is_rounded_to_the_digits_of_the_truth():
    assert [JUDGE.accepts(reply, "20", decimals=0) for reply in ("19.5", "20.4 m", "20.5")] == [1, 1, 0]
    assert [JUDGE.accepts(reply, "19.9", decimals=1) for reply in ("19.92", "20")] == [1, 0]


def test_a_list_is_read_into_classes():
    found = JUDGE.classes_in("I see cars and a bus, vegetation, a lake; no parking lot.", ["car", "tree"])
    assert found == {"car", "bus", "tree", "lake"}


def test_a_choice_is_picked_only_when_there_is_one():
    replies = ["Rural.", "It looks urban", "rural or urban", "a forest"]
    assert [pick_choice(reply, ["rural", "urban"]) for reply in replies] == ["rural", "urban", None, None]


@given(st.integers(0, 10**7), st.integers(0, 10**7), st.sampled_from(["{}", "{:,}.", "I count {} cars."]))
def test_a_number_matches_itself_only(number, other, wording):
    assert stated_number(wording.format(number)) == number
    assert JUDGE.accepts(wording.format(number), str(other)) == (number == other)


@given(
    st.text()
    | st.lists(st.sampled_from(["two", "hundred", "and", "twenty", "9" * 30, "-", "no"])).map(" ".join)
)
def test_any_answer_matches_itself_and_not_an_empty_reply(text):
    assert JUDGE.accepts(text, text) == bool(text.strip())
    assert not JUDGE.accepts("", text)
    assert all(words(text))


@given(st.integers(0, 999_999), st.sampled_from(["{}", "There are {} cars.", "{}!"]))
def test_a_spelt_number_is_its_digits(number, wording):
    assert stated_number(wording.format(num2words(number))) == number


@given(
    st.lists(st.sampled_from(ANSWERS), min_size=2, unique=True),
    st.text(),
    st.sampled_from(["{}", "It is {}."]),
)
def test_a_reply_picks_the_choice_that_it_names_and_never_another_text(choices, noise, wording):
    assert [pick_choice(wording.format(choice.upper()), choices) for choice in choices] == choices
    assert pick_choice(noise, choices) in (*choices, None)
