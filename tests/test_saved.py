"""An earlier release's pipeline opens, a newer or damaged one is refused, and no file runs code."""

import pickle
import shutil
import zlib
from pathlib import Path

import numpy as np
import pytest
import spacy
import srsly
from spacy.tokens import DocBin
from typer.testing import CliRunner

from spacy_pcd.cli import app
from spacy_pcd.formats.dataset import Dataset
from spacy_pcd.formats.schemas import read_schema
from spacy_pcd.formats.texts import read_texts
from spacy_pcd.tagging import tag_records

STORED = Path(__file__).parent / "stored" / "format-1"


def test_a_pipeline_of_format_1_gives_the_results_that_it_gave():
    """Never regenerate `stored/format-1`: it stands for the pipelines that users have saved.

    If this fails, mend the code. A new format gets a folder of its own beside it.
    """
    expected = list(srsly.read_jsonl(STORED / "expected.jsonl"))
    for span in (span for record in expected for span in record["spans"]):
        span["score"] = pytest.approx(span["score"], abs=1e-3)
    nlp = spacy.load(STORED / "pipeline")
    assert list(tag_records(nlp, read_texts(STORED / "expected.jsonl"), frames=True)) == expected


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(STORED / "pipeline", tmp_path / "mine")


def test_a_newer_format_is_refused_before_its_weights_are_read(folder):
    nlp = spacy.load(folder)
    nlp.get_pipe("pcd_type").cfg["format"] = 2
    nlp.to_disk(folder)
    (folder / "pcd_type" / "model").write_bytes(b"another layout")
    with pytest.raises(ValueError, match="mine.pcd_type was saved by a newer spacy-pcd"):
        spacy.load(folder)
    parts = srsly.msgpack_loads(nlp.get_pipe("pcd_type").to_bytes()) | {"model": b"another layout"}
    with pytest.raises(ValueError, match="'pcd_type' was saved by a newer spacy-pcd"):
        nlp.get_pipe("pcd_type").from_bytes(srsly.msgpack_dumps(parts))


DAMAGE = {
    "missing": lambda path: path.unlink(),
    "empty": lambda path: path.write_bytes(b""),
    "cut short": lambda path: path.write_bytes(path.read_bytes()[:-40]),
    "the other's": lambda path: shutil.copy(path.parents[1] / "pcd_type" / "model", path),
}


@pytest.fixture(scope="module")
def finder():
    """A component to load into, which is quicker than opening a whole pipeline."""
    return spacy.load(STORED / "pipeline").get_pipe("pcd_entity")


@pytest.mark.parametrize("name", ["cfg", "model"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_component_is_named(folder, finder, name, damage):
    DAMAGE[damage](folder / "pcd_entity" / name)
    with pytest.raises(ValueError, match="mine.pcd_entity is damaged"):
        finder.from_disk(folder / "pcd_entity", exclude=["vocab"])


def test_one_changed_bit_among_the_weights_is_noticed(folder):
    spacy.load(folder).to_disk(folder)
    data = bytearray((path := folder / "pcd_type" / "model").read_bytes())
    data[len(data) // 4] ^= 1
    path.write_bytes(data)
    with pytest.raises(ValueError, match="mine.pcd_type is damaged.*`model` has changed"):
        spacy.load(folder)


@pytest.mark.parametrize("name", ["config.cfg", "meta.json", "tokenizer", "vocab/vectors"])
def test_the_command_line_names_a_pipeline_whose_other_files_are_damaged(folder, name):
    (folder / name).write_bytes((folder / name).read_bytes()[:50])
    result = CliRunner().invoke(app, ["tag", "hi", "--model", str(folder)], catch_exceptions=False)
    [line] = result.stderr.splitlines()
    assert result.exit_code == 1 and line.startswith(f"Error: {folder} cannot be opened: ")


class Trap:
    """Makes a file if it is unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize("place", ["model", "weights", "vectors"])
def test_a_pickle_in_a_pipeline_is_not_run(folder, tmp_path, place):
    trap, model = Trap(tmp_path / "ran"), folder / "pcd_entity" / "model"
    if place == "vectors":
        with (folder / "vocab" / "vectors").open("wb") as file:
            np.save(file, np.array([trap]))
    elif place == "weights":  # where thinc would call torch.load
        shim = srsly.msgpack_dumps({"config": {}, "state": pickle.dumps(trap)})
        srsly.write_msgpack(model, srsly.read_msgpack(model) | {"shims": [[shim]]})
    else:
        model.write_bytes(pickle.dumps(trap))
    with pytest.raises(ValueError):
        spacy.load(folder)
    assert not trap.path.exists()


def test_a_pickle_in_a_docbin_is_not_run(tmp_path):
    trap = Trap(tmp_path / "ran")
    # msgpack-numpy would unpickle an array of objects.
    array = {b"nd": True, b"kind": b"O", b"type": "|O", b"shape": [1], b"data": pickle.dumps(trap)}
    docs = DocBin(store_user_data=True, docs=[spacy.blank("en")("hi")])
    docs.user_data = [srsly.msgpack_dumps({"key": array})]
    for data in (docs.to_bytes(), zlib.compress(pickle.dumps(trap))):
        (tmp_path / "a.spacy").write_bytes(data)
        with pytest.raises(ValueError, match="a.spacy"):
            Dataset(tmp_path / "a.spacy")
    assert not trap.path.exists()


def test_a_yaml_tag_calls_nothing(tmp_path):
    (path := tmp_path / "a.yml").write_text(
        f"slots: !!python/object/apply:os.mkdir ['{tmp_path / 'ran'}']"
    )
    assert list(read_schema(path).all_slots.index) == [str(tmp_path / "ran")]
    assert not (tmp_path / "ran").exists()
