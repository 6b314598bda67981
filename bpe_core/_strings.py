"""Move between Arrow string arrays and the plain arrays that kernels take, with no copy."""

from typing import Any

import numpy as np
import pyarrow as pa

from bpe_core._errors import BpeError
from bpe_core._kernel import Array, byte_view, offsets_of


def string_array(data: Any, offsets: Array) -> pa.Array:
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.large_string(), len(offsets) - 1, buffers)


def buffers_of(strings: pa.Array) -> tuple[Array, Array]:
    """The bytes of an array of strings, and the offsets into them."""
    strings = strings.cast(pa.large_binary())
    _, offsets, data = strings.buffers()
    if not len(strings):
        return byte_view(b""), np.zeros(1, np.int64)
    offsets = np.frombuffer(offsets, np.int64, len(strings) + 1, 8 * strings.offset)
    return byte_view(data or b"")[offsets[0] : offsets[-1]], offsets - offsets[0]


def is_utf8(data: Any) -> bool:
    try:
        string_array(data, np.array([0, len(data)], np.int64)).validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True


def is_arrow(texts: object) -> bool:
    return isinstance(texts, pa.Array | pa.ChunkedArray)


def encode_texts(texts: Any, first_number: int = 0) -> tuple[Array, Array]:
    """The UTF-8 of a list or an Arrow array of strings, and the offsets into it."""
    if isinstance(texts, pa.ChunkedArray):
        texts = texts.combine_chunks()
    if isinstance(texts, pa.Array):
        if not texts.null_count and texts.type in (pa.string(), pa.large_string()):
            return buffers_of(texts)
        texts = texts.to_pylist()
    try:
        encoded = list(map(str.encode, texts))
    except (TypeError, UnicodeEncodeError):
        for number, text in enumerate(texts, first_number):
            _check_text(text, number)
        raise
    lengths = np.fromiter(map(len, encoded), np.int64, len(encoded))
    return byte_view(b"".join(encoded)), offsets_of(lengths)


def _check_text(text: object, number: int) -> None:
    if not isinstance(text, str):
        raise TypeError(f"text {number} is {type(text).__name__}, not str") from None
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise BpeError(
            f"text {number} has a lone surrogate, U+{ord(text[error.start]):04X}, at character "
            f"{error.start}; it is not valid Unicode"
        ) from None
