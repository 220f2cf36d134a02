"""Makes Docs quick to send between processes, as `n_process` does."""

from functools import cache
from typing import Any

import srsly


@cache
def cache_msgpack_plugins() -> None:
    """srsly searches all entry points and registries for its plugins, ten times for each Doc."""
    for registry in (srsly.msgpack_encoders, srsly.msgpack_decoders):
        _cache_until_it_changes(registry)


def _cache_until_it_changes(registry: Any) -> None:
    get_all, register = cache(registry.get_all), registry.register

    def register_anew(*args: Any, **kwargs: Any) -> Any:
        get_all.cache_clear()
        return register(*args, **kwargs)

    registry.get_all, registry.register = get_all, register_anew
