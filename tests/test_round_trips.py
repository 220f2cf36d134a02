"""What is written in a format, and that the format can hold, is read back the same."""

import csv
import io
import json
from functools import cache

import pytest
import spacy
from hypothesis import example, given, settings
from hypothesis import strategies as st

from benchmarks.reading import write_all
from spacy_pcd.cli.output import json_line
from spacy_pcd.formats.dataset import Dataset
from spacy_pcd.formats.docbin import write_docbin
from spacy_pcd.formats.records import parse_record
from spacy_pcd.formats.schemas import read_schema, schema_as_text
from spacy_pcd.formats.segments import Segment, to_record, to_segments

SEEDED = settings(max_examples=15, derandomize=True, deadline=None, database=None)
TRAPS = st.sampled_from(["no", "007", "null", "<<", "1e3", "ORG", "a: b", "#", "a\x85b", "🍕"])
NAME = (st.text(min_size=1, max_size=6) | TRAPS).filter(str.strip)
# With no marks of inline markup, and no script that columns of words leave unspaced.
WORD = st.text(
    st.characters(categories=["L", "N"], max_codepoint=0x2FFF) | st.sampled_from(",'?🍕"),
    min_size=1,
    max_size=5,
).filter(lambda word: word not in ("O", "o", "B", "I"))  # a column of these is taken for tags
WORDS = st.lists(WORD, min_size=1, max_size=3).map(" ".join)
SLOT = st.sampled_from(["port", "party_size", "city.from", "größe"])


@st.composite
def any_record(draw):
    part = st.builds(Segment, st.text(max_size=6), st.none())
    value = st.builds(Segment, NAME.map(str.strip), NAME)
    record = to_record(draw(st.lists(part | value, max_size=5)), draw(st.none() | NAME))
    optional = {"intent": NAME, "requested": st.lists(NAME, min_size=1), "id": st.integers()}
    return parse_record(record.to_dict() | draw(st.fixed_dictionaries({}, optional=optional)), "")


@st.composite
def spaced_record(draw):
    parts = draw(st.lists(st.builds(Segment, WORDS, st.none() | SLOT), max_size=3))
    parts.append(Segment(draw(WORDS), draw(SLOT)))
    return to_record([s for part in parts for s in (Segment(" ", None), part)][1:], None)


@pytest.fixture(autouse=True, scope="module")
def one_tokenizer():
    """Making one for each DocBin would take most of the time."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(spacy, "blank", cache(spacy.blank))
        yield


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("trips")


@SEEDED
@given(st.lists(any_record(), min_size=5, max_size=10))
def test_what_convert_writes_holds_any_record(folder, records):
    expected = [record.to_dict() for record in records]
    (folder / "a.jsonl").write_bytes(b"".join(map(json_line, expected)))
    (folder / "a.spacy").write_bytes(write_docbin(records, "en"))
    for name in ("a.jsonl", "a.spacy"):
        read = [record.to_dict() for record in Dataset(folder / name).records]
        assert json.loads(json.dumps(read)) == expected, name


def other_files(records):
    """The formats that the benchmark of reading does not write."""
    marked = [
        "".join(f"[{text}]({slot})" if slot else text for text, slot in to_segments(record))
        for record in records
    ]
    csv.writer(table := io.StringIO()).writerows([("id", "text"), *enumerate(marked)])
    rasa = [
        {"text": r.text, "entities": [{**s._asdict(), "entity": s.label} for s in r.spans]}
        for r in records
    ]
    return {
        "table.csv": table.getvalue(),
        "marked.txt": "\n".join(marked),
        "nlu.md": "\n- ".join(["## intent:a", *marked]),
        "rasa.json": json.dumps({"rasa_nlu_data": {"common_examples": rasa}}),
        "prodigy.json": json.dumps([{**r.to_dict(), "answer": "accept"} for r in records]),
    }


@SEEDED
@given(st.lists(spaced_record(), min_size=3, max_size=6))
def test_every_format_holds_words_and_their_slots(tmp_path_factory, records):
    paths = write_all(records, folder := tmp_path_factory.mktemp("all"))
    for name, text in other_files(records).items():
        (folder / name).write_bytes(text.encode())
        paths.append(folder / name)
    for path in paths:
        read = [(record.text, record.spans) for record in Dataset(path).records]
        assert read == [(record.text, record.spans) for record in records], path.name


NAMES = st.lists(NAME, max_size=2)
SETTINGS = {
    "description": NAME,
    "examples": NAMES,
    "values": st.dictionaries(NAME, NAMES, max_size=2),
    "multiple": st.booleans(),
    "type": st.just("date"),
    "pattern": st.just(r"\d{3} #[*]"),
}
SLOTS = st.dictionaries(NAME, st.fixed_dictionaries({}, optional=SETTINGS), min_size=1, max_size=2)
DOMAIN = st.fixed_dictionaries({"slots": SLOTS}, optional={"description": NAME})


@settings(SEEDED, max_examples=30)
@given(
    DOMAIN
    | st.fixed_dictionaries({"domains": st.dictionaries(NAME, DOMAIN, min_size=1, max_size=2)})
)
@example({"slots": {"<<": {"values": {"a\x85b": []}}}, "description": "of the one domain"})
def test_a_schema_file_holds_any_schema(folder, data):
    schema = read_schema(data)
    for suffix in (".yml", ".json"):
        (path := folder / f"schema{suffix}").write_bytes(schema_as_text(schema, suffix).encode())
        assert read_schema(path).to_dict() == schema.to_dict(), suffix
