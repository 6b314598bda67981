"""Time encoding with GPT-2's tokenizer beside its peers, in one run.

CORPUS is the output of make_c4_like.py. Each figure is from a fresh process that has warmed up on
other text. An interrupted run resumes from RESULTS.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from huggingface_hub import hf_hub_download

from benchmarks.measure import ROOT, Row, Table, measure
from benchmarks.trainers import read_texts

OURS, OLD, NEW = "spark-bpe", "tokenizers 0.23.3", "tokenizers 1.0.0"
_RUNS = 3
_CLOSE_RACE_RUNS = 7


def _take(texts: Iterator[str], megabytes: int) -> list[str]:
    taken, size = [], 0
    while size < megabytes * 1e6:
        taken.append(next(texts))
        size += len(taken[-1].encode())
    return taken


def _without_carriage_return(tokenizer: Path, folder: Path) -> Path:
    spec = json.loads(tokenizer.read_bytes())
    model = spec["model"]
    model["vocab"] = {token: index for token, index in model["vocab"].items() if "č" not in token}
    model["merges"] = [merge for merge in model["merges"] if "č" not in "".join(merge)]
    (path := folder / "no-cr.json").write_text(json.dumps(spec))
    return path


class Benchmark:
    def __init__(self, table: Table, folder: Path, warm_up: list[str]) -> None:
        self._table, self._folder = table, folder
        (folder / "warm-up.json").write_text(json.dumps(warm_up))
        install = [os.environ.get("UV", "uv"), "pip", "install", "-q", "--python", sys.executable]
        subprocess.run(
            [*install, "--no-deps", "--target", folder / "new", "tokenizers==1.0.0"], check=True
        )

    def _time(self, name: str, tokenizer: Path, size: int) -> Row:
        files = [self._folder / "warm-up.json", self._folder / "texts.json"]
        command = [
            sys.executable,
            "-m",
            "benchmarks.encoders",
            name,
            str(tokenizer),
            *map(str, files),
        ]
        extra = {"PYTHONPATH": str(self._folder / "new")} if name == NEW else {}
        seconds = subprocess.check_output(command, cwd=ROOT, env=os.environ | extra)
        return {"bytes": size, "seconds": round(float(seconds), 4)}

    def case(
        self, case: str, texts: list[str], tokenizer: Path, names: list[str], runs: int = _RUNS
    ) -> None:
        (self._folder / "texts.json").write_text(json.dumps(texts))
        size = sum(len(text.encode()) for text in texts)
        for run in range(runs):
            for name in names:
                self._table.ensure(
                    partial(self._time, name, tokenizer, size), case=case, encoder=name, run=run
                )

    def start_up(self, tokenizer: Path) -> None:
        cache = f"NUMBA_CACHE_DIR={self._folder}/kernels"
        command = ["env", cache, "spark-bpe", "encode", "--tokenizer", tokenizer, "Hello"]
        for run, case in enumerate(["first command", *["later command"] * _RUNS]):
            self._table.ensure(
                lambda: {"seconds": measure(command)["seconds"]}, case=case, encoder=OURS, run=run
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, metavar="CORPUS")
    parser.add_argument("--results", type=Path, default=Path("out/encoding.csv"))
    arguments = parser.parse_args()
    gpt2, table = (
        Path(hf_hub_download("openai-community/gpt2", "tokenizer.json")),
        Table(arguments.results),
    )
    stream = read_texts([str(min(arguments.corpus.glob("gzip/*")))])
    with tempfile.TemporaryDirectory() as folder:
        benchmark, texts = Benchmark(table, Path(folder), _take(stream, 2)), _take(stream, 100)
        benchmark.case(
            "batch", texts, gpt2, [OURS, "gigatoken", NEW, "fastokens"], _CLOSE_RACE_RUNS
        )
        benchmark.case("batch", texts, gpt2, ["tiktoken"], runs=1)
        benchmark.case("batch", texts[: len(texts) // 10], gpt2, [OLD], runs=1)
        lacking = _without_carriage_return(gpt2, Path(folder))
        benchmark.case("LF", texts, lacking, [OURS])
        benchmark.case("CRLF", [text.replace("\n", "\r\n") for text in texts], lacking, [OURS])
        letters = (
            "".join(filter(str.isalpha, "".join(texts[:8000]))).encode("ascii", "ignore").decode()
        )
        for name, run in {
            "letters": letters,
            "spaces": " " * 10**7,
            "punctuation": "-" * 10**7,
        }.items():
            benchmark.case(f"1 MB of {name}", [run[: 10**6]], gpt2, [OURS, OLD])
            benchmark.case(f"10 MB of {name}", [run[: 10**7]], gpt2, [OURS])
        benchmark.start_up(gpt2)
    for case, name in dict.fromkeys((row["case"], row["encoder"]) for row in table.rows):
        rows = table.where(case=case, encoder=name)
        seconds = statistics.median(float(row["seconds"]) for row in rows)
        speed = (
            f", {int(rows[0]['bytes']) / seconds / 1e6:.1f} MB/s" if rows[0].get("bytes") else ""
        )
        print(f"{case}, {name}: {seconds:.3f} s{speed}")


if __name__ == "__main__":
    main()
