import json

import pytest
import torch
import transformers as hf
from PIL import Image
from train import samples

from lookdown.models.runtime.hardware import choose_hardware
from lookdown.models.runtime.mixed_precision import speed_up_frozen
from lookdown.models.runtime.normalising import Normaliser
from lookdown.models.specialists.adapted import AdaptedNetwork, AdapterConfig
from lookdown.models.specialists.adapters import Adapter

ASKED = [["is there a road", "how many large buildings are there?", "a"], ["what land is it"]]
IMAGES = [samples.dotted(seed)[0] for seed in (0, 1)]


@pytest.fixture(scope="module", params=["clip", "blip", "flava"])
def base(request, tmp_path_factory):
    return request.param, samples.answering_base(tmp_path_factory.mktemp("base"), request.param)


def adapted(folder):
    return AdaptedNetwork(AdapterConfig(folder, ["yes", "no"], []), choose_hardware("float32"), training=True)


def base_features(family, folder, image, question):
    """From the untouched model, one question at a time."""
    model = (hf.BlipForQuestionAnswering if family == "blip" else hf.AutoModel).from_pretrained(folder)
    pixels = Normaliser(folder)([image], 32)
    ids = hf.AutoTokenizer.from_pretrained(folder)(question, return_tensors="pt")["input_ids"]
    if family == "blip":
        return model.text_encoder(ids, encoder_hidden_states=model.vision_model(pixels)[0])[0][0, 0]
    if family == "flava":
        return model(input_ids=ids, pixel_values=pixels).multimodal_embeddings[0, 0]
    return torch.cat([model.vision_model(pixels).pooler_output[0], model.text_model(ids).pooler_output[0]])


def test_untrained_and_grouped_it_gives_the_base_models_features(base):
    network = adapted(base[1]).eval()
    network.classifier = torch.nn.Identity()
    features = network(IMAGES, [network.tokens(questions) for questions in ASKED])
    pairs = [(image, question) for image, own in zip(IMAGES, ASKED, strict=True) for question in own]
    wanted = torch.stack([base_features(*base, *pair) for pair in pairs])
    wanted = torch.nn.functional.rms_norm(wanted, wanted.shape[-1:])
    torch.testing.assert_close(features, wanted, atol=2e-4, rtol=1e-3)
    assert torch.pdist(wanted).min() > 0.01


def test_only_adapters_norms_and_head_train_and_all_of_them_do(base):
    network = adapted(base[1])
    network(IMAGES, [network.tokens(questions) for questions in ASKED]).square().sum().backward()
    kinds = (Adapter, torch.nn.LayerNorm)
    modules = [network.classifier, *(module for module in network.modules() if isinstance(module, kinds))]
    trained = {weight for weight in network.parameters() if weight.requires_grad}
    assert trained == {weight for module in modules for weight in module.parameters()}
    assert all(weight.grad is not None for weight in trained)
    assert len(network.adapters) == {"clip": 8, "blip": 10, "flava": 12}[base[0]]
    assert all(one.up.weight.grad.any() and one.down.out_features == 64 for one in network.adapters.values())


def test_it_learns_what_cannot_be_guessed(base, train, tmp_path):
    result = train("adapter", tmp_path, base=base[1], steps=80, learning_rate=3e-3, batch=16, per_image=4)
    assert result.figures["cover"]["accuracy"] == 100 > 2 * result.figures["cover"]["blind guess"]


def test_answers_outside_the_vocabulary_count_as_wrong(train, tmp_path):
    result = train("adapter", tmp_path, steps=1, answers=2)
    assert json.loads((tmp_path / "config.json").read_text())["model"]["answers"] == ["no", "yes"]
    assert (result.figures["cover"]["questions"], result.figures["cover"]["accuracy"]) == (6, 0)


@pytest.mark.parametrize(("question", "views"), [("Is it wet?", 2), ("Is it wet on the left?", 1)])
def test_an_image_is_not_mirrored_under_a_direction(question, views, train, tmp_path, monkeypatch):
    Image.linear_gradient("L").rotate(90).save(tmp_path / "a.png")
    Image.new("L", (9, 9)).save(tmp_path / "b.png")
    for file, image in {"train.jsonl": "a.png", "val.jsonl": "b.png"}.items():
        asked = {question: "yes", "Is it dry?": "no"}
        samples.write_lines(
            tmp_path / file, [{"image": image, "question": q, "answer": asked[q]} for q in asked]
        )
    forward, seen = AdaptedNetwork.forward, set()

    def watching(network, images, asked):
        seen.update(image.tobytes() for image in images)
        return forward(network, images, asked)

    monkeypatch.setattr(AdaptedNetwork, "forward", watching)
    train("adapter", tmp_path / "model", tmp_path, val=tmp_path, steps=8)
    assert len(seen) == views


def test_frozen_layers_pass_on_the_same_gradient():
    layers, inputs = torch.nn.Sequential(torch.nn.Linear(8, 5)), torch.randn(2, 3, 8, requires_grad=True)
    wanted = torch.autograd.grad(layers(inputs).square().sum(), inputs)
    speed_up_frozen(layers, choose_hardware("float32"), training=True)
    torch.testing.assert_close(torch.autograd.grad(layers(inputs).square().sum(), inputs), wanted)
