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
_SPAN = r"\d{1,4} (?:day|week|month|year)s?"
_RELATIVE = re.compile(
    rf"today|tonight|now|(?:day after )?tomorrow|(?:day before )?yesterday"
    rf"|in {_SPAN}|{_SPAN} (?:ago|from now)"
)
_ORDINAL = r"\d\d?(?:st|nd|rd|th)?"
# Not any word: the library makes dates of "1 hour" and "12 utc" too.
_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sept?|oct(?:ober)?|(?:sept|nov|dec)ember|nov|dec)\.?"
)
_WITH_MONTH_NAME = re.compile(
    rf"(?:{_ORDINAL}[ -]?(?:of )?{_MONTH}|{_MONTH} (?:the )?{_ORDINAL})(?:,?[ -](?:\d\d){{1,2}})?"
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
    text = re.sub(r" at [^,]*$", "", _LEADING.sub("", with_digits(text)))
    text = re.sub(rf"(?<=\w) {_PART_OF_DAY}$", "", re.sub(rf"^this {_PART_OF_DAY}$", "today", text))
    text = re.sub(
        r"\b(?:an?) (?=day|week|month|year)", "1 ", text.replace("from today", "from now")
    )
    today = context.now.date()
    if len(text) > MAX_LENGTH:
        return None
    if found := _WEEKDAY.fullmatch(text):
        day: date | None = _weekday(found, today)
    elif _RELATIVE.fullmatch(text):
        day = _library_date(text, today, "DMY")
    else:
        named = re.match(rf"({_DAYS})\b[.,]? (?:the )?", text)
        day = _calendar_date(text[named.end() :] if named else text, today, context.date_order)
        if day and named and _day_number(named[1]) != day.weekday():
            return None
    return day.isoformat() if day else None


def _calendar_date(text: str, today: date, date_order: str) -> date | None:
    if found := re.fullmatch(r"(\d\d?)(?:st|nd|rd|th)", text):
        days = (today + timedelta(i) for i in range(63))
        return next((day for day in days if day.day == int(found[1])), None)
    numbers = [int(number) for number in re.findall(r"\d+", text)]
    if re.fullmatch(r"\d{4}([-/.]\d\d?){2}", text):
        orders = ["YMD"]
    elif re.fullmatch(r"\d\d?[-/.]\d\d?([-/.](\d\d){1,2})?", text):
        orders = [date_order] if date_order else ["DMY", "MDY"]
    elif _WITH_MONTH_NAME.fullmatch(text):
        orders = ["D_Y"]
    else:
        return None
    readings = {_reading(text, numbers, today, order) for order in orders} - {None}
    return readings.pop() if len(readings) == 1 else None


def _reading(text: str, numbers: list[int], today: date, order: str) -> date | None:
    """The library tries other orders, and drops numbers, until it finds some date. Check it."""
    parts = dict(zip(order.replace("_", ""), numbers, strict=False))
    day = _library_date(text, today, order.replace("_", "M") if text[0].isdigit() else "MDY")
    if day is None or (day.day, day.month) != (parts["D"], parts.get("M", day.month)):
        return None
    if "Y" not in parts:
        return today if (day.day, day.month) == (today.day, today.month) else day
    if parts["Y"] < 100 and day.year % 100 == parts["Y"]:
        is_a_birth_date = day.year > today.year + 20
        return day.replace(year=day.year - 100) if is_a_birth_date else day
    return day if day.year == parts["Y"] else None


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
    return found.date() if found else None


def _with_seconds(text: str) -> str:
    """The library would read "thirty second" as 32nd."""
    return with_digits(re.sub(r"(?i)\bsecond\b", "seconds", text))


def parse_time(text: str, context: Context) -> str | None:
    """A time with minutes and no am or pm is read on a 24-hour clock. A bare "7" gives None."""
    text = _LEADING.sub("", _with_seconds(text)).replace("’", "'")
    wait = 0 if text == "now" else parse_duration(text[3:], context) if text[:3] == "in " else None
    if wait is not None:
        return f"{context.now + timedelta(seconds=wait):%H:%M}" if wait < 86400 else None
    if re.match(
        r"(?:1[0-2]|\d) to \d|12 in the evening", text
    ):  # "2 to 4 pm" is more often a range
        return None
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
    text = re.sub(r"^(?:a )?quarter (?:of an )?", "0.25 ", _with_seconds(text))
    text = re.sub(r"^(?:a )?half(?: an?)?[ -]", "0.5 ", text)
    text = re.sub(r"\ban? (?!half)", "1 ", text)
    total, done = Decimal(0), 0
    while done < len(text) <= MAX_LENGTH and (found := _DURATION_PART.match(text, done)):
        size = next((n for units, n in _SECONDS.items() if re.fullmatch(units, found["unit"])), 0)
        if not size:
            return None
        half = Decimal("0.5") * bool(found["half"] or found["more"])
        total, done = total + (Decimal(found["count"].replace(",", "")) + half) * size, found.end()
    return plain(total) if text and done == len(text) else None
