"""Files behind a URL, through fsspec: listed, and read in blocks that are fetched ahead."""

import io
import os
import re
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from bpe_core._errors import BpeError, MissingInputError

Result = TypeVar("Result")

FETCH_BYTES = 8 << 20
_PAUSES = (0.2, 1, 3, 10, 20)
_URL = re.compile(r"[A-Za-z][\w+]+://")
_SECRETS = re.compile(r"(?<=://)[^/@\s]*:[^/\s]*@|\?[^\s'\"]*=[^\s'\"]*")
_STAMPS = ("blob_id", "ETag", "etag", "generation", "LastModified", "mtime", "Content-MD5")


def is_url(source: str) -> bool:
    return bool(_URL.match(source))


def without_secrets(text: str) -> str:
    """Leave out a URL's password and query, which may be a signature."""
    return _SECRETS.sub("", text) if "://" in text else text


def _filesystem(url: str) -> tuple[Any, str]:
    import fsspec

    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    try:
        return fsspec.url_to_fs(url)
    except (ImportError, ValueError) as error:
        cure = "install spark-bpe's extra [s3]" if url.startswith("s3") else error
        raise BpeError(f"{without_secrets(url)}: {cure}") from None


def _status(error: BaseException | None) -> int | None:
    """The HTTP status behind an error of aiohttp or httpx."""
    if error is None:
        return None
    status = getattr(getattr(error, "response", None), "status_code", None)
    return status or getattr(error, "status", None) or _status(error.__cause__)


def _patiently(url: str, action: Callable[[], Result]) -> Result:
    pauses = iter(_PAUSES)
    while True:
        try:
            return action()
        except Exception as error:  # each file system has errors of its own
            status = _status(error) or 0
            if status:
                lasting = 400 <= status < 500 and status not in (408, 429)
            else:
                lasting = isinstance(error, FileNotFoundError | PermissionError | ValueError)
                lasting |= "credentials" in str(error).lower()
            pause = None if lasting else next(pauses, None)
            if pause is None:
                kind = MissingInputError if isinstance(error, FileNotFoundError) else BpeError
                raise kind(": ".join(map(without_secrets, [url, _cause(error, status)]))) from None
            time.sleep(pause)


def _cause(error: BaseException, status: int) -> str:
    if status in (401, 403) or isinstance(error, PermissionError):
        return "access denied; check the name and your credentials (for the Hub, $HF_TOKEN)"
    if isinstance(error, FileNotFoundError) and status in (0, 404):
        return "not found, or not reachable with your credentials"
    return f"cannot be read: {(str(error).strip() or repr(error)).splitlines()[0]}"


def list_remote(url: str) -> Iterator[tuple[str, int, str, str]]:
    """Yield each file's URL, size and stamp, and its path below a folder that `url` names."""
    filesystem, path = _filesystem(url)
    scheme = url.split("://")[0]
    is_web = scheme in ("http", "https")

    def look() -> tuple[dict[str, Any], bool]:
        if not is_web and re.search(r"[*?[]", path) and not filesystem.exists(path):
            return filesystem.glob(path, detail=True), False
        info = filesystem.info(path)
        if info["type"] == "directory":
            return filesystem.find(path, detail=True), True
        return {path: info}, False

    found, is_folder = _patiently(url, look)
    for name, info in found.items():
        if info["type"] == "directory":
            continue
        if info["size"] is None:
            raise BpeError(f"{without_secrets(url)}: the server gives no size; download it first")
        stamp = next((str(info[key]) for key in _STAMPS if info.get(key)), "")
        below = name.removeprefix(path.rstrip("/") + "/") if is_folder else ""
        # Without a stamp nothing shows a change, so nothing may be taken for unchanged.
        yield (
            name if is_web else f"{scheme}://{name}",
            info["size"],
            stamp or str(time.time()),
            below,
        )


class RemoteFile(io.RawIOBase):
    """A block is handed on only when it is whole, so fetching it again never repeats a byte."""

    def __init__(self, url: str, size: int) -> None:
        self._url, self._size, self._position = url, size, 0
        self._blocks: dict[int, Future[bytes]] = {}
        self._fetcher = ThreadPoolExecutor(1)
        self._stream: Any = None
        self._has_ranges = True

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._size:
            return 0
        skip = self._position % FETCH_BYTES
        start = self._position - skip
        self._blocks = {
            first: self._blocks.get(first) or self._fetcher.submit(self._fetch, first)
            for first in range(start, min(start + 2 * FETCH_BYTES, self._size), FETCH_BYTES)
        }
        data = memoryview(self._blocks[start].result())[skip : skip + len(buffer)]
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def close(self) -> None:
        self._fetcher.shutdown(wait=False, cancel_futures=True)
        super().close()

    def _fetch(self, start: int) -> bytes:
        size = min(FETCH_BYTES, self._size - start)

        def attempt() -> bytes:
            if self.closed:
                return b""
            stream, self._stream = self._stream, None
            stream, data = self._read(stream, start, size)
            if len(data) != size:
                raise ConnectionError(f"got {len(data)} bytes of {size}; has the file changed?")
            self._stream = stream
            return data

        return _patiently(self._url, attempt)

    def _read(self, stream: Any, start: int, size: int) -> tuple[Any, bytes]:
        filesystem, path = _filesystem(self._url)
        if self._has_ranges:
            stream = stream or filesystem.open(path, cache_type="none")
            try:
                stream.seek(start)
                return stream, stream.read(size)
            except ValueError:  # a plain web server, which can only send a file from its start
                self._has_ranges, stream = False, None
        if stream is None or stream.tell() > start:
            stream = filesystem.open(path, block_size=0)
        while stream.tell() < start and stream.read(min(start - stream.tell(), FETCH_BYTES)):
            pass
        data = bytearray()
        while len(data) < size and (more := stream.read(size - len(data))):
            data += more
        return stream, bytes(data)
