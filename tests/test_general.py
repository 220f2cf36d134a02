import pytest
import spacy
from ferries import SCHEMA, assert_same, examples_of, found, make_records, scored, tag
from spacy.pipeline.functions import merge_entities

import spacy_pcd

TWO_DOMAINS = {
    "domains": {
        "ferry_trip": {"description": "book a ferry", "slots": SCHEMA},
        "pizza_order": {"description": "order a pizza", "slots": ["topping", "size"]},
    }
}
PIZZAS = make_records(
    60,
    0,
    ["a {size} pizza with {topping}", "can I get {topping} on a {size} one", "add {topping}"],
    "pizza_order",
    {"size": ["large", "small", "medium"], "topping": ["ham", "olives", "onions", "mushrooms"]},
)


def test_slot_spelling_changes_nothing(with_schema):
    names = ["party_size", "partySize", "PARTY_SIZE"]
    results = [scored(with_schema([name, "time"])("table for four")) for name in names]
    assert results == [[(10, 14, name, results[0][0][3])] for name in names]


def test_it_joins_a_pipeline_with_any_tokenizer():
    nlp = spacy.blank("en")
    nlp.tokenizer = lambda text: spacy.tokens.Doc(nlp.vocab, words=text.split())
    nlp.add_pipe("entity_ruler").add_patterns([{"label": "ORDER", "pattern": "AB12"}])
    nlp.add_pipe("ner").initialize(lambda: examples_of(nlp, make_records(9, 0)))
    assert spacy_pcd.load(["destination"], nlp=nlp) is nlp
    assert nlp.pipe_names == ["entity_ruler", "pcd_entity", "pcd_type", "ner"]
    assert {("AB12", "ORDER"), ("Bern", "destination")} <= set(found(nlp("send AB12 to Bern")))
    with pytest.raises(ValueError, match="set_schema"):
        spacy_pcd.load(["day"], nlp=nlp)


def test_with_no_network_the_error_says_what_to_fetch(monkeypatch, tmp_path):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    nlp = spacy.blank("en")
    with pytest.raises(OSError, match="hf download sentence-transformers/all-MiniLM-L6-v2"):
        spacy_pcd.load(SCHEMA, nlp=nlp)
    assert nlp.pipe_names == []


def test_the_domain_is_chosen(with_schema):
    nlp = with_schema(TWO_DOMAINS)
    doc = nlp("a large one with olives")
    assert (doc._.pcd_domain, doc._.pcd_slots) == (
        "pizza_order",
        {"size": "large", "topping": "olives"},
    )
    assert doc._.pcd_domain_scores["pizza_order"] > 0.5 > doc._.pcd_domain_scores["ferry_trip"]
    assert nlp("I need a ferry to Oslo")._.pcd_domain == "ferry_trip"
    doc = nlp("reset my email password on Friday")
    assert (doc._.pcd_domain, doc.ents) == (None, ())
    assert tag(nlp, "Leeds", requested=["origin"])._.pcd_domain == "ferry_trip"


@pytest.mark.parametrize("slot", ["origin", "destination"])
def test_a_bare_answer_fills_the_requested_slot(general, slot):
    assert found(tag(general, "Leeds", requested=[slot])) == [("Leeds", slot)]
    assert found(tag(general, "actually, make it Friday", requested=[slot])) == [("Friday", "day")]


def test_an_unknown_requested_slot_is_refused(general):
    with pytest.raises(ValueError, match="requested slots"):
        tag(general, "Leeds", requested=["port"])


def test_fitting_learns_and_estimates(fitted):
    assert fitted.evaluate(examples_of(fitted, make_records(90, seed=5)))["ents_f"] > 0.95
    assert fitted.meta["pcd_estimate"]["lines"] == 8 and fitted.meta["pcd_estimate"]["f1"] > 0.8


