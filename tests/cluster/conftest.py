import pytest


@pytest.fixture(autouse=True)
def journals(tmp_path, monkeypatch):
    """Where a stopped command keeps what it finished."""
    monkeypatch.setenv("LOOKDOWN_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache" / "unfinished"
