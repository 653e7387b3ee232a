import numpy as np
import pytest
import tiny
import torch
import transformers as hf
from PIL import Image
from torch.nn.functional import interpolate

from lookdown.core.prompts import Prompt
from lookdown.models.general import fusion
from lookdown.models.general.image_text import GeneralModel, fetch_general
from lookdown.models.general.packing import PackedDecoder
from lookdown.models.runtime.hardware import choose_hardware

FAMILIES = ["idefics3", "smolvlm", "llava"]
PICTURE = Image.fromarray(np.random.default_rng(0).integers(0, 255, (64, 64, 3), dtype=np.uint8))
PROMPTS = [Prompt("Is there a car?", ("yes", "no")), Prompt("Is there", max_tokens=3)]


def general_of(folder, family):
    model, processor = fetch_general(tiny.general_model(folder, family), torch.float32)
    return GeneralModel(family, model, processor, choose_hardware("float32"), fast=False)


def confidences(general):
    return [reply.confidence for reply in general.answer(PICTURE, PROMPTS)]


@pytest.mark.parametrize("family", FAMILIES)
def test_a_fused_model_starts_as_its_base_and_keeps_the_fast_path(tmp_path, family):
    general = general_of(tmp_path, family)
    before = confidences(general)
    widened = fusion.fuse(general)
    assert confidences(general) == pytest.approx(before, rel=1e-4)
    widened.weight += (widened.weight == 0) * torch.randn_like(widened.weight)
    plain = confidences(general)
    assert plain != pytest.approx(before, rel=1e-2)
    general.speed_up()
    assert isinstance(general.decoder, PackedDecoder)
    assert confidences(general) == pytest.approx(plain, rel=2e-3)


@pytest.mark.parametrize(("family", "tokens"), [("idefics3", 9), ("smolvlm", 9), ("llava", 36)])
def test_a_larger_input_interpolates_the_positions(tmp_path, family, tokens):
    general = general_of(tmp_path, family)
    (name,) = [name for name in general.model.state_dict() if name.endswith("position_embedding.weight")]
    old = general.model.state_dict()[name]
    fusion.resize(general, fusion.papers_side(general.model.config))
    new, grid = general.model.state_dict()[name], old[-16:].view(1, 4, 4, -1).permute(0, 3, 1, 2)
    expected = interpolate(grid, (6, 6), mode="bicubic", align_corners=True)[0].flatten(1).T
    torch.testing.assert_close(new, torch.cat([old[:-16], expected]))
    ids = general.chat.inputs(PICTURE, PROMPTS[:1])["input_ids"]
    assert (ids == general.chat.tokenizer.image_token_id).sum() == tokens
    assert all(0 < confidence <= 1 for confidence in confidences(general))


def test_llava_1_5_goes_from_336_to_504():
    assert fusion.papers_side(hf.LlavaConfig()) == 504


@pytest.mark.parametrize("family", FAMILIES)
def test_each_place_is_joined_with_its_own_detail(tmp_path, family):
    general = general_of(tmp_path, family)
    fusion.fuse(general)
    marked = Image.new("RGB", (64, 64))
    marked.paste("white", (32, 16, 48, 32))  # the third patch of the second row
    pixels = general.chat.inputs(marked, PROMPTS[:1])["pixel_values"].reshape(5, 3, 32, 32)
    brightness = [torch.nn.functional.avg_pool2d(view, 8).flatten(1).T[None] for view in pixels]
    whole, local = fusion.joined(brightness)[0].split(3, dim=1)
    assert whole[:, 0].argmax() == local[:, 0].argmax() == 6
    torch.testing.assert_close(whole, local, atol=0.5, rtol=0)
