import os
from pathlib import Path

import pytest
from hypothesis import settings

os.environ.setdefault("OMP_NUM_THREADS", "1")  # two processes share what may be two cores
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

SLOWEST = ("train/test_proc", "cluster/", "train/", "reliability/", "answer/test_real", "web/", "models/")


def pytest_collection_modifyitems(items):
    """Slow files go first, so that both processes end together."""

    def place(item):
        return next((n for n, start in enumerate(SLOWEST) if f"tests/{start}" in item.nodeid), len(SLOWEST))

    items.sort(key=place)


@pytest.fixture(autouse=True)
def java(request, monkeypatch):
    """Hidden unless a test is marked for it, since METEOR takes ten seconds to start."""
    from lookdown.evaluate.metrics import captions

    if not request.node.get_closest_marker("java"):
        monkeypatch.setattr(captions, "has_java", lambda: False)
    elif not captions.has_java():
        pytest.skip("Java is not installed")


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, monkeypatch):
    """In place of the user's own."""
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("LOOKDOWN_CACHE", str(folder))
    monkeypatch.setenv("XDG_DATA_HOME", str(folder / "data"))
    return folder


@pytest.fixture(autouse=True)
def without_sam(monkeypatch):
    """A stand-in for the default detector does not bring the real outliner with it."""
    monkeypatch.setattr("lookdown.answer.loaded_models.load_outliner", lambda *_: None)


@pytest.fixture(scope="session")
def data():
    """The real sample sets, which are not part of the project."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the sample data is not beside the checkout")
    return folder
