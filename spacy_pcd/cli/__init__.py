"""The command line: `spacy-pcd`."""

from .commands import app

__all__ = ["app"]
