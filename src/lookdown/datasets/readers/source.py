"""One folder or file that the user named, with what every reader needs from it."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from math import isfinite
from pathlib import Path
from typing import Annotated, TypeVar

import msgspec

from lookdown.core.boxes import Box
from lookdown.core.errors import LookdownError, first_line
from lookdown.core.files import read_start, read_text
from lookdown.datasets.annotations import ANY_CLASS, SPLITS, Annotation, Object
from lookdown.datasets.drafting import require_finished
from lookdown.datasets.likeness import are_twins
from lookdown.datasets.log import Log, Skipped
from lookdown.datasets.manifest import BUILT_FILES, read_manifest
from lookdown.datasets.options import Options
from lookdown.datasets.readers.listing import Pictures, is_picture, separate_masks, walk
from lookdown.datasets.readers.paths import folder_of, is_only_for_images, split_in, stem_of
from lookdown.imagery import picture_size
from lookdown.language.nouns import canonical, words_in

_NOT_CLASSES = frozenset(
    {"dontcare", "ignore", "ignored", "ignoreregion", "ignoredregion", "void", "unlabeled", "unlabelled"}
)
_ARCHIVES = (".zip", ".tar", ".gz", ".tgz", ".bz2", ".xz", ".7z", ".rar")

Content = TypeVar("Content")
JsonOutline = dict[str, msgspec.Raw] | list[msgspec.Raw]
"""The top level of a JSON file, with everything below it still unparsed."""
Side = Annotated[float, msgspec.Meta(ge=-1e9, le=1e9)]
"""An image's width or height, as a label file gives it."""


class Broken(ValueError):
    """A record cannot be used. The message names the field; whoever catches it adds the file and line."""


def read_or_broken(read: Callable[..., Content], file: str, *arguments: int) -> Content:
    try:
        return read(Path(file), *arguments)
    except LookdownError as error:
        raise Broken(str(error).removeprefix(f"{Path(file)}: ")) from None


def is_whole_number(text: str) -> bool:
    return text.isdecimal() and len(text) < 100  # int() refuses thousands of digits


@lru_cache(maxsize=65536)
def class_name(written: str) -> str:
    """Empty for the labels that mark a region as not labelled, such as DontCare."""
    name = canonical(written.replace("'", ""))
    if not name:
        raise Broken("the class has no name")
    return "" if name.replace(" ", "") in _NOT_CLASSES else name


def class_names(written: Iterable[str]) -> frozenset[str]:
    names = set()
    for name in written:
        with suppress(Broken):  # reported where an object has it
            names.add(class_name(name))
    return frozenset(names)


def scene_name(written: str) -> str:
    return " ".join(words_in(written))


