"""YAML in which `no`, `on` and `007` stay text, texts know their line, and keys cannot repeat."""

from typing import Any

import yaml
from yaml.composer import Composer
from yaml.constructor import BaseConstructor
from yaml.cyaml import CParser  # type: ignore[attr-defined]
from yaml.resolver import BaseResolver

from .files import TOO_DEEP, Text, is_too_deep

MAX_ALIASED_CHARACTERS = 10_000_000


class _Loader(Composer, CParser, BaseConstructor, BaseResolver):  # type: ignore[misc]
    """Parses in C, but nests in Python, where too deep a file is an error and not a crash."""

    def __init__(self, text: str) -> None:
        CParser.__init__(self, text)
        for base in (Composer, BaseConstructor, BaseResolver):
            base.__init__(self)
        self.aliased = 0  # characters that the aliases so far stand for
        self.sizes: dict[str | None, int] = {}  # by anchor

    def compose_node(self, parent: Any, index: Any) -> Any:
        """Aliases of aliases multiply, so a few lines can stand for more than memory holds."""
        event: Any = self.peek_event()
        before = self.aliased
        node: Any = super().compose_node(parent, index)
        if isinstance(event, yaml.AliasEvent):
            self.aliased += self.sizes.get(event.anchor, 0)
            if self.aliased > MAX_ALIASED_CHARACTERS:
                raise ValueError(
                    f"line {node.start_mark.line + 1}: aliases repeat more than "
                    f"{MAX_ALIASED_CHARACTERS:,} characters."
                )
        elif event.anchor:
            written = node.end_mark.index - node.start_mark.index
            self.sizes[event.anchor] = written + self.aliased - before
        return node

    def construct_scalar(self, node: Any) -> Text:
        text = Text.at(node.value, node.start_mark.line + 1 + (node.style in ("|", ">")))
        text.is_folded = node.style == ">"
        return text

    def construct_mapping(self, node: Any, deep: bool = False) -> dict[Any, Any]:
        mapping = super().construct_mapping(node, deep=True)
        seen = set()
        for key, _ in node.value:
            if key.value in seen:
                raise ValueError(f"line {key.start_mark.line + 1}: {key.value!r} is given twice.")
            seen.add(key.value)
        has_merge = any(key.value == "<<" and not key.style for key, _ in node.value)
        merged = mapping.pop("<<") if has_merge else []
        for other in merged if isinstance(merged, list) else [merged]:
            mapping = {**dict(other), **mapping}
        return mapping


def load_documents(text: str, name: str) -> list[Any]:
    try:
        documents = list(filter(None, yaml.load_all(text, _Loader)))  # type: ignore[arg-type]
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise ValueError(f"{name}, line {line}: not YAML ({error.problem}).") from None
    except RecursionError:
        raise ValueError(f"{name}: {TOO_DEEP}") from None
    except (ValueError, TypeError, yaml.YAMLError) as error:
        raise ValueError(f"{name}: {' '.join(str(error).split())}") from None
    if any(map(is_too_deep, documents)):
        raise ValueError(f"{name}: {TOO_DEEP}")
    return documents
