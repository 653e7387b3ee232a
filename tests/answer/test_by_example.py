import json

import pytest
from camps import CAMP, PONDS, TENTS, are_on, around, field
from doubles import StubDetector, StubModel
from PIL import ImageDraw
from typer.testing import CliRunner

import lookdown
from lookdown import Lookdown, LookdownError
from lookdown.cli.app import app

MARKED = around(*TENTS[:3])


def test_three_examples_find_the_rest_and_nothing_else():
    (answer,) = lookdown.ask(CAMP, "How many tents are there?", like=MARKED, model=None)
    assert answer.answer == "7" and are_on(answer.boxes, TENTS)
    assert {one.label for one in answer.boxes} == {"tent"}


def test_a_marked_example_is_always_counted_but_only_in_its_own_picture_and_region():
    grass = (300, 100, 340, 140)
    engine = Lookdown(None).like(CAMP, [*MARKED, grass, grass])
    assert [one.box for one in engine.detect(CAMP.copy()).boxes if one.score == 1] == [*MARKED, grass]
    assert are_on(engine.detect(CAMP, region=(0, 0, 200, 110)).boxes, TENTS[:2])
    assert not any(one.box.contains(*TENTS[0]) for one in engine.detect(field(TENTS[3:], PONDS)).boxes)


def test_the_name_of_the_examples_is_only_a_name():
    engine = Lookdown(model := StubModel(), None).like(CAMP, MARKED)
    names = ["white cars", "new buildings", "damaged roofs", "black and white cows", "things like these"]
    answers = engine.ask(CAMP, [f"How many {name} are there?" for name in names])
    assert [answer.value for answer in answers] == [7] * 5
    questions = ["Count the white cars in the top half", "Are there more than 5 red tents?"]
    assert [answer.value for answer in engine.ask(CAMP, questions)] == [3, True]
    assert engine.ask(CAMP, "How many pixels are there?")[0].boxes == () and not model.calls


def test_several_classes_of_several_sizes_and_the_detector_for_the_rest(tmp_path):
    picture = field(TENTS[:4], PONDS[:2])
    ImageDraw.Draw(picture).rectangle((240, 150, 370, 280), "white", "black", 6)
    picture.save(path := tmp_path / "a.png")
    like = {"Tents": MARKED, "pond": around(PONDS[0]), "left=yard": [(240, 150, 370, 280)]}
    questions = [f"How many {name} are there?" for name in ("tents", "ponds", "left yards", "cars")]
    answers = lookdown.ask(path, questions, like=like, model=None, detector=StubDetector())
    assert [answer.value for answer in answers] == [4, 2, 1, 0] and answers[3].model == "stub-detector"
    options = [f"--like={name}={','.join(map(str, box))}" for name in like for box in like[name]]
    printed = CliRunner().invoke(app, ["detect", str(path), "pond", "--json", *options]).stdout
    assert [one["label"] for one in json.loads(printed)["boxes"]] == ["pond", "pond"]


def test_a_counter_example_takes_its_look_alikes_with_it():
    picture, others = field(TENTS[:4], []), TENTS[4:]
    for x, y in others:
        ImageDraw.Draw(picture).regular_polygon((x, y, 20), 3, rotation=x, fill="yellow", outline="black")
    assert are_on(Lookdown(None).like(picture, MARKED).detect(picture).boxes, TENTS)
    like = [*MARKED, "not-tent=" + ",".join(map(str, *around(others[0])))]
    assert are_on(Lookdown(None).like(picture, like).detect(picture).boxes, TENTS[:4])


def test_examples_from_one_image_serve_a_folder(tmp_path):
    CAMP.save(tmp_path / "a.png")
    field([(100, 100), (300, 200)], [(200, 60)]).save(tmp_path / "b.png")
    with pytest.raises(LookdownError, match="--like-in"):
        lookdown.detect(tmp_path, like=MARKED)
    found = lookdown.detect(tmp_path, like=MARKED, like_in=tmp_path / "a.png")
    assert [len(each.boxes) for each in found] == [7, 2]


@pytest.mark.parametrize(
    ("examples", "cause"),
    [
        ([], "mark from 1"),
        ([(5, 5, 7, 7)], "too small"),
        ([(500, 0, 540, 40)], "outside"),
        (["tent=1,2,3"], "four numbers"),
        (["nan,0,40,40"], "is not x1,y1,x2,y2"),
        (["tent=0,0,40,40", "50,0,90,40"], "name all"),
        (["tent=0,0,40,40", "not-pond=50,0,90,40"], "needs an example of pond"),
        (["not-tent=0,0,40,40"], "needs an example of tent"),
    ],
)
def test_bad_examples(examples, cause):
    with pytest.raises(LookdownError, match=cause):
        Lookdown().like(CAMP, examples)
