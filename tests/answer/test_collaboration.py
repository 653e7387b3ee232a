import json

import numpy as np
import pytest
from PIL import Image
from scipy.special import expit

import lookdown
from lookdown import Lookdown, LookdownError
from lookdown.answer.two_models import weighing
from lookdown.core.prompts import Reply

PICTURE = Image.new("RGB", (32, 32), "grey")
SEEKS, COUNTS = "Is there a lake?", "How many lakes are there?"


class Scripted:
    """Gives each question its reply, and `second` to a prompt that offers two candidates."""

    input_side = 32

    def __init__(self, name, replies, second=None, specialist=True):
        self.name, self.specialist, self.writes = str(name), specialist, second is not None
        self._replies, self._second, self.asked = replies, second, []

    def answer(self, image, prompts):
        self.asked += [prompt.text for prompt in prompts]
        return [
            self._second if "possible answer" in prompt.text else self._reply(prompt.text)
            for prompt in prompts
        ]

    def _reply(self, text):
        return next(reply for question, reply in self._replies.items() if question in text)

    @property
    def second_thoughts(self):
        return [text for text in self.asked if "possible answer" in text]


@pytest.fixture
def folders(tmp_path):
    """On validation the first is right about presence and the second about counts, however sure they are."""
    for name, seeks, counts in [("first", ("yes", 0.6), ("2", 0.9)), ("second", ("no", 0.9), ("1", 0.6))]:
        (tmp_path / name).mkdir()
        lines = []
        for number in range(100):
            PICTURE.save(image := tmp_path / f"{number}.png")
            for question, truth, (answer, confidence) in [(SEEKS, "yes", seeks), (COUNTS, "1", counts)]:
                record = {"image": str(image), "question": question, "task": "vqa", "truth": truth}
                lines.append(json.dumps(record | {"answer": answer, "confidence": confidence}) + "\n")
        (tmp_path / name / "validation.jsonl").write_text("".join(lines))
    return tmp_path / "first", tmp_path / "second"


FIRST = {SEEKS: Reply("yes", 0.6), COUNTS: Reply("2", 0.9)}
SECOND = {SEEKS: Reply("no", 0.9), COUNTS: Reply("1", 0.6)}


def test_the_papers_policy_asks_again_only_where_they_differ(folders):
    model = Scripted(folders[0], FIRST, Reply("7", 0.9))
    partner = Scripted(folders[1], SECOND | {SEEKS: Reply("Yes.", 0.9)})
    agreed, disputed = Lookdown(model, None, partner=partner, policy="paper").ask(PICTURE, [SEEKS, COUNTS])
    assert (agreed.answer, disputed.answer, disputed.unsure) == ("yes", "7", True)
    assert model.second_thoughts == [
        f"{COUNTS} The possible answer is 1 or 2. The true answer may not be included in the possible answer."
        " Answer in one word or a short phrase."
    ]


def test_two_folders_are_weighed_by_kind_of_question(folders):
    model, partner = Scripted(folders[0], FIRST, Reply("7", 0.9)), Scripted(folders[1], SECOND)
    seeks, counts = Lookdown(model, None, partner=partner).ask(PICTURE, [SEEKS, COUNTS])
    assert [(one.answer, one.model) for one in (seeks, counts)] == [("yes", model.name), ("1", partner.name)]
    assert [opinion.answer for opinion in counts.opinions] == ["2", "1"]
    assert "disagreed" in counts.note

    model.asked.clear()
    Lookdown(model, None, partner=partner).ask(PICTURE, [SEEKS, COUNTS])
    assert not model.second_thoughts  # the policies were compared the first time


def test_the_default_is_the_papers_policy_where_validation_favours_it(folders):
    for folder in folders:  # now both are wrong about counts, and only second thoughts are right
        path = folder / "validation.jsonl"
        path.write_text(path.read_text().replace('"truth": "1"', '"truth": "7"').replace('"no"', '"yes"'))
    team = {"model": Scripted(folders[0], FIRST, Reply("7", 0.9)), "partner": Scripted(folders[1], SECOND)}
    assert Lookdown(detector=None, **team).ask(PICTURE, COUNTS)[0].answer == "7"
    assert Lookdown(detector=None, policy="fitted", **team).ask(PICTURE, COUNTS)[0].answer != "7"


def test_an_untuned_model_overrules_a_trained_one_only_outside_its_training(folders):
    wet = "Is the ground wet?"
    general = Scripted("untuned", {SEEKS: Reply("yes", 0.99), wet: Reply("yes", 0.8)}, Reply("yes", 1), False)
    partner = Scripted(folders[1], SECOND | {wet: Reply("no", 0.45, doubt="It has not met 'wet'.")})
    seeks, strange = Lookdown(general, None, partner=partner).ask(PICTURE, [SEEKS, wet])
    assert (seeks.answer, strange.answer, strange.unsure) == ("no", "yes", True)


def test_a_policy_that_cannot_apply_is_refused(folders):
    untrained = {"model": Scripted("a", FIRST), "partner": Scripted("b", SECOND), "detector": None}
    with pytest.raises(LookdownError, match="lookdown train has made"):
        Lookdown(policy="fitted", **untrained).ask(PICTURE, SEEKS)
    with pytest.raises(LookdownError, match="name one with --partner"):
        Lookdown(policy="paper")
    with pytest.raises(LookdownError, match="unknown policy"):
        Lookdown(policy="vote", **untrained)


def simulated(random, skills, count):
    """Two calibrated judges of yes-or-no questions, each with evidence of its own."""
    evidence = random.normal(skills, np.sqrt(2 * skills), (count, 2))
    return [
        weighing.Pair("presence", tuple(expit(abs(row))), row.prod() > 0, tuple(row > 0), str(number % 40))
        for number, row in enumerate(evidence)
    ]


@pytest.mark.parametrize("seed", range(6))
def test_weighing_is_calibrated_and_no_worse_than_the_better_model(seed):
    random = np.random.default_rng(seed)
    skills = random.uniform(0.1, 4, 2)
    fitted, unseen = weighing.fit(simulated(random, skills, 2000)), simulated(random, skills, 6000)
    chosen, chances = fitted.choose(unseen)
    alone = np.array([pair.right for pair in unseen])
    right = alone[range(len(unseen)), chosen]
    assert right.mean() >= alone.mean(0).max() - 0.003
    assert chances.mean() == pytest.approx(right.mean(), abs=0.02)
    assert right[chances >= fitted.sure_from].mean() >= 0.945


def test_a_run_from_before_policies_were_named_goes_on_with_the_papers(folders, tmp_path):
    records = [{"image": f"{n}.png", "question": COUNTS, "answer": "1"} for n in range(2)]
    (data := tmp_path / "test.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    team = {"model": Scripted(folders[0], FIRST, Reply("7", 0.9)), "partner": Scripted(folders[1], SECOND)}
    assert lookdown.eval(data, tmp_path / "new", **team)["overall"] == 100
    lookdown.eval(data, tmp_path / "old", policy="paper", limit=1, **team)
    manifest = json.loads((tmp_path / "old" / "run.json").read_text())
    del manifest["identity"]["policy"]
    (tmp_path / "old" / "run.json").write_text(json.dumps(manifest))
    scores = lookdown.eval(data, tmp_path / "old", **team)
    assert (scores["overall"], scores["sure"]["coverage"]) == (0, 0)
