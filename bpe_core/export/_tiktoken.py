"""Export to tiktoken, which ranks joined bytes where Hugging Face ranks pairs."""

import base64
from itertools import pairwise

from bpe_core.export._folder import json_bytes
from bpe_core.split._byte_level import STAND_INS, token_bytes
from bpe_core.split._normalizers import flattened
from bpe_core.split._patterns import PATTERNS
from bpe_core.tokenizer._loading import TIKTOKEN_SETTINGS
from bpe_core.tokenizer._tokenizer import Tokenizer


def _pattern(tokenizer: Tokenizer) -> str | None:
    """The one pattern that splits the text, if that is all that the pre-tokenizer does."""
    *steps, last = flattened(tokenizer._spec["pre_tokenizer"], "pretokenizers")
    if steps and steps[0]["type"] == "Metaspace":
        prefix = steps.pop(0)
        if prefix["replacement"] != " " or prefix.get("split", True):
            return None
    if last.get("use_regex", True):
        return None if steps else PATTERNS["gpt2"]
    if len(steps) != 1 or steps[0]["type"] != "Split" or last["add_prefix_space"]:
        return None
    keeps_matches = (steps[0]["behavior"], steps[0]["invert"]) in (
        ("Isolated", False),
        ("Removed", True),
    )
    return steps[0]["pattern"].get("Regex") if keeps_matches else None


def _ranked(tokenizer: Tokenizer) -> dict[int, bytes]:
    """The bytes, and all that merges make of them."""
    vocab = tokenizer._spec["model"]["vocab"]
    ids = sorted(
        {*map(vocab.__getitem__, STAND_INS), *(merged for _, _, merged in tokenizer._rules)}
    )
    return {index: token_bytes(tokenizer._tokens[index]) for index in ids}


def tiktoken_obstacle(tokenizer: Tokenizer) -> str | None:
    """Why tiktoken would give other ids from an export, if it would."""
    spec = tokenizer._spec
    if not tokenizer._splitter.byte_level or not spec["model"]["vocab"].keys() >= set(STAND_INS):
        return "it does not have a token for each byte"
    if not _pattern(tokenizer):
        return "its split is not a single pattern"
    if spec["normalizer"] and spec["normalizer"]["type"] not in ("NFC", "NFKC"):
        return "its normalizer is not a Unicode form"
    for token in spec["added_tokens"]:
        if token["single_word"] or token["lstrip"] or token["rstrip"] or not token["special"]:
            return f"the added token {token['content']!r} has flags that tiktoken lacks"
    merged = [merged for _, _, merged in tokenizer._rules]
    if any(later < earlier for earlier, later in pairwise(merged)):
        return "its ids do not follow its merges, as when a special token is also a word"
    if not spec["model"].get("ignore_merges") and set(merged) & tokenizer._unreachable:
        return "it has tokens that its own merges never reach"
    return None


def tiktoken_files(tokenizer: Tokenizer) -> dict[str, bytes]:
    lines = (
        b"%s %d\n" % (base64.b64encode(raw), index) for index, raw in _ranked(tokenizer).items()
    )
    settings = {
        "pat_str": _pattern(tokenizer),
        "special_tokens": tokenizer._specials,
        "add_prefix_space": tokenizer._adds_prefix_space,
        "normalizer": (tokenizer._spec["normalizer"] or {}).get("type"),
    }
    return {"tokenizer.tiktoken": b"".join(lines), TIKTOKEN_SETTINGS: json_bytes(settings)}
