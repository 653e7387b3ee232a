import pytest
from hypothesis import given
from hypothesis import strategies as st

from lookdown.core import bands
from lookdown.core.boxes import Box
from lookdown.core.notation import STEPS, read_boxes, rescale_boxes, write_boxes, write_exact_boxes
from lookdown.core.questions import Question
from lookdown.language.categories import Categories

spans = st.tuples(st.floats(0, 1), st.floats(0, 1)).map(sorted)


@given(spans, spans, st.sampled_from(list(STEPS)))
def test_a_written_box_is_within_a_step_has_area_and_stays_inside(across, down, scale):
    box = Box(across[0] * 4000, down[0] * 3000, across[1] * 4000, down[1] * 3000)
    [read] = read_boxes(write_boxes([box], scale, 4000, 3000), scale, 4000, 3000)
    assert read == pytest.approx(box, abs=4000 / (STEPS[scale] or 4000) + 1e-6)
    assert 0 <= read.x1 < read.x2 <= 4000
    assert 0 <= read.y1 < read.y2 <= 3000


def test_boxes_change_scale_inside_a_sentence():
    assert rescale_boxes("Is {<10><20><30><40>} red?", "hundredths", "pixels", 200, 50) == (
        "Is {<20><10><60><20>} red?"
    )
    assert write_exact_boxes([(100, 2.5, 300.004, 4.25)]) == "{<100><2.50><300><4.25>}"


def test_a_plain_question_has_no_identifier_and_no_list_of_regions():
    text = "[count] Count the cars. Leave out anything in {<1><2><3><4>}."
    question = Question("a.jpg", text, "2", ignored_text="{<1><2><3><4>}")
    assert (question.plain, question.ignored) == ("Count the cars.", [Box(1, 2, 3, 4)])


def test_bands_end_where_the_papers_end_them():
    assert [bands.RSVQA_COUNT_BINS.index(bands.rsvqa_bin(n)) for n in (0, 1, 10, 11, 1000, 1001)] == [
        0,
        1,
        1,
        2,
        3,
        4,
    ]
    assert list(map(bands.difficulty_band, (0, 8, 9, 20, 21))) == [
        "zero",
        "easy",
        "moderate",
        "moderate",
        "hard",
    ]
    assert list(map(bands.altitude_band, (29.9, 30, 70, 70.1))) == ["low", "medium", "medium", "high"]
    sizes = [bands.size_band(Box(0, 0, side, side), 100, 100) for side in (2.9, 3.1, 29, 31)]
    assert sizes == ["small", "normal", "normal", "large"]


def test_the_dictionary_points_one_way_and_can_be_extended():
    categories = Categories({"Tuk-Tuk": ["tricycle"]})
    assert categories.is_a("tuk tuks", "Vehicles")
    assert not categories.is_a("vehicle", "car")
    assert categories.knows("vehicles")
    assert not categories.knows("json")


@given(st.lists(st.tuples(*[st.floats(-1e6, 1e6)] * 4), max_size=5))
def test_exact_boxes_come_back_to_a_hundredth_of_a_pixel(boxes):
    assert read_boxes(write_exact_boxes(boxes)) == [pytest.approx(box, abs=0.00501) for box in boxes]


@given(st.tuples(*[st.integers(0, 49)] * 2, *[st.integers(50, 100)] * 2), st.integers(101, 50_000))
def test_hundredths_survive_a_finer_scale(box, width):
    text = f"Is {write_exact_boxes([box])} red?"
    for finer in ("thousandths", "pixels"):
        there = rescale_boxes(text, "hundredths", finer, width, 3000)
        assert rescale_boxes(there, finer, "hundredths", width, 3000) == text
