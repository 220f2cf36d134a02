"""Dates, times of day and durations. What could mean two things gives None."""

import re
from datetime import date, datetime, timedelta
from decimal import Decimal
from functools import lru_cache

from .context import Context
from .numbers import NUMBER, plain, with_digits

MAX_LENGTH = 80
_DAYS = "(?:mon|tues?|wed(?:nes|s)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?"
_WEEKDAY = re.compile(
    rf"(?P<which>this coming|this|coming|next|last|next week)? ?(?P<day>{_DAYS})\.?"
    r"(?: (?P<week>this|next|last) week)?"
)
_LEADING = re.compile(r"^(?:(?:on|at|by|for|from|until|till|the) )+")
_PART_OF_DAY = r"(?:in the |at |this )?(morning|afternoon|evening|night)"
_CLOCK = re.compile(
    r"(?:(?:a )?(?P<offset>half|quarter|\d\d?)(?: minutes?)? (?P<way>past|after|to|before) )?"
    r"(?P<hour>\d\d?)(?:(?:[:.h ]| oh )(?P<minute>\d\d?))?(?::(?P<second>\d\d))?(?: ?o'?clock)?"
    rf" ?(?:(?P<half>[ap])\.? ?m?\.?|{_PART_OF_DAY}|(?P<tonight>tonight))?"
)
_SECONDS = {"s|secs?|seconds?": 1, "m|mins?|minutes?": 60, "h|hrs?|hours?": 3600}
_SECONDS |= {"d|days?|nights?": 86400, "w|wks?|weeks?": 7 * 86400, "fortnights?": 14 * 86400}
_DURATION_PART = re.compile(
    rf"(?P<count>{NUMBER})(?P<half> and a half)?[ -]?(?P<unit>[a-z]+)"
    r"(?P<more> and a half)?(?:,? and |,? |)"
)


def parse_date(text: str, context: Context) -> str | None:
    """A date with no year, or a weekday, is the next one, counting today."""
    text = _LEADING.sub("", with_digits(text))
    text = re.sub(rf"(?<=\w) {_PART_OF_DAY}$", "", re.sub(rf"^this {_PART_OF_DAY}$", "today", text))
    today = context.now.date()
    if found := _WEEKDAY.fullmatch(text):
        return _weekday(found, today).isoformat()
    is_period = re.fullmatch(r"(?:this|next|last) (?:week|month|year)|[\d ]+", text)
    if is_period or len(text) > MAX_LENGTH:
        return None
    orders = ["YMD"] if re.match(r"\d{4}\D", text) else [context.date_order or "DMY"]
    if orders != ["YMD"] and not context.date_order:
        orders.append("MDY")
    readings = {_library_date(text, today, order) for order in orders} - {None}
    day = readings.pop() if len(readings) == 1 else None
    named = re.search(rf"\b(?:{_DAYS})\b", text)
    if day is None or (named and _day_number(named[0]) != day.weekday()):
        return None
    return day.isoformat()


def _day_number(name: str) -> int:
    return "mon tue wed thu fri sat sun".split().index(name[:3])


def _weekday(found: re.Match, today: date) -> date:
    ahead = _day_number(found["day"]) - today.weekday()
    if week := found["week"] or (found["which"] == "next week" and "next"):
        return today + timedelta(ahead + {"last": -7, "this": 0, "next": 7}[week])
    if found["which"] == "last":
        return today - timedelta(-ahead % 7 or 7)
    return today + timedelta(ahead % 7 or 7 * (found["which"] == "next"))


@lru_cache(maxsize=1024)
def _library_date(text: str, today: date, order: str) -> date | None:
    from dateparser import parse

    settings = {
        "RELATIVE_BASE": datetime(today.year, today.month, today.day),
        "PREFER_DATES_FROM": "future",
        "REQUIRE_PARTS": ["day"],
        "DATE_ORDER": order,
    }
    found = parse(text, languages=["en"], settings=settings)
    if found is None:
        return None
    # The library's future leaves out today, and for "the 3rd" it stays in this month.
    if (
        not re.search(r"\d{4}|\d+\D\d+\D\d+|year", text)
        and found.timetuple()[1:3] == today.timetuple()[1:3]
    ):
        return today
    if re.fullmatch(rf"(?:(?:{_DAYS}),? (?:the )?)?\d\d?(?:st|nd|rd|th)", text):
        wanted = int(re.sub(r"\D", "", text))
        days = (today + timedelta(i) for i in range(63))
        return next((day for day in days if day.day == wanted), None)
    return found.date()


def parse_time(text: str, context: Context) -> str | None:
    """A time with minutes and no am or pm is read on a 24-hour clock. A bare "7" gives None."""
    text = _LEADING.sub("", with_digits(text)).replace("’", "'")
    if text == "now" or (text.startswith("in ") and parse_duration(text[3:], context)):
        later = timedelta(seconds=(parse_duration(text[3:], context) or 0) % 86400)
        return f"{context.now + later:%H:%M}"
    text = re.sub(
        r"(?:12 )?(noon|midday|midnight)", lambda m: "12am" if "night" in m[1] else "12pm", text
    )
    if not (found := _CLOCK.fullmatch(text)):
        return None
    hour, minute = int(found["hour"]), int(found["minute"] or 0)
    part = found["half"] or found[7] or found["tonight"]
    if hour > 23 or minute > 59 or (part and hour > 12 and part in ("a", "morning")):
        return None
    if part and hour <= 12:
        is_early = part in ("a", "morning") or (part.endswith("night") and hour % 12 < 5)
        hour = hour % 12 + 12 * (not is_early)
    elif 0 < hour <= 12 and not re.match(r"0\d|\d+[:h]\d\d", text):
        return None
    offset = {"half": 30, "quarter": 15}.get(found["offset"]) or int(found["offset"] or 0)
    minutes = hour * 60 + minute + (-offset if found["way"] in ("to", "before") else offset)
    return f"{minutes // 60 % 24:02}:{minutes % 60:02}"


def parse_duration(text: str, context: Context) -> int | float | None:
    """In seconds. Months and years have no fixed length, and give None."""
    text = re.sub(r"^(?:a )?quarter (?:of an )?", "0.25 ", with_digits(text))
    text = re.sub(r"^(?:a )?half(?: an?)?[ -]", "0.5 ", text)
    text = re.sub(r"\ban? (?!half)", "1 ", re.sub(r"(?<=\d) 2nd\b", " second", text))
    total, done = Decimal(0), 0
    while done < len(text) <= MAX_LENGTH and (found := _DURATION_PART.match(text, done)):
        size = next((n for units, n in _SECONDS.items() if re.fullmatch(units, found["unit"])), 0)
        if not size:
            return None
        half = Decimal("0.5") * bool(found["half"] or found["more"])
        total, done = total + (Decimal(found["count"].replace(",", "")) + half) * size, found.end()
    return plain(total) if text and done == len(text) else None
