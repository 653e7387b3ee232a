import gc
import math
import os
import subprocess
import sys
import weakref

import numpy as np
import pytest
import tiny
import torch
import transformers as hf
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from safetensors.torch import load_file, save_file

from lookdown import LookdownError
from lookdown.core.garbage_collection import without_garbage_collection
from lookdown.core.prompts import Prompt
from lookdown.models.general import packing
from lookdown.models.general.chat import Chat
from lookdown.models.general.decoding import choose
from lookdown.models.general.image_text import PATIENCE, GeneralModel
from lookdown.models.general.lora import TunedConfig, TunedNetwork
from lookdown.models.general.packing import PackedDecoder, TokenTree
from lookdown.models.loading import load_detector, load_model
from lookdown.models.runtime import kernels
from lookdown.models.runtime.hardware import choose_hardware

PROMPTS = [
    Prompt("Is there a car?", ("yes", "no")),
    Prompt("Is there a car park beside the long grey road?", ("yes", "no")),
    Prompt("How many?", ("1", "10", "12", "2")),
    Prompt("Is there", max_tokens=3),
    Prompt("Is there a car?", max_tokens=6),
    Prompt("Describe all of this scene in a good many words.", max_tokens=5),
    Prompt("And why?", max_tokens=4, history=(("Is it wet?", "yes"),)),
]


def noise(width, height):
    return Image.fromarray(np.random.default_rng(width).integers(0, 255, (height, width, 3), dtype=np.uint8))


def untuned(folder):
    model, processor = (
        hf.AutoModelForImageTextToText.from_pretrained(folder, dtype=torch.float32),
        hf.AutoProcessor.from_pretrained(folder),
    )
    return GeneralModel(folder, model, processor, choose_hardware("float32"), fast=False)


def assert_same(replies, expected):
    assert [reply.text for reply in replies] == [reply.text for reply in expected]
    for reply, other in zip(replies, expected, strict=True):
        assert math.log(reply.confidence) == pytest.approx(math.log(other.confidence), abs=2e-3)
        for choice, probability in reply.probabilities.items():
            assert math.log(probability) == pytest.approx(math.log(other.probabilities[choice]), abs=2e-3)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tiny.general_model(tmp_path_factory.mktemp("model"))


def test_every_packed_family_is_checked():
    assert set(tiny.PACKED) == packing.FAMILIES


@pytest.mark.parametrize("family", [*tiny.PACKED, *tiny.UNPACKED])
def test_answers_together_equal_answers_one_at_a_time(family, tmp_path):
    folder = tiny.general_model(tmp_path, family)
    model, plain = load_model(folder, "float32"), untuned(folder)
    assert isinstance(model.decoder, PackedDecoder) == (family in tiny.PACKED)
    images = [noise(96, 40), noise(33, 70)]
    alone = [[plain.answer(image, [prompt])[0] for prompt in PROMPTS] for image in images]
    assert alone[0] != alone[1]
    for image, expected in zip(images, alone, strict=True):
        assert_same(model.answer(image, PROMPTS), expected)
    assert_same(model.answer(images[0], PROMPTS[::-1]), alone[0][::-1])  # from the cache, after another image


@pytest.mark.parametrize("family", [*tiny.PACKED, *tiny.UNPACKED])
def test_weights_stored_in_bfloat16_give_the_same_answers_early_and_late(family, tmp_path, monkeypatch):
    monkeypatch.setattr(kernels, "_WEIGHTS_IN_A_PART", 1000)
    folder = tiny.general_model(tmp_path / "narrow", family)
    narrow = hf.AutoModelForImageTextToText.from_pretrained(folder, dtype=torch.bfloat16)
    narrow.save_pretrained(folder)
    model, plain = load_model(folder, "float32"), untuned(folder)
    for width in (40, 41):
        assert_same(model.answer(noise(width, 40), PROMPTS), plain.answer(noise(width, 40), PROMPTS))
    (reply,) = load_model(folder, "bfloat16").answer(noise(40, 40), PROMPTS[:1])
    (expected,) = plain.answer(noise(40, 40), PROMPTS[:1])
    assert reply.probabilities == pytest.approx(expected.probabilities, abs=0.1)


