from pathlib import Path

import devices
import numpy as np
import pytest
import tiny
import torch
import transformers as hf
from PIL import Image
from safetensors.torch import save_file
from train import samples

from lookdown import LookdownError
from lookdown.core.prompts import Prompt
from lookdown.models.folders import read_tensors
from lookdown.models.general.writers import load_writer
from lookdown.models.loading import load_detector, load_model
from lookdown.models.runtime.batch_halving import Halving, batches
from lookdown.models.runtime.hardware import choose_hardware
from lookdown.models.runtime.image_encoder import ImageEncoder
from lookdown.models.runtime.patch_encoder import PatchEncoder

IMAGE = Image.fromarray(np.random.default_rng(0).integers(0, 255, (100, 128, 3), dtype=np.uint8))
PROMPTS = [Prompt(f"{n * 7919} is it?", ("yes", "no") if n % 2 else (), 3) for n in range(12)]


def assert_same(replies, expected):
    assert [reply.text for reply in replies] == [reply.text for reply in expected]
    assert [one.confidence for one in replies] == pytest.approx(
        [one.confidence for one in expected], rel=5e-3
    )


def model_folder(folder, family):
    return tiny.blip(folder) if family == "blip" else tiny.general_model(folder, family)


def on_both(device, work):
    with devices.using(device):
        result = work()
    with devices.using("cpu"):
        return result, work()


def test_the_pretend_gpu_refuses_what_a_real_one_does():
    with devices.using("pretend"):
        here, there = torch.ones(2), torch.nn.Linear(2, 2).to("mps")(torch.ones(2, device="mps")).detach()
        for mistake in (lambda: here + there, lambda: here[there.long() * 0], there.numpy, there.double):
            with pytest.raises((RuntimeError, TypeError), match=r"same device|processor|float64"):
                mistake()
        assert (there.cpu() + here).numpy().shape == (2,)


@pytest.mark.parametrize("device", devices.ALL)
@pytest.mark.parametrize("family", [*tiny.PACKED, "gemma3", "no chat template", "blip"])
def test_a_model_answers_as_on_the_processor(family, device, tmp_path):
    folder = model_folder(tmp_path, family)
    assert_same(*on_both(device, lambda: load_model(folder, "float32").answer(IMAGE, PROMPTS[:4])))


@pytest.mark.parametrize("device", devices.ALL)
@pytest.mark.parametrize("family", ["idefics3", "qwen3_vl", "gemma3", "blip"])
def test_a_model_answers_in_the_devices_own_precision(family, device, tmp_path):
    folder = model_folder(tmp_path, family)
    with devices.using(device):
        assert choose_hardware().dtype != torch.float32
        _, reply = load_model(folder).answer(IMAGE, PROMPTS[:2])
    with devices.using("cpu"):
        (exact,) = load_model(folder, "float32").answer(IMAGE, PROMPTS[1:2])
    assert reply.probabilities == pytest.approx(exact.probabilities, abs=0.15)


@pytest.mark.parametrize("device", devices.ALL)
@pytest.mark.parametrize("family", ["detr", "rt_detr", "yolos", "owlv2", "grounding_dino"])
def test_a_detector_finds_what_it_does_on_the_processor(family, device, tmp_path):
    folder = tiny.detector(tmp_path, family)
    results = on_both(device, lambda: load_detector(folder, "float32").detect(IMAGE, ["car"], -1).detections)
    found, expected = (sorted(one.score for one in result) for result in results)
    assert found and found == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("device", devices.ALL)
def test_encoders_and_writers_work_as_on_the_processor(device, tmp_path, monkeypatch):
    monkeypatch.setenv("LOOKDOWN_PRECISION", "float32")
    encoder, (image, _) = samples.image_encoder(tmp_path / "encoder"), samples.dotted(0)
    tokenizer = tiny._tokenizer()
    tokenizer.chat_template = "{{ messages[0].content }}"
    writer = tiny._save(
        tmp_path / "writer", hf.LlamaForCausalLM, hf.LlamaConfig(**tiny._text(tokenizer)), tokenizer
    )

    def work():
        patches = PatchEncoder(encoder, choose_hardware())(image, layers=[1]).numpy()
        return patches, ImageEncoder(encoder).encode([image]), load_writer(writer)("Say")[:5]

    (patches, vector, text), expected = on_both(device, work)
    assert patches == pytest.approx(expected[0], abs=1e-2)
    assert vector == pytest.approx(expected[1], abs=1e-2) and text == expected[2]


def test_a_device_that_is_not_there_is_named(monkeypatch):
    monkeypatch.setenv("LOOKDOWN_DEVICE", "abacus")
    with pytest.raises(LookdownError, match=r"LOOKDOWN_DEVICE=abacus: .* choose from .*cpu"):
        choose_hardware()


