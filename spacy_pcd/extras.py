from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def require_extra(name: str) -> Iterator[None]:
    """Wrap the imports of an optional extra, so that a missing one is named."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"This needs the extra '{name}', which brings {error.name}. "
            f"In the spacy-pcd folder, run: pip install '.[{name}]'"
        ) from None
