from datetime import datetime
from typing import NamedTuple


class Context(NamedTuple):
    """What a value's meaning may depend on, besides its words."""

    now: datetime  # the speaker's wall-clock time, with no time zone
    date_order: str = ""  # "DMY" or "MDY", if the schema says
    region: str = ""  # a country's two-letter code, if the schema says
