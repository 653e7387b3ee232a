import numpy as np
import pytest
from evaluate.sheets import run_on
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge
from pycocoevalcap.tokenizer.ptbtokenizer import PTBTokenizer

from lookdown.evaluate.metrics import captions
from lookdown.evaluate.metrics.treebank import treebank_tokens

UNRELATED = [
    "Four white planes stand beside a long runway",
    "Dense green forest covers every steep hill",
    "Many small boats are moored in the harbour",
]
REFERENCES = [
    ["Two planes (both white) are parked at the airport.", "An airport with two planes, side by side."],
    ["It's a well-kept golf course with 1,200 trees!", "Some bunkers and trees are on the golf course ."],
    ["Many boats are docked neatly at the harbor; the water is blue."],
]
REPLIES = ["Two planes are parked at an airport.", "A golf course with trees", "The water isn't blue."]


def caption_questions(references):
    return [
        {"task": "caption", "answer": group[0], "references": "\n".join(group), "image": f"{n}.png"}
        for n, group in enumerate(references)
    ]


@pytest.mark.java
def test_caption_scores_are_those_of_pycocoevalcap(tmp_path, monkeypatch):
    tools = captions.CaptionTools()  # shared with the reference, as METEOR takes seconds to start
    monkeypatch.setattr("lookdown.evaluate.score.scoring.CaptionTools", lambda: tools)
    scores = run_on(tmp_path, caption_questions(REFERENCES), REPLIES)
    truths, replies = (
        PTBTokenizer().tokenize({n: [{"caption": text} for text in group] for n, group in enumerate(groups)})
        for groups in (REFERENCES, [[reply] for reply in REPLIES])
    )
    expected = {f"bleu_{n}": value for n, value in enumerate(Bleu().compute_score(truths, replies)[0], 1)}
    for name, scorer in {"rouge_l": Rouge(), "cider": Cider(), "meteor": tools._meteor}.items():
        expected[name] = scorer.compute_score(truths, replies)[0]
    ours = scores["by_task"]["caption"]
    assert {name: ours[name] / 100 for name in expected} == pytest.approx(expected, abs=1e-6)
    assert (ours["spice"] is None) == ("spice" in scores["missing_metrics"].get("caption", {}))


@pytest.mark.java
def test_line_breaks_in_a_reply_do_not_shift_the_others():
    texts = ["one\r\ntwo\u2028three\x0cfour", "", "<a href='x", "y'> \N{HELICOPTER}", "Last."]
    tokens = captions.stanford_tokens(texts)
    assert (tokens[0], tokens[1], tokens[-1]) == ("one two three four", "", "last")


@pytest.mark.java
def test_without_java_a_caption_is_split_the_same_way():
    texts = [*UNRELATED, *(text for group in REFERENCES for text in group), *REPLIES]
    texts += [
        "You cannot see the U.S. flag, roads, etc. (e.g. Main St.) from 3.5 km",
        '**Overview:** the cars\' "4-lane" road \N{EM DASH} it\u2019s 50% wet & T-shaped [partly].',
    ]
    assert [(tokens, True) for tokens in captions.stanford_tokens(texts)] == list(map(treebank_tokens, texts))


def test_scores_that_java_might_change_have_other_names(tmp_path):
    scores = run_on(tmp_path, caption_questions(REFERENCES), [*REPLIES[:2], "Boats at <b>3.5m</b> :)"])
    named = {name for name, value in scores["by_task"]["caption"].items() if value is not None}
    assert {"bleu_4_approximate", "cider_approximate"} <= named and not {"bleu_4", "cider", "rouge_l"} & named
    assert "CIDEr (approximate)" in (tmp_path / "run" / "report.html").read_text()


def test_word_weights_come_from_the_whole_set(tmp_path):
    questions = [one | {"source": one["image"]} for one in caption_questions([[text] for text in UNRELATED])]
    scores = run_on(tmp_path, questions, UNRELATED)
    alone = [row["caption"]["score"] for row in scores["breakdowns"]["source"].values()]
    assert [scores["by_task"]["caption"]["cider"], *alone] == pytest.approx([1000] * 4)  # 10, times 100
    assert scores["missing_metrics"]["caption"]["meteor"] == "Java is not installed"


def test_one_image_has_no_cider_and_the_report_says_why(tmp_path):
    scores = run_on(tmp_path, caption_questions([UNRELATED[:1]]), UNRELATED[:1])
    assert (scores["by_task"]["caption"]["cider"], scores["by_task"]["caption"]["rouge_l"]) == (None, 100)
    assert "CIDEr needs a corpus" in (tmp_path / "run" / "report.html").read_text()


def test_bleu_worked_out_on_paper():
    # Three of four words and one of three pairs are right, and the reply is one word short of five.
    counts = captions.bleu_counts({0: ["a red car is parked"]}, {0: ["a red van parked"]})
    bleu_2 = captions.bleu(np.array([0]), counts, 2)(np.ones(1))
    assert bleu_2 == pytest.approx(100 * np.exp(1 - 5 / 4) * (3 / 4 * 1 / 3) ** 0.5)
