"""What the two components share: the schema, the training step and saving."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Self

from spacy.pipeline import TrainablePipe
from spacy.training import Example, validate_examples, validate_get_examples
from spacy.vocab import Vocab
from thinc.api import Model, Optimizer

from ..formats.schemas import read_schema
from ..models.batch import Batch
from ..models.lines import TRAINING_WORDS_PER_BATCH, Line, Window, batch_by_length, cut_windows
from ..models.pretrained import load_pretrained
from ..models.wrapper import get_network
from ..schema import DEFAULT_DOMAIN, Domain, Schema, SchemaLike
from .alignment import Gold, domain_name, report_off_edges
from .storage import FORMAT, check_files, damage_named, write_checksum
from .transport import cache_msgpack_plugins


class SlotPipe(TrainablePipe):
    def __init__(
        self,
        vocab: Vocab,
        model: Model,
        name: str,
        *,
        spans_key: str,
        threshold: float,
        scorer: Callable | None,
    ) -> None:
        if not 0 <= threshold <= 1:
            raise ValueError(f"{name}: threshold must be between 0 and 1, not {threshold}.")
        cache_msgpack_plugins()
        self.vocab = vocab
        self.model = model
        self.name = name
        self.scorer = scorer
        # Settings stay out of `cfg`, which loading overwrites.
        self.spans_key = spans_key
        self.threshold = threshold
        self.cfg: dict[str, Any] = {"format": FORMAT, "initialized": False, "learned_values": {}}
        self._use_schema(Schema([]), grows=True)

    @property
    def network(self) -> Any:
        return get_network(self.model)

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(sorted(self.schema.all_slots.index))

    def set_schema(self, schema: SchemaLike) -> None:
        """Replace the slots. Those that stay keep the values that `fit` saw for them."""
        self._use_schema(read_schema(schema), grows=False)

    def with_learned_values(self, schema: Schema) -> Schema:
        learned = self.cfg["learned_values"]
        return schema.with_examples(learned) if learned else schema

    def add_label(self, label: str) -> int:
        return self._add_labels({None: {label}})

    def _use_schema(self, schema: Schema, *, grows: bool) -> None:
        """A schema that `grows` was never given: it is the labels seen so far."""
        if self.cfg["initialized"]:
            self.network.check_slots(schema.all_slots.index)
        self.schema = self.with_learned_values(schema)
        self.cfg.update(schema=schema.to_dict(), schema_grows=grows)

    def _add_labels(self, labels: dict[str | None, set[str]]) -> int:
        """Add labels to a schema that grows, or check that a given one has them."""
        if not self.cfg["schema_grows"]:
            for name, found in labels.items():
                self.schema.check_labels(name, found)
            return 0
        known = {name: set(domain.index) for name, domain in self.schema.domains.items()}
        grown = dict(known)
        for name, found in labels.items():
            if name or found:
                grown[name or DEFAULT_DOMAIN] = found | grown.get(name or DEFAULT_DOMAIN, set())
        if grown != known:
            self._use_schema(Schema.from_labels(grown), grows=True)
        return int(grown != known)

    def _initialize(
        self,
        get_examples: Callable[[], Iterable[Example]] | None,
        schema: SchemaLike | None,
        pretrained: str | None,
        *,
        report: bool,
    ) -> None:
        self.cfg["initialized"] = False
        if schema is not None:
            self.set_schema(schema)
        if get_examples is not None:
            examples = list(get_examples())
            validate_get_examples(lambda: examples, f"{type(self).__name__}.initialize")
            self.gold_lines(examples, report=report)
        self.network.learn_slots(self.labels)
        self.network.reset()
        load_pretrained(self.network, pretrained)
        self.cfg["initialized"] = True

    def gold_lines(self, examples: Sequence[Example], *, report: bool = False) -> list[Line]:
        aligned = [(Gold(example), domain_name(example)) for example in examples]
        labels: dict[str | None, set[str]] = {}
        for gold, name in aligned:
            labels.setdefault(name, set()).update(gold.labels, gold.requested or ())
        self._add_labels(labels)
        if report:
            report_off_edges([gold for gold, _ in aligned])
        lines = [gold.line(self.schema.get_domain(name)) for gold, name in aligned]
        for line, (_, name) in zip(lines, aligned, strict=True):
            # An answer to a question need not show what the dialogue is about.
            line.in_domain = (name == line.domain.name and not line.requested) or None
        return lines

    def windows(self, lines: Sequence[Line]) -> list[Window]:
        return cut_windows(lines)

    def update(
        self,
        examples: Iterable[Example],
        *,
        drop: float = 0.0,
        sgd: Optimizer | None = None,
        losses: dict[str, float] | None = None,
    ) -> dict[str, float]:
        self._require_initialized()
        examples = list(examples)
        validate_examples(examples, f"{type(self).__name__}.update")
        losses = {} if losses is None else losses
        losses.setdefault(self.name, 0.0)
        self.network.set_dropout(drop)
        lines = self.gold_lines(examples)
        if any(True for _ in self.network.parameters()):
            losses[self.name] += self.backpropagate(self.model, self.windows(lines), self._rivals())
        if sgd not in (None, False):
            self.finish_update(sgd)
        return losses

    def backpropagate(
        self, model: Model, windows: Sequence[Window], rivals: Sequence[Domain] = ()
    ) -> float:
        """Get the windows' mean loss, and leave its gradient in the model."""
        total = 0.0
        for part in batch_by_length(windows, TRAINING_WORDS_PER_BATCH):
            loss, backprop = model.begin_update(self.make_batch(part, rivals))
            backprop(1 / len(windows))
            total += loss / len(windows)
        return total

    def _rivals(self) -> Sequence[Domain]:
        return ()

    def make_batch(self, lines: Sequence[Line], rivals: Sequence[Domain] = ()) -> Batch:
        return Batch(lines, self.network.device, self.vocab.vectors, rivals)

    def score(self, examples: Iterable[Example], **kwargs: Any) -> dict[str, Any]:
        return super().score(examples, spans_key=self.spans_key, **kwargs)

    def _require_initialized(self) -> None:
        if not self.cfg["initialized"]:
            raise ValueError(
                f"The component '{self.name}' is untrained. Train it with `spacy train`, or with "
                "nlp.initialize() and nlp.update(). For a trained pipeline, use spacy_pcd.load()."
            )

    def export(self) -> None:
        """Predict with ONNX Runtime from now until the weights change."""
        if self.cfg["initialized"] and self.network.runtime is None:
            # Imported here, so that a pipeline which does not need it loads sooner.
            from ..models.export import export

            self.network.use_runtime(export(self.network, self.vocab.vectors))

    def to_bytes(self, *, exclude: Iterable[str] = ()) -> bytes:
        self.export()
        return super().to_bytes(exclude=exclude)

    def to_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> None:
        self.export()
        super().to_disk(path, exclude=exclude)
        if "model" not in exclude:
            write_checksum(Path(path))

    def from_bytes(self, bytes_data: bytes, *, exclude: Iterable[str] = ()) -> Self:
        return self._load(partial(super().from_bytes, bytes_data), exclude, f"'{self.name}'")

    def from_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> Self:
        return self._load(partial(super().from_disk, path), exclude, str(path), Path(path))

    def _load(
        self, read: Callable, exclude: Iterable[str], name: str, folder: Path | None = None
    ) -> Self:
        # The settings come first, as another format's weights would only look damaged.
        with damage_named(name):
            read(exclude=[*exclude, "vocab", "model"])
            is_newer = self.cfg["format"] > FORMAT
        if is_newer:
            raise ValueError(
                f"{name} was saved by a newer spacy-pcd, in format {self.cfg['format']}. "
                f"This one reads format {FORMAT}: upgrade to open it."
            )
        with damage_named(name):
            if folder:
                check_files(folder, exclude)
            read(exclude=[*exclude, "cfg"])
            self._restore()
        self.export()  # only if another release saved it
        return self

    def _restore(self) -> None:
        """Build what follows from the loaded data."""
        self.schema = self.with_learned_values(Schema.from_dict(self.cfg["schema"]))
