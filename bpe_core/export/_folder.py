"""Write a folder so that it appears whole or not at all.

Each of our folders has a JSON record whose `files` lists what we wrote. Replacing the folder
removes those files only; anything else in it is carried over.
"""

import ctypes
import errno
import json
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from bpe_core._errors import BpeError

RUN_FILE = "run.json"
_AT_FDCWD, _RENAME_EXCHANGE = -100, 2


def json_bytes(value: Any, indent: int | None = 2) -> bytes:
    # File names that are not UTF-8 arrive as lone surrogates, which JSON can escape.
    text = json.dumps(value, ensure_ascii=False, indent=indent) + "\n"
    return text.encode(errors="backslashreplace")


def _sibling(path: Path) -> Path:
    return path.with_name(f".{path.name[:80]}.{secrets.token_hex(6)}.tmp")


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary name; what is written there then takes the place of `path`, atomically."""
    temporary = _sibling(path)
    try:
        yield temporary
        _sync(temporary)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes) -> None:
    with replacing(path) as temporary:
        temporary.write_bytes(content)


def _exchange(first: Path, second: Path) -> None:
    rename = getattr(ctypes.CDLL(None), "renameat2", None)
    arguments = _AT_FDCWD, os.fsencode(first), _AT_FDCWD, os.fsencode(second), _RENAME_EXCHANGE
    if rename and rename(*arguments) == 0:
        return
    aside = _sibling(second)  # macOS and NFS have no atomic exchange
    second.rename(aside)
    try:
        first.rename(second)
    finally:
        aside.rename(first if second.exists() else second)


class OutputFolder:
    def __init__(self, path: str | os.PathLike[str], record: str, overwrite: bool) -> None:
        self.path = Path(path).expanduser().resolve()
        self._name, self._record, self._overwrite = os.fspath(path), record, overwrite

    def check(self) -> None:
        """Fail now, before any work is done, if the folder could not be written."""
        self._our_files()
        if os.path.ismount(self.path) or self.path == Path.cwd():
            raise BpeError(f"{self._name}: this folder cannot be replaced; name one inside it")
        probe = _sibling(next(p for p in (self.path, *self.path.parents) if p.parent.exists()))
        with self._explaining():
            probe.mkdir()
            probe.rmdir()

    @contextmanager
    def writing(self, record: dict[str, Any]) -> Iterator[Path]:
        """Yield an empty folder to fill. `record` may change until the block ends."""
        staging = _sibling(self.path)
        try:
            with self._explaining():
                staging.mkdir(parents=True)
                yield staging
                written = sorted(p.relative_to(staging) for p in staging.rglob("*") if p.is_file())
                record["files"] = [*map(str, written), self._record]
                (staging / self._record).write_bytes(json_bytes(record))
                for name in (*record["files"], "."):
                    _sync(staging / name)
                self._publish(staging)
        finally:
            shutil.rmtree(staging, ignore_errors=True)

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno else error
            raise BpeError(f"{self._name}: cannot write there: {cause}") from None

    def _our_files(self) -> set[str]:
        if not self.path.exists() or (self.path.is_dir() and not any(self.path.iterdir())):
            return set()
        try:
            ours = set(json.loads((self.path / self._record).read_bytes())["files"])
        except (OSError, ValueError, KeyError, TypeError):
            raise BpeError(
                f"{self._name} exists and is not an output of this command, so even --overwrite "
                "leaves it alone; name a new or empty folder"
            ) from None
        if not self._overwrite:
            raise BpeError(f"{self._name} exists; pass --overwrite to replace it")
        return ours

    def _publish(self, staging: Path) -> None:
        try:
            staging.rename(self.path)
            return
        except OSError as error:
            if error.errno not in (errno.ENOTEMPTY, errno.EEXIST, errno.ENOTDIR):
                raise
        ours = self._our_files()
        for path in sorted(self.path.rglob("*")):
            name = path.relative_to(self.path)
            if path.is_dir() and not path.is_symlink():
                (staging / name).mkdir(exist_ok=True)
            elif str(name) not in ours:
                if (staging / name).exists():
                    raise BpeError(f"{path} was not written by spark-bpe; move it away first")
                os.link(path, staging / name, follow_symlinks=False)
        _exchange(staging, self.path)
