"""A toy task that any model learns in seconds, and helpers to look at results."""

from random import Random

from thinc.api import fix_random_seed

from spacy_pcd.formats.docbin import make_example
from spacy_pcd.formats.records import parse_record
from spacy_pcd.formats.segments import Segment, to_record

SCHEMA = ["origin", "destination", "day"]
PORTS = "Oslo,Turin,Porto,Bern,Leeds,Oban,Kiel,Bari,Cork,Riga,Le Havre,San Remo".split(",")
DAYS = "Monday,Tuesday,Friday,Sunday,tomorrow".split(",")
TEMPLATES = [
    "fly to {destination}",
    "go to {destination}",
    "sail from {origin} to {destination} on {day}",
    "I need a ferry to {destination} from {origin}",
    "any boats from {origin} on {day}?",
    "well well well fly to {destination} well well",
    "on {day} we go to {destination}",
    "well thanks a lot",
    "hey never mind",
]


def make_records(count, seed, templates=TEMPLATES, domain=None, values=None):
    rng, records = Random(seed), []
    values = values or {"origin": PORTS, "destination": PORTS, "day": DAYS}
    for i in range(count):
        parts = templates[i % len(templates)].replace("}", "{").split("{")
        segments = [
            Segment(rng.choice(values[part]), part) if n % 2 else Segment(part, None)
            for n, part in enumerate(parts)
        ]
        records.append(to_record(segments, domain).to_dict())
    return records


def examples_of(nlp, records):
    return [make_example(nlp, parse_record(record, "test")) for record in records]


def train(nlp, records, updates):
    fix_random_seed(0)
    examples, rng = examples_of(nlp, records), Random(0)
    optimizer = nlp.initialize(lambda: examples)
    optimizer.learn_rate = 0.004
    for _ in range(updates):
        nlp.update(rng.choices(examples, k=16), sgd=optimizer, drop=0.1)
    return nlp


def found(doc):
    return [(ent.text, ent.label_) for ent in doc.ents]


def scored(doc):
    return [(ent.start_char, ent.end_char, ent.label_, ent._.pcd_score) for ent in doc.ents]


def assert_same(docs, others, tolerance=0.02):
    docs, others = list(docs), list(others)
    assert len(docs) == len(others) and any(doc.ents for doc in docs)
    for doc, other in zip(docs, others, strict=True):
        assert [span[:3] for span in scored(doc)] == [span[:3] for span in scored(other)]
        for a, b in zip(scored(doc), scored(other), strict=True):
            assert abs(a[3] - b[3]) <= tolerance


def tag(nlp, text, **context):
    doc = nlp.make_doc(text)
    for name, value in context.items():
        doc._.set(f"pcd_{name}", value)
    return nlp(doc)
