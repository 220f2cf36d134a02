"""One thread owns the pipeline, and tags whatever is waiting as one batch."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from queue import SimpleQueue
from threading import Lock, Thread
from typing import Any, NamedTuple

from spacy.language import Language

from ..formats.records import Record
from ..schema import Schema
from ..tagging import find_typer, tag_records

MAX_WAITING_CHARACTERS = 400_000  # about ten seconds of work for the general model
MIN_COST = 50  # of a text, however short
CHARACTERS_PER_BATCH = 20_000


class Overloaded(Exception):
    pass


class Job(NamedTuple):
    records: Sequence[Record]
    schema: Schema | None
    cost: int
    result: Future


class Worker:
    def __init__(self, nlp: Language) -> None:
        self.nlp = nlp
        self.typer = find_typer(nlp)
        self.schema = self.typer.schema
        self._jobs: SimpleQueue[Job | None] = SimpleQueue()
        self._waiting = 0
        self._lock = Lock()
        self._thread = Thread(target=self._work, daemon=True)

    def __enter__(self) -> "Worker":
        self._thread.start()
        self.submit([Record("warm up", data={})], None).result()
        return self

    def __exit__(self, *error: object) -> None:
        """Finish what was accepted."""
        self._jobs.put(None)
        self._thread.join()

    def submit(self, records: Sequence[Record], schema: Schema | None) -> Future:
        cost = sum(max(len(record.text), MIN_COST) for record in records)
        cost += MIN_COST * sum(len(d.slots) for d in schema.domains.values()) if schema else 0
        with self._lock:
            if self._waiting and self._waiting + cost > MAX_WAITING_CHARACTERS:
                raise Overloaded
            self._waiting += cost
        job = Job(records, schema, cost, Future())
        # Ahead of the caller's callbacks, so that its next job does not count this one as waiting.
        job.result.add_done_callback(lambda _: self._release(cost))
        self._jobs.put(job)
        return job.result

    def _release(self, cost: int) -> None:
        with self._lock:
            self._waiting -= cost

    def _work(self) -> None:
        is_open = True
        while is_open:
            jobs: list[Job] = []
            cost = 0
            while is_open and (
                not jobs or (cost < CHARACTERS_PER_BATCH and not self._jobs.empty())
            ):
                if (job := self._jobs.get()) is None:
                    is_open = False
                else:
                    jobs.append(job)
                    cost += job.cost
            wanted = [job for job in jobs if job.result.set_running_or_notify_cancel()]
            for schema in dict.fromkeys(job.schema for job in wanted):
                with self._using(schema):
                    self._tag([job for job in wanted if job.schema is schema])

    def _tag(self, jobs: list[Job]) -> None:
        records = [record for job in jobs for record in job.records]
        try:
            tagged: Iterator[dict[str, Any]] = iter(
                list(tag_records(self.nlp, records, frames=True))
            )
        except Exception as error:
            if len(jobs) == 1:
                jobs[0].result.set_exception(error)
            else:  # one request's fault must not reach the others
                for job in jobs:
                    self._tag([job])
        else:
            for job in jobs:
                job.result.set_result([next(tagged) for _ in job.records])

    @contextmanager
    def _using(self, schema: Schema | None) -> Iterator[None]:
        before = {pipe: pipe.schema for pipe in (self.typer, self.typer.finder) if pipe and schema}
        for pipe in before:
            pipe.schema = schema or pipe.schema
        try:
            yield
        finally:
            for pipe, own in before.items():
                pipe.schema = own
