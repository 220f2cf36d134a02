"""OntoNotes in the columns of CoNLL-2012, where a name is bracketed: `(PERSON*`, `*`, `*)`."""

from collections.abc import Iterator

from .files import File
from .findings import Findings
from .records import Record
from .tags import tagged_record

WORD, NAME = 3, 10


def read_ontonotes(file: File, found: Findings) -> Iterator[Record]:
    words: list[str] = []
    tags: list[str] = []
    label = None
    for number, line in enumerate([*file.lines, ""], 1):
        cells = [] if line.startswith("#") else line.split()
        if not cells:
            if words:
                yield tagged_record(words, tags, None, f"{file.name}, line {number - len(words)}")
            words, tags, label = [], [], None
            continue
        if len(cells) <= NAME:
            raise ValueError(f"{file.name}, line {number}: {len(cells)} columns, not 12 or more.")
        opens = cells[NAME].startswith("(")
        label = cells[NAME].strip("(*)") if opens else label
        words.append(cells[WORD])
        tags.append(f"{'B' if opens else 'I'}-{label}" if label else "O")
        label = None if cells[NAME].endswith(")") else label
