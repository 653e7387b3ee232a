import pytest
from hypothesis import given
from hypothesis import strategies as st
from transformers.models.qwen2_vl.image_processing_qwen2_vl import smart_resize

from lookdown.core.boxes import Box
from lookdown.core.errors import LookdownError
from lookdown.evaluate.dialects import DIALECTS, dialect_named, holds_boxes, qwen_size

SIZE = (2000, 1000)
EXPECTED = Box(500, 125, 1000, 750)


@pytest.mark.parametrize(
    ("dialect", "reply"),
    [
        ("pixels", "{<500><125><1000><750>}"),
        ("hundredths", "It is at {<25><12.5><50><75>}."),
        ("thousandths", "{<500><750><250><125>}"),
        ("minigpt-v2", "<p>car</p>{<25><12.5><50><75>}"),
        ("geochat", "<p>car</p> {<25><12.5><50><75>|<0>}"),
        ("llava", "[0.25, 0.3125, 0.5, 0.625]"),
        ("qwen2-vl", "<|object_ref_start|>car<|object_ref_end|><|box_start|>(250,125),(500,750)<|box_end|>"),
        ("qwen2.5-vl", '[{"bbox_2d": [497, 126, 994, 756], "label": "car"}]'),  # of 1988 x 1008
        ("qwen3-vl", '```json\n[{"bbox_2d": [250, 125, 500, 750], "label": "car"},\n{"bbox_2d": [1, 2, 3'),
        ("internvl", "<ref>car</ref><box>[[250,125,500,750]]</box>"),
        ("gemini", '[{"box_2d": [125, 250, 750, 500], "label": "car"}]'),
        ("florence-2", "car<loc_250><loc_125><loc_500><loc_750>"),
        ("paligemma", "<loc0128><loc0256><loc0768><loc0512> car"),
    ],
)
def test_every_dialect_gives_the_same_pixels(dialect, reply):
    assert dialect_named(dialect).read(reply, SIZE) == [pytest.approx(EXPECTED)]


def test_a_rotated_box_becomes_the_upright_box_around_it():
    reply = "{<10><40><50><60>|<90>}<delim>{<0><0><10><10>|<0>}"
    boxes = DIALECTS["geochat"].read(reply, (100, 100))
    assert boxes == [pytest.approx((20, 30, 40, 70)), (0, 0, 10, 10)]


def test_qwen_pixels_are_those_of_what_the_model_saw():
    assert DIALECTS["qwen2.5-vl"].read("[0, 0, 504, 252]", SIZE, shown=(1000, 500)) == [
        pytest.approx((0, 0, 1000, 500))
    ]
    assert dialect_named("Qwen2.5-VL:157000").read("[0, 0, 560, 280]", SIZE) == [pytest.approx((0, 0, *SIZE))]


@given(st.integers(30, 5000), st.integers(30, 5000), st.sampled_from([200_704, 1_003_520, 12_845_056]))
def test_qwen_size_agrees_with_transformers(width, height, most):
    assert qwen_size((width, height), max_pixels=most)[::-1] == smart_resize(height, width, max_pixels=most)


@given(st.sampled_from(list(DIALECTS.values())), st.lists(st.floats(0, 1), min_size=4, max_size=4))
def test_a_written_box_reads_back_within_half_a_step(dialect, shares):
    (x1, x2), (y1, y2) = sorted(shares[:2]), sorted(shares[2:])
    box = Box(x1 * 640, y1 * 480, x2 * 640, y2 * 480)
    assert dialect.read(dialect.write(box, (640, 480)), (640, 480)) == [pytest.approx(box, abs=3.21)]


@given(st.sampled_from(list(DIALECTS.values())), st.text("{}<>[](),|.-019 loc_"))
def test_any_text_gives_ordered_boxes_or_none(dialect, text):
    boxes = dialect.read(text, SIZE)
    assert all(box.width >= 0 and box.height >= 0 for box in boxes)
    assert holds_boxes(text) or not boxes


def test_boxes_in_another_dialect_are_not_guessed_at():
    assert DIALECTS["hundredths"].read("[10, 10, 50, 50]", SIZE) == []
    with pytest.raises(LookdownError, match="there are pixels, hundredths"):
        dialect_named("qwen")


@given(
    st.sampled_from(list(DIALECTS.values())), st.lists(st.integers(0, 500), max_size=5), st.text("ab ,.\n1")
)
def test_boxes_among_words_are_all_found_in_order_and_a_cut_off_one_is_not(dialect, lefts, between):
    written = [dialect.write(Box(left, 100, left + 90, 300), (640, 480)) for left in [*lefts, 0]]
    reply = f" {between} ".join([*written[:-1], written[-1][: len(written[-1]) // 2]])
    assert [box.x1 for box in dialect.read(reply, (640, 480))] == pytest.approx(lefts, abs=3.21)
