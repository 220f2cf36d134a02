"""spaCy's DocBin, and the Docs that stand for records."""

import json
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import spacy
from spacy.language import Language
from spacy.tokens import Doc, DocBin
from spacy.util import filter_spans
from spacy.vocab import Vocab

from .findings import Findings
from .records import Record, parse_record

# A record's keys in a Doc's user data. Those that the components read are its `._` attributes.
_USER_DATA: dict[str, Any] = {
    key: ("._.", f"pcd_{key}", None, None) for key in ("domain", "requested", "now")
}
_OTHER_KEYS = "pcd_record"  # as JSON


def plain_doc(nlp: Language, record: Record) -> Doc:
    """The text with its context, ready to be tagged."""
    try:
        doc = nlp.make_doc(record.text)
    except ValueError:
        raise ValueError(
            f"{record.origin}: over the limit of {nlp.max_length:,} characters."
        ) from None
    if record.domain or record.data:
        data = {**record.data, "domain": record.domain}
        doc.user_data.update(
            {key: data[name] for name, key in _USER_DATA.items() if data.get(name)}
        )
    return doc


def labelled_doc(plain: Doc, record: Record) -> Doc:
    """The text with token edges wherever its spans need them. Of overlapping spans, the longest."""
    cuts = {offset for span in record.spans for offset in span[:2]}
    words, spaces = [], []
    for token in plain:
        inner = [i for i in range(1, len(token)) if token.idx + i in cuts]
        words += [token.text[a:b] for a, b in pairwise([0, *inner, len(token)])]
        spaces += [False] * len(inner) + [bool(token.whitespace_)]
    doc = Doc(plain.vocab, words=words, spaces=spaces, user_data=dict(plain.user_data))
    doc.set_ents(filter_spans(filter(None, (doc.char_span(*span) for span in record.spans))))
    return doc


def read_docs(path: Path, vocab: Vocab) -> list[Doc]:
    try:
        return list(DocBin().from_disk(path).get_docs(vocab))
    except (ValueError, KeyError, TypeError):
        raise ValueError(f"{path}: not a DocBin, or a damaged one.") from None


def doc_record(doc: Doc, origin: str) -> Record:
    spans = doc.ents or doc.spans.get("pcd") or doc.spans.get("sc") or ()
    data = {name: doc.user_data[key] for name, key in _USER_DATA.items() if doc.user_data.get(key)}
    data |= json.loads(doc.user_data.get(_OTHER_KEYS, "{}"))
    if "intent" not in data and (intents := [name for name, p in doc.cats.items() if p == 1]):
        data["intent"] = intents[0]
    offsets = [(span.start_char, span.end_char, span.label_) for span in spans]
    return parse_record({"text": doc.text, **data, "spans": offsets}, origin)


def read_docbin(path: Path, found: Findings) -> Iterator[Record]:
    for i, doc in enumerate(read_docs(path, Vocab()), 1):
        record = doc_record(doc, f"{path}, doc {i}")
        if record.spans and doc.has_annotation("ENT_IOB") != doc.has_annotation(
            "ENT_IOB", require_complete=True
        ):
            found.note("docs whose unlabelled tokens were taken as no slot", record.origin)
        yield record


def write_docbin(records: Iterable[Record], language: str) -> bytes:
    nlp = spacy.blank(language)
    docs = DocBin(["ENT_IOB", "ENT_TYPE"], store_user_data=True)
    for record in records:
        doc = labelled_doc(plain_doc(nlp, record), record)
        if others := {k: v for k, v in record.data.items() if k not in ("text", "spans", "domain")}:
            doc.user_data[_OTHER_KEYS] = json.dumps(others)
        docs.add(doc)
    return docs.to_bytes()
