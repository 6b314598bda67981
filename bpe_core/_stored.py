"""The JSON records of what we store, each with the version of its format."""

import hashlib
import json
from pathlib import Path
from typing import Any

from bpe_core._errors import BpeError

FORMAT_VERSION = 1


def versioned(record: dict[str, Any]) -> dict[str, Any]:
    return {"format_version": FORMAT_VERSION, **record}


def read_record(path: Path, *required: str) -> dict[str, Any]:
    try:
        record = json.loads(path.read_text(encoding="utf-8-sig"))
        version = record["format_version"]
    except (ValueError, KeyError, TypeError):
        raise BpeError(f"{path}: damaged, or not written by spark-bpe") from None
    if version != FORMAT_VERSION:
        raise BpeError(f"{path}: format version {version} is unknown here; upgrade spark-bpe")
    if missing := [key for key in required if key not in record]:
        raise BpeError(f"{path}: damaged, or of another kind: it has no {missing[0]}")
    return dict(record)


def key_of(*values: Any) -> str:
    """A name for everything that a stored result depends on."""
    return hashlib.sha256(json.dumps([FORMAT_VERSION, *values]).encode()).hexdigest()[:24]
