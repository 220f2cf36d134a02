"""At each limit the input is taken, and past it refused."""

import json
import zipfile
import zlib

import pytest
import spacy

from spacy_pcd.formats import dialogflow, docbin, schemas
from spacy_pcd.formats.dataset import Dataset
from spacy_pcd.formats.files import MAX_DEPTH
from spacy_pcd.formats.records import MAX_MARKS_IN_A_ROW, parse_record
from spacy_pcd.formats.schemas import read_schema


def test_text_length():
    nlp = spacy.blank("en")
    nlp.max_length = 5
    assert docbin.plain_doc(nlp, parse_record({"text": "go on"}, "line 3")).text == "go on"
    with pytest.raises(ValueError, match="line 3: over the limit of 5 characters"):
        docbin.plain_doc(nlp, parse_record({"text": "go on!"}, "line 3"))


@pytest.mark.parametrize("mark", "=_🍕")
def test_marks_in_a_row(mark):
    text = "hi" + mark * MAX_MARKS_IN_A_ROW
    assert Dataset([{"text": f"{text} {text}"}]).records
    with pytest.raises(ValueError, match="example 1: over 1,000 .* from character 2"):
        Dataset([{"text": text + mark}])


def test_values(monkeypatch):
    monkeypatch.setattr(schemas, "MAX_VALUES", 4)
    slots = {"a": {"values": {"x": ["y", "z"]}}, "b": {"examples": ["x"]}}
    read_schema({"slots": slots})
    with pytest.raises(ValueError, match="5 values, synonyms and examples. The limit is 4"):
        read_schema({"slots": {**slots, "c": {"values": ["x"]}}})


def test_a_derived_schema_has_the_same_limits(monkeypatch):
    monkeypatch.setattr(schemas, "MAX_SLOTS", 1)
    with pytest.raises(ValueError, match="2 slots. The limit is 1"):
        read_schema(Dataset([{"text": "a b", "spans": [[0, 1, "x"], [2, 3, "y"]]}]).schema)


@pytest.mark.parametrize("name", ["a.json", "a.jsonl", "a.yml"])
def test_nesting(tmp_path, name):
    def read(depth):
        lists = "[" * (depth - 1) + "]" * (depth - 1)
        (tmp_path / name).write_text(f'{{"nlu": [], "more": {lists}}}')
        return Dataset(tmp_path / name)

    read(MAX_DEPTH)
    with pytest.raises(ValueError, match=f"{name}.*nested more than 100 levels"):
        read(MAX_DEPTH + 1)
    with pytest.raises(ValueError, match=f"{name}.*nest"):  # where the parser gives up first
        read(100_000)


def test_aliases(tmp_path):
    def read(levels):
        lines = [f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 9}]" for i in range(levels)]
        (tmp_path / "a.yml").write_text("\n".join(["nlu: []", "a0: &a0 hello", *lines]))
        return Dataset(tmp_path / "a.yml")

    read(4)
    with pytest.raises(ValueError, match="a.yml: line 8: aliases repeat more than 10,000,000"):
        read(7)


def test_an_archives_size(tmp_path, monkeypatch):
    agent = json.dumps({"language": "en"}).ljust(2**20)
    with zipfile.ZipFile(path := tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("agent.json", agent)
    monkeypatch.setattr(dialogflow, "MAX_UNPACKED_BYTES", len(agent))
    Dataset(path)
    monkeypatch.setattr(dialogflow, "MAX_UNPACKED_BYTES", len(agent) - 1)
    with pytest.raises(ValueError, match="a.zip: over .* when unpacked"):
        Dataset(path)


def test_a_docbins_size(tmp_path, monkeypatch):
    data = docbin.write_docbin(Dataset([{"text": f"line {i}"} for i in range(900)]).records, "en")
    (path := tmp_path / "a.spacy").write_bytes(data)
    monkeypatch.setattr(docbin, "MAX_DOCBIN_BYTES", size := len(zlib.decompress(data)))
    assert len(Dataset(path).records) == 900
    monkeypatch.setattr(docbin, "MAX_DOCBIN_BYTES", size - 1)
    with pytest.raises(ValueError, match="a.spacy: over .* when unpacked"):
        Dataset(path)
