"""From files to lines, JSON and YAML, with errors that name the file and the line."""

import io
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO

MAX_DEPTH = 100
TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep."
_UNDECODED = re.compile("[\0\udc80-\udcff]")
_JSON_START = re.compile(r'\s*(\{|\[\s*[\[\]{"])')
_BEFORE_ITEM = re.compile(r"\s*[\[,]\s*")


class Text(str):
    """A text that knows its line."""

    line: int
    is_folded = False

    @classmethod
    def at(cls, value: str, line: int) -> "Text":
        text = cls(value)
        text.line = line
        return text


def read_lines(file: BinaryIO, name: str) -> Iterator[str]:
    """Give the lines with their ends as they are, and leave the file open."""
    lines = io.TextIOWrapper(file, "utf-8-sig", "surrogateescape", newline="")
    try:
        for number, line in enumerate(lines, 1):
            if found := _UNDECODED.search(line):
                cause = "not UTF-8, or has a NUL character" if found[0] == "\0" else "not UTF-8"
                raise ValueError(f"{name}, line {number}: {cause}. Save the file as UTF-8.")
            yield line
    finally:
        if not file.closed:
            lines.detach()


def is_too_deep(value: Any) -> bool:
    level: list[Any] = [[value]]
    for _ in range(MAX_DEPTH + 1):
        level = [
            part
            for whole in level
            for part in (whole.values() if isinstance(whole, dict) else whole)
            if isinstance(part, (dict, list))
        ]
    return bool(level)


def parse_json(text: str, name: str, first_line: int = 1, **options: Any) -> Any:
    try:
        value = json.loads(text, **options)
    except json.JSONDecodeError as error:
        where = f"{name}, line {first_line + error.lineno - 1}"
        raise ValueError(f"{where}: not JSON ({error.msg}, column {error.colno}).") from error
    except RecursionError:
        raise ValueError(f"{name}, line {first_line}: {TOO_DEEP}") from None
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None
    if text.count("[") + text.count("{") > MAX_DEPTH and is_too_deep(value):
        raise ValueError(f"{name}, line {first_line}: {TOO_DEEP}")
    return value


def _item_lines(text: str) -> Iterator[int]:
    """The line on which each item of a sound JSON list starts."""
    skip, line, start, end = json.JSONDecoder().raw_decode, 1, 0, 0
    while gap := _BEFORE_ITEM.match(text, end):
        line += text.count("\n", start, start := gap.end())
        yield line
        end = skip(text, start)[1]


def json_lines(lines: Iterable[str], name: str) -> Iterator[tuple[str, Any]]:
    """Give each value, after where it stands."""
    for number, line in enumerate(lines, 1):
        if text := line.lstrip("\ufeff").strip():  # joined files have a mark at each join
            yield f"{name}, line {number}", parse_json(text, name, number)


@contextmanager
def expecting(origin: str, shape: str) -> Iterator[None]:
    """Report data of the wrong shape, so that a reader can just take what it needs."""
    try:
        yield
    except (KeyError, IndexError, TypeError, AttributeError) as error:
        cause = f" (it has no {error})" if isinstance(error, KeyError) else ""
        raise ValueError(f"{origin}: expected {shape}{cause}.") from None


class File:
    """A file's content, parsed in whichever ways are asked for."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.name = str(path)
        self.suffix = path.suffix.lower()

    @cached_property
    def lines(self) -> list[str]:
        with self.path.open("rb") as file:
            return list(read_lines(file, self.name))

    @property
    def is_yaml(self) -> bool:
        return self.suffix in (".yml", ".yaml")

    @property
    def is_json(self) -> bool:
        is_named = self.suffix in (".json", ".jsonl", ".ndjson")
        return is_named or (not self.is_yaml and bool(_JSON_START.match("".join(self.lines[:50]))))

    @cached_property
    def items(self) -> list[tuple[str, Any]]:
        """YAML documents, JSON lines or the items of a JSON list, each after where it stands."""
        text = "".join(self.lines)
        if not self.is_json:
            return [(self.name, document) for document in self.yaml_documents()]
        try:
            value = parse_json(text, self.name)
        except ValueError as error:
            has_lines = getattr(error.__cause__, "msg", "") == "Extra data" or not text.strip()
            if has_lines or self.suffix in (".jsonl", ".ndjson"):
                return list(json_lines(self.lines, self.name))
            raise
        if isinstance(value, list) and not (value and isinstance(value[0], str)):
            # The item as well, as exports are often one line.
            numbered = enumerate(zip(value, _item_lines(text), strict=False), 1)
            return [(f"{self.name}, line {line}, item {i}", item) for i, (item, line) in numbered]
        first = next(i for i, line in enumerate(self.lines, 1) if line.strip())
        return [(f"{self.name}, line {first}", value)]

    def yaml_documents(self) -> list[Any]:
        # Imported here, so that a pipeline which does not need it loads sooner.
        from .yaml_text import load_documents

        return load_documents("".join(self.lines), self.name)

    def at(self, value: Any, offset: int = 0) -> str:
        """Where a text of a YAML file stands."""
        return f"{self.name}, line {value.line + offset}" if hasattr(value, "line") else self.name
