import ast
import re
from pathlib import Path

import lookdown

LAYERS = [
    "cli",
    "web",
    "train",
    "evaluate",
    "answer",
    "perceive",
    "store",
    "models",
    "datasets",
    "reporting",
    "imagery",
    "language",
    "cluster",
    "core",
]


def test_imports_point_down():
    depth = {package: number for number, package in enumerate(LAYERS)}
    root, upward = Path(lookdown.__file__).parent, []
    for path in root.glob("*/**/*.py"):
        own = path.relative_to(root).parts[0]
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("lookdown."):
                upward += [(path.name, node.module)] * (depth[node.module.split(".")[1]] < depth[own])
    assert upward == []


def test_one_package_knows_ray():
    root = Path(lookdown.__file__).parent
    importing = re.compile(r"^\s*(?:import|from) ray\b", re.MULTILINE)
    knowing = {path.parent.name for path in root.rglob("*.py") if importing.search(path.read_text("utf-8"))}
    assert knowing == {"cluster"}