class Source:
    def __init__(self, path: Path, options: Options, log: Log) -> None:
        if not path.exists():
            raise LookdownError(f"{path}: no such file or folder")
        if path.suffix.lower() in _ARCHIVES and path.is_file():
            raise LookdownError(f"{path}: archives are not read; unpack it, and name the folder")
        self.path, self.options, self.log = path, options, log
        self.is_file = not path.is_dir()
        folder = (path.parent if self.is_file else path).resolve()
        require_finished(folder)
        self.root = folder.as_posix()
        self.name = path.stem if self.is_file else folder.name
        self.alone = True
        """No other source is built with it."""
        self.manifest = read_manifest(folder)
        self.nearby: list[str] = []
        """Every file that is no picture, such as the class names beside a label file."""
        pictures: list[str] = []
        for file in walk(self.root):
            (pictures if is_picture(file) else self.nearby).append(file)
        if self.is_file:
            self.files = [f"{self.root}/{path.name}"]
        elif self.manifest and "." in self.manifest.sources:  # built into the folder it was built from
            self.files = [
                file for file in self.nearby if file.removeprefix(f"{self.root}/") not in BUILT_FILES
            ]
        elif self.manifest:
            self.files = [f"{self.root}/{split}.jsonl" for split in SPLITS]
        else:
            self.files = self.nearby
        self.own_pictures = set(pictures)
        if not pictures and not options.images and not self.manifest:
            pictures = list(_pictures_next_door(folder))
        for extra in options.images:
            pictures += filter(is_picture, walk(Path(extra).resolve().as_posix()))
        photographs, self.masks = separate_masks(pictures, self.root)
        self.own_pictures.difference_update(self.masks)
        self.pictures = Pictures(photographs, self.root)
        self.accounted_for: set[str] = set()
        """Files that were used, reported or passed over on purpose."""
        self.sizes: dict[str, tuple[int, int]] = {}
        """Of the images whose headers were read."""
        self.listed_splits: dict[str, str] = {}
        """Of the images that a configuration assigns, which no name overrides."""
        self.unread: list[str] = []
        """Files that may be labels, but are in no known format or cannot be read."""
        self._outlines: dict[str, JsonOutline] = {}
        self._missing: set[tuple[str, str]] = set()

    def borrow_pictures(self, images: list[str]) -> None:
        self.pictures = Pictures(images, self.root)

    def shown(self, file: str) -> str:
        """The path as messages give it: from the source's own folder down."""
        for top in (folder_of(self.root), folder_of(folder_of(self.root))):
            if file.startswith(f"{top}/"):
                return file[len(top) + 1 :]
        return file

    def skip(self, file: str, where: str, reason: str) -> None:
        self.accounted_for.add(file)
        self.log.skipped.append(Skipped(self.shown(file), where, reason))

    def note(self, message: str) -> None:
        self.log.note(f"{self.name}: {message}")

    @contextmanager
    def reading(self, file: str, where: str = "") -> Iterator[None]:
        """A fault inside the block skips the file or record, and the rest of the source is still read."""
        try:
            yield
        except (Broken, msgspec.DecodeError) as error:
            self.skip(file, where, first_line(error))

    def text(self, file: str) -> str:
        return _plain_text(read_or_broken(read_text, file))

    def start(self, file: str) -> str:
        """Enough text to tell its format by."""
        return _plain_text(read_or_broken(read_start, file, 4000))

    def outline(self, file: str) -> JsonOutline:
        if file not in self._outlines:
            text = self.text(file)
            try:
                self._outlines[file] = msgspec.json.decode(text, type=JsonOutline)
            except (msgspec.DecodeError, RecursionError):
                self._outlines[file] = msgspec.json.decode(standard_json(text), type=JsonOutline)
        return self._outlines[file]

    def forget_outline(self, file: str) -> None:
        del self._outlines[file]

    def forget_outlines(self) -> None:
        self._outlines.clear()

    def split_of(self, file: str) -> str:
        return split_in(file.removeprefix(self.root))

    def image_named(self, name: str, file: str, where: str = "") -> str | None:
        return self._only(self.pictures.named(name, file), name, file, where)

    def image_beside(self, file: str, stem: str | None = None) -> str | None:
        stem = stem or stem_of(file)
        return self._only(self.pictures.beside(file, stem), stem, file, "")

    def image_of(self, file: str, named: str) -> str | None:
        """For one image's label file. Renaming leaves a stale name inside it, so its own name comes first."""
        if not named.strip():
            return self.image_beside(file)
        beside = self.pictures.beside(file, stem_of(file))
        chosen = len(beside) > 1 and set(self.pictures.named(named, file)) < set(beside)
        by_name = chosen or not self.pictures.has_stem(stem_of(file))
        return self.image_named(named, file) if by_name else self.image_beside(file)

    def images_listed(self, file: str) -> list[str]:
        """Those that a file such as val.txt names, one a line."""
        try:
            lines = [line.strip('" \t') for line in self.text(file).splitlines()]
        except Broken as error:
            raise LookdownError(f"{file}: {error}") from None
        return [found[0] for line in lines if line and len(found := self.pictures.named(line, file)) == 1]

    def _only(self, found: list[str], name: str, file: str, where: str) -> str | None:
        if len(found) == 1:
            return found[0]
        if len({folder_of(image) for image in found}) == 1 and are_twins(found):
            self.accounted_for.update(found)
            self.note("some images are there in two file types; the last by name is used, such as .tif")
            return max(found)
        if (file, name) not in self._missing:
            self._missing.add((file, name))
            if found:
                self.accounted_for.update(found)
                self.skip(file, where, f"{name} could be {self.shown(found[0])} or {self.shown(found[1])}")
            else:
                self.missing_image(file, where, f"no image {name}")
        return None

    def missing_image(self, file: str, where: str, reason: str) -> None:
        self.log.missing_images.append(Skipped(self.shown(file), where, reason))

    def size_of(self, image: str) -> tuple[int, int] | None:
        """None, and reported, if the image cannot be opened."""
        if image not in self.sizes:
            try:
                self.sizes[image] = read_or_broken(picture_size, image)
            except Broken as error:
                self.sizes[image] = (0, 0)
                self.skip(image, "", str(error))
        return self.sizes[image] if self.sizes[image][0] else None

    def annotate(self, image: str | None, split: str, width: int = 0, height: int = 0) -> Annotation | None:
        """An annotation with no labels yet. The image is opened only if the record gave no size."""
        if image is None:
            return None
        size = (width, height) if width > 0 and height > 0 else self.size_of(image)
        return size and Annotation(image, *size, split=split)

    def annotate_beside(self, file: str, stem: str | None = None) -> Annotation | None:
        return self.annotate(self.image_beside(file, stem), self.split_of(folder_of(file)))

    def sampled(self, frames: list[Content]) -> list[Content]:
        if self.options.every > 1 and frames:
            self.note(f"one video frame in {self.options.every} is used; --every changes that")
        return frames[:: self.options.every]

    def use_tags(self, tagged: Sequence[tuple[Annotation, list[str]]]) -> None:
        """A lone tag is the image's class, unless objects were marked: then tags are remarks."""
        if not any(tags for _, tags in tagged):
            return
        if any(annotation.objects for annotation, _ in tagged):
            self.note("tags on whole images are not read beside shapes")
            return
        for annotation, tags in tagged:
            annotation.exhaustive, annotation.label_set = False, None
            if len(tags) == 1:
                annotation.scene = tags[0]
            else:
                self.skip(annotation.image, "", f"it has {len(tags)} tags, where a class needs one")

    def lose(self, annotation: Annotation, label: str, file: str, where: str, error: Exception) -> None:
        """Report a broken object. How many of its class the image holds is then unknown."""
        self.skip(file, where, first_line(error))
        if not isinstance(error, NotInImage):
            annotation.uncounted += (label or ANY_CLASS,)