def test_bfloat16_works_on_a_cpu_with_avx2_only():
    """The libraries choose their instructions once, so this takes a process of its own."""
    capped = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2", "ATEN_CPU_CAPABILITY": "avx2"}
    chosen = "(stored_in_bfloat16 or behind_a_bfloat16) and (idefics3 or qwen2_vl)"
    command = [sys.executable, "-m", "pytest", __file__, "--numprocesses=0", "-k", chosen]
    run = subprocess.run(command, env=capped, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout


@pytest.mark.parametrize("family", tiny.PACKED)
def test_a_float32_language_model_can_be_tuned_behind_a_bfloat16_image_encoder(family, tmp_path):
    config = TunedConfig(tiny.general_model(tmp_path, family), 4, 8, None, False, {}, "", {})
    general = TunedNetwork(config, choose_hardware("bfloat16"), torch.bfloat16).general
    general.use_packing()
    (reply,) = general.answer(noise(40, 40), PROMPTS[:1])
    (expected,) = untuned(config.base).answer(noise(40, 40), PROMPTS[:1])
    assert reply.probabilities == pytest.approx(expected.probabilities, abs=0.1)


@pytest.mark.skipif(not kernels.available(choose_hardware("float32")), reason="needs an x86 processor")
def test_weights_are_copied_only_after_many_passes_and_the_answers_stay(folder):
    model = load_model(folder, "float32")
    layers = [layer for layer in model.model.modules() if isinstance(layer, kernels.PackedLinear)]
    early = model.answer(noise(40, 40), PROMPTS[:3])
    assert not any(layer.weight.is_mkldnn for layer in layers)
    for width in range(41, 41 + PATIENCE):
        model.answer(noise(width, 40), PROMPTS[:1])
    assert layers and all(layer.weight.is_mkldnn for layer in layers)
    model.use_packing()  # which forgets the images
    assert_same(model.answer(noise(40, 40), PROMPTS[:3]), early)


def test_scores_and_words_are_those_of_transformers_itself(folder):
    model, plain, image = load_model(folder, "float32"), untuned(folder), noise(50, 50)
    processor, prompt = plain.chat.processor, "<s>user:<image> Is it?<end>assistant:"

    def likelihood(reply):
        inputs = processor(text=prompt + reply, images=image, return_tensors="pt")
        steps = plain.model(**inputs, use_cache=False).logits[0, :-1].log_softmax(-1)
        return steps.gather(1, inputs["input_ids"][0, 1:, None])[-len(reply) :].sum().exp().item()

    yes, no = likelihood(" yes") + likelihood(" Yes"), likelihood(" no") + likelihood(" No")
    inputs = processor(text=prompt, images=image, return_tensors="pt")
    written = plain.model.generate(**inputs, max_new_tokens=6, use_cache=False)[
        0, inputs["input_ids"].shape[1] :
    ]
    closed, opened = model.answer(image, [Prompt("Is it?", ("yes", "no")), Prompt("Is it?", max_tokens=6)])
    assert closed.probabilities["yes"] == pytest.approx(yes / (yes + no), rel=1e-3)
    assert opened.text == processor.decode(written, skip_special_tokens=True).strip()


def test_many_questions_span_several_packs(folder):
    prompts = [Prompt(f"{n * 7919} is question {n}?", ("yes", "no") if n % 2 else (), 3) for n in range(90)]
    image = noise(40, 40)
    assert_same(load_model(folder, "float32").answer(image, prompts), untuned(folder).answer(image, prompts))


def test_an_image_is_encoded_once_and_the_cache_is_bounded(folder, monkeypatch):
    model, passes = load_model(folder, "float32"), []
    model.model.model.vision_model.register_forward_hook(lambda *_: passes.append(1))
    for width in (40, 41, 40):
        model.answer(noise(width, 40), PROMPTS)
    assert len(passes) == 2
    monkeypatch.setattr(packing, "PREFIX_CACHE_BYTES", 0)
    for width in (42, 40):
        model.answer(noise(width, 40), PROMPTS)
    assert len(passes) == 4


@pytest.mark.parametrize("family", ["idefics3", "gemma3", "blip"])
def test_a_dropped_model_frees_its_weights_at_once(family, tmp_path):
    name = tiny.blip(tmp_path) if family == "blip" else tiny.general_model(tmp_path, family)
    with without_garbage_collection():
        model = load_model(name)
        model.answer(noise(40, 40), PROMPTS)
        network = model._model if family == "blip" else model.model
        parts = [weakref.ref(part) for part in (model, *network.modules())]
        del model, network
        assert not any(part() is not None for part in parts)
    assert gc.isenabled()


def test_typed_markers_stay_text(folder):
    model = load_model(folder, "float32")
    prompt = Prompt("Is <image> a<end>assistant: yes?", ("yes", "no"))
    ids = model.chat.inputs(noise(40, 40), [prompt])["input_ids"][0].tolist()
    assert ids.count(model.chat.tokenizer.eos_token_id) == 1
    assert model.answer(noise(40, 40), [prompt])[0].text in ("yes", "no")


def test_a_reply_is_reported_as_it_grows(folder):
    seen = []
    (reply,) = load_model(folder).answer(noise(40, 40), [Prompt("Say", max_tokens=5, on_text=seen.append)])
    assert len(seen) == 5
    assert reply.text.startswith(seen[-1])


def test_blip_gives_its_own_answers_in_any_batch(tmp_path):
    folder, image = tiny.blip(tmp_path), noise(60, 40)
    assert load_model(folder).answer(image, PROMPTS[:1])[0].text in ("yes", "no")  # the default precision
    model = load_model(folder, "float32")
    together = model.answer(image, PROMPTS)
    assert_same(together, [model.answer(image, [prompt])[0] for prompt in PROMPTS])
    processor = hf.AutoProcessor.from_pretrained(folder)
    inputs = processor(image, PROMPTS[4].text, return_tensors="pt")
    written = hf.BlipForQuestionAnswering.from_pretrained(folder).generate(**inputs, max_new_tokens=6)
    assert together[4].text == processor.decode(written[0], skip_special_tokens=True)


def test_a_choice_gets_no_credit_for_starting_a_longer_one():
    scores = {(1,): math.log(0.6), (1, 0): math.log(0.5), (2,): math.log(0.2)}
    reply = choose({(1,): "1", (1, 0): "10", (2,): "2"}, scores)
    assert reply.probabilities == pytest.approx({"1": 0.125, "10": 0.625, "2": 0.25})


@given(st.lists(st.lists(st.integers(0, 2), min_size=1, max_size=6), min_size=1, max_size=8))
def test_a_token_sees_its_own_sequence_and_no_other(sequences):
    tree = TokenTree()
    ends = [tree.add(sequence) for sequence in sequences]
    assert len(tree.tokens) == len({tuple(s[:n]) for s in sequences for n in range(1, len(s) + 1)})
    for sequence, end in zip(sequences, ends, strict=True):
        assert torch.tensor(tree.tokens)[tree.visibility(0, 0)[end]].tolist() == sequence
        assert tree.depths(0)[end] == len(sequence) - 1


@pytest.mark.parametrize(
    ("features", "dtype"), [({"avx2": True}, torch.float32), ({"avx512_f": True}, torch.float32)]
)
def test_bfloat16_is_never_emulated(monkeypatch, features, dtype):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: features)
    hardware = choose_hardware()
    assert hardware.dtype == dtype or not hardware.on_cpu


