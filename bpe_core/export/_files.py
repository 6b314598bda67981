"""The files that describe a tokenizer."""

from pathlib import Path
from typing import Any

from bpe_core.export._folder import json_bytes
from bpe_core.split._byte_level import token_bytes

RUN_FILE = "run.json"
FORMAT_VERSION = 1
ROLES = ("pad", "unk", "bos", "eos", "cls", "sep", "mask")


def readable(raw: bytes) -> str:
    r"""Bytes as text: \xHH for those that are not UTF-8, and \\ for a backslash."""
    return raw.replace(b"\\", b"\\\\").decode(errors="backslashreplace")


def write_tokenizer(folder: Path, spec: dict[str, Any], byte_level: bool) -> None:
    specials = [token["content"] for token in spec["added_tokens"]]
    roles = {
        f"{role}_token": token
        for role in ROLES
        for token in specials
        if token.lower() in (f"<{role}>", f"[{role}]")
    }
    contents = {
        "tokenizer.json": spec,
        "tokenizer_config.json": {"tokenizer_class": "PreTrainedTokenizerFast", **roles},
        "special_tokens_map.json": roles,
        "id_to_text.json": {
            index: readable(
                token_bytes(token) if byte_level and token not in specials else token.encode()
            )
            for token, index in spec["model"]["vocab"].items()
        },
    }
    for name, content in contents.items():
        (folder / name).write_bytes(json_bytes(content))
