"""Lines of the invented domains, which `fit` mixes in so that the model stays general."""

import gzip
import json
from collections.abc import Iterable, Sequence
from functools import cache

from ..models.lines import Line, WordSpan
from ..models.pretrained import GENERAL_FOLDER
from ..schema import Schema

REHEARSAL = GENERAL_FOLDER / "rehearsal.jsonl.gz"


def write_rehearsal(episodes: Iterable[Sequence[Line]]) -> None:
    """Store groups of lines, each of one domain."""
    rows = (
        [
            Schema([lines[0].domain]).to_dict(),
            [(line.words, line.spans, line.requested, line.in_domain) for line in lines],
        ]
        for lines in episodes
    )
    REHEARSAL.write_bytes(gzip.compress("\n".join(map(json.dumps, rows)).encode(), mtime=0))


@cache
def read_rehearsal() -> list[list[Line]]:
    episodes = []
    for schema, lines in map(json.loads, gzip.decompress(REHEARSAL.read_bytes()).splitlines()):
        domain = Schema.from_dict(schema).all_slots
        episodes.append(
            [
                Line(
                    words, domain, [WordSpan(*s) for s in spans], (), requested, in_domain=in_domain
                )
                for words, spans, requested, in_domain in lines
            ]
        )
    return episodes
