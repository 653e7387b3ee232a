"""The names of classes that a format gives only as numbers or colours."""

import csv
import os
import re
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from functools import cache, partial
from itertools import chain, takewhile
from operator import eq
from pathlib import Path
from typing import Any

import yaml
from PIL import ImageColor

from lookdown.core.errors import LookdownError, first_line
from lookdown.core.files import MAX_TYPED_BYTES, read_text
from lookdown.datasets.options import LEGEND_SUFFIXES
from lookdown.datasets.readers.paths import folder_of, starts_with_measure, stem_of, without_splits
from lookdown.datasets.readers.rows import is_number
from lookdown.datasets.readers.source import Broken, Source, class_name, class_names

Colour = tuple[int, int, int]
Legend = dict[int | Colour, str]
"""What each number or colour stands for, as the user wrote it."""

_LEGEND_STEMS = ("palette", "colormap", "labelmap", "class_dict", "classes", "class_names", "names")
_COLUMNS = {
    **dict.fromkeys(("name", "class", "label", "class_name"), "name"),
    **dict.fromkeys(("id", "index", "value"), "id"),
    **dict.fromkeys(("hex", "color", "colour"), "hex"),
    **{word: word[0] for word in ("r", "g", "b", "red", "green", "blue")},
}
_MOST_YAML_VALUES = 1_000_000


def load_yaml(path: Path) -> Any:
    """Plain data only: tags that would build objects or run code are refused."""
    text = read_text(path, MAX_TYPED_BYTES).expandtabs(2)
    try:
        if "*" in text and _values_in(yaml.compose(text, yaml.SafeLoader)) > _MOST_YAML_VALUES:
            raise ValueError(
                f"with its aliases written out it is past the limit of {_MOST_YAML_VALUES:,} values"
            )
        return yaml.safe_load(text)
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f", line {mark.line + 1}" if mark else ""
        raise LookdownError(f"{path}{where}: {getattr(error, 'problem', '') or first_line(error)}") from None


def _values_in(document: yaml.Node | None) -> int:
    """Aliases of aliases let a few lines stand for billions."""

    @cache
    def size(node: yaml.Node | None) -> int:
        if isinstance(node, yaml.MappingNode):
            return 1 + sum(map(size, chain.from_iterable(node.value)))
        return 1 + (sum(map(size, node.value)) if isinstance(node, yaml.SequenceNode) else 0)

    return size(document)


def legend_files(source: Source) -> list[str]:
    def rank(file: str) -> int:
        stem = stem_of(file).lower()
        return _LEGEND_STEMS.index(stem) if stem in _LEGEND_STEMS else len(_LEGEND_STEMS)

    names = [f"/{stem}{suffix}" for stem in _LEGEND_STEMS for suffix in LEGEND_SUFFIXES]
    endings = (".names", ".labels", "/labels.txt", *names)
    return sorted((file for file in source.nearby if file[-20:].lower().endswith(endings)), key=rank)


def given_legend(source: Source) -> Legend:
    """From `--classes`: a file, or names separated by commas."""
    given = source.options.classes
    if not given:
        return {}
    if source.options.classes_file:
        return read_legend(Path(given))
    return dict(enumerate(name.strip() for name in given.split(",")))


class Legends:
    """Finds the names that go with each of one format's label files."""

    def __init__(self, source: Source, labels: Iterable[str], configs: Collection[str] = ()) -> None:
        self._source, self._read = source, cache(read_legend)
        self._configs = configs
        self._files = list(dict.fromkeys([*configs, *legend_files(source)]))
        folders = {folder_of(file) for file in labels}
        self._reach = {
            file: max((self._shared(file, one) for one in folders), default=0) for file in self._files
        }

    def of(self, label_file: str, own_configs: Collection[str] = ()) -> Legend:
        """`--classes` overrides a lone source's own names. Among several sources it only fills gaps."""
        given, own = partial(given_legend, self._source), partial(self._nearest, label_file, own_configs)
        return given() or own() if self._source.alone else own() or given()

    def _shared(self, file: str, folder: str) -> int:
        own, other = (
            without_splits(path.removeprefix(self._source.root)) for path in (folder_of(file), folder)
        )
        return len(list(takewhile(bool, map(eq, own, other))))

    def _nearest(self, label_file: str, own_configs: Collection[str]) -> Legend:
        """Never one that lies closer to other labels, as day1/data.yaml does for day2/labels."""
        folder = folder_of(label_file)

        def closeness(file: str) -> tuple[int, bool, int]:
            """Folders in common, whether it claims the images, and how close above the labels it lies."""
            above = label_file.startswith(f"{folder_of(file)}/")
            return self._shared(file, folder), file in own_configs, len(folder_of(file)) * above

        usable = [
            file
            for file in self._files
            if file in own_configs or any(closeness(file)[1:]) or closeness(file)[0] == self._reach[file]
        ]
        if not usable:
            return {}
        nearest, *others = sorted(usable, key=closeness, reverse=True)
        legend = self._read(Path(nearest))
        for other in others:
            as_close = closeness(other)[::2] == closeness(nearest)[::2]
            if other in own_configs or (as_close and not (own_configs and other in self._configs)):
                self._compare(nearest, other)
        return legend

    def _compare(self, used: str, other: str) -> None:
        with suppress(LookdownError):  # a fault in a file that is not used is beside the point
            first, second = self._read(Path(used)), self._read(Path(other))
            if any(
                class_names([first[code]]) != class_names([second[code]]) for code in first.keys() & second
            ):
                used, other = self._source.shown(used), self._source.shown(other)
                self._source.note(f"{used} and {other} name the classes differently; the first is used")