def test_fitting_is_repeatable_and_keeps_other_domains(with_schema):
    lines = make_records(20, 0, domain="ferry_trip")
    first, second = (spacy_pcd.fit(TWO_DOMAINS, lines, seed=3, progress=False) for _ in range(2))
    texts = [line["text"] for line in lines + PIZZAS]
    assert_same(first.pipe(texts), second.pipe(texts), tolerance=0)
    before, after = (
        nlp.evaluate(examples_of(nlp, PIZZAS))["ents_f"]
        for nlp in (with_schema(TWO_DOMAINS), first)
    )
    assert before > 0.7 and after > before - 0.03
    assert first("a large pizza with olives")._.pcd_domain == "pizza_order"


@pytest.mark.parametrize(
    ("examples", "message"),
    [
        ([], "nothing to learn"),
        ([{"text": "hello"}], "nothing to learn"),
        ([{"text": "to Oslo", "spans": [[3, 7, "port"]]}], "example 1: The label 'port'"),
        ([{"text": "to Oslo", "spans": [[3, 9, "day"]]}], "example 1: the span 3 to 9"),
        ([{"text": "to Oslo", "spans": [[3, 6, "day"]]}] * 5, "inside a word"),
    ],
)
def test_fitting_refuses_what_it_cannot_learn_from(examples, message):
    with pytest.raises(ValueError, match=message):
        spacy_pcd.fit(SCHEMA, examples)


def test_fitting_refuses_values_that_the_schema_rules_out():
    with pytest.raises(ValueError, match="example 1 .'Oslo'.: the closed list or the pattern"):
        spacy_pcd.fit(
            {"slots": {"a": {"pattern": "[0-9]+"}}}, [{"text": "Oslo", "spans": [[0, 4, "a"]]}]
        )


def test_initializing_again_keeps_the_general_model():
    nlp = spacy_pcd.load(SCHEMA)
    nlp.initialize()
    assert found(nlp("fly to Oslo")) == [("Oslo", "destination")]


def test_merged_tokens_leave_the_frame_right(general):
    doc = general("sail from New York to San Remo on Friday")
    frame = doc._.pcd_slots
    assert merge_entities(doc)._.pcd_slots == frame and frame["destination"] == "San Remo"


def test_a_chosen_domain_is_chosen_again(with_schema):
    doc = with_schema(TWO_DOMAINS)("I need a ferry to Oslo")
    doc = with_schema({"domains": {"boats": SCHEMA, "pizza": ["size"]}})(doc)
    assert (doc._.pcd_domain, found(doc)) == ("boats", [("Oslo", "destination")])
    doc = with_schema(["destination"])(doc)
    assert doc._.pcd_domain is doc._.pcd_domain_scores is None


def test_a_long_closed_value_survives_a_windows_edge(with_schema):
    nlp = with_schema({"slots": {"serial number": {"pattern": r"\d{2}(-\d{2}){6}"}}})
    doc = nlp("well " * 33 + "my serial number is 12-34-56-78-90-12-34 thanks " + "ok " * 20)
    assert found(doc) == [("12-34-56-78-90-12-34", "serial number")]


def test_a_student_does_not_choose_among_domains_it_never_saw(with_schema, monkeypatch):
    monkeypatch.setattr("spacy_pcd.training.distillation.count_steps", lambda n_lines: 60)
    texts = make_records(200, 0, domain="ferry_trip")
    student = spacy_pcd.distill(with_schema(TWO_DOMAINS), texts, progress=False)
    assert [ent.text for ent in student("fly to Oslo").ents] == ["Oslo"]


def test_a_student_agrees_with_its_teacher(student):
    report = student.meta["pcd_distillation"]
    assert report["agreement_f1"] > 0.9 and report["held_out_texts"] > 10
    assert sum(p.numel() for _, pipe in student.pipeline for p in pipe.network.parameters()) < 2e6


def test_distilling_refuses_too_few_texts(general):
    with pytest.raises(ValueError, match="too few"):
        spacy_pcd.distill(general, ["go to Oslo"] * 100)


def test_fit_leaves_no_more_frozen_than_load(fitted, general):
    ours, theirs = (nlp.get_pipe("pcd_entity").network.parameters() for nlp in (fitted, general))
    assert [p.requires_grad for p in ours] == [p.requires_grad for p in theirs]
