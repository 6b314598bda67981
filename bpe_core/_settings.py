"""Every setting of a training run, validated. Flags, recipes and keyword arguments all end here."""

import difflib
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from bpe_core._errors import BpeError

MAX_VOCAB_SIZE = 1 << 24
# The merge loop takes up to 40 bytes a symbol, and indexes its cells with 32 bits.
DEFAULT_DRIVER_SYMBOLS = 50_000_000
MAX_DRIVER_SYMBOLS = 1_000_000_000

Count = Annotated[int, Field(ge=0, lt=1 << 62)]
Positive = Annotated[int, Field(ge=1, lt=1 << 62)]


class Checked(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    @classmethod
    def of(cls, values: dict[str, Any], origin: str = "") -> Self:
        """Validate, and turn the first problem into one line. `origin` names a file."""
        try:
            return cls(**values)
        except ValidationError as error:
            problem = error.errors()[0]
        key = str(problem["loc"][0]) if problem["loc"] else ""
        message = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "extra_forbidden":
            close = difflib.get_close_matches(key, cls.model_fields, n=1)
            message = "unknown setting" + (f"; did you mean {close[0]}?" if close else "")
        raise BpeError(": ".join(filter(None, [origin, key, message])))


class Settings(Checked):
    input: list[str] = []
    output: str | None = None
    overwrite: bool = False

    text_field: str = "text"
    document_unit: Literal["line", "file"] = "line"
    encoding: str = "utf-8"
    keep_line_endings: bool = False
    max_bad_records: Count = 0

    vocab_size: Annotated[int, Field(ge=1, le=MAX_VOCAB_SIZE)] = 32_000
    split: Literal["gpt2", "cl100k", "o200k", "whitespace"] = "gpt2"
    special_tokens: list[Annotated[str, Field(min_length=1)]] = []
    min_frequency: Count = 2

    mode: Literal["sequential", "parallel", "distributed"] | None = None
    master: str | None = None
    partitions: Annotated[int, Field(ge=1, le=50_000)] | None = None
    driver_symbols: Annotated[int, Field(ge=2, le=MAX_DRIVER_SYMBOLS)] = DEFAULT_DRIVER_SYMBOLS

    @field_validator("encoding")
    @classmethod
    def _is_an_encoding(cls, name: str) -> str:
        try:
            "".encode(name)
        except LookupError:
            raise ValueError(f"{name!r} is no text encoding that Python knows") from None
        return name
