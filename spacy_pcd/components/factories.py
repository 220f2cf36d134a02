"""The components' names and default settings.

Every spaCy pipeline in the environment imports this module, so the rest is imported on use.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING

from spacy.language import Language
from thinc.api import Model

from .attributes import SPANS_KEY

if TYPE_CHECKING:
    from .entity import EntityFinder
    from .typer import SpanTyper

DEFAULT_EMBED = {"@layers": "spacy_pcd.WordCharEmbed.v1"}


@Language.factory(
    "pcd_entity",
    assigns=["doc.spans"],
    default_config={
        "model": {"@architectures": "spacy_pcd.BiLSTMCRF.v1", "embed": DEFAULT_EMBED},
        "spans_key": SPANS_KEY,
        "threshold": 0.1,
        "scorer": {"@scorers": "spacy_pcd.boundary_scorer.v1"},
    },
    default_score_weights={"bounds_f": 0.0, "bounds_p": None, "bounds_r": None},
)
def make_entity_finder(
    nlp: Language,
    name: str,
    model: Model,
    spans_key: str,
    threshold: float,
    scorer: Callable | None,
) -> "EntityFinder":
    from .entity import EntityFinder

    return EntityFinder(
        nlp.vocab, model, name, spans_key=spans_key, threshold=threshold, scorer=scorer
    )


@Language.factory(
    "pcd_type",
    requires=["doc.spans"],
    assigns=["doc.ents", "doc.spans", "token.ent_iob", "token.ent_type", "span._.pcd_score"],
    default_config={
        "model": {"@architectures": "spacy_pcd.MarkerTyper.v1", "embed": DEFAULT_EMBED},
        "spans_key": SPANS_KEY,
        "threshold": 0.3,
        "repeat_factor": 1.0,
        "calibration": [1.0, 0.0],
        "scorer": {"@scorers": "spacy_pcd.slot_scorer.v1"},
    },
    default_score_weights={"ents_f": 1.0, "ents_p": 0.0, "ents_r": 0.0, "ents_per_type": None},
)
def make_span_typer(
    nlp: Language,
    name: str,
    model: Model,
    spans_key: str,
    threshold: float,
    repeat_factor: float,
    calibration: list[float],
    scorer: Callable | None,
) -> "SpanTyper":
    from .typer import SpanTyper, find_finder

    return SpanTyper(
        nlp.vocab,
        model,
        name,
        spans_key=spans_key,
        threshold=threshold,
        repeat_factor=repeat_factor,
        calibration=calibration,
        finder=find_finder(nlp, spans_key),
        scorer=scorer,
    )
