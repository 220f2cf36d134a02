"""YAML in which `no`, `on` and `007` stay text, texts know their line, and keys cannot repeat."""

from typing import Any

import yaml
from yaml.composer import Composer
from yaml.constructor import BaseConstructor
from yaml.cyaml import CParser  # type: ignore[attr-defined]
from yaml.resolver import BaseResolver

from .files import Text

MAX_ALIASES = 1000


class _Loader(Composer, CParser, BaseConstructor, BaseResolver):  # type: ignore[misc]
    """Parses in C, but nests in Python, where too deep a file is an error and not a crash."""

    def __init__(self, text: str) -> None:
        CParser.__init__(self, text)
        for base in (Composer, BaseConstructor, BaseResolver):
            base.__init__(self)
        self.n_aliases = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.n_aliases += self.check_event(yaml.AliasEvent)
        if self.n_aliases > MAX_ALIASES:
            raise ValueError(f"more than {MAX_ALIASES} aliases.")
        return super().compose_node(parent, index)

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
        merged = mapping.pop("<<", [])
        for other in merged if isinstance(merged, list) else [merged]:
            mapping = {**dict(other), **mapping}
        return mapping


def load_documents(text: str, name: str) -> list[Any]:
    try:
        return [document for document in yaml.load_all(text, _Loader) if document]  # type: ignore[arg-type]
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise ValueError(f"{name}, line {line}: not YAML ({error.problem}).") from None
    except RecursionError:
        raise ValueError(f"{name}: nested too deeply.") from None
    except (ValueError, TypeError, yaml.YAMLError) as error:
        raise ValueError(f"{name}: {' '.join(str(error).split())}") from None
