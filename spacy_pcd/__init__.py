"""Slot filling for spaCy, with few labelled examples or none."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .components import factories  # noqa: F401  (registers them)

if TYPE_CHECKING:
    from .components.typer import set_schema
    from .general.fitting import fit
    from .general.pipeline import load
    from .tagging import set_threshold
    from .training.distillation import distill
    from .values import value_types

__all__ = ["distill", "fit", "load", "set_schema", "set_threshold", "value_types"]

# Every spaCy pipeline in the environment imports this package, and few of them need these.
_LATE = {
    "distill": ".training.distillation",
    "fit": ".general.fitting",
    "load": ".general.pipeline",
    "set_schema": ".components.typer",
    "set_threshold": ".tagging",
    "value_types": ".values",
}


def __getattr__(name: str) -> Any:
    if name not in _LATE:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_LATE[name], __name__), name)
