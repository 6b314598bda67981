"""Train from a DataFrame, in the caller's own session."""

import pickle
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from typing import Any, Unpack

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql.types import StringType

from bpe_core._api import Options, only_tokenizer, settings_of
from bpe_core._blueprint import Blueprint, blueprint_of
from bpe_core._errors import BpeError
from bpe_core._progress import Progress
from bpe_core._results import start_learning
from bpe_core._strings import buffers_of
from bpe_core.corpus._selection import Corpus, Tally
from bpe_core.counts._tables import word_table
from bpe_core.spark._counts import ScannedCounts
from bpe_core.spark._failures import explaining_failures, in_task
from bpe_core.spark._rounds import learn_on_cluster
from bpe_core.spark._scan import Scan
from bpe_core.spark._sql import frame_of
from bpe_core.tokenizer._tokenizer import Tokenizer
from bpe_core.training._counting import count_documents


def _documents(batches: Iterable[pa.RecordBatch], tally: Tally) -> Iterator[pa.Array]:
    for texts in (batch.column(0) for batch in batches):
        if texts.null_count:
            raise BpeError("the text column has nulls; filter them out first")
        try:
            texts.validate(full=True)
        except pa.ArrowInvalid:
            raise BpeError("the text column has a value that is not valid UTF-8") from None
        tally.documents += len(texts)
        tally.text_bytes += len(buffers_of(texts)[0])
        yield texts


def _count_batches(
    split: dict[str, Any], batches: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    tally = Tally()
    with in_task():
        for content in chain(count_documents(split, _documents(batches, tally), tally), [tally]):
            yield pa.record_batch({"content": [pickle.dumps(content)]})


def _count(frame: DataFrame, column: str, blueprint: Blueprint) -> tuple[ScannedCounts, Corpus]:
    if column not in frame.columns:
        raise BpeError(f"no column {column!r} (columns found: {', '.join(frame.columns)})")
    if not isinstance(kind := frame.schema[column].dataType, StringType):
        raise BpeError(f"the column {column!r} is {kind.simpleString()}, not a string")
    texts = frame.select("`" + column.replace("`", "``") + "`").toDF("text")
    rows = texts.mapInArrow(partial(_count_batches, blueprint.split), "content binary").rdd
    scan = Scan(frame.sparkSession.sparkContext)
    try:
        scan.tallies = scan.run(rows.map(lambda row: pickle.loads(row.content)))
        if not scan.tallies:
            raise BpeError("the corpus is empty")
    except BaseException:
        scan.release()
        raise
    documents = sum(tally.documents for tally in scan.tallies)
    return ScannedCounts(scan, None), Corpus(documents, sum(t.text_bytes for t in scan.tallies))


def count_words(frame: DataFrame, column: str = "text", **options: Unpack[Options]) -> DataFrame:
    """The (word, count) DataFrame of a text column, computed now and kept on the executors."""
    with explaining_failures(verbose=True):
        counts, _ = _count(frame, column, blueprint_of(settings_of(options)))
        try:
            tables = counts.summed.map(word_table)
            return frame_of(frame.sparkSession, tables, "word string, count long")
        finally:
            counts.release()


def train(
    frame: DataFrame,
    column: str = "text",
    vocab_size: int | None = None,
    *,
    driver_symbols: int | None = None,
    show_progress: bool = False,
    **options: Unpack[Options],
) -> Tokenizer:
    """Train on every row. Rows have no order, so a recipe's `num_docs` and `holdout` are unused."""
    settings = settings_of(
        options, vocab_size=vocab_size, driver_symbols=driver_symbols, num_docs="all", holdout=0
    )
    blueprint, progress = blueprint_of(settings), Progress(quiet=not show_progress)
    blueprint.vocabulary()
    with explaining_failures(verbose=True):
        with progress.stage("count", "Counting words"):
            counts, corpus = _count(frame, column, blueprint)
        try:
            if not counts.word_bytes:
                raise BpeError("the corpus is empty")
            learning = start_learning(blueprint, settings, counts.characters)
            with progress.stage("merge", "Learning merges") as learning.on_progress:
                if words := counts.collect(learning.budget):
                    learning.finish_here(words)
                else:
                    learn_on_cluster(counts.summed, learning)
        finally:
            counts.release()
    return only_tokenizer(blueprint, settings, corpus, counts.characters, learning, progress)
