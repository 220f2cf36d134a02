import json
import os

import pyarrow.parquet
import pytest
import ray
import spacy
import srsly
from ferries import make_records

import spacy_pcd
from spacy_pcd import cluster
from spacy_pcd.formats.texts import read_texts
from spacy_pcd.tagging import tag_records


@pytest.fixture(scope="module", autouse=True)
def local_ray():
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    ray.init("local", num_cpus=3, include_dashboard=False, object_store_memory=2**28)
    yield
    ray.shutdown()


def essence(records):
    return [(r["id"], [(s["start"], s["label"], s["value"]) for s in r["spans"]]) for r in records]


@pytest.fixture
def lines(tmp_path):
    records = [{"id": i, "text": r["text"]} for i, r in enumerate(make_records(3000, seed=3))]
    srsly.write_jsonl(tmp_path / "in.jsonl", records)
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), tmp_path / "in.parquet")
    return tmp_path / "in.jsonl"


def test_parquet_gives_the_results_of_one_process(saved, lines):
    nlp = spacy.load(saved)
    tagged = cluster.tag_files(lines.with_suffix(".parquet"), nlp, workers=1)
    assert essence(tagged) == essence(tag_records(nlp, read_texts(lines)))


def test_a_line_separator_in_a_text_and_a_type_of_ones_own(with_schema, tmp_path):
    spacy_pcd.value_types.register("initials", func=lambda text, context: text[:2].upper())
    nlp = with_schema({"slots": {"destination": {"description": "city", "type": "initials"}}})
    line = json.dumps({"id": 1, "text": "hello\u2028fly to Oslo"}, ensure_ascii=False)
    (tmp_path / "in.jsonl").write_text(f"{line}\r\n\r\n", "utf-8-sig")
    tagged = cluster.tag_files(tmp_path / "in.jsonl", nlp, workers=1)
    assert essence(tagged) == [(1, [(13, "destination", "OS")])]


@pytest.mark.parametrize(
    ("line", "fault"), [("{oops", "not JSON"), ('{"txt": "a"}', "expected an object")]
)
def test_a_bad_line_is_named(general, tmp_path, line, fault):
    (tmp_path / "in.jsonl").write_text(f'{{"text": "a"}}\n{line}\n')
    with pytest.raises(ValueError, match=rf"^\S*in.jsonl, line 2: {fault}"):
        list(cluster.tag_files(tmp_path / "in.jsonl", general, workers=1))


def test_a_killed_worker_loses_and_doubles_nothing(saved, lines, tmp_path):
    nlp = spacy.load(saved)
    expected = essence(tag_records(nlp, read_texts(lines)))
    tokenizer, grave, seen = nlp.tokenizer, tmp_path / "died", []

    def dying_tokenizer(text):
        seen.append(text)
        if len(seen) == 1500 and not grave.exists():
            grave.touch()
            os.kill(os.getpid(), 9)
        return tokenizer(text)

    nlp.tokenizer = dying_tokenizer
    assert essence(cluster.tag_files(lines, nlp, workers=1)) == expected
    assert grave.exists()