def read_legend(path: Path) -> Legend:
    try:
        if path.suffix.lower() in (".json", ".yaml", ".yml"):
            return legend_from(load_yaml(path))
        return _legend_from_lines(read_text(path, MAX_TYPED_BYTES).splitlines())
    except (ValueError, TypeError, OverflowError, IndexError, csv.Error) as error:
        raise LookdownError(f"{path}: not a list of classes: {first_line(error)}") from None


def legend_from(data: Any) -> Legend:
    """Takes a list of names or of records, or a mapping between names and numbers or colours."""
    if isinstance(data, dict):
        if data.get("names", True) is None:
            raise ValueError("names is empty")
        for key in ("names", "classes", "categories"):
            if isinstance(data.get(key), list | dict):
                return legend_from(data[key])
        pairs: Iterable[tuple[Any, Any]] = data.items()
    elif isinstance(data, list):
        pairs = enumerate(data)
    else:
        raise ValueError("it holds neither a list nor a mapping")
    legend: Legend = {}
    for key, value in pairs:
        if isinstance(value, dict):
            name = value.get("name") or value.get("title") or key
            codes = [
                value[field] for field in ("id", "index", "hex", "color", "colour", "rgb") if field in value
            ]
            if isinstance(key, int) and not value.keys() & {"id", "index"}:
                codes.append(key)  # a list numbers its entries
            legend |= {_code(code): _name(name) for code in codes or [key]}
        elif isinstance(key, int) or re.fullmatch(r"#\w{6}|[\d, ]+", str(key)):
            legend[_code(key)] = _name(value)
        else:
            legend[_code(value)] = _name(key)
    return legend


def _name(value: Any) -> str:
    if isinstance(value, list | dict | None):
        raise ValueError("a class name is empty, a list or a mapping")
    return str(value)


def _code(value: Any) -> int | Colour:
    if isinstance(value, str):
        value = ImageColor.getrgb(value) if value.startswith("#") else re.split(r"[, ]+", value.strip())
    parts = [int(float(part)) for part in (value if isinstance(value, list | tuple) else [value])]
    return (parts[0], parts[1], parts[2]) if len(parts) >= 3 else parts[0]


def _legend_from_lines(lines: list[str]) -> Legend:
    """A table with a header; or a name a line, alone or with its number, `#rrggbb` or red, green and blue."""
    lines = [line.strip() for line in lines if line.strip(" \t,;") and not line.startswith("# ")]
    if _are_numbered(lines):
        lines = [line.replace(" ", ",", 1) for line in lines]
    rows = [
        [cell.strip() for cell in row] for row in csv.reader(re.sub(r"[;:\t|]", ",", line) for line in lines)
    ]
    for position, row in enumerate(rows):
        header = [_COLUMNS.get(cell.lower()) for cell in row]
        if "name" in header and len(set(header) - {None}) > 1:
            records = [dict(zip(header, cells, strict=False)) for cells in rows[position + 1 :]]
            return legend_from([_with_colour(record) for record in records])
    legend: Legend = {}
    for position, row in enumerate(rows):
        codes = [cell for cell in row if is_number(cell)]
        colours = [cell for cell in row if cell.startswith("#")]
        if not (name := " ".join(cell for cell in row if cell and cell not in codes + colours)):
            legend[position] = lines[position]
            continue
        _define(legend, _code(codes[0]) if len(codes) in (1, 4) else position, name)
        if colours or len(codes) >= 3:
            legend[_code(colours[0] if colours else codes[-3:])] = name
    return legend


def _define(legend: Legend, code: int | Colour, name: str) -> None:
    if legend.setdefault(code, name) != name:
        raise ValueError(f"{code} stands for both {legend[code]} and {name}")


def _are_numbered(lines: list[str]) -> bool:
    """Whether each starts with its id, as "0 car" does and "20 ft container" does not."""
    found = [re.fullmatch(r"(\d{1,9}) +(.+)", line) for line in lines]
    ids, names = [int(one[1]) for one in found if one], {one[2] for one in found if one}
    if len(ids) < len(lines) or 0 in ids:
        return len(ids) == len(lines)
    in_order = ids == sorted(ids) and (1 in ids or len(ids) > 2)
    return in_order and len(names) == len(ids) and not any(map(starts_with_measure, lines))


def _with_colour(record: dict[Any, Any]) -> dict[Any, Any]:
    if record.keys() & set("rgb"):
        return record | {"rgb": [record.get(channel, "") for channel in "rgb"]}
    return record


def numbered_class(names: Mapping[Any, str], number: float) -> str:
    if not names and number >= 0 and number % 1 == 0:
        return f"class {number:.0f} object"
    if number not in names:
        raise Broken(f"class {number:g} is not among the {len(names)} named classes")
    return class_name(names[number])


def read_categories(given: str | os.PathLike[str] | Mapping[str, Any] | None) -> dict[str, list[str]]:
    """The user's additions to the category dictionary, from a YAML or JSON file or as they are."""
    data = load_yaml(Path(given)) if isinstance(given, str | os.PathLike) else given or {}
    where = "categories" if data is given else given
    if not isinstance(data, Mapping):
        raise LookdownError(f"{where}: expected lines such as 'tuk-tuk: [vehicle]'")
    categories = {}
    for name, others in data.items():
        others = others.split(",") if isinstance(others, str) else others
        if not isinstance(others, list | tuple) or not all(isinstance(other, str) for other in others):
            raise LookdownError(f"{where}: {name} must map to a name or a list of names")
        categories[str(name)] = [other.strip() for other in others if other.strip()]
    return categories
