"""The commands `encode` and `decode`. Each text has one line of ids."""

import json
import re
import sys
from collections.abc import Iterator
from functools import partial
from itertools import cycle
from typing import Any

from bpe_core._errors import BpeError
from bpe_core.tokenizer._tokenizer import Tokenizer

Flags = dict[str, Any]
_BACKGROUNDS = (153, 194, 223, 225)
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_READING = ("text_field", "document_unit", "encoding", "keep_line_endings")


def _texts(flags: Flags) -> Iterator[Any]:
    """Batches of texts: the arguments, or the documents of files or standard input."""
    if flags.get("values"):
        if "input" in flags:
            raise BpeError("give text or --input, not both")
        yield flags["values"]
        return
    from bpe_core._settings import Settings
    from bpe_core.corpus._blocks import STANDARD_INPUT
    from bpe_core.corpus._files import list_files
    from bpe_core.corpus._parts import ReadOptions, whole_files
    from bpe_core.corpus._reader import read_part

    options = ReadOptions.of(Settings.of({name: flags[name] for name in flags.keys() & _READING}))
    for source in flags.get("input", ["-"]):
        if source == "-":
            yield from read_part(whole_files([STANDARD_INPUT])[0], options, [])
            continue
        listing = list_files([source])
        if listing.skipped:
            print(
                f"warning: skipped {len(listing.skipped)} file(s) of unknown format",
                file=sys.stderr,
            )
        for part in whole_files(listing.files):
            yield from read_part(part, options, [])


def _view(tokenizer: Tokenizer, ids: list[int]) -> str:
    texts = (
        _CONTROLS.sub(lambda m: ascii(m[0])[1:-1], text) for text, _ in tokenizer._passage(ids)
    )
    return "".join(
        f"\x1b[30;48;5;{colour}m{text}\x1b[0m" for colour, text in zip(cycle(_BACKGROUNDS), texts)
    )


def _line(tokenizer: Tokenizer, ids: list[int], form: str) -> str:
    if form == "view":
        return _view(tokenizer, ids)
    if form == "tokens":
        return json.dumps(tokenizer._spell(ids), ensure_ascii=False)
    if form == "jsonl":
        return json.dumps({"ids": ids, "tokens": tokenizer._spell(ids)}, ensure_ascii=False)
    numbers = " ".join(map(str, ids))
    return f"{_view(tokenizer, ids)}\n{numbers}" if form == "terminal" else numbers


def encode(flags: Flags) -> None:
    if flags.get("decode"):
        decode(flags)
        return
    tokenizer = Tokenizer.load(flags["tokenizer"], split=flags.get("split"))
    form = flags.get("format", "terminal" if sys.stdout.isatty() else "ids")
    add_special, as_text = "no_special_tokens" not in flags, "split_special_tokens" in flags
    for texts in _texts(flags):
        batch: Any = tokenizer.encode_batch(texts, add_special, split_special_tokens=as_text)
        if tokenizer._spec["padding"]:  # which must not depend on what is read together
            singly = partial(
                tokenizer.encode, add_special_tokens=add_special, split_special_tokens=as_text
            )
            batch = map(singly, map(str, texts))
        sys.stdout.buffer.write(
            "".join(_line(tokenizer, ids, form) + "\n" for ids in batch).encode()
        )
        sys.stdout.buffer.flush()


def _id_lines(flags: Flags) -> Iterator[tuple[str, str]]:
    """Yield each line of ids with where it is."""
    if flags.get("values"):
        yield "", " ".join(flags["values"])
        return
    for source in flags.get("input", ["-"]):
        name = "standard input" if source == "-" else source
        with open(0 if source == "-" else source, encoding="utf-8-sig", errors="replace") as lines:
            yield from ((f"{name}:{number}: ", line) for number, line in enumerate(lines, 1))


def _ids_of(line: str) -> list[int]:
    try:
        if line.lstrip().startswith("{"):
            return json.loads(line)["ids"]
        return list(map(int, line.strip().strip("[]").replace(",", " ").split()))
    except (ValueError, KeyError):
        raise BpeError("expected whole numbers, or a JSON object with ids") from None


def decode(flags: Flags) -> None:
    tokenizer = Tokenizer.load(flags["tokenizer"], split=flags.get("split"))
    for place, line in _id_lines(flags):
        try:
            text = tokenizer.decode(_ids_of(line), "skip_special_tokens" in flags, strict=True)
        except (BpeError, TypeError) as error:
            raise BpeError(f"{place}{error}") from None
        if flags.get("format") == "jsonl":
            text = json.dumps({"text": text}, ensure_ascii=False)
        sys.stdout.buffer.write((text if text.endswith("\n") else text + "\n").encode())
