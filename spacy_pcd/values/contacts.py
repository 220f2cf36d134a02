"""Addresses and telephone numbers."""

import re

from .context import Context

_HOST = r"(?:[^\W_](?:[\w-]{0,61}[^\W_])?\.)+[^\W\d_]{2,}"
_DIGITS = "zero one two three four five six seven eight nine".split()
MAX_LENGTH = 2048


def _as_written(text: str) -> str:
    """Undo dictation: "sam at example dot org"."""
    text = re.sub(r"\s+dot\s+", ".", text.strip()[: MAX_LENGTH + 1], flags=re.IGNORECASE)
    return "" if len(text) > MAX_LENGTH else re.sub(r"\s+at\s+|\s*@\s*", "@", text)


def parse_email(text: str, context: Context) -> str | None:
    found = re.fullmatch(rf"([\w%+'-]+(?:\.[\w%+'-]+)*)@({_HOST})", _as_written(text))
    return f"{found[1]}@{found[2].lower()}" if found else None


def parse_url(text: str, context: Context) -> str | None:
    found = re.fullmatch(rf"(?i)(https?://)?({_HOST}(?::\d+)?)([/?#]\S*)?", _as_written(text))
    return f"{found[1] or 'https://'}{found[2]}".lower() + (found[3] or "") if found else None


def parse_phone(text: str, context: Context) -> str | None:
    """In E.164 form. A number with no country code needs the schema's `region`."""
    import phonenumbers

    spoken = {"plus": "+", "oh": "0"} | {word: str(i) for i, word in enumerate(_DIGITS)}
    text = re.sub(r"[a-z]+", lambda word: spoken.get(word[0], word[0]), text.lower())
    if re.search(r"[a-z]", text):
        return None
    try:
        number = phonenumbers.parse(text, context.region or None)
    except phonenumbers.NumberParseException:
        return None
    reason = phonenumbers.is_possible_number_with_reason(number)
    # The library takes the end of "0018,5" for an extension, which E.164 would drop.
    if reason != phonenumbers.ValidationResult.IS_POSSIBLE or number.extension:
        return None
    return phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.E164)


def is_region(code: str) -> bool:
    import phonenumbers

    return code in phonenumbers.SUPPORTED_REGIONS
