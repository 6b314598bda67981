"""Which files the inputs name."""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePath
from typing import NamedTuple

from bpe_core._errors import BpeError, MissingInputError
from bpe_core._stored import key_of
from bpe_core.corpus._remote import is_url, list_remote, without_secrets

TEXT, JSON_LINES, PARQUET = "text", "jsonl", "parquet"
_FORMATS = {
    ".txt": TEXT,
    ".text": TEXT,
    ".json": JSON_LINES,
    ".jsonl": JSON_LINES,
    ".ndjson": JSON_LINES,
    ".parquet": PARQUET,
}
_COMPRESSIONS = {".gz": "gzip", ".gzip": "gzip", ".zst": "zstd", ".zstd": "zstd"}
_ARCHIVES = {".7z", ".bz2", ".lz4", ".tar", ".tgz", ".xz", ".zip"}
_MARKER = re.compile(
    r"\..*|_SUCCESS|_temporary|_(common_)?metadata|_(started|committed)_\d+|__MACOSX|Thumbs\.db"
)


class SourceFile(NamedTuple):
    path: str
    size: int
    stamp: str  # changes when the content does

    def __str__(self) -> str:
        return without_secrets(self.path)

    @property
    def compression(self) -> str | None:
        return _COMPRESSIONS.get(_suffixes(self.path)[1])

    @property
    def format(self) -> str:
        return _FORMATS.get(_suffixes(self.path)[0], TEXT)


class Listing(NamedTuple):
    files: list[SourceFile]
    skipped: list[str]  # files in folders whose names show no format that we read

    @property
    def key(self) -> str:
        """Changes when any file does."""
        return key_of(self.files)


def _suffixes(path: str) -> tuple[str, str]:
    """The suffixes of format and compression: (".json", ".gz"), or (".txt", "")."""
    stem, last = os.path.splitext(without_secrets(path).lower())
    return (os.path.splitext(stem)[1], last) if last in _COMPRESSIONS else (last, "")


def _raise(error: OSError) -> None:
    raise error


def _walk(folder: str) -> Iterator[str]:
    visited = set()
    for parent, folders, names in os.walk(folder, onerror=_raise, followlinks=True):
        real = os.path.realpath(parent)
        if real in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not _MARKER.fullmatch(name))
        yield from (os.path.join(parent, name) for name in names if not _MARKER.fullmatch(name))


def _matches(pattern: str) -> list[str]:
    if os.path.lexists(pattern):
        return [pattern]
    # The part that exists is taken literally, so a folder's name may hold brackets.
    root = next(parent for parent in Path(pattern).parents if parent.is_dir())
    found = glob.glob(str(Path(pattern).relative_to(root)), root_dir=root, recursive=True)
    return [str(root / name) for name in found if not _is_marker(name)]


def _is_marker(relative_path: str) -> bool:
    return any(_MARKER.fullmatch(part) for part in PurePath(relative_path).parts)


def _local_files(source: str) -> Iterator[tuple[str, SourceFile, bool]]:
    """Yield each file's identity, the file, and whether it was named rather than met in a folder."""
    matches = _matches(os.path.abspath(os.path.expanduser(source)))
    if not matches:
        raise MissingInputError(
            f"{source}: no such file or folder, and nothing matches it as a pattern"
        )
    for match in matches:
        for path in _walk(match) if os.path.isdir(match) else [match]:
            status = os.stat(path)
            if not os.path.isfile(path):
                raise BpeError(f"{path}: tasks cannot read a pipe or device; save it to a file")
            file = SourceFile(path, status.st_size, f"{status.st_mtime_ns}-{status.st_ctime_ns}")
            yield os.path.realpath(path), file, path == match


def _remote_files(source: str) -> Iterator[tuple[str, SourceFile, bool]]:
    found = list(list_remote(source))
    if not found:
        raise MissingInputError(f"{without_secrets(source)}: nothing matches it")
    for url, size, stamp, below in found:
        if url == source or not _is_marker(below or url.rsplit("/", 1)[1]):
            yield url, SourceFile(url, size, stamp), not below


def list_files(sources: Iterable[str]) -> Listing:
    """The files of paths, folders and patterns: each once, in sorted order."""
    files: dict[str, SourceFile] = {}
    skipped: dict[str, str] = {}
    sources = list(sources)
    for source in sources:
        for identity, file, named in (_remote_files if is_url(source) else _local_files)(source):
            suffix = _suffixes(file.path)[0]
            if named and suffix in _ARCHIVES:
                raise BpeError(f"{file}: unpack {suffix} files first; gzip and zstd are read")
            if file.compression and file.format == PARQUET:
                raise BpeError(f"{file}: Parquet has its own compression; decompress the file")
            if named or suffix in _FORMATS:
                files[identity] = min(file, files.get(identity, file))
            else:
                skipped[identity] = file.path
    if not files:
        raise MissingInputError(
            f"{without_secrets(', '.join(sources))}: no .txt, .json, .jsonl or .parquet files there; "
            "to read other files as text, name them with a pattern such as 'folder/**/*.py'"
        )
    return Listing(
        sorted(files.values()), sorted(skipped[k] for k in skipped.keys() - files.keys())
    )
