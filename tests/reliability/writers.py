"""What the tests' processes write. They cannot import a test module."""

from lookdown.datasets.drafting import drafting
from lookdown.imagery import open_picture
from lookdown.web.overviews import write_reduced
from lookdown.web.reviews.checks import Decision
from lookdown.web.reviews.journal import Journal


def replace_files(folder, files):
    with drafting(folder, lambda: [path.name for path in folder.glob("*.json*")]) as draft:
        for name, content in files.items():
            (draft / name).write_bytes(content)


def reduce(mosaic, copy):
    with open_picture(mosaic) as picture:
        write_reduced(picture, copy, 64)


def decide(path, numbers):
    for number in numbers:
        decision = Decision(item="a", question_id=number, reviewer="Zoë", verdict="accept")
        Journal(path, Decision).append(decision)
