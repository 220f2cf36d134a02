import json
import zipfile

import pytest
import spacy
from hypothesis import given, settings
from hypothesis import strategies as st
from spacy.tokens import DocBin

from spacy_pcd.formats.dataset import Dataset
from spacy_pcd.formats.docbin import write_docbin

TEXT, SPAN = "go to Le Havre", (6, 14, "port")
OFFSETS = {"start": 6, "end": 14}
STUDIO = {"value": {**OFFSETS, "text": "Le Havre", "labels": ["port"]}, "type": "labels"}
PARTS = [{"text": "go to "}, {"text": "Le Havre", "slot_name": "port", "entity": "city"}]
FILES = {
    "ours.jsonl": {"text": TEXT, "spans": [{**OFFSETS, "label": "port"}]},
    "short.jsonl": {"text": TEXT, "spans": [SPAN]},
    "prodigy.jsonl": {"text": TEXT, "spans": [{**OFFSETS, "label": "port"}], "answer": "accept"},
    "doccano.jsonl": {"id": 1, "text": TEXT, "label": [SPAN]},
    "doccano_old.jsonl": {"id": 1, "data": TEXT, "label": [SPAN]},
    "doccano_relations.json": {
        "text": TEXT,
        "entities": [{"start_offset": 6, "end_offset": 14, "label": "port"}],
    },
    "studio.json": [{"data": {"body": TEXT}, "annotations": [{"result": [STUDIO]}]}],
    "studio_min.json": [{"text": TEXT, "ner": [STUDIO["value"]]}],
    "pairs.json": [[TEXT, {"entities": [SPAN]}]],
    "rasa.json": {
        "rasa_nlu_data": {
            "common_examples": [{"text": TEXT, "entities": [{**OFFSETS, "entity": "port"}]}]
        }
    },
    "snips.json": {"intents": {"go": {"utterances": [{"data": PARTS}]}}, "entities": {}},
    "rasa.yml": "nlu:\n- intent: go\n  examples: |\n    - go to [Le Havre](port)\n",
    "rasa_items.yml": "nlu:\n- intent: go\n  examples:\n  - text: go to [Le Havre](port:LEH)\n",
    "snips.yaml": "type: intent\nname: go\nutterances:\n  - go to [port:city](Le Havre)\n",
    "bio.conll": "-DOCSTART- O\n\ngo O\nto O\nLe B-port\nHavre I-port\n",
    "io.txt": "go\tO\nto\tO\nLe\tport\nHavre\tport\n",
    "bioes.tsv": "# id 1\ngo\tO\nto\tO\nLe\tB-port\nHavre\tE-port\n\n",
    "bilou.conll": "1 go X O\n2 to X O\n3 Le X B-port\n4 Havre X L-port\n",
    "tag_first.bio": "O\tgo\nO\tto\nB-port\tLe\nI-port\tHavre\n",
    "a.bmes": "go o\nto o\nLe B_port\nHavre M_port\n",
    "ids.tsv": "id\tword\ttag\n7\tgo\tO\n7\tto\tO\n7\tLe\tport-B\n7\tHavre\tport-I\n",
    "nlu.md": "## intent:go\n- go to [Le Havre](port) <!-- a note -->\n",
    "titled.csv": "Examples\n\nutterance,intent\ngo to [Le Havre](port),go\n",
    "keys.jsonl": {"text": TEXT, "nlu": 1, "answer": "b", "spans": [], "ents": [SPAN]},
    "table.csv": "text,intent\ngo to [Le Havre](port),go\n",
    "excel.csv": 'My examples;;\n;;\nID;Utterance ;\n1;"go to [Le Havre](port)";\n;;\n',
    "fenced.csv": "```csv\ntext,intent\ngo to [Le Havre](port),go\n```\n",
    "table.tsv": "intent\ttext\ngo\tgo to [Le Havre](port)\n",
    "marked.txt": "go to [Le Havre](port)\n",
}


def write(folder, name, content):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    text = content if isinstance(content, str) else json.dumps(content) + "\n"
    path.write_bytes(text.encode(errors="surrogateescape"))
    return path


