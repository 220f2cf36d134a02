"""The models and embeddings that a config can name."""

from thinc.api import Model

from .bilstm_crf import BiLSTMCRF, TypedCRF
from .embed import Embed, WordCharEmbed
from .schema_crf import SchemaCRF
from .transformer import Transformer
from .typer import MarkerTyper, SharedTyper, TagTyper
from .wrapper import wrap


def build_word_char_embed(
    vector_width: int = 0, word_width: int = 96, char_width: int = 64, rows: int = 8000
) -> Embed:
    """Pretrained vectors, hashed words and characters, side by side. A width of 0 drops one."""
    if not (vector_width or word_width or char_width):
        raise ValueError("One of vector_width, word_width and char_width must be above 0.")
    return WordCharEmbed(vector_width, word_width, char_width, rows)


def build_transformer_embed(
    width: int = 384, depth: int = 6, heads: int = 12, rows: int = 30522
) -> Embed:
    """A BERT encoder of this size. Its weights arrive through `[initialize]`."""
    return Transformer(width, depth, heads, rows)


def build_bilstm_crf(
    embed: Embed,
    hidden: int = 100,
    depth: int = 1,
    word_dropout: float = 0.0,
    own_depth: int = 0,
    feature_width: int = 0,
) -> Model:
    """Auxiliary tasks share `depth` layers, and `own_depth` more stand above those."""
    return wrap(BiLSTMCRF(embed, hidden, depth, word_dropout, own_depth, feature_width))


def build_typed_crf(
    embed: Embed,
    hidden: int = 100,
    depth: int = 1,
    word_dropout: float = 0.0,
    own_depth: int = 0,
    feature_width: int = 0,
) -> Model:
    return wrap(TypedCRF(embed, hidden, depth, word_dropout, own_depth, feature_width))


def build_schema_crf(embed: Embed, hidden: int = 128) -> Model:
    return wrap(SchemaCRF(embed, hidden))


def build_marker_typer(embed: Embed, hidden: int = 80, depth: int = 1) -> Model:
    return wrap(MarkerTyper(embed, hidden, depth))


def build_shared_typer(width: int = 384, hidden: int = 64) -> Model:
    return wrap(SharedTyper(width, hidden))


def build_tag_typer() -> Model:
    return wrap(TagTyper())
