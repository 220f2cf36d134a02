import pytest

from spacy_pcd.formats.schemas import read_schema, schema_as_text
from spacy_pcd.schema import name_words


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        ([], "at least one slot"),
        ({"domains": {"a": {"slots": []}}}, "domains.a.slots: expected at least one slot"),
        (["a", "a"], "slots.a: the slot is listed twice"),
        (["a", " "], "not blank"),
        ({"slot": ["a"]}, "unknown key 'slot'"),
        ({"domains": {"d": {"slots": {"a": {"exampels": []}}}}}, "domains.d.slots.a: unknown key"),
        ({"slots": {"a": {"examples": "x"}}}, "slots.a.examples: expected a list"),
        ({"slots": {"a": {"closed": True}}}, "slots.a: a closed slot needs values"),
        ({"slots": {"a": {"type": "colour"}}}, "slots.a.type: unknown type 'colour'"),
        ({"slots": {"a": {"pattern": "(?<=x)("}}}, "slots.a.pattern: not a pattern"),
        ({"slots": ["a"], "date_order": "YDM"}, "date_order: expected DMY or MDY"),
        ({"slots": {"a": "b \ud800"}}, "slots.a: .* half a surrogate pair"),
        ("origin", "no such schema file"),
        (list(map(str, range(10_001))), "The limit is 10,000"),
    ],
)
def test_a_bad_schema_names_the_entry(schema, message):
    with pytest.raises(ValueError, match=message):
        read_schema(schema)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("slots:\n  a:\n  b: {closed: maybe}\n", r"schema.yml, line 3: slots.b.closed"),
        ("slots:\n  a:\n  a:\n", r"schema.yml: line 3: 'a' is given twice"),
        ("slots:\n\ta:\n", r"schema.yml, line 2: not YAML"),
        ("slots: " + "[" * 50_000, "nest"),
        ("slots: [caf\udce9]", "line 1: not UTF-8"),
    ],
    ids=range(5),
)
def test_a_bad_file_names_the_line(tmp_path, text, message):
    (path := tmp_path / "schema.yml").write_text(text, errors="surrogateescape")
    with pytest.raises(ValueError, match=message):
        read_schema(path)


@pytest.mark.parametrize("suffix", [".yml", ".json"])
def test_no_on_and_007_stay_text(tmp_path, suffix):
    text = "\ufeffregion: no\r\nslots:\r\n  on: {values: {no: [off], 007: []}, closed: yes}\r\n"
    (tmp_path / "typed.yml").write_text(text, "utf-8")
    schema = read_schema(tmp_path / "typed.yml")
    slots = {"on": {"values": {"no": ["off"], "007": []}, "closed": True}}
    expected = {"region": "NO", "domains": {"default": {"description": "", "slots": slots}}}
    assert schema.to_dict() == expected
    (written := tmp_path / f"written{suffix}").write_text(schema_as_text(schema, suffix), "utf-8")
    assert read_schema(written).to_dict() == expected


@pytest.mark.parametrize(
    "name", ["party_size", "partySize", "PARTY_SIZE", "Party size", "party-size"]
)
def test_spellings_give_the_same_words(name):
    assert name_words(name) == ["party", "size"]


def test_learned_values_stay_with_their_domain():
    def examples(schema, values):
        return read_schema(schema).with_examples(values).all_slots.slots[0].examples

    assert examples({"domains": {"contacts": ["name"]}}, {"music": {"name": ["Adele"]}}) == []
    assert examples({"domains": {"music": ["name"]}}, {"default": {"name": ["Adele"]}}) == ["Adele"]
    assert examples(["name"], {"music": {"name": ["Adele"]}}) == ["Adele"]
