"""Faults that users of similar tools have met. Each is ruled out for every kind of pipeline."""

import pickle
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import pytest
import spacy
from ferries import assert_same, examples_of, found, make_records, scored
from hypothesis import given, settings
from hypothesis import strategies as st
from spacy.tokens import Span

import spacy_pcd
from spacy_pcd.models.lines import MARGIN, WINDOW
from spacy_pcd.tagging import find_components

TEXTS = [record["text"] for record in make_records(64, seed=7)]


def test_it_fills_the_slots(nlp):
    doc = nlp("sail from Kiel to Oslo on Friday")
    assert found(doc) == [("Kiel", "origin"), ("Oslo", "destination"), ("Friday", "day")]
    assert all(0.3 <= ent._.pcd_score <= 1 for ent in doc.ents)
    assert doc._.pcd_slots == {"origin": "Kiel", "destination": "Oslo", "day": "Friday"}
    assert list(doc.spans["pcd"]) == list(doc.ents)


def test_long_text_is_not_cut(nlp):
    assert (3007, 3011, "destination") in [
        s[:3] for s in scored(nlp("well " * 600 + "fly to Oslo"))
    ]


@pytest.mark.parametrize("offset", range(-4, 1))
def test_a_span_survives_a_windows_edge(nlp, offset):
    text = "well " * (WINDOW - MARGIN + offset) + "fly to Le Havre" + " well" * 60
    assert ("Le Havre", "destination") in found(nlp(text))


def test_one_long_text_does_not_pad_its_batch(nlp):
    def peak(texts):
        tracemalloc.start()
        list(nlp.pipe(texts))
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    long = "go to Oslo " * 500
    assert peak(["hi"] * 100 + [long]) < 2 * peak([long])


def test_slot_order_changes_nothing(nlp):
    before = list(nlp.pipe(TEXTS))
    spacy_pcd.set_schema(nlp, ["day", "destination", "origin"])
    assert_same(nlp.pipe(TEXTS), before, tolerance=0)


@pytest.mark.parametrize("size", [1, 4])
def test_batch_mates_change_nothing(nlp, size):
    spacy_pcd.set_schema(nlp, {"domains": {"a": ["origin", "destination"], "b": ["day"]}})

    def docs():
        for i, text in enumerate(TEXTS):
            doc = nlp.make_doc(text)
            doc._.pcd_domain = "ab"[i % 2]
            yield doc

    assert_same(nlp.pipe(docs(), batch_size=size), nlp.pipe(docs(), batch_size=64))


def test_empty_texts_give_one_result_each(nlp):
    texts = ["fly to Oslo", "", "  ", "\n\n \n"]
    docs = list(nlp.pipe(texts))
    assert [doc.text for doc in docs] == texts
    assert [found(doc) for doc in docs] == [[("Oslo", "destination")], [], [], []]
    assert [nlp(text)._.pcd_slots for text in texts[1:]] == [{}, {}, {}]


@pytest.mark.parametrize(
    ("text", "start"),
    [("\u200b fly \u200b to Turin", 11), ("🍕🍕 go to Turin", 9), ("go  to\n Turin", 8)],
)
def test_offsets_count_code_points(nlp, text, start):
    assert (start, start + 5, "destination") in [span[:3] for span in scored(nlp(text))]


def test_earlier_entities_survive(nlp):
    doc = nlp.make_doc("sail from Kiel to Le Havre on Friday")
    doc.ents = [Span(doc, 0, 1, "VERB"), Span(doc, 5, 6, "GPE")]
    doc = nlp(doc)
    assert found(doc) == [("sail", "VERB"), ("Kiel", "origin"), ("Havre", "GPE"), ("Friday", "day")]
    assert doc._.pcd_slots["destination"] == "Le Havre"
    assert doc.ents[0]._.pcd_score is None


def test_tagging_twice_changes_nothing(nlp):
    assert_same((nlp(nlp(text)) for text in TEXTS[:9]), nlp.pipe(TEXTS[:9]))


def test_threads_agree(nlp):
    with ThreadPoolExecutor(4) as pool:
        assert_same(pool.map(nlp, TEXTS), map(nlp, TEXTS), tolerance=0)


def test_pickling_changes_nothing(nlp):
    assert_same(pickle.loads(pickle.dumps(nlp)).pipe(TEXTS), nlp.pipe(TEXTS), tolerance=0)


def test_a_moved_pipeline_loads_offline(nlp, tmp_path, monkeypatch):
    nlp.to_disk(tmp_path / "first")
    (tmp_path / "first").rename(tmp_path / "second")
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    monkeypatch.setitem(sys.modules, "spacy_pcd.models.export", None)
    assert_same(spacy.load(tmp_path / "second").pipe(TEXTS), nlp.pipe(TEXTS), tolerance=0)


def test_quantising_keeps_the_score(nlp):
    examples = examples_of(nlp, make_records(300, seed=8))
    networks = [pipe.network for pipe in find_components(nlp)]
    runtimes = [network.runtime for network in networks]
    assert all(runtimes)
    quantised = nlp.evaluate(examples)["ents_f"]
    for network in networks:
        network.use_runtime(None)
    exact = nlp.evaluate(examples)["ents_f"]
    for network, runtime in zip(networks, runtimes, strict=True):
        network.use_runtime(runtime)
    assert exact > 0.8 and abs(exact - quantised) <= 0.005


def test_a_stream_leaves_nothing_behind(nlp):
    nlp("fly to Oslo")
    strings = len(nlp.vocab.strings)
    for batch in range(3):
        with nlp.memory_zone():
            docs = list(nlp.pipe(f"x{batch}y{i} says: fly to Oslo" for i in range(30)))
            assert any(("Oslo", "destination") in found(doc) for doc in docs)
    assert len(nlp.vocab.strings) == strings
    assert not find_components(nlp)[0].found


def test_one_value_fills_one_role(nlp):
    assert found(nlp("go to Porto")) == [("Porto", "destination")]


def test_small_talk_fills_no_slot(nlp):
    assert [found(doc) for doc in nlp.pipe(["hey", "thanks a lot", "never mind"])] == [[], [], []]


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(st.lists(st.text(max_size=8) | st.sampled_from(["to", "Oslo", "from", "\n"]), max_size=70))
def test_any_text_gives_sound_spans(any_pipeline, words):
    text = " ".join(words)
    ents = any_pipeline(text).ents
    assert all(text[e.start_char : e.end_char] == e.text == e.text.strip() != "" for e in ents)
    assert all(a.end_char <= b.start_char for a, b in pairwise(ents))


WORKERS = """
import multiprocessing, sys, spacy, torch
if __name__ == "__main__":
    multiprocessing.set_start_method(sys.argv[2])
    torch.set_num_threads(2)
    nlp = spacy.load(sys.argv[1])
    torch.ones(2**20).exp()
    texts = ["sail from Kiel to Oslo on Friday", "", "go to Bari"] * 20
    results = [
        [(doc._.pcd_slots, [e.label_ for e in doc.ents]) for doc in docs]
        for docs in (nlp.pipe(texts), nlp.pipe(texts, n_process=2, batch_size=30))
    ]
    assert results[0] == results[1] and results[0][2][0] == {"destination": "Bari"}
"""


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_workers_do_not_hang(general, tmp_path, method):
    general.to_disk(tmp_path / "model")
    (tmp_path / "run.py").write_text(WORKERS)
    command = [sys.executable, tmp_path / "run.py", tmp_path / "model", method]
    assert subprocess.run(command, timeout=180).returncode == 0
