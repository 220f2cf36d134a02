from datetime import datetime
from importlib.metadata import EntryPoint, EntryPoints

import pytest
from ferries import found, tag
from hypothesis import given, settings
from hypothesis import strategies as st

import spacy_pcd
from spacy_pcd.schema import Domain, Slot
from spacy_pcd.values import Context, value_of

SATURDAY = Context(datetime(2031, 3, 1, 9))
CASES = {
    "number": {
        "twelve": 12,
        "two hundred and five": 205,
        "a dozen": 12,
        "1,250.5": 1250.5,
        "minus two": -2,
        "two and a half": 2.5,
        "2 million": 2_000_000,
        "four people": 4,
        "two or three": None,
        "1,25": None,
        "a few": None,
        "5 hundred": 500,
        "3 trillion": None,
        "three quarters": None,
        "5 100": None,
    },
    "ordinal": {"the third": 3, "second": 2, "21st": 21, "the last one": -1, "next": None},
    "money": {
        "$12.50": {"amount": 12.5, "currency": "USD"},
        "twenty euros": {"amount": 20, "currency": "EUR"},
        "12 pounds 50": {"amount": 12.5, "currency": "GBP"},
        "5k CHF": {"amount": 5000, "currency": "CHF"},
        "40": {"amount": 40, "currency": None},
        "£3 or £4": None,
        "cheap": None,
        "A$20": None,
        "$10 $20": None,
        "1.000 euros": None,
        "2 100 euros": None,
    },
    "boolean": {"Yes please": True, "off": False, "maybe": None},
    "date": {
        "tomorrow": "2031-03-02",
        "tonight": "2031-03-01",
        "on Monday": "2031-03-03",
        "Saturday": "2031-03-01",
        "next Saturday": "2031-03-08",
        "last Friday": "2031-02-28",
        "Friday next week": "2031-03-07",
        "the third of March": "2031-03-03",
        "March 1": "2031-03-01",
        "Feb 20": "2032-02-20",
        "the 31st": "2031-03-31",
        "in two weeks": "2031-03-15",
        "in a year": "2032-03-01",
        "2031-04-05": "2031-04-05",
        "25/12/2031": "2031-12-25",
        "03/04/2031": None,
        "Friday the 8th": None,
        "February 30": None,
        "next week": None,
        "March": None,
        "12": None,
        "a week from today": "2031-03-08",
        "12 months ago": "2030-03-01",
        "Friday, March 7th at 5pm": "2031-03-07",
        "May 5 85": "1985-05-05",
        "4 July 2040": "2040-07-04",
        "13/13": None,
        "2031-13-04": None,
        "3-5 March": None,
        "2 hours": None,
        "1 hour": None,
        "12 utc": None,
        "1 decade": None,
        "2 Monday": None,
        "5 Sept.": "2031-09-05",
        "September 5th": "2031-09-05",
    },
    "time": {
        "5pm": "17:00",
        "at 18:30": "18:30",
        "half past five in the evening": "17:30",
        "quarter to nine am": "08:45",
        "five thirty p.m.": "17:30",
        "noon": "12:00",
        "12 am": "00:00",
        "in 20 minutes": "09:20",
        "7": None,
        "25:00": None,
        "evening": None,
        "2 to 4 pm": None,
        "in 2 days": None,
        "in one second": "09:00",
    },
    "duration": {
        "ninety minutes": 5400,
        "an hour and a half": 5400,
        "half an hour": 1800,
        "1h 30m": 5400,
        "thirty seconds": 30,
        "thirty second": 30,
        "a second": 1,
        "one hour one second": 3601,
        "2 months": None,
        "a while": None,
    },
    "email": {
        "Sam@Example.org": "Sam@example.org",
        "sam at example dot org": "sam@example.org",
        "sam@": None,
    },
    "url": {"example.org/A?b": "https://example.org/A?b", "javascript:x": None},
    "phone": {
        "+44 20 7946 0018": "+442079460018",
        "+44 20 7946 0018,5": None,
        "020 7946 0018": None,
        "call me": None,
    },
}


@pytest.mark.parametrize(("kind", "text"), [(kind, text) for kind in CASES for text in CASES[kind]])
def test_types(kind, text):
    assert value_of(Slot("slot", type=kind), text, SATURDAY) == CASES[kind][text]


