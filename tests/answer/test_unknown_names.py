import re

import pytest
from camps import CAMP, PONDS, TENTS, ColourNamer, are_on

from lookdown import Lookdown, LookdownError


@pytest.fixture(scope="module")
def camp(tmp_path_factory):
    CAMP.save(path := tmp_path_factory.mktemp("camp") / "camp.png")
    return path


def test_the_group_that_the_model_takes_for_the_name_is_counted(camp):
    engine = Lookdown(model := ColourNamer())
    whole, top = engine.ask(camp, ["How many tents are there?", "How many tents are in the top half?"])
    assert are_on(whole.boxes, TENTS) and top.value == 3 and whole.unsure
    looks = model.looks
    assert engine.ask(camp, "Count the tents", region=(0, 0, 190, 300))[0].value == 3 and model.looks == looks
    found = engine.detect(camp, ["tents", "wells"])
    assert are_on([one for one in found.boxes if one.label == "well"], PONDS) and len(found.boxes) == 10
    with pytest.raises(LookdownError, match="did you mean building"):
        engine.detect(camp, "bulding")


def test_a_model_that_says_yes_to_everything_convinces_of_nothing(camp):
    engine = Lookdown(ColourNamer(yes_to_all=True))
    (answer,) = engine.ask(camp, "How many haystacks are there?")
    assert answer.answer == "unknown" and not answer.boxes and len(answer.to_dict()["groups"]) >= 2
    picked = engine.like(camp, re.findall(r"--like ([\d,]+)", answer.note)).detect(camp).boxes
    assert are_on(picked, TENTS) or are_on(picked, PONDS)