def labelled(dataset):
    return [
        (r.text, [(r.text[s.start : s.end], s.label) for s in r.spans]) for r in dataset.records
    ]


def slots(dataset):
    return dataset.schema.to_dict()["domains"]["default"]["slots"]


@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_record(tmp_path, name):
    path = write(tmp_path, name, FILES[name])
    assert labelled(Dataset(path)) == [(TEXT, [("Le Havre", "port")])]
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
    assert labelled(Dataset(tmp_path)) == [(TEXT, [("Le Havre", "port")])]


def test_a_format_can_be_named(tmp_path):
    path = write(tmp_path, "export.dat", FILES["table.csv"])
    assert Dataset(path, "csv").records[0].data["intent"] == "go"


def test_parallel_files(tmp_path):
    for name, text in {
        "seq.in": f"{TEXT}\nhi\n",
        "seq.out": "O O B-port I-port\nO\n",
        "label": "go\ngreet\n",
    }.items():
        write(tmp_path / "train", name, text)
    dataset = Dataset(tmp_path, intents_as_domains=True)
    assert labelled(dataset) == [(TEXT, [("Le Havre", "port")]), ("hi", [])]
    assert {name: list(d.index) for name, d in dataset.schema.domains.items()} == {
        "go": ["port"],
        "greet": [],
    }


def test_chinese_columns_get_no_spaces(tmp_path):
    path = write(tmp_path, "zh.txt", "去 O\n成 B-city\n都 E-city\n# O\n")
    assert labelled(Dataset(path)) == [("去成都#", [("成都", "city")])]


def test_a_docbin_keeps_context(tmp_path):
    record = {
        "text": "to Acme Inc.",
        "domain": "d",
        "intent": "i",
        "requested": ["c"],
        "spans": [[3, 11, "c"]],
    }
    records = Dataset([record]).records
    (tmp_path / "a.spacy").write_bytes(write_docbin(records, "en"))
    assert json.loads(json.dumps(Dataset(tmp_path).records[0].to_dict())) == records[0].to_dict()


def test_a_docbin_from_spacy(tmp_path):
    with_ents, with_group, bare = spacy.blank("en").pipe([TEXT, TEXT, ""])
    with_ents.ents = [with_ents.char_span(*SPAN)]
    with_group.spans["sc"] = [with_group.char_span(*SPAN)]
    DocBin(docs=[with_ents, with_group, bare]).to_disk(tmp_path / "a.spacy")
    assert labelled(Dataset(tmp_path)) == [(TEXT, [("Le Havre", "port")])] * 2 + [("", [])]


def test_a_rasa_project(tmp_path):
    nlu = """
version: "3.1"
nlu:
- intent: no
  examples: |
    - no
    - no
    - from [NY]{"entity": "city", "role": "from", "value": "New York"} ref [007](code)
    not an example
- synonym: New York
  examples: |
    - big apple
- lookup: city
  examples: |
    - on
- regex: code
  examples: |
    - \\d{3}
"""
    domain = """
entities: [number, size]
slots:
  sizes: {type: categorical, values: [S, L], mappings: [{type: from_entity, entity: size}]}
"""
    write(tmp_path, "data/nlu.yml", nlu)
    write(tmp_path, "data/stories.yml", "stories: []\n")
    write(tmp_path, "domain.yml", domain)
    write(tmp_path, "results/errors.json", [{"text": "not an example"}])
    write(tmp_path, "README.txt", "See [the docs](https://example.org).")
    write(tmp_path, "cities.json", [{"name": "Oslo"}, {"name": "Kiel"}])
    dataset = Dataset(tmp_path)
    assert labelled(dataset) == [
        ("no", []),
        ("no", []),
        ("from NY ref 007", [("NY", "city.from"), ("007", "code")]),
    ]
    assert dataset.records[0].data["intent"] == "no"
    assert slots(dataset) == {
        "city.from": {"examples": ["on"], "values": {"New York": ["NY", "big apple"]}},
        "code": {"pattern": r"\d{3}"},
        "number": {"type": "number"},
        "size": {"values": {"S": [], "L": []}},
    }
    assert "nlu.yml, line 9" in dataset.summary() and "stories.yml" in dataset.summary()


