"""Run a function over a corpus on the cluster, and keep there what it yields.

Tasks hand Spark pickled blocks of arrays, since a row for each word would cost more than the
counting. Each task's last row is its tally.
"""

import pickle
from collections.abc import Callable, Iterable, Iterator
from functools import partial, reduce
from typing import Any, NamedTuple

import pyarrow as pa
from pyspark import StorageLevel
from pyspark.sql import DataFrame, SparkSession

from bpe_core._errors import BpeError
from bpe_core._progress import Report
from bpe_core._settings import Settings
from bpe_core._threads import read_ahead
from bpe_core.corpus._files import Listing
from bpe_core.corpus._parts import ReadOptions, cost
from bpe_core.corpus._selection import Corpus, Tally, Task, read_task, select, summarize
from bpe_core.spark._failures import in_task
from bpe_core.spark._session import cores_of
from bpe_core.spark._watch import leave_note, watching

Work = Callable[[Iterable[pa.Array], Tally], Iterator[Any]]
_ROWS = "task long, is_tally boolean, content binary"


def _row(task: int, content: Any) -> pa.RecordBatch:
    # Built from buffers, since pa.array would import pandas in each worker.
    def column(kind: pa.DataType, *buffers: bytes) -> pa.Array:
        return pa.Array.from_buffers(kind, 1, [None, *map(pa.py_buffer, buffers)])

    pickled = pickle.dumps(content, protocol=5)
    columns = [
        column(pa.int64(), task.to_bytes(8, "little")),
        column(pa.bool_(), bytes([isinstance(content, Tally)])),
        column(pa.binary(), (len(pickled) << 32).to_bytes(8, "little"), pickled),
    ]
    return pa.RecordBatch.from_arrays(columns, ["task", "is_tally", "content"])


def unpickled(batches: Iterable[Any]) -> Iterator[Any]:
    return (pickle.loads(value.as_buffer()) for batch in batches for value in batch["content"])


class _FileTasks(NamedTuple):
    work: Work
    tasks: list[Task]
    options: ReadOptions
    threaded: bool
    notes: str

    def __call__(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for number in [number for batch in batches for number in batch.column(0).to_pylist()]:
            tally = Tally()
            documents = self._documents(number, tally)
            with in_task():
                try:
                    # The thread lets the last gzip shard, which cannot be split, use an idle core.
                    results = self.work(
                        read_ahead(documents) if self.threaded else documents, tally
                    )
                    yield from map(partial(_row, number), results)
                except BpeError:
                    if not self.tasks[number].speculative:
                        raise
                    tally.failed = True  # its bad record may lie beyond --num-docs
            yield _row(number, tally)

    def _documents(self, number: int, tally: Tally) -> Iterator[pa.Array]:
        task, noted = self.tasks[number], 0
        expected = sum(map(cost, task.parts))
        for documents in read_task(task, self.options, tally):
            if (percent := min(100 * tally.text_bytes // expected, 99)) > noted:
                leave_note(self.notes, number, noted := percent)
            yield documents
        leave_note(self.notes, number, 100)


def _column_task(work: Work, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    tally = Tally()

    def documents() -> Iterator[pa.Array]:
        for batch in batches:
            if batch.column(0).null_count:
                raise BpeError("the text column has nulls; filter them out first")
            tally.documents += len(batch)
            tally.text_bytes += batch.column(0).nbytes - 4 * len(batch)  # less the offsets
            try:
                batch.validate(full=True)
            except pa.ArrowInvalid:
                raise BpeError("the text column has a value that is not valid UTF-8") from None
            yield batch.column(0)

    with in_task():
        yield from map(partial(_row, 0), work(documents(), tally))
    yield _row(0, tally)


class Scan:
    def __init__(self, spark: SparkSession, work: Work) -> None:
        self.spark, self.cores, self._work = spark, cores_of(spark), work
        self.tallies: list[Tally] = []
        self._waves: list[DataFrame] = []
        self._kept: list[DataFrame] = []

    def read_files(self, listing: Listing, settings: Settings, report: Report) -> Corpus:
        def run(tasks: list[Task]) -> list[Tally]:
            with watching(self.spark.sparkContext, len(tasks), report) as notes:
                job = _FileTasks(self._work, tasks, ReadOptions.of(settings), self.cores > 1, notes)
                return self._run(self.spark.range(0, len(tasks), 1, len(tasks)), job)

        self.tallies = select(listing, settings, self.cores, run)
        last_kept = dict(tally.place for tally in self.tallies)  # a wave keeps its first tasks
        self._kept = [self._waves[w].where(f"task <= {task}") for w, task in last_kept.items()]
        return summarize(self.tallies, listing, settings)

    def read_column(self, texts: DataFrame) -> Corpus:
        self.tallies = self._run(texts, partial(_column_task, self._work))
        self._kept = self._waves
        documents = sum(tally.documents for tally in self.tallies)
        return Corpus(documents, sum(tally.text_bytes for tally in self.tallies))

    def results(self) -> DataFrame:
        """What the function yielded, pickled, in the column `content`."""
        rows = reduce(lambda first, second: first.union(second), self._kept)
        return rows.where("not is_tally").select("content")

    def release(self) -> None:
        while self._waves:
            self._waves.pop().unpersist()

    def _run(self, source: DataFrame, job: Callable[..., Any]) -> list[Tally]:
        rows = source.mapInArrow(job, _ROWS).persist(StorageLevel.DISK_ONLY)
        self._waves.append(rows)
        tallies = []
        for row in sorted(rows.where("is_tally").collect()):
            tallies.append(pickle.loads(row.content))
            tallies[-1].place = len(self._waves) - 1, row.task
        return tallies
