from typing import Any

import spacy
from spacy.language import Language

from ..formats.schemas import read_schema
from ..models.pretrained import GENERAL
from ..schema import SchemaLike

THRESHOLD = 0.3
COMPONENTS: dict[str, dict[str, Any]] = {
    "pcd_entity": {
        "model": {
            "@architectures": "spacy_pcd.SchemaCRF.v1",
            "embed": {"@layers": "spacy_pcd.TransformerEmbed.v1"},
        },
    },
    "pcd_type": {"model": {"@architectures": "spacy_pcd.SharedTyper.v1"}, "repeat_factor": 0.3},
}
_RECOGNIZERS = ("ner", "beam_ner")


def add_components(nlp: Language, threshold: float = THRESHOLD) -> tuple[Any, Any]:
    """Add the general model's components, uninitialised, ahead of any statistical NER."""
    names = nlp.component_names
    before = next((n for n in names if nlp.get_pipe_meta(n).factory in _RECOGNIZERS), None)
    finder, typer = (
        nlp.add_pipe(name, before=before, config={**COMPONENTS[name], "threshold": at_least})
        for name, at_least in (("pcd_entity", min(threshold, 0.1)), ("pcd_type", threshold))
    )
    return finder, typer


def load(
    schema: SchemaLike, *, nlp: Language | None = None, threshold: float = THRESHOLD
) -> Language:
    """Get a pipeline that fills the schema's slots with no training.

    schema: A list of slot names, a schema, or the path of a YAML or JSON file with one.
    nlp: A pipeline to add the components to. By default, a blank English one.
    threshold: The lowest `pcd_score` to keep. Raise it for precision, lower it for recall.
    """
    schema = read_schema(schema)
    nlp = spacy.blank("en") if nlp is None else nlp
    if taken := [name for name in COMPONENTS if name in nlp.component_names]:
        raise ValueError(f"The pipeline has {taken[0]} already. Use spacy_pcd.set_schema on it.")
    try:
        for pipe in add_components(nlp, threshold):
            pipe.initialize(None, nlp=nlp, slots=schema, pretrained=GENERAL)
    except BaseException:
        # A failed download must not leave untrained components in the user's pipeline.
        for name in COMPONENTS.keys() & nlp.component_names:
            nlp.remove_pipe(name)
        raise
    return nlp