def test_the_schema_settles_what_is_ambiguous():
    date, phone = Slot("slot", type="date"), Slot("slot", type="phone")
    assert value_of(date, "03/04/2031", SATURDAY._replace(date_order="DMY")) == "2031-04-03"
    assert value_of(date, "03/04/2031", SATURDAY._replace(date_order="MDY")) == "2031-03-04"
    assert value_of(phone, "020 7946 0018", SATURDAY._replace(region="GB")) == "+442079460018"


PIECES = "in|at|the|a|half|past|to|99999999999|0|1|31|years|days|pm|$|.|,|/|:|-|friday|may|and|٣|²"


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.sampled_from(PIECES.split("|")) | st.text(max_size=3), max_size=5),
    st.sampled_from(["", " "]),
)
def test_no_text_makes_a_parser_raise(pieces, space):
    for kind in CASES:
        value = value_of(Slot("slot", type=kind), space.join(pieces), SATURDAY)
        assert value is None or isinstance(value, int | float | str | dict)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("BREW", "coffee"),
        ("a brew", "coffee"),
        ("coffees", "coffee"),
        ("cofee", "coffee"),
        ("smoothies", "smoothie"),
        ("somothie", "smoothie"),
        ("sea", None),
        ("a380", None),
        ("toffee", None),
        ("moothie", None),
    ],
)
def test_listed_values(text, value):
    slot = Slot(
        "s", values={"coffee": ["brew"], "tea": [], "smoothie": [], "a350": []}, closed=True
    )
    assert slot.value_index.find(text) == value


def test_a_listed_synonym_is_found_in_context(with_schema):
    nlp = with_schema({"slots": {"drink": {"values": {"coffee": ["brew"], "tea": []}}}})
    assert [(e.text, e._.pcd_value) for e in nlp("a brew please").ents] == [("brew", "coffee")]


def test_the_frame(with_schema):
    slots = {"topping": {"multiple": True}, "quantity": {"type": "number"}, "day": {"type": "date"}}
    doc = tag(
        with_schema({"slots": slots}),
        "I want twelve with ham and olives for tomorrow",
        now="2031-03-01T23:30-08:00",
    )
    assert doc._.pcd_slots == {"quantity": 12, "topping": ["ham", "olives"], "day": "2031-03-02"}


def test_every_pipeline_gives_values(nlp):
    ports = {"values": {"NOOSL": ["Oslo"]}, "closed": True}
    spacy_pcd.set_schema(
        nlp, {"slots": {"origin": {}, "destination": ports, "day": {"type": "date"}}}
    )
    doc = tag(nlp, "sail from Kiel to Oslo on Friday", now="2031-03-01")
    assert doc._.pcd_slots == {"origin": "Kiel", "destination": "NOOSL", "day": "2031-03-07"}
    assert "destination" not in nlp("go to Bari")._.pcd_slots


def test_patterns_find_by_shape_and_context_tells_apart(with_schema):
    shape = {"pattern": "[A-Z]{2}-[0-9]{4}"}
    nlp = with_schema({"slots": {"order number": shape, "voucher code": shape}})
    doc = nlp("use voucher KX-2210 on order QZ-9984")
    assert found(doc) == [("KX-2210", "voucher code"), ("QZ-9984", "order number")]
    assert found(nlp("where is order 12345")) == []


def test_a_slow_pattern_cannot_hang(with_schema):
    nlp = with_schema({"slots": {"code": {"pattern": "(a+)+b"}}})
    assert found(nlp("my code is " + "a" * 5000)) == []


def test_a_type_of_ones_own(with_schema):
    spacy_pcd.value_types.register("port_code", func=lambda text, context: text[:3].upper())
    nlp = with_schema({"slots": {"destination": {"description": "city", "type": "port_code"}}})
    assert nlp("fly to Oslo")._.pcd_slots == {"destination": "OSL"}


def test_a_type_from_an_entry_point_is_looked_up_once(monkeypatch):
    slot = Slot("slot", type="pair")
    installed = [EntryPoint("pair", "builtins:slice", "spacy_pcd_value_types")]
    for entry_points in (installed, []):
        monkeypatch.setattr("catalogue.AVAILABLE_ENTRY_POINTS", EntryPoints(entry_points))
        assert value_of(slot, "Oslo", SATURDAY) == slice("Oslo", SATURDAY)


def test_anchors_mean_the_values_ends():
    index = Domain("", [Slot("code", pattern=r"^\d{5}$|(?i)^[^0-9$]{2}\$$")]).phrases
    assert list(index.find(["at", "12345", "or", "ab$", "123456"])) == [(1, 2, 0), (3, 4, 0)]
