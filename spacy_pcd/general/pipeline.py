import hashlib
from contextlib import suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

import safetensors.torch
import spacy
from safetensors import SafetensorError
from spacy.language import Language

from ..components.base import SlotPipe
from ..components.entity import EntityFinder
from ..components.typer import SpanTyper, span_threshold
from ..formats.schemas import read_schema
from ..models.pretrained import GENERAL, general_file
from ..models.runtime import Runtime, code_version
from ..schema import Schema, SchemaLike

THRESHOLD = 0.3
COMPONENTS: dict[str, dict[str, Any]] = {
    "pcd_entity": {
        "model": {
            "@architectures": "spacy_pcd.SchemaCRF.v1",
            "embed": {"@layers": "spacy_pcd.TransformerEmbed.v1"},
        },
    },
    "pcd_type": {"model": {"@architectures": "spacy_pcd.SharedTyper.v1"}, "repeat_factor": 0.1},
}
CALIBRATION = (0.6, 0.1)  # on unseen domains, the networks are too sure
_RECOGNIZERS = ("ner", "beam_ner")


def add_components(
    nlp: Language, schema: Schema, threshold: float, calibration: tuple[float, float]
) -> tuple[EntityFinder, SpanTyper]:
    """Add the general model's components, ahead of any statistical NER."""
    names = nlp.component_names
    if taken := [name for name in COMPONENTS if name in names]:
        raise ValueError(f"The pipeline has {taken[0]} already. Use spacy_pcd.set_schema on it.")
    before = next((n for n in names if nlp.get_pipe_meta(n).factory in _RECOGNIZERS), None)
    settings: dict[str, dict[str, Any]] = {
        "pcd_entity": {"threshold": span_threshold(threshold)},
        "pcd_type": {"threshold": threshold, "calibration": list(calibration)},
    }
    pipes: list[Any] = []
    try:
        for name, config in COMPONENTS.items():
            pipes.append(nlp.add_pipe(name, before=before, config=config | settings[name]))
            pipes[-1].initialize(None, nlp=nlp, slots=schema, pretrained=GENERAL)
    except BaseException:
        # A failed download must not leave untrained components in the user's pipeline.
        for pipe in pipes:
            nlp.remove_pipe(pipe.name)
        raise
    for name in COMPONENTS:  # so that a later nlp.initialize() starts from these weights too
        nlp.config["initialize"]["components"][name] = {"pretrained": GENERAL}
    return pipes[0], pipes[1]


def load(
    schema: SchemaLike, *, nlp: Language | None = None, threshold: float = THRESHOLD
) -> Language:
    """Get a pipeline that fills the schema's slots with no training.

    schema: A list of slot names, a schema, or the path of a YAML or JSON file with one.
    nlp: A pipeline to add the components to. By default, a blank English one.
    threshold: The lowest `pcd_score` to keep. Raise it for precision, lower it for recall.
    """
    nlp = spacy.blank("en") if nlp is None else nlp
    for pipe in add_components(nlp, read_schema(schema), threshold, CALIBRATION):
        _use_cached_export(pipe)
    return nlp


def _use_cached_export(pipe: SlotPipe) -> None:
    """Exporting takes seconds, so the result is kept beside the downloaded encoder."""
    from huggingface_hub.constants import HF_ASSETS_CACHE

    weights = hashlib.sha256(general_file(pipe.network).read_bytes()).hexdigest()[:16]
    path = Path(HF_ASSETS_CACHE, "spacy-pcd", f"{weights}-{code_version()}.safetensors")
    runtime = None
    with suppress(OSError, SafetensorError):
        runtime = Runtime.pop_from(safetensors.torch.load_file(path))
    pipe.network.use_runtime(runtime)
    if runtime is None:
        pipe.export()
        with suppress(OSError):  # a read-only cache only costs time
            path.parent.mkdir(parents=True, exist_ok=True)
            unfinished = path.with_suffix(f".{uuid4().hex}")
            unfinished.write_bytes(safetensors.torch.save(pipe.network.runtime.to_tensors()))
            unfinished.replace(path)
