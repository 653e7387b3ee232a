from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from train import samples

from lookdown import LookdownError
from lookdown.core.questions import Question
from lookdown.datasets.annotations import Annotation
from lookdown.train.data.questions import may_flip, question_splits
from lookdown.train.data.sampling import Sampler
from lookdown.train.data.splits import _held_out
from lookdown.train.engine.recipe import TrainingJob
from lookdown.train.engine.schedule import Clock
from lookdown.train.settings import Settings
from lookdown.train.watcher import Watcher


def epoch(sampler, number=0):
    steps = range(number * sampler.steps_an_epoch, (number + 1) * sampler.steps_an_epoch)
    return [sampler.groups(step) for step in steps]


@given(st.lists(st.integers(0, 5), min_size=1, max_size=80), st.integers(1, 20), st.integers(1, 20))
def test_an_epoch_has_every_question_once_grouped_by_image(images, size, per_image):
    sampler = Sampler(
        [Question(str(n), "q", "a") for n in images], size, per_image, False, np.random.default_rng
    )
    steps = epoch(sampler, 1)
    assert sorted(n for groups in steps for group in groups for n in group) == list(range(len(images)))
    for groups in steps:
        assert sum(map(len, groups)) <= size
        assert sum(len({images[n] for n in group}) for group in groups) == len(groups)
        assert len({images[group[0]] for group in groups}) == len(groups)
    epoch(sampler, 2)
    assert epoch(sampler, 1) == steps


def test_a_step_is_about_one_image_where_it_has_the_questions():
    questions = [Question(str(n % 5), "q", "a") for n in range(5 * 33)]
    steps = epoch(Sampler(questions, 16, 16, False, np.random.default_rng))
    assert sorted(map(len, steps)) == [1] * 10 + [5]


@pytest.mark.parametrize("field", ["task", "type"])
def test_balance(field):
    kinds = ["count"] * 90 + ["vqa"] * 10
    questions = [Question(str(n % 7), "q", "a", **{field: kind}) for n, kind in enumerate(kinds)]
    steps = epoch(Sampler(questions, 10, 4, True, np.random.default_rng))
    assert Counter(kinds[n] for groups in steps for group in groups for n in group) == {
        "count": 50,
        "vqa": 50,
    }


@pytest.mark.parametrize(
    ("question", "answer", "allowed"),
    [
        ("Is there a road on the left of a lake?", "yes", False),
        ("What is the leftmost vehicle?", "car", False),
        ("Is anything in the north-east?", "no", False),
        ("How many cars are southbound?", "3", False),
        ("Which part is flooded?", "upper_right", False),
        ("Is there a bright building near the bus stop?", "yes", True),
        ("Is there at least one road?", "yes", True),
    ],
)
def test_flips(question, answer, allowed):
    assert may_flip(Question("a.png", question, answer)) is allowed


def names(data, val=None, **options):
    job = TrainingJob(data, val, Settings(**options), None, Watcher(), Clock(), None)
    splits = question_splits(job, ["vqa"])
    return [{Path(one.image).stem for one in part} for part in (splits.train, splits.val)]


def test_the_split_that_eval_scores_is_never_used(tmp_path):
    data = samples.land_questions(tmp_path)
    train, val = names(data)
    assert len(train) == 12 and val == {f"val{n}" for n in range(6)}
    (data / "test.jsonl").unlink()
    for source in (data, data / "train.jsonl"):
        train, val = names(source)
        assert val and not train & val and train | val == {f"train{n}" for n in range(12)}
    assert names(data, data) == names(data / "train.jsonl", data / "val.jsonl")
    with pytest.raises(LookdownError, match="every training image is a validation image"):
        names(data, data / "train.jsonl")


def test_a_fraction_is_of_the_training_images(tmp_path):
    data = samples.land_questions(tmp_path, (20, 3, 3))
    (first, val), (second, _) = names(data, fraction=0.3), names(data, fraction=0.3, seed=1)
    assert len(first) == len(second) == 6 and first != second and len(val) == 3


def test_whole_sequences_are_held_out_but_never_most_of_a_kind():
    lengths = {"drone-a_": 26, "drone-b_": 11, "drone-c_": 8, "plane": 23}
    frames = [Annotation(f"/{name}{n}.jpg") for name, length in lengths.items() for n in range(length)]
    held = Counter(one.image.strip("/.jpg0123456789") for one in _held_out(frames))
    assert held in ({"drone-b_": 11}, {"drone-c_": 8})


def test_no_class_is_held_out_of_training_because_files_are_named_by_class():
    names = [f"class{letter}" for letter in "abcdefghij"]
    questions = [Question(f"/{name}/{name}{n}.jpg", "What?", name) for name in names for n in range(10)]
    held = Counter(question.answer for question in _held_out(questions))
    assert held.total() == 10 and max(held.values()) <= 5
