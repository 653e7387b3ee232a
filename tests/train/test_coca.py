import json
import shutil

import devices
import open_clip
import pytest
import torch
from safetensors.torch import load_file, save_file
from train import runs, samples

import lookdown
from lookdown import LookdownError
from lookdown.core.prompts import Prompt
from lookdown.models.loading import load_model
from lookdown.models.runtime.hardware import choose_hardware
from lookdown.models.specialists.coca_checkpoints import find_checkpoint
from lookdown.models.specialists.coca_full import FullCoca
from lookdown.train.data.questions import read_view
from lookdown.train.engine import loop
from lookdown.train.engine.stepping import halved
from lookdown.train.recipes.coca import CocaRecipe, Part, losses

CONFIG, WEIGHTS = "open_clip_config.json", "open_clip_model.safetensors"
TEXT = {"context_length": 24, "width": 16, "heads": 2, "layers": 1}
VISION = {"image_size": 16, "patch_size": 8, "layers": 1, "width": 16, "head_width": 8}
POOLING = {"attentional_pool": True, "attn_pooler_heads": 2, "attn_pooler_queries": 4, "output_tokens": True}
TINY = {  # laid out as coca_ViT-L-14 is
    "embed_dim": 16,
    "vision_cfg": VISION | POOLING,
    "text_cfg": TEXT | {"embed_cls": True, "output_tokens": True},
    "multimodal_cfg": TEXT,
    "custom_text": True,
}
ANSWERS = ["yes", "no", "between 10 and 100", "between 100 and 1000"]
QUESTIONS = ["Is there a road?", "How many large buildings are there?", "Wet?"]
IMAGES = [samples.dotted(seed)[0] for seed in range(3)]


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    folder = tmp_path_factory.mktemp("checkpoint")
    (folder / CONFIG).write_text(json.dumps({"model_cfg": TINY, "preprocess_cfg": {"mean": [0.1, 0.2, 0.3]}}))
    torch.manual_seed(0)
    save_file(open_clip.create_model(f"local-dir:{folder}").state_dict(), folder / WEIGHTS)
    return folder


@pytest.fixture(scope="module")
def network(checkpoint):
    found = find_checkpoint(str(checkpoint))
    network = FullCoca(found.shape, ANSWERS, choose_hardware("float32"))
    found.load_into(network.coca)
    return network


@pytest.fixture(scope="module")
def by_open_clip(checkpoint):
    """Its own loading, preprocessing, tokens and forward pass, with an image for every text."""
    model, _, transform = open_clip.create_model_and_transforms(f"local-dir:{checkpoint}")
    tokenizer = open_clip.get_tokenizer(f"local-dir:{checkpoint}")

    def run(rows):
        ids = tokenizer([f"{question} answer: {answer}" for _, question, answer in rows])
        output = model(torch.stack([transform(image) for image, _, _ in rows]), ids)
        labels = ids[:, 1:].masked_fill(ids[:, 1:] == 0, -100)
        for row, (_, question, _) in zip(labels, rows, strict=True):
            row[: len(tokenizer.encode(f"{question} answer:"))] = -100
        return output | {"logits": output["logits"][:, :-1], "labels": labels}

    return run


@pytest.fixture
def coca(setups, checkpoint):
    data, of_head = setups["head"]
    bases = {"small": of_head["base"], "full": str(checkpoint)}

    def run(start, output, **options):
        return lookdown.train(
            "coca", data, output, **{"base": bases.get(start, start), "batch": 16} | options
        )

    return run


def test_both_losses_are_open_clips(network, by_open_clip):
    asked = [[(0, 1), (1, 2), (2, 0)], [(1, 3)], [(2, 1), (0, 0)]]
    tokens = [[(network.prompt(QUESTIONS[q]), network.answers[a]) for q, a in own] for own in asked]
    contrastive, caption = losses(network, Part(torch.stack(list(map(network.picture, IMAGES))), tokens))

    rows = [[(IMAGES[n], QUESTIONS[q], ANSWERS[a]) for q, a in own] for n, own in enumerate(asked)]
    theirs = open_clip.CoCaLoss(1, 1, pad_id=None)
    of_all = theirs(**by_open_clip([row for own in rows for row in own]))
    of_one_text_an_image = theirs(**by_open_clip([own[0] for own in rows]))
    torch.testing.assert_close((contrastive, caption), (of_one_text_an_image[0], of_all[1]))
    assert abs(contrastive - of_all[0]) > 0.1


