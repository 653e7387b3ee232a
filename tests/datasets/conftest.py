import json
from pathlib import Path

import pytest
from PIL import Image

from lookdown import build
from lookdown.datasets.collection import collect
from lookdown.datasets.load import load_questions
from lookdown.datasets.options import Options


class Folder:
    """A source made up on the spot."""

    def __init__(self, root: Path):
        self.root = root
        self.output = root.with_name(f"{root.name}-built")
        self._painted = 0

    def _place(self, name):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def image(self, name, size=(200, 100), **options):
        """No two have the same bytes."""
        path = self._place(name)
        self._painted += 1
        Image.new("RGB", size, (90, 120, 60)).save(path, **options)
        with path.open("ab") as file:
            file.write(f"{self.root.name}{self._painted}".encode())
        return path

    def text(self, name, content):
        path = self._place(name)
        path.write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())
        return path

    def lines(self, name, records):
        return self.text(name, "".join(json.dumps(record) + "\n" for record in records))

    def coco(self, name, images, **extra):
        """`images` maps a file name to its (class, [left, top, width, height], more keys) labels."""
        names = sorted({label[0] for labels in images.values() for label in labels})
        content = {"images": [], "annotations": [], **extra}
        content["categories"] = [{"id": 3 * n + 1, "name": label} for n, label in enumerate(names)]
        for number, (image, labels) in enumerate(images.items()):
            self.image(f"images/{image}")
            content["images"].append({"id": number, "file_name": image, "width": 200, "height": 100})
            for label, box, *more in labels:
                record = {"image_id": number, "category_id": 3 * names.index(label) + 1, "bbox": box}
                content["annotations"].append(record | dict(*more))
        return self.text(name, content)

    def read(self, **options):
        return collect([self.root], Options(**options))

    def objects(self, **options):
        """By image name: each object's class and box."""
        return {
            Path(annotation.image).name: [
                (found.label, *(round(edge, 3) for edge in found.box)) for found in annotation.objects
            ]
            for annotation in self.read(**options).annotations
        }

    def questions(self, task=None, **options):
        dataset = build(self.root, self.output, overwrite=True, **options)
        splits = [split for split, number in dataset.questions.items() if number]
        found = [question for split in splits for question in load_questions(dataset, split).questions]
        return [question for question in found if task in (None, question.task)]

    def said(self, **options):
        """All that the summary reports."""
        log = self.read(**options).log
        return "\n".join(map(str, [*log.notes, *log.skipped, *log.missing_images]))

    def splits(self, **options):
        return {Path(one.image).name: one.split for one in self.read(**options).annotations}

    def counts(self, **options):
        return {(Path(q.image).name, q.category): q.answer for q in self.questions("count", **options)}


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path / "survey")


@pytest.fixture(scope="session")
def new_folder(tmp_path_factory):
    return lambda: Folder(tmp_path_factory.mktemp("source") / "survey")
