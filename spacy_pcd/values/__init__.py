"""From the words of a span to a value that an application can use."""

from collections.abc import Callable
from datetime import datetime
from functools import lru_cache
from typing import Any

import catalogue

from ..schema import Slot
from . import contacts, dates, numbers
from .context import Context

value_types = catalogue.create("spacy_pcd", "value_types")
# With entry_points=True, each look-up would go through all the entry points of the environment.
_installed_parser = lru_cache(maxsize=256)(value_types.get_entry_point)
_BUILT_IN: dict[str, Callable[[str, Context], Any]] = {
    "number": numbers.parse_number,
    "ordinal": numbers.parse_ordinal,
    "money": numbers.parse_money,
    "boolean": numbers.parse_boolean,
    "date": dates.parse_date,
    "time": dates.parse_time,
    "duration": dates.parse_duration,
    "email": contacts.parse_email,
    "phone": contacts.parse_phone,
    "url": contacts.parse_url,
}
for _name, _parser in _BUILT_IN.items():
    value_types.register(_name, func=_parser)


def get_parser(name: str) -> Callable[[str, Context], Any]:
    if parser := _installed_parser(name):
        return parser
    if name not in value_types:
        known = value_types.get_all() | value_types.get_entry_points()
        raise ValueError(
            f"unknown type {name!r}. Use one of {', '.join(known)}, "
            "or first register your own with spacy_pcd.value_types.register."
        )
    return value_types.get(name)


def read_now(now: str | datetime | None) -> datetime:
    """Get the speaker's wall-clock time."""
    try:
        moment = now if isinstance(now, datetime) else datetime.fromisoformat(now) if now else None
    except (TypeError, ValueError):
        raise ValueError(f"now must be like 2031-03-01T09:00+01:00, not {now!r}.") from None
    return (moment or datetime.now()).replace(tzinfo=None)


def value_of(slot: Slot, text: str, context: Context) -> Any:
    listed = slot.value_index.find(text) if slot.values or slot.closed else None
    if not slot.type:
        return listed or text
    parsed = get_parser(slot.type)(listed or text, context)
    return listed if parsed is None else parsed
