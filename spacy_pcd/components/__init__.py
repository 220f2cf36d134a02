"""The pipeline components, and the attributes that they set."""

from spacy.tokens import Doc, Span

SPANS_KEY = "pcd"
UNTYPED = ""


def _get_score(span: Span) -> float | None:
    return (span._.pcd_scores or {}).get(span.label_)


Doc.set_extension("pcd_domain", default=None, force=True)
# spaCy keys span attributes by offsets alone. Keeping scores by label stops another
# component's entity on the same words from showing ours.
Span.set_extension("pcd_scores", default=None, force=True)
Span.set_extension("pcd_score", getter=_get_score, force=True)
