"""Everything that runs on Spark. `train` and `count_words` take a DataFrame with a text column."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bpe_core.spark._frames import count_words, train

__all__ = ["count_words", "train"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'bpe_core.spark' has no attribute {name!r}")
    return getattr(import_module("bpe_core.spark._frames"), name)
