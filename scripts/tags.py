"""Records from words with BIO or IO tags."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from spacy_pcd.formats.records import CharSpan, Record


def tagged_record(words: Sequence[str], tags: Sequence[str], domain: str) -> Record:
    spans: list[CharSpan] = []
    start = 0
    for word, tag in zip(words, tags, strict=True):
        end = start + len(word)
        label = tag[2:] if tag[:2] in ("B-", "I-") else tag
        adjoins = spans and spans[-1].end == start - 1 and spans[-1].label == label
        if adjoins and not tag.startswith("B-"):
            spans[-1] = spans[-1]._replace(end=end)
        elif tag != "O":
            spans.append(CharSpan(start, end, label))
        start = end + 1
    return Record(" ".join(words), spans, domain)


def read_columns(path: Path, domain: str, word: int = 0, tag: int = -1) -> Iterator[Record]:
    """Read a word a line, with empty lines between texts."""
    rows: list[list[str]] = []
    for line in [*path.read_text("utf-8").split("\n"), ""]:
        columns = line.split()
        if len(columns) > 1 and not line.startswith("# id"):
            rows.append(columns)
        elif rows and not columns:
            yield tagged_record([row[word] for row in rows], [row[tag] for row in rows], domain)
            rows = []