@pytest.mark.parametrize(("times", "count"), [(1, 2), (2, 3), (5, 3)])
def test_the_losses_of_a_steps_parts_add_up_to_its_own(times, count, network):
    asked = [[(network.prompt(QUESTIONS[n]), answer) for answer in network.answers[n:]] for n in range(3)]
    whole = Part(torch.stack(list(map(network.picture, IMAGES))), asked)
    parts = halved([whole], lambda part: CocaRecipe.halves(None, part), times)
    assert len(parts) == count
    total = sum(torch.stack(losses(network, part)) for part in parts)
    torch.testing.assert_close(total, torch.stack(losses(network, whole)))


def test_an_answers_logit_is_its_likelihood_and_the_image_is_encoded_once(network, by_open_clip):
    questions, encoded = QUESTIONS * 9, []  # more than one pass holds
    with torch.no_grad(), network.coca.visual.register_forward_hook(lambda _, x, y: encoded.append(len(*x))):
        logits = network.logits(network.picture(IMAGES[0]), questions)
    theirs = by_open_clip([(IMAGES[0], question, answer) for question in QUESTIONS for answer in ANSWERS])
    surprise = torch.nn.functional.cross_entropy(theirs["logits"].mT, theirs["labels"], reduction="none")
    torch.testing.assert_close(logits, -surprise.sum(1).view(3, 4).repeat(9, 1), atol=1e-3, rtol=0)
    assert encoded == [1]


def test_a_question_past_the_context_is_cut_to_leave_room_for_the_answer(network):
    assert network.logits(network.picture(IMAGES[0]), ["is there a road and " * 30]).isfinite().all()


@pytest.mark.parametrize(
    ("options", "weights"),
    [
        ({}, (1, 4)),
        ({"contrastive_weight": 0}, (0, 4)),
        ({"contrastive_weight": 3, "caption_weight": 2}, (3, 2)),
    ],
)
def test_a_step_weighs_the_losses_over_distinct_images(options, weights, coca, tmp_path, monkeypatch):
    loss, steps = CocaRecipe.loss, []

    def watching(recipe, batch):
        steps.append((batch, loss(recipe, batch), losses(recipe.network, batch)))
        return steps[-1][1]

    monkeypatch.setattr(CocaRecipe, "loss", watching)
    coca("small", tmp_path, steps=1, batch=48, per_image=1, **options)
    [(batch, total, (contrastive, caption))] = steps
    assert list(map(len, batch.asked)) == [4] * len(batch.pictures) == [4] * 12
    torch.testing.assert_close(total, weights[0] * contrastive + weights[1] * caption)


@pytest.mark.parametrize(
    ("start", "options"), [("small", {"steps": 60}), ("full", {"steps": 150, "learning_rate": 7e-3})]
)
def test_it_learns_what_cannot_be_guessed_and_loads_as_it_was_validated(start, options, coca, tmp_path):
    result = coca(start, tmp_path, precision="float32", **options)
    assert result.figures["cover"]["accuracy"] == 100 > 2 * result.figures["cover"]["blind guess"]
    model = load_model(str(tmp_path), "float32")
    for record in samples.read_lines(tmp_path / "validation.jsonl"):
        image = read_view(record["image"], model.input_side)
        [reply] = model.answer(image, [Prompt(record["question"])])
        assert (reply.text, reply.doubt) == (record["answer"], None)
        assert reply.confidence == pytest.approx(record["confidence"], abs=2e-3)
    assert model.specialist
    assert "'ship'" in model.answer(image, [Prompt("Is there a ship?")])[0].doubt


def test_a_stopped_run_from_a_checkpoint_ends_as_a_straight_one_does(coca, tmp_path, monkeypatch):
    coca("full", tmp_path / "straight", steps=3)
    monkeypatch.setattr(loop, "SAVE_EVERY", 0)
    with pytest.raises(KeyboardInterrupt):
        coca("full", tmp_path / "stopped", steps=3, watcher=runs.Notes(stop_at=2))
    coca("full", tmp_path / "stopped", steps=3)
    assert runs.same_run(tmp_path / "straight", tmp_path / "stopped")


