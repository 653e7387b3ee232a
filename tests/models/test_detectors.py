import numpy as np
import pytest
import tiny
import torch
import transformers as hf
from PIL import Image

from lookdown import Lookdown, LookdownError
from lookdown.core.boxes import corners
from lookdown.models.loading import load_detector

FIXED = ["detr", "conditional_detr", "rt_detr", "yolos"]
OPEN = ["owlv2", "grounding_dino", "llmdet"]
IMAGE = Image.fromarray(np.random.default_rng(0).integers(0, 255, (100, 128, 3), dtype=np.uint8))


@pytest.mark.parametrize("family", FIXED + OPEN)
def test_every_family_answers_with_its_boxes(family, tmp_path):
    detector = load_detector(tiny.detector(tmp_path, family), "float32")
    detector.threshold = 0.0  # random weights are sure of nothing
    engine, name = Lookdown(None, detector), "car" if family in FIXED else "solar panel"
    (answer,) = engine.ask(IMAGE, f"How many {name}s are there?")
    assert int(answer.answer) == len(answer.boxes)
    found = engine.detect(IMAGE, ["person", name]).boxes
    assert found
    assert {one.label for one in found} <= {"person", name}
    assert all(0 <= x1 < x2 <= 128 and 0 <= y1 < y2 <= 100 for x1, y1, x2, y2 in (one.box for one in found))
    assert engine.detect(IMAGE.resize((128, 2)), name).model == str(tmp_path)


@pytest.mark.parametrize("family", OPEN)
def test_open_vocabulary_boxes_are_those_of_the_processor(family, tmp_path):
    folder = tiny.detector(tmp_path, family)
    processor = hf.AutoProcessor.from_pretrained(folder)
    inputs = processor(images=IMAGE, text=[["car", "solar panel"]], return_tensors="pt")
    outputs = hf.AutoModelForZeroShotObjectDetection.from_pretrained(folder)(**inputs)
    (expected,) = processor.post_process_grounded_object_detection(
        outputs, threshold=-1, target_sizes=[(100, 128)]
    )
    found = load_detector(folder, "float32").first.detect(IMAGE, ["car", "solar panel"], -1).detections
    assert corners([one.box for one in found]) == pytest.approx(expected["boxes"].detach().numpy(), abs=0.01)
    with pytest.raises(LookdownError, match="name what to look for"):
        Lookdown(None, folder).detect(IMAGE)


def test_the_tuned_detr_equals_the_plain_one(tmp_path):
    folder = tiny.detector(tmp_path, "detr")
    plain = hf.AutoModelForObjectDetection.from_pretrained(folder)
    for name, buffer in plain.named_buffers():
        if "normalization" in name:  # fresh norms change nothing, so a wrong fold would not show
            buffer.uniform_(0.5, 1.5)
    plain.save_pretrained(folder)
    pixels = torch.randn(1, 3, 96, 128)
    tuned = load_detector(folder, "float32")._model(pixels).encoder_last_hidden_state
    assert torch.allclose(tuned, plain(pixels).encoder_last_hidden_state, atol=1e-3)


def test_a_detector_from_above_that_cannot_know_its_pictures_is_never_sure(tmp_path):
    config = hf.AutoConfig.from_pretrained(folder := tiny.detector(tmp_path, "detr"))
    config.aerial = True
    config.save_pretrained(folder)
    (answer,) = Lookdown(None, folder).ask(IMAGE, "How many cars?")
    assert answer.unsure and "cannot tell whether" in answer.note and "from above" not in answer.note


def test_boxes_are_not_capped_below_the_models_queries(tmp_path):
    detector = load_detector(tiny.detector(tmp_path, "conditional_detr"))
    detector.threshold = 0.0
    result = detector.detect(IMAGE, ["car"], 0.0)
    assert len(result.detections) == 150
    assert result.saturated
