import numpy as np
import pytest
import torch
import transformers as hf
from PIL import Image

import lookdown
from lookdown import LookdownError
from lookdown.models.runtime.image_encoder import ImageEncoder

TINY = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
VISION = TINY | {"image_size": 32, "patch_size": 16}
NETWORKS = {
    "classifier": lambda: hf.ViTForImageClassification(hf.ViTConfig(**VISION)),
    "clip": lambda: hf.CLIPModel(hf.CLIPConfig(text_config=TINY | {"vocab_size": 9}, vision_config=VISION)),
    "convolutional": lambda: hf.ResNetModel(hf.ResNetConfig(embedding_size=8, hidden_sizes=[8], depths=[1])),
    "text": lambda: hf.BertModel(hf.BertConfig(**TINY, vocab_size=9)),
}


def saved(folder, kind):
    torch.manual_seed(0)
    NETWORKS[kind]().save_pretrained(folder / kind)
    hf.ViTImageProcessor(size={"height": 32, "width": 32}).save_pretrained(folder / kind)
    return str(folder / kind)


def pictures(folder, colour, seed, count=12):
    folder.mkdir()
    noise = np.random.default_rng(seed).integers(0, 60, (count, 32, 32, 3))
    for number, pixels in enumerate(noise + colour):
        Image.fromarray(pixels.astype(np.uint8)).save(folder / f"{number}.png")
    return folder


@pytest.mark.parametrize("kind", ["classifier", "clip", "convolutional"])
def test_an_encoder_gives_the_same_features_each_time_it_is_loaded(tmp_path, kind):
    name, images = saved(tmp_path, kind), [Image.new("RGB", (40, 30), c) for c in ("red", "blue")]
    first, second = (ImageEncoder(name).encode(images) for _ in range(2))
    assert first.ndim == 2 and not np.allclose(first[0], first[1])
    np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize("kind", ["classifier", "clip", "convolutional"])
def test_a_faster_encoder_gives_the_same_features(tmp_path, kind):
    encoder, images = ImageEncoder(saved(tmp_path, kind)), [Image.new("RGB", (40, 30), "red")]
    expected = encoder.encode(images)
    encoder.speed_up()
    for _ in range(2):  # before its weights are laid out, and after
        np.testing.assert_allclose(encoder.encode(images), expected, atol=1e-4)


def test_like_folders_lie_closer_than_unlike_ones(tmp_path):
    colours = {"green": (0, 150, 0), "also green": (0, 150, 0), "$red$": (150, 0, 0)}
    folders = [pictures(tmp_path / name, colour, n) for n, (name, colour) in enumerate(colours.items())]
    (folders[0] / "broken.jpg").write_text("no picture")
    encoder = saved(tmp_path, "classifier")
    figures = lookdown.gap(folders, tmp_path / "gap", encoder=encoder, repeats=5)
    like, unlike, _, itself, *_ = figures["pairs"]
    assert max(like["frechet"]["mean"], itself["frechet"]["mean"]) < unlike["frechet"]["mean"] / 5
    assert like["cosine"]["mean"] > unlike["cosine"]["mean"] and unlike["cosine"]["deviation"] > 0
    assert figures["sample_size"] == 6 and "broken.jpg" in figures["notes"][0]
    assert figures == lookdown.gap(folders, encoder=encoder, repeats=5)
    page = (tmp_path / "gap" / "report.html").read_text()
    assert encoder in page and 'alt="t-SNE' in page


def test_mistakes_get_a_message(tmp_path):
    many, few = pictures(tmp_path / "many", 0, 0), pictures(tmp_path / "few", 0, 0, count=2)
    with pytest.raises(LookdownError, match="two or more different folders"):
        lookdown.gap([many, many])
    with pytest.raises(LookdownError, match="few: has 2 readable pictures"):
        lookdown.gap([many, few])
    with pytest.raises(LookdownError, match="does not encode images"):
        ImageEncoder(saved(tmp_path, "text"))