def test_a_snips_slot_is_filled_from_its_entity(tmp_path):
    intent = "type: intent\nname: go\nslots: [{name: port, entity: city}]\nutterances:\n"
    write(tmp_path, "a.yaml", intent + "  - to [port]\n  - to [port] for [n:snips/number]\n")
    write(
        tmp_path,
        "b.yaml",
        "type: entity\nname: city\nautomatically_extensible: no\nvalues: [Oslo, [Kiel, KL]]\n",
    )
    dataset = Dataset(tmp_path)
    assert [text for text, _ in labelled(dataset)] == ["to Oslo", "to Kiel for three"]
    assert slots(dataset)["n"] == {"type": "number"}
    assert (
        slots(dataset)["port"]["values"] == {"Oslo": [], "Kiel": ["KL"]}
        and slots(dataset)["port"]["closed"]
    )


def test_a_dialogflow_agent(tmp_path):
    parts = [
        {"text": "fix", "alias": "job", "meta": "@Job"},
        {"text": " it ", "meta": "@sys.ignore"},
    ]
    parts += [{"text": "today", "alias": "day", "meta": "@sys.date"}]
    files = {
        "agent.json": {"language": "en"},
        "intents/Book.json": {"name": "Book"},
        "intents/Book_usersays_en.json": [{"data": parts}],
        "intents/Book_usersays_fr.json": [],
        "entities/Job.json": {"name": "Job"},
        "entities/Job_entries_en.json": [{"value": "repair", "synonyms": ["repair", "fix"]}],
    }
    with zipfile.ZipFile(tmp_path / "agent.zip", "w") as archive:
        for name, content in files.items():
            archive.write(write(tmp_path / "unpacked", name, content), name)
    for dataset in (Dataset(tmp_path / "agent.zip"), Dataset(tmp_path / "unpacked")):
        assert labelled(dataset) == [("fix it today", [("fix", "job"), ("today", "day")])]
        assert slots(dataset) == {"job": {"values": {"repair": ["fix"]}}, "day": {"type": "date"}}
        assert "Book_usersays_fr.json" in dataset.summary()


def test_the_summary_says_what_was_adjusted():
    dataset = Dataset(
        [
            {"text": "a", "answer": "reject"},
            {"text": "New York Pizza", "spans": [[0, 8, "city"], [0, 14, "shop"]]},
            {"text": "call Acme Inc.", "spans": [[4, 13, "shop"]]},
            {
                "text": "🍕 to Turin",
                "spans": [{"start": 6, "end": 11, "label": "city", "text": "Turin"}],
            },
        ]
    )
    assert labelled(dataset)[2] == ("🍕 to Turin", [("Turin", "city")])
    places = {what.split(",")[0]: where for what, where in dataset.notes().items()}
    assert places == {
        "rejected or ignored answers": ["example 1"],
        "lines with overlapping spans": ["example 2"],
        "spans with spaces at their edges": ["example 3"],
        "spans that start or end inside a token": ["example 3"],
        "spans whose offsets were in UTF-16 units": ["example 4"],
    }
    assert dataset.summary().startswith("Lines: 3. Spans: 4. Slots: 2.")


def test_the_summary_names_labels_that_look_alike():
    labels = ["port", "Port ", "port", "day"]
    dataset = Dataset([{"text": "Oslo", "spans": [[0, 4, label]]} for label in labels])
    assert list(dataset.notes().values()) == [["example 2 ('Port ' and 'port')"]]


