"""Saved counts, mixes, sweeps and users' own tables."""

import collections

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support import hf_split, hf_train, learnt, prose, run_record, write_jsonl

WEB, CODE = prose()[:500], prose()[-400:]


@pytest.fixture
def counted(cli, tmp_path):
    def count(name, texts, *flags):
        cli(
            "count",
            "--input",
            write_jsonl(tmp_path / f"{name}.jsonl", texts),
            "--output",
            tmp_path / name,
            *flags,
        )
        return tmp_path / name

    return count


def test_mixes_and_sweeps_equal_training_on_repeated_text(cli, counted, tmp_path):
    web, code = counted("web", WEB), counted("code", CODE, "--driver-symbols", 100)
    output = tmp_path / "out"
    command = ["train", "--output", output, "--overwrite", "--counts"]
    cli(*command, f"{web}:1", f"{code}:3", "--vocab-size", 1500, 256, 700)
    for size in (256, 700, 1500):
        assert learnt(output / str(size)) == learnt(hf_train(WEB + CODE * 3, size))
        assert run_record(output / str(size))["settings"]["vocab_size"] == size
    cli(*command, web, code, "--vocab-size", 1200, "--driver-symbols", 8000)
    assert learnt(output) == learnt(hf_train(WEB + CODE, 1200))
    assert run_record(output)["documents"] == 900
    cli(*command, f"{web}:0.5", f"{code}:1/3", "--vocab-size", 9000)
    assert learnt(output) == learnt(hf_train(WEB * 3 + CODE * 2, 9000, min_frequency=12))


def test_counts_bring_their_split_and_do_not_mix_with_others(cli, counted, tmp_path):
    web, code = counted("web", WEB, "--split", "cl100k", "--holdout", 10), counted("code", CODE)
    command = ["train", "--output", tmp_path / "out", "--vocab-size", 600, "--counts"]
    assert "split 'gpt2', but" in cli(*command, web, code, status=1).error
    assert (
        "normalizer 'none', but this run has 'nfc'"
        in cli(*command, web, "--normalizer", "nfc", status=1).error
    )
    assert "--num-docs applies" in cli(*command, web, "--num-docs", 5, status=1).error
    assert (
        "left in the text"
        in cli(*command, web, "--special-tokens", "<s>", "--cut-special-tokens", status=1).error
    )
    assert "above zero" in cli(*command, f"{web}:0", status=1).error
    cli(*command, web)
    assert learnt(tmp_path / "out") == learnt(hf_train(WEB[:-10], 600, "cl100k"))
    assert run_record(tmp_path / "out")["evaluation"]["documents"] == 10
    assert pq.read_table(web).column_names == ["word", "count"]


@pytest.mark.parametrize("name", ["words.tsv", "words.parquet"])
def test_own_tables(cli, tmp_path, name):
    words = collections.Counter(
        w for text in WEB for w, _ in hf_split("whitespace").pre_tokenize_str(text)
    )
    del words['""""'], words['"""']
    texts = [" ".join(words.elements())]
    if name.endswith(".tsv"):
        lines = [
            "\ufeffCount\tid\tword",
            *(f"{count}\t7\t{word}" for word, count in words.items()),
            "",
        ]
        (tmp_path / name).write_text("\r\n".join(lines) + "\r\n")
    else:
        pq.write_table(
            pa.table({"count": list(words.values()), "word": list(words)}), tmp_path / name
        )
    cli(
        "train",
        "--counts",
        tmp_path / name,
        "--split",
        "whitespace",
        "--vocab-size",
        800,
        "--output",
        tmp_path / "out",
    )
    assert learnt(tmp_path / "out") == learnt(hf_train(texts, 800, "whitespace"))


@pytest.mark.parametrize("budget", [1000, 4])
def test_counts_above_32_bits(cli, tmp_path, budget):
    (tmp_path / "big.tsv").write_text(
        f"ab\t{2**32 + 1}\ncd\t5\nef\t{2**40}\ngh\t{2**31}\nxab\t{2**40 - 2**32}\n"
    )
    cli(
        "train",
        "--counts",
        tmp_path / "big.tsv",
        "--vocab-size",
        261,
        "--driver-symbols",
        budget,
        "--output",
        tmp_path / "out",
    )
    assert learnt(tmp_path / "out")[1] == [
        ["a", "b"],
        ["e", "f"],
        ["x", "ab"],
        ["g", "h"],
        ["c", "d"],
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a\t1\nb,2\n", "t.tsv:2: expected word<TAB>count"),
        (b"a\t1\nb\t1.5\n", "t.tsv:2: expected word<TAB>count"),
        (b"a\t5\t3\n", "t.tsv:1: expected word<TAB>count"),
        (b"a\t1\n\nb\t0\n", "t.tsv:3: a count must be 1 or more"),
        (b"a\t1\ncaf\xe9\t2\n", "t.tsv:2: not valid UTF-8"),
        (b'"the"\t1\n', "t.tsv:1: a word seems quoted"),
        ("Ġthe\t1\n".encode(), "with a real space"),
        (b"abcdefgh\t999999999999999999\n", "limit of 64-bit counts"),
        (b"word\tcount\n", "empty"),
    ],
)
def test_broken_tables(cli, tmp_path, content, message):
    (tmp_path / "t.tsv").write_bytes(content)
    assert (
        message
        in cli(
            "train", "--counts", tmp_path / "t.tsv", "--output", tmp_path / "out", status=1
        ).error
    )
