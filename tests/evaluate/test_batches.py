"""How questions are grouped changes neither an answer nor a score."""

from itertools import product

import numpy as np
import pytest
import tiny
from doubles import StubModel
from evaluate.sheets import write_questions
from PIL import Image

import lookdown
from lookdown import Ask, Lookdown
from lookdown.core.prompts import Reply


def test_questions_of_any_length_on_images_of_any_size_get_the_answers_that_they_get_alone(tmp_path):
    engine = Lookdown(tiny.general_model(tmp_path, "qwen2_5_vl"), None, precision="float32")
    random = np.random.default_rng(0)
    images = [
        Image.fromarray(random.integers(0, 255, (*size, 3), np.uint8))
        for size in [(32, 32), (40, 96), (80, 48)]
    ]
    texts = ["Why?", "What lies beside the road?", "Tell me all about the fields, " * 5]
    asks = [Ask(text, max_tokens=4) for text in texts]
    alone = {(n, ask): engine.ask(images[n], ask)[0].answer for n, ask in product(range(3), asks)}
    assert len(set(alone.values())) > 3
    for step in (1, -1):
        for n in range(3)[::step]:
            assert [one.answer for one in engine.ask(images[n], asks[::step])] == [
                alone[n, ask] for ask in asks[::step]
            ]


def test_captions_that_arrive_one_at_a_time_are_weighed_by_the_whole_set(tmp_path):
    captions = [
        "two red cars wait beside one gate",
        "some boats lie in calm green water",
        "dense forest covers every steep hill there",
    ]

    class Exact(StubModel):
        def answer(self, image, prompts):
            return [Reply(captions[int(prompt.text[-1])], 1) for prompt in prompts]

    questions = [
        {"task": "caption", "question": f"Describe {n}", "answer": text} for n, text in enumerate(captions)
    ]
    data = write_questions(tmp_path / "questions.jsonl", questions)

    def cider(run, limit):
        return lookdown.eval(data, tmp_path / run, model=Exact(), limit=limit)["by_task"]["caption"]["cider"]

    ten = pytest.approx(1000)  # times 100, as in the papers
    assert [cider("singly", limit) for limit in (1, 2, 3)] == [None, ten, ten]
    assert cider("together", 3) == ten
