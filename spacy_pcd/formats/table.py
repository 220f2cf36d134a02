"""CSV and TSV, with a header that names a column of texts."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

from .files import File
from .findings import Findings
from .markup import parse_markup
from .records import Record, parse_record

TEXT_COLUMNS = ("text", "utterance", "sentence", "query", "example", "phrase", "message")
_OWN_COLUMNS = ("domain", "intent", "requested", "now")
_FENCE = re.compile(r"```\w*")  # around a table that was copied from Markdown
HEADER_WITHIN = 20  # lines; spreadsheets often have a title above it


def find_header(lines: list[str], name: str) -> tuple[int, str] | None:
    """Get the header's index and its delimiter."""
    delimiters = "\t,;|" if name.lower().endswith(".tsv") else ",;\t|"
    lone = None  # a single cell may be a title, such as "Examples"
    for i, line in enumerate(lines[:HEADER_WITHIN]):
        delimiter = max(delimiters, key=line.count)
        cells = [cell.strip('"\r\n ') for cell in line.split(delimiter)]
        if _text_column(cells) is not None and (lone is None or i < lone[0] + 4):
            if sum(map(bool, cells)) > 1 or "text" in cells:
                return i, delimiter
            lone = i, delimiter
    return lone


def _text_column(header: list[str]) -> int | None:
    names = [name.strip().lower().removesuffix("s") for name in header]
    return next((names.index(name) for name in TEXT_COLUMNS if name in names), None)


def read_rows(
    lines: Iterable[str], name: str, found: Findings
) -> Iterator[tuple[str, dict[str, Any]]]:
    """Give each row as a record's keys, after where it stands."""
    lines = iter(lines)
    head = list(islice(lines, HEADER_WITHIN))
    if not (place := find_header(head, name)):
        raise ValueError(
            f"{name}, line 1: no header. Add a first row that calls the column of texts 'text'."
        )
    skipped, delimiter = place
    for number, line in enumerate(head[:skipped], 1):
        if line.strip(delimiter + "\r\n "):
            found.note("lines above the header, left out", f"{name}, line {number}")
    rows = csv.reader(
        chain(head[skipped:], lines), delimiter=delimiter, skipinitialspace=True, strict=True
    )
    number = skipped + 1
    try:
        header = next(rows)
        keys = _keys(header, f"{name}, line {number}")
        number = skipped + rows.line_num + 1
        for cells in rows:
            origin, number = f"{name}, line {number}", skipped + rows.line_num + 1
            if any(cell.strip() for cell in cells[len(keys) :]):
                raise ValueError(
                    f"{origin}: more cells than the header. Put texts with {delimiter!r} in quotes."
                )
            if cells == header:
                found.note("repeated headers, left out", origin)
            elif len(cells) == 1 and _FENCE.fullmatch(cells[0].strip()):
                found.note("Markdown fences, left out", origin)
            elif any(cell.strip() for cell in cells):
                yield origin, _row(dict(zip(keys, chain(cells, [""] * len(keys)), strict=False)))
    except csv.Error as error:
        raise ValueError(f"{name}, line {number}: not CSV ({error}). Check its quotes.") from None


def _keys(header: list[str], origin: str) -> list[str]:
    keys = [cell.strip() for cell in header]
    while not keys[-1]:
        keys.pop()
    keys = [
        k.lower() if k.lower() in _OWN_COLUMNS else k or f"column {i}"
        for i, k in enumerate(keys, 1)
    ]
    names = {key.lower().removesuffix("s") for key in keys}
    if names & {"word", "token"} and names & {"tag", "label"}:
        raise ValueError(f"{origin}: a word a row is read as CoNLL. Save it with tabs, as .conll.")
    if "text" not in names and len(names.intersection(TEXT_COLUMNS)) > 1:
        raise ValueError(f"{origin}: several columns could be the texts. Call theirs 'text'.")
    keys[_text_column(header) or 0] = "text"
    if repeated := [key for key in keys if keys.count(key) > 1]:
        raise ValueError(f"{origin}: two columns are named {repeated[0]!r}.")
    return keys


def _row(cells: dict[str, Any]) -> dict[str, Any]:
    for key in cells.keys() & _OWN_COLUMNS:
        if not (value := cells[key].strip()):
            del cells[key]
        elif key == "requested":
            cells[key] = [name.strip() for name in value.split(",") if name.strip()]
        else:
            cells[key] = value
    return cells


def read_table(file: File, found: Findings) -> Iterator[Record]:
    for origin, cells in read_rows(file.lines, file.name, found):
        if text := cells.pop("text").strip():
            record = parse_markup(text, origin, found)
            if cells.get("spans"):
                found.note("columns named spans, left out", origin)
            yield parse_record({**record.data, **cells, "spans": record.spans}, origin)
        else:
            found.note("rows with no text, left out", origin)