def test_blanks_do_not_reach_the_derived_schema(tmp_path):
    table = 'text\trequested\n[Oslo]{"entity": "port", "value": " "}\tday,\n'
    assert slots(Dataset(write(tmp_path, "a.tsv", table))) == {"port": {}, "day": {}}


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.jsonl", '{"text": "a"}\n{"text": "b"\n', "line 2: not JSON"),
        ("a.jsonl", '{"text": "a"}\n\n{"text": 3}\n', 'line 3: expected an object with a "text"'),
        ("a.jsonl", '{"text": "a", "spans": [[0, 5, "x"]]}', "line 1: the span 0 to 5"),
        ("a.jsonl", '{"text": "a", "now": "soon"}', "line 1: now must be like"),
        ("a.csv", "text\nhi\ncaf\udce9\n", "line 3: not UTF-8"),
        ("a.csv", "text,intent\nhi, there,greet\n", "line 2: more cells"),
        ("a.csv", 'text\n"hi\nthere\n', "line 2: not CSV"),
        ("a.csv", "go to [Oslo](port),go\n", "line 1: no header"),
        ("a.csv", "text\ngo to [Oslo](port\n", "line 2: a value is not marked"),
        ("a.conll", "a O\nb O\nc O\nd\n", "line 4: 1 columns, not 2"),
        (
            "a.yml",
            "nlu:\n- intent: a\n  examples: |\n    - [b]{role}\n",
            "line 4: expected an entity",
        ),
        ("a.yaml", "type: intent\nname: a\nutterances:\n- to [b]\n", "line 4: a slot has no value"),
        ("a.csv", "text\ngo to [Oslo(port)\n", "line 2: a value is not marked"),
        ("a.csv", "Sentence,Word,Tag\n1,go,O\n", "line 1: a word a row"),
        ("a.yml", "nlu:\n- intent: a\n  examples: >\n    - b\n    - c\n", "line 3: '>' joins"),
        ("a.spacy", "not one", "not a DocBin"),
        ("a.zip", "not one", "cannot be read"),
        ("a.json", '[\n {"text":\n "a ], ["},\n\n {"text": 3}\n]', "line 5, item 2: expected"),
        ("a.json", '[{"text": "a"}, {"text": 3}]', "line 1, item 2: expected"),
        ("a.csv", "text\nhi\0\n", "line 2: .* NUL"),
        ("a.txt", '[a]{"entity": "\\ud800"}', "line 1: expected an entity"),
        pytest.param("a.txt", '[a]{"a": ' + "[" * 5000 + "}", "line 1: expected an", id="deep"),
        ("a.yml", "\n", "the file is empty"),
        ("a.txt", "just some words\n", "no known format"),
    ],
)
def test_errors_name_the_file_the_line_and_the_cause(tmp_path, name, text, message):
    with pytest.raises(ValueError, match=f"{name}.*{message}"):
        Dataset(write(tmp_path, name, text))


PIECES = [*'[](){}:",\n\t #-', "a", "O", "B-a", "I-a", '"entity"', "text", "nlu", "intent"]


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.sampled_from(PIECES), max_size=14),
    st.sampled_from("csv conll txt yml json".split()),
)
def test_any_file_is_read_or_clearly_refused(tmp_path_factory, pieces, suffix):
    path = write(tmp_path_factory.getbasetemp(), f"fuzzed.{suffix}", "".join(pieces))
    try:
        records = Dataset(path).records
    except ValueError as error:
        assert str(path) in str(error)
    else:
        assert all(0 <= s.start < s.end <= len(r.text) for r in records for s in r.spans)


def test_ontonotes_columns_give_their_names(tmp_path):
    names = {"Ada": "(PERSON*", "Byron": "*)", "left": "*", "Oban": "(GPE)", "today": "(DATE)"}
    rows = [f"nw/a 0 {i} {w} NN * - - - - {name} -" for i, (w, name) in enumerate(names.items())]
    path = tmp_path / "a.v4_gold_conll"
    path.write_text("\n".join(["#begin document (nw/a); part 000", *rows, "", "#end document"]))
    [record] = Dataset(tmp_path).records
    assert record.text == "Ada Byron left Oban today"
    assert record.spans == [(0, 9, "PERSON"), (15, 19, "GPE"), (20, 25, "DATE")]
    path.write_text(f"{rows[0]}\nnw/a 0 1 Byron")
    with pytest.raises(ValueError, match="line 2: 4 columns"):
        Dataset(path)
