import re
import shutil

import pytest
from PIL import Image
from safetensors.torch import load_file, save_file
from train import samples

import lookdown
from lookdown import Ask, Lookdown
from lookdown.language.reading import read
from lookdown.language.rewording import rewordings
from lookdown.models.runtime.hardware import choose_hardware
from lookdown.models.specialists.two_scale_encoder import TwoScaleEncoder


@pytest.fixture(scope="module")
def folder(train, tmp_path_factory):
    return train("head", tmp_path_factory.mktemp("head"), steps=150).folder


@pytest.fixture(scope="module")
def ask(folder):
    engine = Lookdown(folder, None)
    return lambda land, question: engine.ask(Image.new("RGB", (48, 48), samples.COLOURS[land]), question)[0]


def test_a_head_trained_with_an_empty_tokenizer_says_so_and_is_never_sure(folder, tmp_path, caplog):
    shutil.copytree(folder, deaf := tmp_path / "deaf")
    tensors = load_file(deaf / "model.safetensors")
    tensors["word_vectors"] = tensors["word_vectors"][:1].repeat(len(tensors["word_vectors"]), 1)
    save_file(tensors, deaf / "model.safetensors")
    (answer,) = Lookdown(deaf, None).ask(Image.new("RGB", (48, 48)), "Is there a lake?")
    assert answer.unsure and "Train it again" in answer.note and "Train it again" in caplog.text


def test_eval_scores_it_above_the_blind_guess(folder, setups, tmp_path):
    scores = lookdown.eval(setups["head"][0], tmp_path, model=folder)
    assert scores["overall"] == 100 > scores["blind"]["overall"]


@pytest.mark.parametrize(
    "question",
    [
        "Does this picture contain any lakes?",
        "Please, can you see a lake in the image?",
        "[vqa] Is there a lake? Answer the question using a single word or phrase.",
    ],
)
def test_rewordings(question, ask):
    assert [ask(land, question).answer for land in samples.COLOURS] == ["no", "yes", "no"]


@pytest.mark.parametrize(
    "question", ["Who took this photo?", "How deep is the lake?", "Is the forest a lake?"]
)
def test_another_kind_of_question_gets_no_stock_answer(question, ask):
    answer = ask("lake", question)
    assert (answer.answer, answer.unsure) == ("unknown", True) and "unlike any" in answer.note


def test_a_thing_that_it_never_met_is_doubted(ask):
    assert not ask("forest", "Is there a woodland?").note
    for question, word in [("Is there a ship?", "'ship'"), ("Is there no lake?", "'no'")]:
        answer = ask("lake", question)
        assert answer.unsure and answer.confidence <= 0.5 and word in answer.note


def test_choices_that_it_does_not_know(ask):
    answer = ask("lake", Ask("What land is it?", ("city", "farm")))
    assert (answer.answer, answer.unsure) == ("unknown", True)
    assert ask("lake", Ask("What land is it?", ("Forest", "Lakes"))).answer == "Lakes"


def test_each_picture_is_encoded_once(train, tmp_path, monkeypatch):
    features, seen = TwoScaleEncoder.features, []
    monkeypatch.setattr(TwoScaleEncoder, "features", lambda e, i: seen.append(i.tobytes()) or features(e, i))
    train("head", tmp_path, steps=20)
    assert len(seen[1:]) == len(set(seen))  # the very first only measures the features


def test_the_layout_tells_left_from_right_and_top_from_bottom(setups):
    encoder = TwoScaleEncoder(setups["head"][1]["base"], choose_hardware("float32"))
    image = Image.new("RGB", (64, 64), "blue")
    image.paste("red", (0, 0, 32, 64))
    across, down = encoder.features(image).layout
    mirrored = encoder.features(image.transpose(Image.Transpose.FLIP_LEFT_RIGHT)).layout[0]
    assert down.norm() < 1e-3 < across.norm() and (across + mirrored).norm() < 1e-3


@pytest.mark.parametrize(
    "question",
    ["Are there more wide roads than lakes?", "Is the number of wide roads less than the number of lakes?"],
)
def test_a_reworded_comparison_means_the_same(question):
    def meaning(text):
        query = read(text).query
        return (query.left, query.right) if query.relation == ">" else (query.right, query.left)

    ways = rewordings(question)
    texts = [" ".join(wording.words) for wording in ways.every()]
    understood = [text for text in texts if re.match("are there (more|less|fewer) .* than ", text)]
    assert len(understood) == 3 and all(meaning(text) == meaning(question) for text in understood)


@pytest.mark.parametrize("question", ["Are there more than 3 cars?", "Is there no road?", "What land is it?"])
def test_other_questions_are_not_reworded(question):
    assert not rewordings(question).frames
