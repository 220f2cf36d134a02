"""YAML in which `no`, `on` and `007` stay text, and a repeated key is an error."""

from collections.abc import Iterable
from typing import Any

import yaml


def unique_keys(pairs: Iterable[tuple[Any, Any]]) -> dict[Any, Any]:
    mapping = {}
    for key, value in pairs:
        if key in mapping:
            raise ValueError(f"{key!r} is given twice.")
        mapping[key] = value
    return mapping


class TextLoader(yaml.BaseLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        mapping = super().construct_mapping(node, deep)
        seen = set()
        for key, _ in node.value:
            if key.value in seen:
                raise ValueError(f"line {key.start_mark.line + 1}: {key.value!r} is given twice.")
            seen.add(key.value)
        return mapping
