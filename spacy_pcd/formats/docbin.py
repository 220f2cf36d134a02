"""spaCy's DocBin, and the Docs that stand for records."""

import json
import zlib
from collections.abc import Iterable, Iterator
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import spacy
from spacy.attrs import ENT_IOB, ENT_TYPE, ORTH
from spacy.language import Language
from spacy.tokens import Doc, DocBin
from spacy.training import Example
from spacy.util import filter_spans
from spacy.vocab import Vocab
from srsly.msgpack import Unpacker

from .findings import Findings
from .records import Record, parse_record

MAX_DOCBIN_BYTES = 2 * 2**30  # unpacked; about 20 million tokens
# A record's keys in a Doc's user data. Those that the components read are its `._` attributes.
_USER_DATA: dict[str, Any] = {
    key: ("._.", f"pcd_{key}", None, None) for key in ("domain", "requested", "now")
}
_OTHER_KEYS = "pcd_record"  # as JSON
_INSIDE, _BEGIN = 1, 3
_NO_GROUPS, _NO_DATA = b"\x90", b"\x80"  # an empty list and an empty map, in msgpack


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


def make_example(nlp: Language, record: Record) -> Example:
    predicted = plain_doc(nlp, record)
    return Example(predicted, labelled_doc(predicted, record))


def open_docbin(path: Path) -> DocBin:
    data = path.read_bytes()
    try:
        if not _unpacks_past_limit(data):
            return DocBin().from_bytes(data)
    except (ValueError, KeyError, TypeError, zlib.error):
        raise ValueError(f"{path}: not a DocBin, or a damaged one.") from None
    raise ValueError(
        f"{path}: over {MAX_DOCBIN_BYTES // 2**30} GB when unpacked. Split it into several files."
    )


def _unpacks_past_limit(data: bytes) -> bool:
    """Unpack small pieces and keep none, as each may grow a thousandfold."""
    unpack, step = zlib.decompressobj().decompress, 2**12
    sizes = (len(unpack(data[i : i + step])) for i in range(0, len(data), step))
    return any(total > MAX_DOCBIN_BYTES for total in accumulate(sizes))


def read_docbin(path: Path, found: Findings) -> Iterator[Record]:
    """Read its arrays, which is ten times as fast as making Docs of them."""
    docs, vocab = open_docbin(path), Vocab()
    strings = {vocab.strings.add(string): string for string in docs.strings}
    columns = [docs.attrs.index(a) if a in docs.attrs else 0 for a in (ORTH, ENT_IOB, ENT_TYPE)]
    # One for all, as srsly looks up its plugins each time it makes one.
    unpacker = Unpacker(raw=False, use_list=False, strict_map_key=False)
    for i, (tokens, spaces) in enumerate(zip(docs.tokens, docs.spaces, strict=True)):
        origin, text = f"{path}, doc {i + 1}", ""
        spans: list[list] = []
        rows = tokens[:, columns].tolist()
        for (word, iob, label), space in zip(rows, spaces.ravel().tolist(), strict=True):
            end = len(text) + len(strings[word])
            if label and iob == _BEGIN:
                spans.append([len(text), end, strings[label]])
            elif label and iob == _INSIDE and spans:
                spans[-1][1] = end
            text += strings[word] + " " * space
        if spans and not all(iob for _, iob, _ in rows):
            found.note("docs whose unlabelled tokens were taken as no slot", origin)
        if not spans and docs.span_groups[i] not in (b"", _NO_GROUPS):
            doc = Doc(vocab, [strings[word] for word, _, _ in rows], spaces.ravel().tolist())
            groups = doc.spans.from_bytes(docs.span_groups[i])
            group = groups.get("pcd") or groups.get("sc") or ()
            spans = [[span.start_char, span.end_char, span.label_] for span in group]
        unpacker.feed(docs.user_data[i] if docs.user_data and docs.user_data[i] else _NO_DATA)
        try:
            data = _context(unpacker.unpack(), docs.cats[i])
        except ValueError as error:
            raise ValueError(f"{origin}: its user data cannot be read ({error}).") from None
        yield parse_record({"text": text, **data, "spans": spans}, origin, found)


def _context(user_data: dict, cats: dict[str, float]) -> dict[str, Any]:
    data = {name: user_data[key] for name, key in _USER_DATA.items() if user_data.get(key)}
    data |= json.loads(user_data.get(_OTHER_KEYS, "{}"))
    intents = [name for name, score in cats.items() if score == 1]
    return {"intent": intents[0], **data} if len(intents) == 1 else data


def write_docbin(records: Iterable[Record], language: str) -> bytes:
    nlp = spacy.blank(language)
    docs = DocBin(["ENT_IOB", "ENT_TYPE"], store_user_data=True)
    for record in records:
        doc = labelled_doc(plain_doc(nlp, record), record)
        if others := {k: v for k, v in record.data.items() if k not in ("text", "spans", "domain")}:
            doc.user_data[_OTHER_KEYS] = json.dumps(others)
        docs.add(doc)
    return docs.to_bytes()