def _plain_text(text: str) -> str:
    if "\0" in text[:8]:  # UTF-16 without a byte-order mark decodes as UTF-8, with a zero between letters
        raise Broken("not UTF-8 text; save it again as UTF-8")
    return text


class NotInImage(Broken):
    """The record is readable, but marks nothing that can be seen, so counts stay right without it."""


def clipped(annotation: Annotation, label: str, x1: float, y1: float, x2: float, y2: float) -> Object:
    width, height = annotation.width, annotation.height
    if not isfinite(x1 + y1 + x2 + y2):
        raise Broken("a coordinate is not a finite number")
    if x2 < x1 or y2 < y1:
        raise Broken("the box has a negative width or height")
    if x1 == x2 or y1 == y2:
        raise NotInImage("the box has no area")
    if (inside := Box(x1, y1, x2, y2).within(Box(0, 0, width, height))) is None:
        raise NotInImage(f"the box lies outside the {width} x {height} image")
    return Object(label, *inside)


def add_box(
    annotation: Annotation,
    label: str,
    x1: float,
    y1: float,
    x2: float,
    y2: float,
    difficult: bool = False,
    shapes: Iterable[object] = (),
) -> None:
    """An empty label marks a region to ignore. `shapes` are the object's outlines."""
    if label and 0 <= x1 < x2 <= annotation.width and 0 <= y1 < y2 <= annotation.height:
        annotation.objects.append(Object(label, x1, y1, x2, y2, difficult))
    elif label:
        annotation.objects.append(clipped(annotation, label, x1, y1, x2, y2))
        annotation.objects[-1].difficult = difficult
    else:
        return annotation.ignored.append(clipped(annotation, label, x1, y1, x2, y2).box)
    for shape in shapes:
        annotation.outline_last(shape)


def _pictures_next_door(folder: Path) -> Iterator[str]:
    """For a source such as `annotations/`, which holds no pictures itself."""
    for sibling in sorted(folder.parent.iterdir()):
        if sibling.is_dir() and is_only_for_images(sibling.name):
            yield from filter(is_picture, walk(sibling.as_posix()))


def standard_json(text: str) -> bytes:
    """With null for the NaN that Python writes, which only its own parser reads. Its errors say where."""
    try:
        return msgspec.json.encode(json.loads(text))
    except json.JSONDecodeError as error:
        line = f"line {error.lineno}, " if "\n" in text else ""
        raise Broken(f"not valid JSON at {line}column {error.colno}: {error.msg}") from None
    except RecursionError:
        raise Broken("the JSON is nested too deeply") from None
    except ValueError as error:  # half of an emoji, or a number of thousands of digits
        raise Broken(f"not valid JSON: {error}") from None
