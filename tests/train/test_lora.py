import json
import os
import shutil
import subprocess
import sys

import msgspec
import pytest
import tiny
import torch
import transformers as hf
from peft import PeftModel
from PIL import Image
from safetensors.torch import load_file, save_file
from torch.nn.functional import cross_entropy
from train import samples

import lookdown
from lookdown import Lookdown, LookdownError
from lookdown.core.prompts import Prompt
from lookdown.datasets.tasks import TASKS
from lookdown.models.general.lora import TunedConfig, TunedNetwork
from lookdown.models.loading import load_model
from lookdown.models.runtime.hardware import choose_hardware
from lookdown.train.recipes.answer_logits import packed_logits, plain_logits
from lookdown.train.watcher import Watcher

PICTURE = samples.dotted(1, (70, 50))[0]
TAUGHT = {
    "Is there a car?": "yes",
    "Is there a car park beside the road?": "no",
    "Is there a": "between 1 and 10",
    "Say <end> and <image>": "<end> or <image>",
}
QUICK = {"learning_rate": 2e-2, "rank": 16, "alpha": 16, "precision": "float32"}


def network_of(folder, family, side=None, fusion=False):
    config = TunedConfig(tiny.general_model(folder, family), 4, 8, side, fusion, {}, "", {})
    network = TunedNetwork(config, choose_hardware("float32"), torch.float32)
    for weight in network.parameters():
        if weight.requires_grad:  # half of a LoRA starts at zero, which would hide the other half's gradient
            weight.data += 0.05 * torch.randn_like(weight)
    return network.train()


def loss_and_gradients(network, logits, replies):
    loss = cross_entropy(logits, torch.tensor([token for reply in replies for token in reply]))
    return loss, torch.autograd.grad(
        loss, [weight for weight in network.parameters() if weight.requires_grad]
    )


@pytest.mark.parametrize(
    ("family", "options"),
    [(family, {}) for family in tiny.PACKED]
    + [(family, {"side": 48, "fusion": True}) for family in ("idefics3", "llava")],
)
@pytest.mark.parametrize("checkpointing", [False, True])
def test_packed_loss_and_gradients_equal_unpacked_ones(tmp_path, family, options, checkpointing):
    network = network_of(tmp_path, family, **options)
    general = network.general
    prompts, replies = list(map(Prompt, TAUGHT)), list(map(general.whole_reply, TAUGHT.values()))
    singly = torch.cat([plain_logits(general, PICTURE, *one) for one in zip(prompts, replies, strict=True)])
    expected = loss_and_gradients(network, singly, replies)
    if checkpointing:
        general.model.activation_checkpointing_enable()
    packed = loss_and_gradients(network, packed_logits(general, PICTURE, prompts, replies), replies)
    torch.testing.assert_close(packed, expected, atol=2e-4, rtol=1e-3)
    assert all(gradient.any() for gradient in packed[1])


@pytest.mark.parametrize("family", ["idefics3", "qwen3_vl", *tiny.UNPACKED])
def test_loss_falls_on_the_answer_as_the_model_would_write_it(tmp_path, family):
    general = network_of(tmp_path, family).eval().general
    prompt, reply = Prompt("What is it?"), general.whole_reply("lake <end>")
    assert reply.index(general.chat.tokenizer.eos_token_id) == len(reply) - 1
    taught = plain_logits(general, PICTURE, prompt, reply).log_softmax(-1)[range(len(reply)), reply].sum()
    with torch.no_grad():
        (scores,) = general.decoder.score(PICTURE, [prompt], [[reply]])
    assert taught.item() == pytest.approx(scores[reply], abs=2e-3)


@pytest.fixture(scope="module")
def tuned(train, tmp_path_factory):
    return train("lora", tmp_path_factory.mktemp("lora"), steps=150, batch=16, **QUICK).folder