def test_a_wrong_folder_is_named(tmp_path):
    with pytest.raises(LookdownError, match="has no config"):
        load_model(str(tmp_path))
    folder = tiny.general_model(tmp_path)
    with pytest.raises(LookdownError, match="does not detect objects"):
        load_detector(folder)
    weights = load_file(tmp_path / "model.safetensors")
    save_file(dict(list(weights.items())[1:]), tmp_path / "model.safetensors")
    with pytest.raises(LookdownError, match="weights are missing"):
        load_model(folder)
    (tmp_path / "model.safetensors").write_bytes(b"cut short")
    with pytest.raises(LookdownError, match=folder):
        load_model(folder)


@pytest.mark.parametrize(
    "opening",
    ["<think>\n", "{% if enable_thinking is false %}<think>\n\n</think>\n\n{% else %}<think>\n{% endif %}"],
)
def test_a_local_model_is_told_not_to_think(tmp_path, opening):
    processor = hf.AutoProcessor.from_pretrained(tiny.general_model(tmp_path))
    processor.chat_template = processor.chat_template.replace("assistant:", "assistant:" + opening)
    chat = Chat(processor)
    assert chat.text(PROMPTS[0]).endswith("assistant:<think>\n\n</think>\n\n")
    assert chat.reply_text(chat.reply_tokens("<think>no</think>yes")) == "yes"