def language_model(model):
    return model._model.text_decoder if hasattr(model, "_model") else model.model.get_decoder()


@pytest.mark.parametrize(("family", "most"), [("idefics3", 70), ("gemma3", 2), ("blip", 1)])
def test_halved_answers_equal_whole_ones(family, most, tmp_path):
    folder = model_folder(tmp_path, family)
    whole, model = load_model(folder, "float32").answer(IMAGE, PROMPTS), load_model(folder, "float32")

    def size_of(input_ids=None, inputs_embeds=None, **_):
        """A pack's tokens or a batch's rows. Memory also runs out in the middle of a reply."""
        rows, tokens = (input_ids if inputs_embeds is None else inputs_embeds).shape[:2]
        return tokens if family == "idefics3" else rows * (tokens == 1)

    sizes = devices.limit_memory(language_model(model), size_of, most)
    assert_same(model.answer(IMAGE, PROMPTS), whole)
    assert max(sizes) > most
    sizes.clear()
    assert_same(model.answer(IMAGE, PROMPTS), whole)
    assert max(sizes) <= most  # it remembers


@pytest.mark.parametrize("family", ["idefics3", "gemma3"])
def test_a_question_that_does_not_fit_gets_a_message(family, tmp_path):
    model = load_model(model_folder(tmp_path, family), "float32")
    devices.limit_memory(model.model.get_decoder().layers[0], lambda states, **_: states.shape[1], 200)
    expected = model.answer(IMAGE, PROMPTS[:2])
    with pytest.raises(LookdownError, match="out of memory: one question does not fit"):
        model.answer(IMAGE, [*PROMPTS[:2], Prompt("Why? " * 50)])
    assert_same(model.answer(IMAGE, PROMPTS[:2]), expected)


def test_a_picture_or_tile_that_does_not_fit_gets_a_message(tmp_path):
    model, detector = (
        load_model(tiny.general_model(tmp_path / "a")),
        load_detector(tiny.detector(tmp_path / "b", "yolos")),
    )
    for network in (model.model.base_model, detector._model):
        devices.limit_memory(network, lambda **_: 1, 0)
    with pytest.raises(LookdownError, match="out of memory: one picture does not fit"):
        model.answer(IMAGE, PROMPTS)
    with pytest.raises(LookdownError, match="out of memory: one tile does not fit"):
        detector.detect(IMAGE, ["car"], 0.5)


def test_an_encoder_halves_its_pictures(tmp_path):
    encoder, images = ImageEncoder(samples.image_encoder(tmp_path)), [samples.dotted(n)[0] for n in range(5)]
    whole = encoder.encode(images)
    sizes = devices.limit_memory(encoder._network, lambda pixel_values: len(pixel_values), 2)
    assert encoder.encode(images) == pytest.approx(whole, abs=1e-4) and sizes == [5, 2, 2, 1]


@pytest.mark.parametrize("device", ["cpu", *devices.REAL])
def test_the_devices_own_refusal_is_understood_and_no_other_error(device):
    def work(parts):
        return [torch.empty(2**50 if len(part) > 2 else 1, device=device).numel() for part in parts]

    def split(times):
        return batches(range(8), 8 >> times)

    assert Halving("one").run(split, work) == [1] * 4
    with pytest.raises(RuntimeError, match="negative dimension"):
        Halving("one").run(split, lambda _: torch.empty(-1))


@pytest.mark.parametrize("family", ["idefics3", "gemma3"])
@pytest.mark.parametrize("prompt", PROMPTS[:2])
def test_an_overflow_in_float16_is_no_answer(family, prompt, tmp_path):
    model = load_model(model_folder(tmp_path, family), "float16")
    model.model.get_decoder().layers[0].mlp.down_proj.weight.mul_(3e4)
    with pytest.raises(LookdownError, match="not finite; if it runs in float16, give --precision"):
        model.answer(IMAGE, [prompt])


def test_a_mac_that_runs_out_of_memory_gets_smaller_pieces():
    def work(pieces):
        if len(pieces) < 4:
            raise RuntimeError("Invalid buffer size: 18.00 GiB")
        return len(pieces)

    assert Halving("one").run(lambda times: batches(range(8), 8 >> times), work) == 4


@pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="needs Linux's list of mapped files")
def test_tensors_keep_no_file_mapped_which_windows_could_not_delete(tmp_path):
    save_file({"a": torch.ones(9)}, tmp_path / "cache.safetensors")
    tensors = read_tensors(tmp_path / "cache.safetensors")
    assert tensors["a"].sum() == 9 and str(tmp_path) not in Path("/proc/self/maps").read_text()
