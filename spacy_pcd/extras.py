import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import requires


@contextmanager
def require_extra(name: str) -> Iterator[None]:
    """Wrap the imports of an optional extra, so that a missing one is named."""
    try:
        yield
    except ModuleNotFoundError as error:
        listed = (line.partition(";") for line in requires("spacy-pcd") or ())
        packages = [package.strip() for package, _, marker in listed if f'"{name}"' in marker]
        raise ModuleNotFoundError(
            f"This needs the extra '{name}', which brings {error.name}. "
            f"Run: pip install {shlex.join(packages)}"
        ) from None
