"""What is shipped: the wheel is made from the sdist, as pip and build make it."""

import ast
import os
import subprocess
import sys
import tarfile
import tomllib
import zipfile
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from PIL import Image

ROOT = Path(__file__).resolve().parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
PACKAGE_FILES = {
    path.relative_to(ROOT / "src").as_posix()
    for path in ROOT.glob("src/lookdown/**/*.*")
    if "__pycache__" not in path.parts
}

USE = """
import sys
from importlib.metadata import distribution
from pathlib import Path

from fastapi.testclient import TestClient

import lookdown
from lookdown.web.limits import Limits
from lookdown.web.site import new_site

assert Path(lookdown.__file__).is_relative_to(sys.argv[1])
client = TestClient(new_site("index.html", None, Limits()), "http://localhost")
for path in ("/", "/static/page.js", "/leaflet/leaflet.js"):
    client.get(path).raise_for_status()
sys.argv[1:] = ["build", "scenes", "-o", "built"]
distribution("lookdown").entry_points["lookdown"].load()()
"""


def made(target, project, folder):
    command = [sys.executable, "-m", "hatchling", "build", "--target", target, "--directory", folder]
    subprocess.run(command, cwd=project, check=True)
    (file,) = folder.iterdir()
    return file


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    with tarfile.open(made("sdist", ROOT, folder / "sdist")) as sdist:
        sdist.extractall(folder, filter="data")
    with zipfile.ZipFile(made("wheel", folder / f"lookdown-{PROJECT['version']}", folder / "wheel")) as file:
        yield file


def test_the_wheel_holds_every_file_of_the_package_and_no_other(wheel):
    assert {name for name in wheel.namelist() if ".dist-info/" not in name} == PACKAGE_FILES


def test_the_wheel_runs_outside_the_checkout(wheel, tmp_path):
    wheel.extractall(site := tmp_path / "site")
    for scene, colour in {"forest": "green", "lake": "blue"}.items():
        (tmp_path / "scenes" / scene).mkdir(parents=True)
        Image.new("RGB", (32, 32), colour).save(tmp_path / "scenes" / scene / "a.png")
    variables = os.environ | {"PYTHONPATH": str(site)}
    subprocess.run([sys.executable, "-c", USE, site], cwd=tmp_path, env=variables, check=True)
    assert "forest" in (tmp_path / "built" / "report.html").read_text("utf-8")


def test_every_import_is_a_declared_dependency():
    required = PROJECT["dependencies"] + PROJECT["optional-dependencies"]["ray"]
    declared, providers = {Requirement(one).name for one in required}, packages_distributions()
    modules = set()
    for path in ROOT.glob("src/**/*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                modules |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                modules.add(node.module.partition(".")[0])
    outside = modules - sys.stdlib_module_names - {"lookdown"}
    assert [one for one in outside if declared.isdisjoint(map(canonicalize_name, providers[one]))] == []


def test_the_changelog_starts_with_this_version():
    assert (ROOT / "CHANGELOG.md").read_text("utf-8").split("\n## ")[1].startswith(PROJECT["version"] + "\n")
