"""The tokenizer.json, in format 1.0, of a set of settings and of what was learnt with them."""

from typing import Any

from bpe_core._settings import Settings
from bpe_core.split._patterns import PATTERNS
from bpe_core.training._vocabulary import Vocabulary

Spec = dict[str, Any]


def _byte_level(prefix_space: bool = False, use_regex: bool = True) -> Spec:
    return {
        "type": "ByteLevel",
        "add_prefix_space": prefix_space,
        "trim_offsets": True,
        "use_regex": use_regex,
    }


def _pre_tokenizer(settings: Settings) -> Spec:
    if settings.split == "whitespace":
        return {"type": "Whitespace"}
    if settings.split == "gpt2":
        return _byte_level()
    pattern = {"Regex": PATTERNS[settings.split]}
    split = {"type": "Split", "pattern": pattern, "behavior": "Isolated", "invert": False}
    return {"type": "Sequence", "pretokenizers": [split, _byte_level(use_regex=False)]}


def untrained_spec(settings: Settings) -> Spec:
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    return {
        "version": "1.0",
        "truncation": None,
        "padding": None,
        "added_tokens": [
            {"id": index, "content": token, **flags, "special": True}
            for index, token in enumerate(dict.fromkeys(settings.special_tokens))
        ],
        "normalizer": None,
        "pre_tokenizer": _pre_tokenizer(settings),
        "post_processor": None,
        "decoder": None if settings.split == "whitespace" else _byte_level(),
        "model": {
            "type": "BPE",
            "dropout": None,
            "unk_token": None,
            "continuing_subword_prefix": None,
            "end_of_word_suffix": None,
            "fuse_unk": False,
            "byte_fallback": False,
            "ignore_merges": False,
            "vocab": {},
            "merges": [],
        },
    }


def trained_spec(untrained: Spec, vocabulary: Vocabulary) -> Spec:
    tokens = vocabulary.tokens
    merges = [[tokens[left], tokens[right]] for left, right, _ in vocabulary.rules]
    return {**untrained, "model": {**untrained["model"], "vocab": vocabulary.ids, "merges": merges}}
