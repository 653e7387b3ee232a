import pytest


@pytest.fixture
def journals(cache):
    """Where a stopped command keeps what it finished."""
    return cache / "unfinished"
