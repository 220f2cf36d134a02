"""Adds the commands to spaCy's own, as `python -m spacy pcd`."""

from spacy.cli import app as spacy_app

from .commands import app

spacy_app.add_typer(app, name="pcd")
