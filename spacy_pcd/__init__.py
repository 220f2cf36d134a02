"""Slot filling for spaCy, with few labelled examples or none."""

from .components.typer import set_schema
from .general.fitting import fit
from .general.pipeline import load
from .values import value_types

__all__ = ["fit", "load", "set_schema", "value_types"]
