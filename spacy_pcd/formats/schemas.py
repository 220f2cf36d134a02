"""Schemas from YAML, JSON or Python values."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ..phrases import compile_pattern
from ..schema import DEFAULT_DOMAIN, SLOT_KEYS, Domain, Schema, SchemaLike, Slot
from ..values import get_parser
from ..values.contacts import is_region
from .files import File, parse_json
from .records import Record

MAX_SLOTS = 10_000
MAX_VALUES = 1_000_000  # with synonyms and examples
_YAML_NULLS = ("", "~", "null")
_FLAGS = {"true": True, "yes": True, "false": False, "no": False}


def read_schema(source: SchemaLike) -> Schema:
    """Get a schema from a file or a value. A bad one raises a ValueError that names the entry."""
    if isinstance(source, Schema):
        return _within_limits(source)
    if not isinstance(source, str | Path):
        return _parse(source)
    file = File(Path(source))
    if not file.path.is_file():
        raise ValueError(f"{source}: no such schema file. Give slot names as a list, not a string.")
    if file.suffix == ".json":
        documents = [parse_json("".join(file.lines), file.name, object_pairs_hook=_unique_keys)]
    else:
        documents = file.yaml_documents()
    try:
        if len(documents) != 1:
            raise ValueError(f"expected one schema, but the file has {len(documents)}.")
        return _parse(documents[0])
    except _BadEntry as error:
        raise ValueError(f"{file.at(error.key)}: {error}") from None
    except ValueError as error:
        raise ValueError(f"{file.name}: {error}") from None


def check_records(schema: Schema, records: Iterable[Record]) -> None:
    """Refuse a record with a domain or a slot that the schema lacks."""
    for record in records:
        try:
            schema.check_labels(
                record.domain, {*(s.label for s in record.spans), *record.requested}
            )
        except ValueError as error:
            raise ValueError(f"{record.origin}: {error}") from None


def schema_as_text(schema: Schema, suffix: str) -> str:
    """Write JSON for ".json", and otherwise YAML."""
    data = schema.to_dict()
    if list(schema.domains) == [DEFAULT_DOMAIN] and not schema.all_slots.description:
        data["slots"] = data.pop("domains")[DEFAULT_DOMAIN]["slots"]
    if suffix.lower() == ".json":
        return json.dumps(data, indent=2, ensure_ascii=False) + "\n"
    # Imported here, so that a pipeline which does not need it loads sooner.
    import yaml

    plain = json.loads(json.dumps(data))
    # The dumper in Python turns some line breaks into spaces.
    return yaml.dump(plain, Dumper=yaml.CSafeDumper, sort_keys=False, allow_unicode=True, width=100)


class _BadEntry(ValueError):
    """Keeps the key of the entry, which knows its line in a YAML file."""

    def __init__(self, error: ValueError, key: Any) -> None:
        super().__init__(str(error))
        self.key = getattr(error, "key", key)


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if repeated := [key for key, n in Counter(key for key, _ in pairs).items() if n > 1]:
        raise ValueError(f"{repeated[0]!r} is given twice.")
    return dict(pairs)


def _parse(data: Any) -> Schema:
    if not isinstance(data, Mapping | list | tuple):
        raise ValueError(f"A schema is a list of slot names or a mapping, not {data!r}.")
    given = dict(data) if isinstance(data, Mapping) else {"slots": data}
    date_order = _optional_text(given.pop("date_order", None), "date_order").upper()
    if date_order not in ("", "DMY", "MDY"):
        raise ValueError(f"date_order: expected DMY or MDY, not {date_order!r}.")
    region = _optional_text(given.pop("region", None), "region").upper()
    if region and not is_region(region):
        raise ValueError(f"region: expected a country's code, such as US or GB, not {region!r}.")
    if "slots" in given:
        domains, where = [_domain(DEFAULT_DOMAIN, given, "schema")], "slots"
    else:
        _check_keys(given, ("domains", "slots", "date_order", "region"), "schema")
        if not isinstance(entries := given.get(where := "domains"), Mapping):
            raise ValueError("domains: expected a mapping of domain names to their slots.")
        domains = [_domain(_name(n, where), d, f"domains.{n}") for n, d in entries.items()]
    if not any(domain.slots for domain in domains):
        empty = f"domains.{domains[0].name}.slots" if where == "domains" and domains else where
        raise ValueError(f"{empty}: expected at least one slot, as a list or a mapping.")
    return _within_limits(Schema(domains, date_order, region))


def _within_limits(schema: Schema) -> Schema:
    slots = [slot for domain in schema.domains.values() for slot in domain.slots]
    if len(slots) > MAX_SLOTS:
        raise ValueError(f"The schema has {len(slots):,} slots. The limit is {MAX_SLOTS:,}.")
    count = sum(len(s.examples) + len(s.values) + sum(map(len, s.values.values())) for s in slots)
    if count > MAX_VALUES:
        raise ValueError(
            f"The schema has {count:,} values, synonyms and examples. The limit is {MAX_VALUES:,}."
        )
    return schema


def _domain(name: str, data: Any, where: str) -> Domain:
    if not isinstance(data, Mapping):
        data = {"slots": data}
    _check_keys(data, ("description", "slots"), where)
    description = _optional_text(data.get("description"), f"{where}.description")
    where = "slots" if where == "schema" else f"{where}.slots"
    entries = data.get("slots")
    if entries is None or entries in _YAML_NULLS:
        entries = []  # an intent, such as a greeting
    if not isinstance(entries, Mapping | list | tuple):
        raise ValueError(f"{where}: expected a list or a mapping of slots, not {entries!r}.")
    slots: dict[str, Slot] = {}
    for key in entries:
        try:
            slot_name = _name(key, where)
            if slot_name in slots:
                raise ValueError(f"{where}.{slot_name}: the slot is listed twice.")
            settings = entries[key] if isinstance(entries, Mapping) else None
            slots[slot_name] = _slot(slot_name, settings, f"{where}.{slot_name}")
        except ValueError as error:
            raise _BadEntry(error, key) from None
    return Domain(name, slots.values(), description)


def _slot(name: str, data: Any, where: str) -> Slot:
    if not isinstance(data, Mapping):
        return Slot(name, _optional_text(data, where))
    _check_keys(data, SLOT_KEYS, where)
    values = data.get("values")
    if not isinstance(values, Mapping):
        values = dict.fromkeys(_texts(values, f"{where}.values"))
    slot = Slot(
        name,
        description=_optional_text(data.get("description"), f"{where}.description"),
        examples=_texts(data.get("examples"), f"{where}.examples"),
        values={
            _value(value, f"{where}.values"): _texts(synonyms, f"{where}.values.{value}")
            for value, synonyms in values.items()
        },
        closed=_flag(data.get("closed", False), f"{where}.closed"),
        multiple=_flag(data.get("multiple", False), f"{where}.multiple"),
        type=_optional_text(data.get("type"), f"{where}.type"),
        pattern=_optional_text(data.get("pattern"), f"{where}.pattern"),
    )
    if slot.closed and not slot.phrases:
        raise ValueError(f"{where}: a closed slot needs values.")
    for key, check in (("type", get_parser), ("pattern", compile_pattern)):
        try:
            if getattr(slot, key):
                check(getattr(slot, key))
        except ValueError as error:
            raise ValueError(f"{where}.{key}: {error}") from None
    return slot


def _check_keys(data: Mapping, allowed: tuple[str, ...], where: str) -> None:
    for key in data:
        if key not in allowed:
            problem = f"{where}: unknown key {key!r}. Expected {', '.join(allowed)}."
            raise _BadEntry(ValueError(problem), key)


def _whole(text: str, where: str) -> str:
    if not text.isascii() and re.search("[\ud800-\udfff]", text):
        raise ValueError(f"{where}: {text!r} has half a surrogate pair.")
    return text


def _name(value: Any, where: str) -> str:
    if not isinstance(value, str) or not value.strip():
        raise ValueError(f"{where}: a name must be text that is not blank, not {value!r}.")
    return _whole(str(value), where)


def _value(value: Any, where: str) -> str:
    if (
        isinstance(value, bool)
        or not isinstance(value, str | int | float)
        or not str(value).strip()
    ):
        raise ValueError(f"{where}: a value must be text that is not blank, not {value!r}.")
    return _whole(str(value), where)


def _optional_text(value: Any, where: str) -> str:
    if value is None or value in _YAML_NULLS:
        return ""
    if not isinstance(value, str):
        raise ValueError(f"{where}: expected text, not {value!r}.")
    return _whole(str(value), where)


def _texts(value: Any, where: str) -> list[str]:
    if value is None or value in _YAML_NULLS:
        return []
    if not isinstance(value, list | tuple):
        raise ValueError(f"{where}: expected a list, not {value!r}.")
    return [_value(item, where) for item in value]


def _flag(value: Any, where: str) -> bool:
    if str(value).lower() not in _FLAGS:
        raise ValueError(f"{where}: expected true or false, not {value!r}.")
    return _FLAGS[str(value).lower()]
