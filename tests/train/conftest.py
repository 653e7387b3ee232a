import pytest
import tiny
from train import samples


@pytest.fixture(scope="session")
def setups(tmp_path_factory):
    """For each recipe: data, and options that make it tiny. Do not change the data."""
    root = tmp_path_factory.mktemp("training")
    questions, boxes = samples.land_questions(root / "land"), samples.yolo_folder(root / "boxes")
    encoders = {
        "base": samples.image_encoder(root / "images"),
        "text_base": samples.text_encoder(root / "words"),
    }
    return {
        "head": (questions, encoders | {"batch": 32}),
        "adapter": (questions, {"base": samples.answering_base(root / "blip", "blip"), "batch": 8}),
        "coca": (questions, {"base": encoders["base"], "batch": 16}),
        "lora": (questions, {"base": tiny.general_model(root / "general"), "batch": 8, "rank": 4}),
        "detector": (boxes, {"base": samples.backbone(root / "backbone"), "batch": 2}),
    }


@pytest.fixture(scope="session")
def train(setups):
    import lookdown

    def run(recipe, output, data=None, **options):
        usual_data, usual = setups[recipe]
        return lookdown.train(recipe, data or usual_data, output, **usual | options)

    return run


@pytest.fixture(autouse=True)
def without_curves(request, monkeypatch):
    """Drawing takes longer than the tiny runs do."""
    if "report" not in request.node.name:
        monkeypatch.setattr("lookdown.train.report._curves", lambda *_: "")
