"""Faults that users of similar tools have met. Each is ruled out for every kind of pipeline."""

import json
import math
import pickle
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import pytest
import spacy
import srsly
from fastapi.testclient import TestClient
from ferries import assert_same, examples_of, found, make_records
from hypothesis import given, settings
from hypothesis import strategies as st
from spacy.tokens import Span
from typer.testing import CliRunner

import spacy_pcd
from spacy_pcd.cli import app
from spacy_pcd.cli.options import open_pipeline
from spacy_pcd.components.hints import favour_phrases
from spacy_pcd.models.lines import MARGIN, WINDOW
from spacy_pcd.models.runtime import Runtime, flatten
from spacy_pcd.serve.app import create_app
from spacy_pcd.tagging import find_components

TEXTS = [record["text"] for record in make_records(64, seed=7)]
PIECES = st.text(max_size=8) | st.sampled_from([" to Oslo ", " from ", "Le Havre", " ", "\n"])
ANY_TEXT = st.lists(PIECES, max_size=70).map("".join)
ODD_LINES = [
    {"text": "call Acme Inc.", "spans": [[5, 13, "origin"]]},
    {"text": "LHR/JFK@9am", "spans": [[0, 3, "origin"], [4, 7, "destination"]]},
    *({"text": text} for text in ("", "  ", "\n\n \n", "\u200b play \u200b jazz")),
]