@pytest.mark.parametrize("device", devices.ALL)
def test_a_checkpoint_trains_and_answers_on_a_device(device, coca, tmp_path):
    with devices.using(device):
        coca("full", tmp_path, steps=1, precision="float32")
        [reply] = load_model(str(tmp_path), "float32").answer(IMAGES[0], [Prompt("Is there a lake?")])
    assert 0 < reply.confidence <= 1


def test_it_starts_from_the_checkpoint_at_any_side_and_then_needs_it_no_more(coca, checkpoint, tmp_path):
    base = shutil.copytree(checkpoint, tmp_path / "base")
    coca(f"local-dir:{base}", tmp_path / "model", steps=1, side=32)
    shutil.rmtree(base)
    before, after = load_file(checkpoint / WEIGHTS), load_file(tmp_path / "model" / "model.safetensors")
    for name in ("visual.conv1.weight", "text.cls_emb", "text_decoder.text_projection"):
        assert 0 < (after[f"coca.{name}"] - before[name]).abs().max() < 1e-4
    assert len(after["coca.visual.positional_embedding"]) == 1 + 4 * 4
    assert load_model(str(tmp_path / "model")).answer(IMAGES[0], [Prompt("Is there a lake?")])[0].text


@pytest.mark.parametrize(
    ("name", "repository", "width"),
    [
        ("hf-hub:us/coca", "us/coca", 16),
        ("us/coca", "us/coca", 16),
        ("coca_ViT-L-14:laion2b_s13b_b90k", "laion/CoCa-ViT-L-14-laion2B-s13B-b90k", 768),
        ("laion/CoCa-ViT-B-32-laion2B-s13B-b90k", "laion/CoCa-ViT-B-32-laion2B-s13B-b90k", 512),
    ],
)
def test_a_downloaded_checkpoint_is_found_by_each_name(
    name, repository, width, checkpoint, tmp_path, monkeypatch
):
    kept, commit = tmp_path / f"models--{repository.replace('/', '--')}", "a" * 40
    files = shutil.copytree(checkpoint, kept / "snapshots" / commit)
    (kept / "refs").mkdir()
    (kept / "refs" / "main").write_text(commit)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    found = find_checkpoint(name)
    assert (found.weights, found.shape.model_cfg["embed_dim"]) == (files / WEIGHTS, width)


def configured(**changes):
    return lambda folder: (folder / CONFIG).write_text(json.dumps({"model_cfg": TINY | changes}))


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (configured(multimodal_cfg=None), "is no CoCa"),
        (configured(text_cfg={"hf_model_name": "roberta-base"}), "would see the answer"),
        (configured(text_cfg={"hf_tokenizer_name": "gpt2"}), "own tokenizer"),
        (configured(text_cfg=TEXT | {"vocab_size": 9}), "vocabulary is smaller"),
        (configured(colour="red"), "cannot build it.*colour"),
        (configured(embed_dim=8), "does not fit"),
        (lambda folder: (folder / CONFIG).write_text("{}"), "model_cfg"),
        (lambda folder: (folder / WEIGHTS).write_text("cut short"), "cannot be read"),
        (lambda folder: (folder / WEIGHTS).rename(folder / "open_clip_pytorch_model.bin"), "pickled weights"),
    ],
)
def test_a_bad_checkpoint_is_refused(spoil, cause, coca, checkpoint, tmp_path):
    spoil(base := shutil.copytree(checkpoint, tmp_path / "base"))
    with pytest.raises(LookdownError, match=cause):
        coca(str(base), tmp_path / "model", steps=1)


@pytest.mark.parametrize(
    ("start", "options", "cause"),
    [
        ("ViT-B-32:laion2b_s34b_b79k", {}, "is no CoCa"),
        ("coca_ViT-L-14", {}, "coca_ViT-L-14:TAG; open_clip lists laion2b_s13b_b90k"),
        ("small", {"caption_weight": 0}, "--caption-weight 0"),
        ("small", {"side": 32}, "--side applies to an open_clip checkpoint"),
        ("full", {"side": 20}, "multiple of 8"),
    ],
)
def test_bad_options_are_refused(start, options, cause, coca, tmp_path):
    with pytest.raises(LookdownError, match=cause):
        coca(start, tmp_path, steps=1, **options)
