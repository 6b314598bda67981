"""Word counts on the cluster. A word may be in several tasks' blocks until they are summed."""

import math
import pickle
from collections.abc import Iterable, Iterator
from functools import cached_property, partial

import pyarrow as pa
from pyspark import RDD, StorageLevel
from pyspark.sql import DataFrame, SparkSession

from bpe_core.counts._tables import TablePart, read_table_part, word_table
from bpe_core.spark._failures import in_task
from bpe_core.spark._scan import Scan, unpickled
from bpe_core.spark._session import cores_of
from bpe_core.training._counter import sum_words
from bpe_core.training._words import Words, in_blocks, in_buckets

# A partition's words take four bytes a symbol as ids, and as much again while they are merged.
_PARTITION_BYTES = 32 << 20
_MOST_PARTITIONS = 50_000
# What the JVM may gather in one piece, with its default heap.
_COLLECT_BYTES = 96 << 20


def sum_blocks(blocks: "RDD[Words]", partitions: int) -> "RDD[Words]":
    """Add up equal words across the cluster. Units are bytes, going in and coming out."""
    dealt = blocks.flatMap(lambda block: in_buckets(block, partitions)).partitionBy(partitions, int)
    return dealt.mapPartitions(lambda rows: in_blocks(sum_words(block for _, block in rows)))


def fetch(blocks: "RDD[Words]") -> Iterator[Words]:
    return blocks.toLocalIterator(prefetchPartitions=True)


def _partitions_for(word_bytes: int, cores: int) -> int:
    return min(max(math.ceil(word_bytes / _PARTITION_BYTES / cores), 1) * cores, _MOST_PARTITIONS)


class ClusterCounts:
    def __init__(self, blocks: "RDD[Words]", partitions: int) -> None:
        self._blocks, self.partitions = blocks, partitions

    @cached_property
    def summed(self) -> "RDD[Words]":
        """Blocks in which each word appears once."""
        return sum_blocks(self._blocks, self.partitions).persist(StorageLevel.DISK_ONLY)

    def release(self) -> None:
        if "summed" in vars(self):
            self.summed.unpersist()


def _read_part(part: TablePart) -> Iterator[Words]:
    with in_task():
        yield from read_table_part(part)


def counts_of_tables(
    spark: SparkSession, parts: list[TablePart], word_bytes: int, partitions: int | None
) -> ClusterCounts:
    blocks = spark.sparkContext.parallelize(parts, len(parts)).flatMap(_read_part)
    return ClusterCounts(blocks, partitions or _partitions_for(word_bytes, cores_of(spark)))


def _deal(buckets: int, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for words in unpickled(batches):
        for bucket, block in in_buckets(words, buckets):
            yield pa.record_batch({"bucket": [bucket], "content": [pickle.dumps(block)]})


def _sum_buckets(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    return map(word_table, in_blocks(sum_words(unpickled(batches))))


class ScannedCounts(ClusterCounts):
    def __init__(self, scan: Scan, partitions: int | None) -> None:
        self._scan = scan
        self.word_bytes = sum(tally.word_bytes for tally in scan.tallies)
        self.characters: set[str] = set().union(*(tally.characters for tally in scan.tallies))
        self.partitions = partitions or _partitions_for(self.word_bytes, scan.cores)

    @property
    def _blocks(self) -> "RDD[Words]":  # type: ignore[override]
        return self._scan.results().rdd.map(lambda row: pickle.loads(row.content))

    def collect(self, budget: int) -> Words | None:
        """Sum the words on the driver, with no shuffle, if they are few enough."""
        if self.word_bytes > min(budget, _COLLECT_BYTES):
            return None
        rows = self._scan.results().collect()
        return sum_words(pickle.loads(rows.pop().content) for _ in range(len(rows)))

    def frame(self) -> DataFrame:
        """The (word, count) DataFrame, with each word once."""
        deal = partial(_deal, self.partitions)
        dealt = self._scan.results().mapInArrow(deal, "bucket long, content binary")
        buckets = dealt.repartition(self.partitions, "bucket")
        return buckets.mapInArrow(_sum_buckets, "word string, count long")

    def release(self) -> None:
        super().release()
        self._scan.release()
