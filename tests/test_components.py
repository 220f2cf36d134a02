import math
from importlib.metadata import distribution

import pytest
import spacy
import srsly
from ferries import DAYS, PORTS, SCHEMA, assert_same, examples_of, found, make_records, tag, train
from seqeval.metrics import f1_score
from spacy.tokens import Doc
from spacy.training import Example

import spacy_pcd
from spacy_pcd.components.scoring import score_slots


def blank(lang="en", order=("pcd_entity", "pcd_type")):
    nlp = spacy.blank(lang)
    for name in order:
        nlp.add_pipe(name)
    return nlp


def test_every_entry_point_loads():
    points = distribution("spacy-pcd").entry_points
    assert {"pcd_entity", "pcd_type", "spacy-pcd"} <= points.names
    assert all(callable(point.load()) for point in points)


def test_an_untrained_component_says_so():
    with pytest.raises(ValueError, match="untrained"):
        blank()("go to Oslo")


def test_the_wrong_order_is_refused():
    with pytest.raises(ValueError, match="must come after"):
        train(blank(order=("pcd_type", "pcd_entity")), make_records(9, 0), updates=1)


def test_plain_examples_give_the_slots():
    nlp = blank()
    example = Example.from_dict(nlp.make_doc("go to Oslo"), {"entities": [(6, 10, "port")]})
    optimizer = nlp.initialize(lambda: [example])
    for _ in range(40):
        nlp.update([example], sgd=optimizer)
    assert nlp.get_pipe("pcd_type").labels == ("port",)
    assert found(nlp("go to Oslo")) == [("Oslo", "port")]


def test_empty_texts_give_a_finite_loss():
    nlp = train(blank(), make_records(9, 0), updates=1)
    empty = [{"text": text} for text in ("", "  ", "\n\n \n")]
    for records in (empty, empty + make_records(1, 0)):
        losses = nlp.update(examples_of(nlp, records))
        assert set(losses) == {"pcd_entity", "pcd_type"}
        assert all(map(math.isfinite, losses.values()))


def test_spans_off_token_edges_are_kept_and_counted(caplog):
    records = [
        {"text": "call Acme Inc.", "spans": [[5, 13, "company"]]},
        {"text": "LHR/JFK@9am", "spans": [[0, 3, "origin"], [4, 7, "destination"]]},
    ]
    nlp = train(blank(), records, updates=1)
    lines = nlp.get_pipe("pcd_entity").gold_lines(examples_of(nlp, records))
    values = [line.words[start:end] for line in lines for start, end, _ in line.spans]
    assert values[:2] == [["Acme", "Inc."], ["LHR"]] and values[2][0].startswith("JFK")
    assert "of 3 gold spans start or end inside a token" in caplog.text


def test_chinese_needs_no_spaces():
    values = {"city": ["成都", "北京", "上海", "西安"], "day": ["明天", "后天"]}
    records = make_records(40, 0, ["订{day}去{city}的票", "去{city}"], values=values)
    doc = train(blank("zh"), records, updates=40)("订明天去成都的票")
    assert [(e.start_char, e.end_char, e.label_) for e in doc.ents] == [
        (1, 3, "day"),
        (4, 6, "city"),
    ]


def test_a_rulers_spans_are_typed(saved):
    nlp = spacy.load(saved, disable=["pcd_entity"])
    ruler = nlp.add_pipe("span_ruler", before="pcd_type", config={"spans_key": "pcd"})
    ruler.add_patterns([{"label": "PORT", "pattern": "Oslo"}])
    assert found(nlp("sail from Oslo to Kiel")) == [("Oslo", "origin")]
    doc = nlp("sail from Oslo to Kiel")
    spacy_pcd.set_schema(nlp, ["start"])
    assert found(nlp(doc)) == [("Oslo", "start")]


