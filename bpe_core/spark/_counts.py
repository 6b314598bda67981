"""Word counts on the cluster.

Each task combines its own words and hands Spark blocks of arrays, since a row for each word would
cost more than the counting. A word may thus be in several tasks' blocks until they are summed.
"""

import math
import pickle
from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from typing import Any

import pyarrow as pa
from pyspark import RDD, StorageLevel
from pyspark.sql import DataFrame, SparkSession

from bpe_core._strings import string_array
from bpe_core.spark._tasks import ROWS, Tally
from bpe_core.training._counter import sum_words
from bpe_core.training._words import Words, in_blocks, in_buckets

# A partition's words take four bytes a symbol as ids, and as much again while they are merged.
_PARTITION_BYTES = 32 << 20
_MOST_PARTITIONS = 50_000


def sum_blocks(blocks: "RDD[Words]", partitions: int) -> "RDD[Words]":
    """Add up equal words across the cluster. Units are bytes, going in and coming out."""
    dealt = blocks.flatMap(lambda block: in_buckets(block, partitions)).partitionBy(partitions, int)
    return dealt.mapPartitions(lambda rows: in_blocks(sum_words(block for _, block in rows)))


def word_table(words: Words) -> pa.RecordBatch:
    return pa.record_batch(
        {"word": string_array(words.units, words.offsets), "count": words.counts}
    )


def _sum_buckets(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    blocks = (pickle.loads(value.as_py()) for batch in batches for value in batch["content"])
    schema = pa.schema({"word": pa.string(), "count": pa.int64()})
    return (word_table(block).cast(schema) for block in in_blocks(sum_words(blocks)))


class WordCounts:
    def __init__(self, spark: SparkSession, cores: int, partitions: int | None = None) -> None:
        self.spark, self.cores = spark, cores
        self.tallies: list[Tally] = []
        self._partitions = partitions
        self._stored: list[DataFrame] = []
        self._kept: list[DataFrame] = []

    @property
    def word_bytes(self) -> int:
        """The size of the words before summing: at least their number of symbols."""
        return sum(tally.word_bytes for tally in self.tallies)

    @property
    def characters(self) -> set[str]:
        return set().union(*(tally.characters for tally in self.tallies))

    @property
    def partitions(self) -> int:
        waves = math.ceil(self.word_bytes / _PARTITION_BYTES / self.cores)
        return self._partitions or min(max(waves, 1) * self.cores, _MOST_PARTITIONS)

    def numbers(self, tasks: int) -> DataFrame:
        return self.spark.range(0, tasks, 1, tasks)

    def run(self, source: DataFrame, task: Callable[..., Any]) -> list[Tally]:
        """Run counting tasks and store their words. Return their tallies in the tasks' order."""
        rows = source.mapInArrow(task, ROWS).persist(StorageLevel.DISK_ONLY)
        self._stored.append(rows)
        found = sorted(rows.where("is_tally").collect())
        return [pickle.loads(row.content) for row in found]

    def keep(self, tallies: list[Tally], only_first: bool = False) -> None:
        """Accept the words of the last run: all, or only those of the first len(tallies) tasks."""
        condition = f"not is_tally and task < {len(tallies)}" if only_first else "not is_tally"
        self._kept.append(self._stored[-1].where(condition).select("content"))
        self.tallies += tallies

    def collect(self) -> Words:
        contents = self._contents().toArrow()["content"]
        return sum_words(pickle.loads(content.as_buffer()) for content in contents)

    def summed(self) -> "RDD[Words]":
        rows = self._contents().rdd
        return sum_blocks(rows.map(lambda row: pickle.loads(row.content)), self.partitions)

    def frame(self) -> DataFrame:
        """The (word, count) DataFrame, with each word once."""
        buckets = self.partitions

        def deal(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            for value in (value for batch in batches for value in batch["content"]):
                for bucket, block in in_buckets(pickle.loads(value.as_py()), buckets):
                    yield pa.record_batch({"bucket": [bucket], "content": [pickle.dumps(block)]})

        dealt = self._contents().mapInArrow(deal, "bucket long, content binary")
        return dealt.repartition(buckets, "bucket").mapInArrow(
            _sum_buckets, "word string, count long"
        )

    def release(self) -> None:
        for rows in self._stored:
            rows.unpersist()
        self._stored, self._kept, self.tallies = [], [], []

    def _contents(self) -> DataFrame:
        return reduce(lambda first, second: first.union(second), self._kept)