def command(*arguments, input=None):
    result = CliRunner().invoke(app, list(map(str, arguments)), input, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def spans_of(records):
    keys = ("start", "end", "label", "score", "value")
    return [[tuple(span[key] for key in keys) for span in record["spans"]] for record in records]


def in_python(nlp, records):
    docs = [nlp.make_doc(record["text"]) for record in records]
    for doc, record in zip(docs, records, strict=True):
        doc._.pcd_domain = record.get("domain")
    return [
        [
            (s.start_char, s.end_char, s.label_, s._.pcd_score, s._.pcd_value)
            for s in doc.spans["pcd"]
        ]
        for doc in nlp.pipe(docs)
    ]


def on_the_command_line(nlp, records):
    with pytest.MonkeyPatch.context() as patch:  # saving it for each call would take minutes
        patch.setattr("spacy_pcd.cli.commands.open_pipeline", lambda *options: nlp)
        output = command("tag", input="\n".join(map(json.dumps, records))).stdout_bytes
    return spans_of(map(json.loads, output.splitlines()))


def through_the_server(nlp, records):
    with TestClient(create_app(nlp)) as client:
        return spans_of(client.post("/tag", json=records).raise_for_status().json())


@pytest.fixture(params=[in_python, on_the_command_line, through_the_server], scope="session")
def interface(request):
    return request.param


@pytest.fixture
def tag(nlp, interface):
    """Get (start, end, label, score, value) for each span of each text."""
    return lambda *texts: interface(nlp, [{"text": text} for text in texts])


def places(spans):
    return [span[:3] for span in spans]


def test_it_fills_the_slots(nlp):
    doc = nlp("sail from Kiel to Oslo on Friday")
    assert found(doc) == [("Kiel", "origin"), ("Oslo", "destination"), ("Friday", "day")]
    assert all(0.3 <= ent._.pcd_score <= 1 for ent in doc.ents)
    assert doc._.pcd_slots == {"origin": "Kiel", "destination": "Oslo", "day": "Friday"}
    assert list(doc.spans["pcd"]) == list(doc.ents)


def test_long_text_is_not_cut(tag):
    assert (3007, 3011, "destination") in places(*tag("well " * 600 + "fly to Oslo"))


def test_a_span_survives_a_windows_edge(tag):
    starts = ["well " * (WINDOW - MARGIN + offset) + "fly to " for offset in range(-4, 1)]
    results = tag(*(start + "Le Havre" + " well" * 60 for start in starts))
    for start, spans in zip(starts, results, strict=True):
        assert (len(start), len(start) + 8, "destination") in places(spans)


def test_one_long_text_does_not_pad_its_batch(nlp):
    def peak(texts):
        tracemalloc.start()
        list(nlp.pipe(texts))
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    long = "go to Oslo " * 500
    assert peak(["hi"] * 100 + [long]) < 2 * peak([long])


def test_the_networks_work_grows_with_the_text_and_their_batches_do_not(nlp, monkeypatch):
    def input_sizes(text):
        def run_and_note(runtime, stage, inputs):
            sizes.append(sum(math.prod(np.shape(array)) for array in flatten(inputs)))
            return run(runtime, stage, inputs)

        sizes = []
        monkeypatch.setattr(Runtime, "run", run_and_note)
        list(nlp.pipe(["hi", text]))
        return sizes

    run = Runtime.run
    short, long = input_sizes("go to Oslo " * 200), input_sizes("go to Oslo " * 600)
    assert max(long) < 1.5 * max(short) and 2 * sum(short) < sum(long) < 3.5 * sum(short)


def test_slot_order_changes_nothing(nlp, tag):
    before = tag(*TEXTS[:18])
    spacy_pcd.set_schema(nlp, ["day", "destination", "origin"])
    assert tag(*TEXTS[:18]) == before and any(before)


def test_slot_spelling_changes_nothing(nlp, tag):
    scores = set()
    for name in ("destination_port", "destinationPort", "DESTINATION_PORT"):
        spacy_pcd.set_schema(nlp, ["origin", name, "day"])
        [[span]] = tag("fly to Oslo")
        assert span[:3] == (7, 11, name)
        scores.add(span[3])
    assert len(scores) == 1


@pytest.mark.parametrize("size", [1, 4])
def test_batch_mates_change_nothing(nlp, size):
    spacy_pcd.set_schema(nlp, {"domains": {"a": ["origin", "destination"], "b": ["day"]}})

    def docs():
        for i, text in enumerate(TEXTS):
            doc = nlp.make_doc(text)
            doc._.pcd_domain = "ab"[i % 2]
            yield doc

    assert_same(nlp.pipe(docs(), batch_size=size), nlp.pipe(docs(), batch_size=64))


def test_a_text_gives_alone_what_it_gives_beside_another_domains(nlp, interface):
    spacy_pcd.set_schema(nlp, {"domains": {"a": ["origin", "destination"], "b": ["day"]}})
    records = [{"text": text, "domain": "ab"[i % 2]} for i, text in enumerate(TEXTS[:18])]
    together = interface(nlp, records)
    for i in (2, 11):
        assert places(*interface(nlp, [records[i]])) == places(together[i]) != []


def test_empty_texts_give_one_result_each(tag):
    results = tag("", "fly to Oslo", "  ", "\n\n \n")
    assert list(map(places, results)) == [[], [(7, 11, "destination")], [], []]
    assert tag("") == [[]]


def test_empty_texts_give_an_empty_frame(nlp):
    assert [nlp(text)._.pcd_slots for text in ("", "  ", "\n\n \n")] == [{}, {}, {}]


def test_training_takes_empty_texts_and_keeps_spans_off_token_edges(nlp):
    examples = examples_of(nlp, ODD_LINES)
    for pipe in find_components(nlp):
        assert [len(line.spans) for line in pipe.gold_lines(examples)] == [1, 2, 0, 0, 0, 0]
        # With no optimizer, the weights stay as they are.
        losses = [pipe.update(some)[pipe.name] for some in (examples, examples[2:5])]
        pipe.network.zero_grad()
        assert all(map(math.isfinite, losses)) and losses[0] > 0


def test_fit_and_distill_take_such_lines_and_count_them(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("spacy_pcd.general.fitting.count_steps", lambda n_lines: 2)
    monkeypatch.setattr("spacy_pcd.training.distillation.count_steps", lambda n_lines: 2)
    monkeypatch.setattr("spacy_pcd.components.base.SlotPipe.export", lambda pipe: None)  # is slow
    srsly.write_jsonl("a.jsonl", ODD_LINES + make_records(7, seed=0))
    srsly.write_jsonl("texts.jsonl", ODD_LINES + make_records(30, seed=0))
    for line in (
        "fit a.jsonl --output teacher",
        "distill --model teacher --input texts.jsonl --examples a.jsonl --output student",
    ):
        summary = command(*line.split()).stderr
        assert "Lines: 13. Spans: 15." in summary and "which training widens: 2" in summary
        for _, pipe in spacy.load(line.split()[-1]).pipeline:
            assert all(weights.isfinite().all() for weights in pipe.network.parameters())


def test_offsets_count_code_points(tag):
    starts = {"\u200b fly \u200b to Turin": 11, "🍕🍕 go to Turin": 9, "go  to\n Turin": 8}
    for spans, start in zip(tag(*starts), starts.values(), strict=True):
        assert (start, start + 5, "destination") in places(spans)


@pytest.fixture(scope="module")
def by_character():
    return spacy.blank("zh").tokenizer


def test_a_span_needs_no_spaces_around_it(nlp, tag, by_character, monkeypatch):
    """These models have learned no Chinese, so only the pattern is heard on where a span is."""

    def pattern_alone(line, **options):
        line.emissions[:] = [5, 0, 0]  # O, B, I
        favour_phrases(line, **options)

    monkeypatch.setattr("spacy_pcd.components.entity.favour_phrases", pattern_alone)
    monkeypatch.setattr(by_character, "vocab", nlp.vocab)
    monkeypatch.setattr(nlp, "tokenizer", by_character)
    monkeypatch.setattr("spacy_pcd.components.hints.PHRASE_BONUS", 10.0)
    spacy_pcd.set_schema(nlp, {"slots": {"destination": {"pattern": "成都|Taylor Swift"}}})
    assert list(map(places, tag("订明天去成都的票", "播放 Taylor  Swift 的歌"))) == [
        [(4, 6, "destination")],
        [(3, 16, "destination")],
    ]


def test_a_slot_is_given_where_a_rulers_entity_overlaps_it(nlp, tag):
    nlp.add_pipe("entity_ruler", first=True).add_patterns([{"label": "GPE", "pattern": "Havre"}])
    try:
        assert found(nlp("fly to Le Havre")) == [("Havre", "GPE")]
        assert places(*tag("fly to Le Havre")) == [(7, 15, "destination")]
    finally:
        nlp.remove_pipe("entity_ruler")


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


def test_the_servers_clients_agree(nlp):
    with TestClient(create_app(nlp)) as client, ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda t: client.post("/tag", json={"text": t}).json(), TEXTS[:18]))
    alone = in_python(nlp, [{"text": text} for text in TEXTS[:18]])
    assert list(map(places, spans_of(answers))) == list(map(places, alone))


