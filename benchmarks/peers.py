"""Time training beside its peers, in one run, and compare the ratios with their targets.

CORPUS is the output of make_c4_like.py. An interrupted run resumes from RESULTS.
"""

import argparse
import json
import statistics
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.corpora import hard_corpus
from benchmarks.measure import Row, Table, measure, merges_digest, preload, submit

# The vocabulary and --driver-symbols for each hard corpus.
_HARD = {"cjk": (32_000, 5_000_000), "dna": (4096, 2_000_000), "distinct": (32_000, 50_000_000)}
# What is divided by what, and the least that the ratio should be.
_TARGETS = [
    ("gzip tokenizers", "gzip", 12),
    ("gzip gigatoken", "gzip", 2),
    ("text gigatoken", "text", 1),
    ("text gigabpe", "text", 1),
    ("text gigatoken", "text in-process", 1.5),
    ("text gigabpe", "text in-process", 1.5),
    ("gzip rustbpe", "gzip cl100k", 5),
    ("gzip", "gzip rounds", 1 / 3),
    ("gzip", "gzip check", 1 / 1.5),
    ("gzip 128k", "gzip sweep", 1 / 1.3),
    ("gzip tenth", "gzip", 1 / 11),
]


def _peer(name: str, size: int, files: list[Path], limit: float = 1e9) -> Row:
    with tempfile.TemporaryDirectory() as output:
        row = measure(
            [sys.executable, "-m", "benchmarks.trainers", name, size, output, *files], limit=limit
        )
        if (record := Path(output, "run.json")).exists():
            row["count_seconds"] = json.loads(record.read_bytes())["seconds"]["count"]
        has_result = Path(output, "tokenizer.json").exists()
        return row | ({"merges": merges_digest(Path(output))} if has_result else {})


class Benchmark:
    def __init__(self, table: Table, runs: int) -> None:
        self.table, self._runs = table, runs

    def ours(
        self, case: str, files: list[Path], *flags: object, job: str = "train_bpe", run: int = 0
    ) -> Row:
        def timed() -> Row:
            preload(files)
            return submit(job, ["--input", *files, *flags])

        return self.table.ensure(timed, case=case, run=run)

    def peer(
        self,
        corpus: str,
        name: str,
        files: list[Path],
        size: int = 32_000,
        limit: float = 1e9,
        run: int = 0,
    ) -> None:
        def timed() -> Row:
            preload(files)
            return _peer(name, size, files, limit)

        self.table.ensure(timed, case=f"{corpus} {name}", run=run)

    def plain_text(self, name: str, files: list[Path]) -> None:
        """Rivals take turns, so that a slow spell of the machine falls on all of them."""
        for run in range(self._runs if name == "text" else 1):
            self.ours(name, files, run=run)
            for peer in ("in-process", "gigatoken", *["gigabpe"] * (run == 0)):
                self.peer(name, peer, files, run=run)
            if name == "text":
                self.ours("text sequential", files, "--mode", "sequential", run=run)
                self.peer(name, "one-thread", files, run=run)

    def shards(self, files: list[Path]) -> None:
        for run in range(self._runs):
            whole = self.ours("gzip", files, run=run)
            self.peer("gzip", "gigatoken", files, run=run)
            self.ours("gzip cl100k", files, "--split", "cl100k", run=run)
            if run == 0:
                self.peer("gzip", "rustbpe", files)
                self.peer("gzip", "tokenizers", files)
        self.ours("gzip rounds", files, "--driver-symbols", int(whole["peak_driver_symbols"]) // 10)
        self.ours("gzip tenth", files, "--num-docs", 100_000)
        self.ours("gzip 128k", files, "--vocab-size", 128_000)
        self.ours("gzip sweep", files, "--vocab-size", 16_000, 32_000, 64_000, 128_000)
        self.ours("gzip check", files, job="check_quality")

    def hard(self, folder: Path, limit: float) -> None:
        for name, (size, budget) in _HARD.items():
            files = [hard_corpus(name, folder)]
            self.ours(name, files, "--vocab-size", size, "--driver-symbols", budget)
            self.peer(name, "in-process", files, size)
            self.peer(name, "tokenizers", files, size, limit)

    def report(self) -> None:
        def median(case: str, column: str = "seconds") -> float:
            return statistics.median(float(row[column]) for row in self.table.where(case=case))

        for above, below, target in _TARGETS:
            if self.table.where(case=above) and self.table.where(case=below):
                ratio = median(above) / median(below)
                verdict = "met" if ratio >= target else "MISSED"
                print(f"{above} / {below}: {ratio:.2f} (at least {target:.2f}: {verdict})")
        for one, two in (("text sequential", "text"), ("text one-thread", "text in-process")):
            if self.table.where(case=one):
                ratio = median(one, "count_seconds") / median(two, "count_seconds")
                print(f"counting, {one} / {two}: {ratio:.2f} (at least 1.80)")
        for corpus in ("gzip", *_HARD):
            cases = (
                corpus,
                *(f"{corpus} {way}" for way in ("rounds", "in-process", "tokenizers")),
            )
            digests = {
                case: row["merges"]
                for case in cases
                for row in self.table.where(case=case)
                if row.get("merges")
            }
            if digests:
                print(
                    f"{', '.join(digests)}: merges {'equal' if len(set(digests.values())) == 1 else 'DIFFER'}"
                )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, metavar="CORPUS")
    parser.add_argument("--results", type=Path, default=Path("out/training.csv"))
    parser.add_argument("--only", nargs="+", choices=["gzip", "text", "real", "hard"])
    parser.add_argument("--real", nargs="+", type=Path, default=[], help="folders of real *.txt")
    parser.add_argument("--runs", type=int, default=3, help="of the main cases")
    parser.add_argument(
        "--limit", type=float, default=1800, help="seconds for a peer on a hard corpus"
    )
    arguments = parser.parse_args()
    benchmark, corpus = (
        Benchmark(Table(arguments.results), arguments.runs),
        arguments.corpus.resolve(),
    )

    def real() -> None:
        for folder in arguments.real:
            benchmark.plain_text(folder.name, sorted(folder.resolve().glob("*.txt")))

    parts = {
        "text": partial(benchmark.plain_text, "text", sorted(corpus.glob("text/*"))),
        "gzip": partial(benchmark.shards, sorted(corpus.glob("gzip/*"))),
        "real": real,
        "hard": partial(benchmark.hard, corpus, arguments.limit),
    }
    for name in arguments.only or parts:
        parts[name]()  # type: ignore[operator]
    benchmark.report()


if __name__ == "__main__":
    main()
