"""Slot filling for spaCy, with few labelled examples or none."""

from .components.typer import set_schema

__all__ = ["set_schema"]
