"""Texts to tag, read as a stream: plain lines, JSON Lines or a table."""

import sys
from collections.abc import Iterator
from contextlib import nullcontext
from itertools import chain
from pathlib import Path

from .files import File, json_lines, read_lines
from .findings import Findings
from .records import Record, parse_record
from .table import find_header, read_rows

FORMATS = ("text", "jsonl", "csv")
_BY_SUFFIX = {".txt": "text", ".csv": "csv", ".tsv": "csv", ".jsonl": "jsonl"}


def read_texts(
    path: Path, format: str | None = None, found: Findings | None = None
) -> Iterator[Record]:
    """Read a file, or standard input for "-". Labels in it are not looked at."""
    if format not in (None, *FORMATS):
        raise ValueError(f"Unknown format {format!r}. Use one of {', '.join(FORMATS)}.")
    if path.suffix.lower() == ".json" and not format:  # a list cannot be streamed
        yield from (unlabelled_record(item, origin) for origin, item in File(path).items)
        return
    is_piped = str(path) == "-"
    name = "standard input" if is_piped else str(path)
    with nullcontext(sys.stdin.buffer) if is_piped else path.open("rb") as file:
        lines, head = read_lines(file, name), []
        for line in lines:
            head.append(line)
            if line.strip():
                break
        format = format or _BY_SUFFIX.get(path.suffix.lower()) or _recognise("".join(head), name)
        lines = chain(head, lines)
        if format == "text":
            for number, line in enumerate(lines, 1):
                yield parse_record({"text": line.rstrip("\r\n")}, f"{name}, line {number}")
            return
        items = (
            json_lines(lines, name)
            if format == "jsonl"
            else read_rows(lines, name, found or Findings())
        )
        for origin, item in items:
            yield unlabelled_record(item, origin)


def unlabelled_record(item: object, origin: str) -> Record:
    return parse_record({**item, "spans": []} if isinstance(item, dict) else item, origin)


def _recognise(first_line: str, name: str) -> str:
    if first_line.lstrip().startswith("{"):
        return "jsonl"
    header = find_header([first_line], name)
    is_header = header and f"{header[1]} " not in first_line  # and not a sentence with a comma
    has_columns = header and (header[1] in first_line or first_line.strip() == "text")
    return "csv" if is_header and has_columns else "text"