def test_a_slot_that_training_never_saw_can_be_filled(saved):
    nlp = spacy.load(saved)
    spacy_pcd.set_schema(nlp, {"slots": {"start": "origin", "goal": "destination"}})
    assert found(nlp("I need a ferry to Oslo from Kiel")) == [("Oslo", "goal"), ("Kiel", "start")]
    again = spacy.load(saved).from_bytes(nlp.to_bytes())
    assert again.get_pipe("pcd_type").labels == ("goal", "start")


def test_an_update_drops_the_export(saved):
    nlp = spacy.load(saved)
    assert found(nlp("go to Oslo")) == [("Oslo", "destination")]
    optimizer = nlp.resume_training()
    optimizer.learn_rate = 0.01
    for _ in range(30):
        nlp.update(
            examples_of(nlp, [{"text": "go to Oslo", "spans": [[6, 10, "day"]]}]), sgd=optimizer
        )
    assert found(nlp("go to Oslo")) == [("Oslo", "day")]
    assert found(spacy.load(saved).from_bytes(nlp.to_bytes())("go to Oslo")) == [("Oslo", "day")]


def test_another_releases_export_is_made_again(paper, saved, monkeypatch):
    monkeypatch.setattr("spacy_pcd.models.runtime.code_version", lambda: "other")
    nlp = spacy.load(saved)
    assert all(pipe.network.runtime for _, pipe in nlp.pipeline)
    assert_same([nlp("go to Oslo")], [paper("go to Oslo")], tolerance=1e-4)


def test_a_newer_format_is_refused(paper, tmp_path):
    paper.to_disk(tmp_path)
    settings = srsly.read_json(tmp_path / "pcd_entity" / "cfg")
    srsly.write_json(tmp_path / "pcd_entity" / "cfg", {**settings, "format": 99})
    with pytest.raises(ValueError, match="newer spacy-pcd"):
        spacy.load(tmp_path)


def test_a_threshold_is_saved(saved, tmp_path):
    nlp = spacy.load(saved)
    spacy_pcd.set_threshold(nlp, 1.0)
    nlp.to_disk(tmp_path)
    assert found(spacy.load(tmp_path)("go to Oslo")) == []


def test_trained_domains_are_chosen():
    values = {"destination": PORTS, "day": DAYS}
    records = make_records(40, 0, ["sail to {destination}"], "ferry", values)
    records += make_records(40, 0, ["cut my hair {day}"], "barber", values)
    nlp = train(blank(), records, updates=40)
    doc = nlp("cut my hair Friday")
    assert (doc._.pcd_domain, found(doc)) == ("barber", [("Friday", "day")])
    assert nlp("sail to Oslo")._.pcd_domain == "ferry"
    with pytest.raises(ValueError, match="no domain 'taxi'"):
        tag(nlp, "sail to Oslo", domain="taxi")
    spacy_pcd.set_schema(nlp, {"domains": {"boats": SCHEMA, "hair": ["day"]}})
    doc = nlp("sail to Oslo")
    assert (doc._.pcd_domain, [ent.text for ent in doc.ents]) == (None, ["Oslo"])


def test_the_scorer_agrees_with_seqeval():
    vocab = spacy.blank("en").vocab
    gold = [["B-a", "I-a", "O", "B-b"], ["O", "B-a", "B-a", "O"], ["B-b", "I-b", "I-b", "O"]]
    guess = [["B-a", "I-a", "O", "B-a"], ["O", "B-a", "I-a", "B-b"], ["B-b", "I-b", "I-b", "O"]]
    examples = [
        Example(*(Doc(vocab, words=list("wxyz"), ents=tags) for tags in pair))
        for pair in zip(guess, gold, strict=True)
    ]
    assert score_slots(examples)["ents_f"] == pytest.approx(f1_score(gold, guess)) == 0.4


def test_blocked_tokens_stay_out_of_the_entities(paper):
    doc = paper.make_doc("sail from Oslo to Bern")
    doc.set_ents([], blocked=[doc[2:3]], default="unmodified")
    doc = paper(doc)
    assert found(doc) == [("Bern", "destination")] and doc[2].ent_iob_ == "B"
    assert doc._.pcd_slots == {"origin": "Oslo", "destination": "Bern"}
