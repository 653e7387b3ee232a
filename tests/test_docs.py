"""The manual against the product: its commands parse, its links lead somewhere, and it misses no option."""

import ast
import re
import shlex
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from typer.main import get_command

import lookdown
from lookdown.cli.app import app

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
MANUAL = "\n".join(page.read_text("utf-8") for page in PAGES if page.name != "CHANGELOG.md")
VERBS = get_command(app).commands
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def tokens(page):
    blocks = MarkdownIt().enable("table").parse(page.read_text("utf-8"))
    return [token for block in blocks for token in (block, *(block.children or ()))]


def code_blocks(page, language):
    return [token.content for token in tokens(page) if token.type == "fence" and token.info == language]


def commands(script):
    """The words that follow `lookdown` in each of a script's commands."""
    for line in script.replace("\\\n", " ").splitlines():
        for command in line.split("&&"):
            if "lookdown" in (words := shlex.split(command.replace("$seed", "1"), comments=True)):
                yield words[words.index("lookdown") + 1 :]


def options_of(verb):
    names = (name for one in VERBS[verb].params for name in (*one.opts, *one.secondary_opts))
    return {name for name in names if name.startswith("-")}


def anchors(page):
    found = tokens(page)
    titles = [found[n + 1].content for n, token in enumerate(found) if token.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@each_page
def test_the_parser_accepts_each_command(page):
    for script in code_blocks(page, "sh"):
        for verb, *arguments in commands(script):
            VERBS[verb].make_context(verb, arguments)


@each_page
def test_commands_within_sentences_have_real_verbs_and_options(page):
    spans = [token.content for token in tokens(page) if token.type == "code_inline"]
    for span in spans:
        verb, *words = span.removeprefix("lookdown ").split()
        if span.startswith("lookdown ") or verb in VERBS:
            assert {word for word in words if word.startswith("-")} <= options_of(verb), span


@each_page
def test_python_examples_use_exported_names(page):
    for code in code_blocks(page, "python"):
        for node in ast.walk(ast.parse(code)):
            if isinstance(node, ast.Attribute) and ast.unparse(node.value) == "lookdown":
                assert node.attr in lookdown.__all__


@each_page
def test_links_and_anchors_resolve(page):
    for token in tokens(page):
        link = token.attrGet("href") or token.attrGet("src")
        if link and "://" not in link:
            file, _, anchor = link.partition("#")
            target = page.parent / file if file else page
            assert target.exists(), link
            assert not anchor or anchor in anchors(target), link


@each_page
def test_scripts_and_tests_that_are_named_exist(page):
    named = re.findall(r"\b(?:benchmarks|examples|tests)/[\w/]+\.py", page.read_text("utf-8"))
    assert [name for name in named if not (ROOT / name).exists()] == []


def test_each_verb_has_an_example():
    shown = {words[0] for page in PAGES for script in code_blocks(page, "sh") for words in commands(script)}
    assert shown == set(VERBS)


def test_the_manual_names_each_option_variable_and_export():
    source = "".join(path.read_text("utf-8") for path in ROOT.glob("src/**/*.py"))
    options = {name for verb in VERBS for name in options_of(verb) if not name.startswith("--no-")}
    names = options | set(re.findall(r"LOOKDOWN_[A-Z_]+", source)) | set(lookdown.__all__)
    assert names - set(re.findall(r"[\w-]+", MANUAL)) == set()


def test_the_readme_lists_each_page():
    listed = set(re.findall(r"\(docs/(\w+\.md)\) \|", (ROOT / "README.md").read_text("utf-8")))
    assert listed == {page.name for page in ROOT.glob("docs/*.md")}