def test_pickling_changes_nothing(nlp):
    assert_same(pickle.loads(pickle.dumps(nlp)).pipe(TEXTS), nlp.pipe(TEXTS), tolerance=0)


@pytest.fixture(scope="session")
def moved(paper, general, fitted, student, tmp_path_factory):
    """The folder of each pipeline, which is not where it was saved."""
    folders = {}
    for nlp in (paper, general, fitted, student):
        nlp.to_disk(first := tmp_path_factory.mktemp("moved") / "first")
        folders[nlp] = first.rename(first.with_name("second"))
    return folders


def test_a_moved_pipeline_loads_offline_and_gives_the_same_for_any_text(nlp, moved, monkeypatch):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    monkeypatch.setitem(sys.modules, "spacy_pcd.models.export", None)
    loaded = open_pipeline(None, None, str(moved[nlp]), None)  # as for `--model`
    assert_same(loaded.pipe(TEXTS), nlp.pipe(TEXTS), tolerance=0)

    @settings(max_examples=25, derandomize=True, deadline=None, database=None)
    @given(ANY_TEXT)
    def check(text):
        assert in_python(loaded, [{"text": text}]) == in_python(nlp, [{"text": text}])

    check()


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


@pytest.mark.parametrize("interface", [on_the_command_line, through_the_server])
def test_a_stream_needs_no_memory_zone_of_the_users(nlp, interface, monkeypatch):
    monkeypatch.setattr("spacy_pcd.tagging.MAX_STRINGS", 0)
    nlp("fly to Oslo")
    strings = len(nlp.vocab.strings)
    assert any(interface(nlp, [{"text": f"stream{i} says: fly to Oslo"} for i in range(10)]))
    assert len(nlp.vocab.strings) == strings


def test_one_value_fills_one_role(tag):
    assert places(*tag("go to Porto")) == [(6, 11, "destination")]


def test_a_listed_synonym_is_found(nlp, tag):
    destination = {"values": {"Oslo": ["Christiania"], "Turin": []}}
    spacy_pcd.set_schema(nlp, {"slots": {"origin": {}, "destination": destination, "day": {}}})
    assert [(s[2], s[4]) for s in tag("go to Christiania")[0]] == [("destination", "Oslo")]


def test_small_talk_fills_no_slot(tag):
    assert tag("hey", "thanks a lot", "never mind") == [[], [], []]


@settings(max_examples=8, derandomize=True, deadline=None, database=None)
@given(st.lists(ANY_TEXT, min_size=4, max_size=6))
def test_any_text_gives_sound_spans(any_pipeline, interface, texts):
    results = interface(any_pipeline, [{"text": text} for text in texts])
    for text, spans in zip(texts, results, strict=True):
        assert all(text[s[0] : s[1]] == s[4] == s[4].strip() != "" for s in spans)
        assert all(a[1] <= b[0] for a, b in pairwise(spans))


WORKERS = """
import multiprocessing, sys, spacy, torch
if __name__ == "__main__":
    multiprocessing.set_start_method(sys.argv[1])
    torch.set_num_threads(2)
    texts = ["sail from Kiel to Oslo on Friday", "", "go to Bari"] * 20
    for nlp in map(spacy.load, sys.argv[2:]):
        torch.ones(2**20).exp()
        results = [
            [(doc._.pcd_slots, [e.label_ for e in doc.ents]) for doc in docs]
            for docs in (nlp.pipe(texts), nlp.pipe(texts, n_process=2, batch_size=30))
        ]
        assert results[0] == results[1] and results[0][2][0] == {"destination": "Bari"}
"""


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_workers_do_not_hang(general, moved, tmp_path, method):
    # Spawning is slow, and asks no more of the other pipelines than that they can be pickled.
    folders = moved.values() if method == "fork" else [moved[general]]
    (script := tmp_path / "run.py").write_text(WORKERS)
    assert subprocess.run([sys.executable, script, method, *folders], timeout=180).returncode == 0
