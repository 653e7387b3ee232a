import sys

import pytest
from doubles import StubDetector, StubOutliner, scene, write_raster

from lookdown.answer import loaded_models
from lookdown.cli.app import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command beside a.tif, which has two cars, and gives its status, output and errors."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(loaded_models, "load_detector", lambda *_: StubDetector())
    monkeypatch.setattr(loaded_models, "load_outliner", lambda *_: StubOutliner())
    write_raster(tmp_path / "a.tif", scene((200, 100), red=[(10, 10, 40, 30), (150, 50, 190, 70)]))

    def command(*arguments):
        monkeypatch.setattr(sys, "argv", ["lookdown", *arguments])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return command
