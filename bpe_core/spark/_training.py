"""From files to a vocabulary, on Spark."""

from dataclasses import asdict
from typing import Any

from pyspark import StorageLevel
from pyspark.sql import SparkSession

from bpe_core._errors import BpeError
from bpe_core._progress import Progress
from bpe_core._settings import Settings
from bpe_core.corpus._files import Listing
from bpe_core.corpus._parts import ReadOptions, pack, task_count, whole_files
from bpe_core.spark._counts import WordCounts
from bpe_core.spark._rounds import Plan, RoundStats, fetch, learn_in_rounds
from bpe_core.spark._session import cores_of
from bpe_core.spark._tasks import CountFiles
from bpe_core.spark._watch import watching
from bpe_core.split._byte_level import STAND_INS
from bpe_core.training._vocabulary import Vocabulary, learn_all
from bpe_core.training._words import spell

_COLLECT_BYTES = 64 << 20


def train_on_files(
    spark: SparkSession, listing: Listing, settings: Settings, spec: Any, progress: Progress
) -> tuple[Vocabulary, dict[str, Any]]:
    options = ReadOptions(*(getattr(settings, name) for name in ReadOptions._fields))
    counts = WordCounts(spark, cores_of(spark), settings.partitions)
    with progress.stage("count", "Counting words") as report:
        parts = whole_files(listing.files)
        tasks = pack(parts, options, settings.partitions or task_count(parts, counts.cores))
        with watching(spark.sparkContext, len(tasks), report) as notes:
            task = CountFiles(tasks, options, spec, counts.cores > 1, notes)
            counts.keep(counts.run(counts.numbers(len(tasks)), task))
    if not counts.word_bytes:
        raise BpeError("the corpus is empty")
    byte_level = settings.split != "whitespace"
    size, stats = settings.vocab_size, RoundStats()
    alphabet = STAND_INS if byte_level else counts.characters
    vocabulary = Vocabulary.initial(settings.special_tokens, alphabet, size)
    ids = vocabulary.unit_ids(byte_level)
    with progress.stage("merge", "Learning merges") as report:
        if counts.word_bytes <= min(settings.driver_symbols, _COLLECT_BYTES):
            text = counts.collect()
            distinct, words = len(text.counts), spell(text, ids)
            learn_all(vocabulary, words, size, settings.min_frequency, lambda n: report(n / size))
            stats.record(len(words.units))
        else:
            summed = counts.summed().persist(StorageLevel.DISK_ONLY)
            distinct = summed.map(lambda block: len(block.counts)).sum()
            plan = Plan(size, settings.min_frequency, settings.driver_symbols)
            initial = summed.map(lambda block: spell(block, ids))
            learn_in_rounds(initial, vocabulary, plan, lambda n: report(n / size), stats.record)
    documents = sum(sum(tally.documents) for tally in counts.tallies)
    counts.release()
    return vocabulary, {"documents": documents, "distinct_words": distinct, **asdict(stats)}
