"""Formats with a JSON value for each text: ours, Prodigy, Doccano, Label Studio, spaCy's pairs."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from .files import expecting
from .findings import Findings
from .rasa import rasa_record
from .records import Record, parse_record

ItemReader = Callable[[Any, str, Findings], Record | None]
_SPAN_KEYS = ("entities", "label", "labels", "annotations", "ents", "slots")


def prodigy_record(item: dict[str, Any], origin: str, found: Findings) -> Record | None:
    if "pattern" in item and "text" not in item:
        tokens = item["pattern"]
        if not isinstance(tokens, str):
            tokens = [{key.lower(): value for key, value in token.items()} for token in tokens]
            tokens = [
                len(t) == 1 and (t.get("lower") or t.get("orth") or t.get("text")) for t in tokens
            ]
        if all(isinstance(token, str) for token in tokens):
            entity = found.entity(found.add_slot(item["label"], item["label"]), origin)
            entity.examples.append(tokens if isinstance(tokens, str) else " ".join(tokens))
        else:
            found.note("patterns that are not plain words, left out", origin)
        return None
    if item.get("answer") in ("reject", "ignore"):
        found.note("rejected or ignored answers, left out", origin)
        return None
    spans = item.get("spans") or ()
    if rejected := [s for s in spans if isinstance(s, dict) and s.get("answer") == "reject"]:
        found.note("rejected spans, left out", origin)
        item = {**item, "spans": [span for span in spans if span not in rejected]}
    return parse_record(item, origin, found)


def doccano_record(item: dict[str, Any], origin: str, found: Findings) -> Record:
    data = dict(item)
    data["text"] = data.pop("text" if "text" in data else "data")
    spans = data.pop(_span_key(item) or "spans", [])
    data["spans"] = [
        (s["start_offset"], s["end_offset"], s["label"]) if "start_offset" in s else s
        for s in spans
    ]
    if len(data.get("cats") or ()) == 1:
        data.setdefault("intent", data.pop("cats")[0])
    return parse_record(data, origin, found)


def label_studio_record(task: dict[str, Any], origin: str, found: Findings) -> Record | None:
    if keys := _flat_keys(task):  # the JSON-MIN export
        data = {key: value for key, value in task.items() if key not in keys}
        values = [value for key in keys for value in task[key]]
    else:
        answers = [a for a in task.get("annotations") or () if not a.get("was_cancelled")]
        if not answers:
            found.note("tasks that were skipped or not annotated, left out", origin)
            return None
        if len(answers) > 1:
            found.note("tasks with several annotations, of which one was used", origin)
        best = max(reversed(answers), key=lambda answer: bool(answer.get("ground_truth")))
        data, values = dict(task["data"]), [r["value"] for r in best["result"] if "value" in r]
    if any("start" in value and not value.get("labels") for value in values):
        found.note("spans that are not of Label Studio's type Labels, left out", origin)
    texts = [k for k, v in data.items() if isinstance(v, str) and not k.endswith("ated_at")]
    if "text" not in data and len(texts) == 1:
        data["text"] = data.pop(texts[0])
    data["spans"] = [{**v, "label": label} for v in values for label in v.get("labels", ())]
    if len(choices := [choice for value in values for choice in value.get("choices", ())]) == 1:
        data.setdefault("intent", choices[0])
    return parse_record(data, origin, found)


def pair_record(item: list[Any], origin: str, found: Findings) -> Record:
    return parse_record({"text": item[0], "spans": item[1].get("entities")}, origin, found)


def _first_of(value: Any) -> Any:
    return value[0] if isinstance(value, list) and value else None


def _span_key(item: dict[str, Any]) -> str | None:
    return next((k for k in _SPAN_KEYS if isinstance(_first_of(item.get(k)), list | dict)), None)


def _flat_keys(item: dict[str, Any]) -> list[str]:
    firsts = ((key, _first_of(value)) for key, value in item.items())
    return [key for key, first in firsts if isinstance(first, dict) and "labels" in first]


def recognise(item: Any) -> ItemReader:
    if isinstance(item, list | tuple):
        return pair_record
    if not isinstance(item, dict):
        return parse_record
    if item.get("spans") or "pattern" in item or item.get("answer") in ("reject", "ignore"):
        return prodigy_record
    if (isinstance(item.get("data"), dict) and "text" not in item) or _flat_keys(item):
        return label_studio_record
    if key := _span_key(item):
        return rasa_record if "entity" in item[key][0] else doccano_record
    is_doccano = "cats" in item or ("data" in item and "text" not in item)
    return doccano_record if is_doccano else parse_record


def read_items(
    items: Iterable[tuple[str, Any]], found: Findings, reader: ItemReader | None = None
) -> Iterator[Record]:
    for origin, item in items:
        with expecting(origin, "a text with its spans"):
            record = (
                item
                if isinstance(item, Record)
                else (reader or recognise(item))(item, origin, found)
            )
        if record:
            yield record
