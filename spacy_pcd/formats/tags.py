"""Words with tags: IO, BIO, BIOES or BILOU, in columns or in parallel files."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice, pairwise
from pathlib import Path
from typing import Any

from .files import File
from .findings import Findings
from .records import CharSpan, Record

_TAG = re.compile(r"([OoBI])|([BIMESLUbi])[-_](\S.*)|(\S.*)-([BIMES])")
_HEADERS = ("tag", "tags", "label", "labels", "ner", "bio", "slot")
_UNSPACED = re.compile("[\u3000-\u30ff\u3400-\u9fff\uff00-\uffef]")
_SETTING = re.compile(r"#\s*(intent|domain)\s*[=:]\s*+(.*\S)")
SAMPLE_LINES = 2000


@lru_cache(maxsize=4096)
def _split_tag(tag: str) -> tuple[str, str]:
    """Get the letter and the slot. A bare slot name is an I."""
    if not (found := _TAG.fullmatch(tag)):
        return "I", tag
    return (found[1] or found[2] or found[5]).upper(), found[3] or found[4] or "value"


def tagged_record(
    words: Sequence[str], tags: Sequence[str], domain: str | None, origin: str = "", **data: Any
) -> Record:
    joined = "".join(words)
    is_unspaced = not joined.isascii() and 2 * sum(map(bool, map(_UNSPACED.search, words))) > len(
        words
    )
    by_character = len(joined) == len(words) and _UNSPACED.search(joined)
    text, spans, open_label = "", [], None
    for word, tag in zip(words, tags, strict=True):
        if text and not (by_character or (is_unspaced and _UNSPACED.search(text[-1] + word[0]))):
            text += " "
        prefix, label = _split_tag(tag)
        if prefix in "IMEL" and label == open_label:
            spans[-1] = CharSpan(spans[-1].start, len(text) + len(word), label)
        elif prefix != "O":
            spans.append(CharSpan(len(text), len(text) + len(word), label))
        open_label = label if prefix in "BIM" else None
        text += word
    return Record(text, spans, domain, origin, data)


def _cells(line: str) -> list[str]:
    line = line.strip(" \t\r\n")
    return [cell for cell in map(str.strip, line.split("\t" if "\t" in line else " ")) if cell]


def find_columns(lines: Sequence[str]) -> tuple[int, int, int] | None:
    """Get the number of columns and those of the words and the tags, if this is such a file."""
    rows = [_cells(line) for line in islice(lines, SAMPLE_LINES) if line.strip() and line[0] != "#"]
    widths = [len(row) for row in rows]
    width = max(set(widths), key=widths.count, default=0)
    if width < 2 or widths.count(width) < 0.6 * len(rows):
        return None
    columns = list(zip(*(row for row in rows if len(row) == width), strict=True))
    counts = [sum(bool(_TAG.fullmatch(cell)) for cell in column) for column in columns]
    tag = max(range(width), key=lambda i: (counts[i], i))
    if width > 2 and counts[-1] > 0.2 * len(rows):  # chunk tags may stand before it
        tag = width - 1
    others = [i for i in range(width) if i != tag]
    is_index = width > 2 and all(
        cell.isdigit() or after.isdigit() for cell, after in pairwise(columns[others[0]])
    )
    return (width, others[is_index], tag) if counts[tag] > 0.2 * len(rows) else None


def _rows(lines: Sequence[str], has_ids: bool) -> Iterator[tuple[int, str, list[str]]]:
    """Give an empty row after each text, also where only a column of text ids tells them apart."""
    rows = list(map(_cells, lines))
    by_id = has_ids and all(rows[:-1]) and any(a[:1] == b[:1] for a, b in pairwise(rows))
    for i, (line, cells) in enumerate(zip(lines, rows, strict=True)):
        if by_id and cells[:1] != rows[i - 1][:1]:
            yield i + 1, "", []
        yield i + 1, line, cells
    yield len(lines) + 1, "", []


def read_columns(file: File, found: Findings) -> Iterator[Record]:
    """A word a line, with empty lines between texts."""
    if not (layout := find_columns(file.lines)):
        raise ValueError(f"{file.name}, line 1: expected a word and its tag (O, B-city) a line.")
    width, word, tag = layout
    words: list[str] = []
    tags: list[str] = []
    settings: dict[str, str] = {}
    for number, line, cells in _rows(file.lines, has_ids=word > (tag == 0)):
        if not cells or "-DOCSTART-" in cells:
            if words:
                origin = f"{file.name}, line {number - len(words)}"
                yield tagged_record(words, tags, settings.pop("domain", None), origin, **settings)
                words, tags, settings = [], [], {}
        elif line[0] == "#" and not (len(cells) == width and (words or _TAG.fullmatch(cells[tag]))):
            settings.update(_SETTING.findall(line))
        elif number == 1 and len(cells) == width and cells[tag].lower() in _HEADERS:
            continue
        elif len(cells) == width:
            words.append(cells[word])
            tags.append(cells[tag])
        elif len(cells) == width - 1 and line[0].isspace() and _TAG.fullmatch(cells[-1]):
            found.note("tags of blank words, left out", f"{file.name}, line {number}")
        else:
            raise ValueError(f"{file.name}, line {number}: {len(cells)} columns, not {width}.")


def read_parallel(path: Path, found: Findings) -> Iterator[Record]:
    """`seq.in` has a text a line, `seq.out` its tags, and `label`, if it is there, its intent."""
    paths = [path.with_name(name) for name in ("seq.in", "seq.out", "label")]
    files = [File(p) for p in paths if p.name != "label" or p.exists()]
    contents = [re.split(r"\r\n|\r|\n", "".join(file.lines).rstrip()) for file in files]
    for file, lines in zip(files, contents, strict=True):
        if len(lines) != len(contents[0]):
            raise ValueError(f"{file.name} has {len(lines)} lines, and seq.in {len(contents[0])}.")
    for number, (text, tagged, *intent) in enumerate(zip(*contents, strict=True), 1):
        words, tags, origin = text.split(), tagged.split(), f"{files[0].name}, line {number}"
        if len(words) != len(tags):
            raise ValueError(f"{origin}: {len(words)} words, but {len(tags)} tags in seq.out.")
        if words:
            data = {"intent": intent[0].strip()} if intent else {}
            yield tagged_record(words, tags, None, origin, **data)
