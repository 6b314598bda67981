"""What executors run to count words."""

import pickle
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from bpe_core._strings import encode_texts
from bpe_core._threads import read_ahead
from bpe_core.corpus._parts import Part, ReadOptions, cost
from bpe_core.corpus._reader import BadRecord, read_part
from bpe_core.spark._failures import in_task
from bpe_core.split._splitter import Splitter
from bpe_core.training._counter import count_batches
from bpe_core.training._words import Words, characters_of, in_blocks

# One row for each block of words, and then one for the task's tally. Since the tally is data and
# not an accumulator, a task that is tried twice is still counted once.
ROWS = "task long, is_tally boolean, content binary"


@dataclass
class Tally:
    documents: list[int] = field(default_factory=list)  # by part
    text_bytes: int = 0
    word_bytes: int = 0
    characters: set[str] = field(default_factory=set)
    bad_records: list[BadRecord] = field(default_factory=list)


def _row(task: int, content: Words | Tally) -> pa.RecordBatch:
    values = {
        "task": task,
        "is_tally": isinstance(content, Tally),
        "content": pickle.dumps(content),
    }
    return pa.RecordBatch.from_pylist([values])


def word_rows(task: int, counted: Iterable[Words], tally: Tally) -> Iterator[pa.RecordBatch]:
    with in_task():
        for words in counted:
            tally.word_bytes += len(words.units)
            tally.characters |= characters_of(words)
            for block in in_blocks(words):
                yield _row(task, block)
        yield _row(task, tally)


def task_numbers(batches: Iterable[pa.RecordBatch]) -> list[int]:
    return [task for batch in batches for task in batch.column(0).to_pylist()]


class CountFiles(NamedTuple):
    tasks: list[list[Part]]
    options: ReadOptions
    split: dict[str, Any]
    threaded: bool
    notes: str

    def __call__(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for task in task_numbers(batches):
            tally = Tally()
            documents = map(encode_texts, self._documents(task, tally))
            # A second thread lets the last gzip shard, which cannot be split, use an idle core.
            batches_of_text = read_ahead(documents) if self.threaded else documents
            counted = count_batches(batches_of_text, Splitter(self.split), bounded=True)
            yield from word_rows(task, counted, tally)

    def _documents(self, task: int, tally: Tally) -> Iterator[pa.Array]:
        expected, noted = sum(map(cost, self.tasks[task])), 0
        for part in self.tasks[task]:
            tally.documents.append(0)
            for documents in read_part(part, self.options, tally.bad_records):
                tally.documents[-1] += len(documents)
                tally.text_bytes += documents.nbytes
                if (percent := min(100 * tally.text_bytes // expected, 99)) > noted:
                    self._note(task, noted := percent)
                yield documents
        self._note(task, 100)

    def _note(self, task: int, percent: int) -> None:
        with suppress(OSError):  # on another machine there is no such folder
            Path(self.notes, str(task)).write_bytes(b"." * percent)
