"""Numbers, amounts and yes or no. A parser takes the whole text, or gives None."""

import re
from decimal import Decimal
from typing import Any

from .context import Context

MAX_DIGITS = 30
NUMBER = r"(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?|\.\d+"
_IDIOMS = {
    r"\bhalf a dozen\b": "6",
    r"\b(?:a )?couple(?: of)?\b|\ba pair(?: of)?\b": "2",
    r"\ba single\b": "1",
    r"\ba (?=hundred|thousand|million|billion|dozen|grand)": "one ",
    r"\b(?:minus|negative) ": "-",
}
_FACTORS = {"dozen": 12, "k": 1000, "grand": 1000, "100": 100, "1000": 1000}
_FACTORS |= {"1000000": 10**6, "1000000000": 10**9}
_AMOUNT = re.compile(
    rf"(?P<sign>[-−+]?) ?(?P<digits>{NUMBER})(?P<half> and a half)?"
    rf"(?: ?(?P<word>dozen|k|grand)| (?P<scale>100|1(?:000){{1,3}}))?"
)
# The library writes "5 hundred" as "5 100". Typed like that, it is more likely 5,100.
_SPACED_DIGITS = re.compile(r"\d\s+\d")
_SCALES = (
    r"half|halve|quarter|third|(?:four|fif|six|seven|eigh|nin|ten)th"
    r"|dozen|grand|gross|score|k|m|mm|mn|mil|bn|tn|\w+illion|lakh|crore"
)
_HEDGES = re.compile(r"^(?:(?:about|around|roughly|approximately|exactly|just|only|for) )+")
_CURRENCIES = {
    "USD": ("us$", "us dollars?"),
    "EUR": ("€", "euros?"),
    "GBP": ("£", "pounds?(?: sterling)?|quid"),
    "JPY": ("円", "yen"),
    "INR": ("₹", "rupees?"),
    "CNY": ("元", "yuan"),
    "$": ("$", "dollars?|bucks?"),
}
_DOLLARS = {"CA": "CAD", "AU": "AUD", "NZ": "NZD", "SG": "SGD", "HK": "HKD", "TW": "TWD"}
_DOLLARS |= {"MX": "MXN", "AR": "ARS", "CL": "CLP", "CO": "COP"}
_CODES = "usd|eur|gbp|jpy|inr|cny|cad|aud|nzd|sgd|hkd|chf|sek|nok|dkk|pln|czk|zar|brl|mxn|krw"
_YES = "yes|yeah|yep|yup|y|sure|ok|okay|of course|true|correct|right|on|enabled?|absolutely"
_NO = "no|nope|nah|n|false|never|off|disabled?|incorrect|not really|of course not"


def with_digits(text: str) -> str:
    """Lower the text, and write its numbers in digits."""
    # Parsers import their libraries late: every spaCy pipeline in the environment imports them.
    from text_to_num import alpha2digit

    text = _HEDGES.sub("", " ".join(text.lower().split()))
    for idiom, plain in _IDIOMS.items():
        text = re.sub(idiom, plain, text)
    sign = "-" * text.startswith("-")
    return sign + alpha2digit(text.removeprefix(sign), "en", 0)


def plain(number: Decimal) -> int | float:
    return int(number) if number == int(number) else float(number)


def read_amount(text: str) -> Decimal | None:
    if not (found := _AMOUNT.fullmatch(text.strip())) or len(found["digits"]) > MAX_DIGITS:
        return None
    number = Decimal(found["digits"].replace(",", "")) + Decimal("0.5") * bool(found["half"])
    number *= _FACTORS.get(found["word"] or found["scale"], 1)
    return -number if found["sign"] in ("-", "−") else number


def parse_number(text: str, context: Context) -> int | float | None:
    """Words that only say what is counted may follow: "four people" is 4."""
    if _SPACED_DIGITS.search(text):
        return None
    text = {"a": "1", "an": "1", "half": "0.5", "a half": "0.5"}.get(text.lower(), text)
    counted = re.fullmatch(rf"(.*?)(?: ?%| (?!(?:{_SCALES})s?$)[^\W\d]+)?", with_digits(text))
    number = read_amount(counted[1]) if counted else None
    return None if number is None else plain(number)


def parse_ordinal(text: str, context: Context) -> int | None:
    """ "The last" is -1, as an index would be."""
    text = re.sub(r"^(?:the|number|no\.?) |^#| 1$", "", with_digits(text))
    found = re.fullmatch(r"(\d{1,9})(?:st|nd|rd|th|\.)?", text)
    return int(found[1]) if found else -1 if text == "last" else None


def parse_money(text: str, context: Context) -> dict[str, Any] | None:
    if _SPACED_DIGITS.search(text):
        return None
    text, currency = with_digits(text), None
    for code, (symbol, words) in _CURRENCIES.items():
        mark = rf"{re.escape(symbol)}|(?<![a-z])(?:{words})\b"
        if re.search(mark, text):
            text, currency = re.sub(mark, "|", text), code
            break
    if found := re.search(rf"(?<![a-z])(?:{_CODES})(?![a-z])", text):
        text, currency = text.replace(found[0], "|"), found[0].upper()
    if currency == "$":
        currency = _DOLLARS.get(context.region, "USD")
    whole, _, rest = text.strip("| ").partition("|")
    if rest and (text.startswith("|") or whole == "a"):  # two amounts, or "A$20"
        return None
    if currency == "EUR" and re.fullmatch(r"\d{1,3}[.,]\d{3} ?", whole) and "." in whole:
        return None  # a thousand in much of Europe, and one elsewhere
    amount = read_amount({"a": "1"}.get(whole, re.sub(r",(?=\d\d ?$)", ".", whole)))
    cents = re.fullmatch(r" ?(?:and )?(\d\d?)(?: ?(?:cents?|pence|p))?", rest)
    if amount is None or (rest and not cents):
        return None
    return {"amount": plain(amount + Decimal(cents[1] if cents else 0) / 100), "currency": currency}


def parse_boolean(text: str, context: Context) -> bool | None:
    word = re.sub(r",? (?:please|thanks|thank you)$", "", text.lower().strip(" .!"))
    return True if re.fullmatch(_YES, word) else False if re.fullmatch(_NO, word) else None