def test_it_learns_to_look_and_answers_as_it_validated(tuned, setups):
    data, engine = setups["lora"][0], Lookdown(tuned, precision="float32")
    kept = samples.read_lines(tuned / "validation.jsonl")
    assert sum(one["answer"] == one["truth"] for one in kept) >= 0.9 * len(kept)
    for one in kept[:8]:
        (answer,) = engine.ask(one["image"], one["question"])
        assert (answer.answer, answer.confidence) == (
            one["answer"],
            pytest.approx(one["confidence"], abs=2e-3),
        )
    (strange,) = engine.ask(data / "test0.png", "Is there a volcano?")
    assert strange.unsure
    assert "volcano" in strange.note


def test_it_loads_in_plain_peft_and_exports_merged(tuned, setups, tmp_path):
    base = setups["lora"][1]["base"]
    exported = lookdown.export(tuned, tmp_path / "merged")
    processor, image = hf.AutoProcessor.from_pretrained(exported), Image.open(setups["lora"][0] / "val1.png")
    turn = {
        "role": "user",
        "content": [{"type": "image"}, {"type": "text", "text": "[vqa] What land is it?"}],
    }
    text = processor.apply_chat_template([turn], add_generation_prompt=True)
    inputs = processor(text=text, images=[image], return_tensors="pt", add_special_tokens=False)
    load = hf.AutoModelForImageTextToText.from_pretrained
    (ours,) = load_model(str(tuned), "float32").answer(image, [Prompt("What land is it?")])
    for model in (PeftModel.from_pretrained(load(base), tuned), load(exported)):
        tokens = model.generate(**inputs, max_new_tokens=12)[0, inputs["input_ids"].shape[1] :]
        assert processor.decode(tokens, skip_special_tokens=True).strip() == ours.text == "lake"
    with pytest.raises(LookdownError, match="exists already"):
        lookdown.export(tuned, exported)
    with pytest.raises(LookdownError, match="not a folder that lookdown train lora wrote"):
        lookdown.export(exported, tmp_path / "again")


def test_it_exports_into_an_empty_folder_by_the_rules_of_windows(tuned, tmp_path, monkeypatch):
    replace = os.replace

    def as_on_windows(source, target):
        if os.path.isdir(target):  # noqa: PTH112
            raise PermissionError(13, "Access is denied")
        replace(source, target)

    monkeypatch.setattr(os, "replace", as_on_windows)
    assert (lookdown.export(tuned, tmp_path) / "config.json").exists()


@pytest.mark.parametrize("family", tiny.UNPACKED)
def test_models_that_cannot_be_packed_train_unpacked(train, tmp_path, family):
    base = tiny.general_model(tmp_path / "base", family)
    result = train("lora", tmp_path / "out", base=base, steps=6, batch=4, checkpointing=True, **QUICK)
    weights = load_file(result.folder / "model.safetensors")
    assert all(tensor.any() for tensor in weights.values())
    assert Lookdown(result.folder).ask(PICTURE, "What land is it?")[0].model == str(result.folder)


class Stop(Watcher):
    def stepped(self, step, *_):
        if step == 5:
            raise KeyboardInterrupt


def test_a_checkpoint_holds_the_projector_and_a_resumed_run_ends_the_same(train, setups, tmp_path):
    options = setups["lora"][1] | QUICK | {"fusion": True, "steps": 6}
    straight = train("lora", tmp_path / "straight", **options).folder
    with pytest.raises(KeyboardInterrupt):
        train("lora", tmp_path / "stopped", watcher=Stop(), **options)
    halfway = shutil.copytree(tmp_path / "stopped", tmp_path / "renamed")
    (kept, *_), engine = (
        samples.read_lines(halfway / "validation.jsonl"),
        Lookdown(halfway, precision="float32"),
    )
    (answer,) = engine.ask(kept["image"], kept["question"])
    assert (answer.answer, answer.confidence) == (kept["answer"], pytest.approx(kept["confidence"], abs=1e-3))

    call = f"lookdown.train('lora', {str(setups['lora'][0])!r}, {str(tmp_path / 'stopped')!r}, **{options!r})"
    subprocess.run([sys.executable, "-c", f"import lookdown; {call}"], check=True)
    resumed, expected = (
        load_file(folder / "model.safetensors") for folder in (tmp_path / "stopped", straight)
    )
    torch.testing.assert_close(resumed, expected)
    losses = [
        json.loads((one / "history.json").read_text())["losses"] for one in (tmp_path / "stopped", straight)
    ]
    assert losses[0] == pytest.approx(losses[1])

    (projector,) = [name for name in expected if "modality_projection" in name]
    assert expected[projector].unflatten(1, (-1, 64))[..., 32:].any()
    assert not (straight / "adapter_config.json").exists()
    with pytest.raises(LookdownError, match="--fusion"):
        lookdown.export(straight, tmp_path / "merged")
    del expected[projector]
    save_file(expected, straight / "model.safetensors")
    with pytest.raises(LookdownError, match="trained tensors are missing"):
        load_model(str(straight))


@pytest.fixture(scope="module")
def eleven_tasks(tmp_path_factory):
    folder, box = tmp_path_factory.mktemp("tasks"), "{<12><6><24><18>}"
    for split, count in {"train": 4, "val": 2, "test": 2}.items():
        records = []
        for number in range(count):
            samples.dotted(number, (48, 24))[0].save(folder / f"{split}{number}.png")
            shared = {"image": f"{split}{number}.png", "width": 48, "height": 24, "box_scale": "pixels"}
            for task in TASKS.values():
                finds = task.reply in ("box", "boxes")
                asked = f"{task.name.replace('_', ' ')}" + (
                    f" {box}" if task.name.startswith("region") else ""
                )
                answer = box if finds else "3" if task.name == "count" else "car"
                extra = {"boxes": box} if finds else {}
                records += [shared | extra | {"task": task.name, "question": asked, "answer": answer}]
        samples.write_lines(folder / f"{split}.jsonl", records)
    return folder


def test_it_takes_every_task_and_its_boxes_are_scored_and_shown(train, eleven_tasks, tmp_path):
    folder = train("lora", tmp_path / "all", eleven_tasks, steps=120, batch=11, **QUICK).folder
    config = msgspec.convert(json.loads((folder / "config.json").read_text())["model"], TunedConfig)
    assert (config.tasks.keys(), config.box_scale) == (TASKS.keys(), "thousandths")
    scores = lookdown.eval(eleven_tasks, tmp_path / "run", model=folder)
    assert scores["by_task"]["count"]["accuracy"] == scores["by_task"]["detection"]["ap50"] == 100
    (answer,) = Lookdown(folder, precision="float32").ask(eleven_tasks / "test0.png", "grounding")
    assert [tuple(found.box) for found in answer.boxes] == [pytest.approx((12, 6, 24, 18))]


@pytest.mark.parametrize("level", ["image", "region"])
def test_level_limits_the_tasks(train, eleven_tasks, tmp_path, level):
    folder = train("lora", tmp_path, eleven_tasks, steps=1, level=level, identifiers=False).folder
    config = json.loads((folder / "config.json").read_text())["model"]
    assert set(config["tasks"]) == {name for name, task in TASKS.items() if task.level == level}
    assert not config["identifiers"]


@pytest.mark.parametrize(
    ("family", "options", "message"),
    [("qwen3_vl", {"fusion": True}, "LLaVA and SmolVLM"), ("idefics3", {"side": 40}, "multiple of 16")],
)
def test_fusion_that_cannot_work_is_refused(train, tmp_path, family, options, message):
    with pytest.raises(LookdownError, match=message):
        train(
            "lora", tmp_path / "out", base=tiny.general_model(tmp_path / "base", family), steps=1, **options
        )
