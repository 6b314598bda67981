"""Upload a tokenizer folder to the Hugging Face Hub. The token stays inside the client."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from bpe_core._errors import BpeError
from bpe_core._stored import read_record
from bpe_core.export._folder import RUN_FILE

# An earlier upload's copies would contradict a tokenizer that has none.
_OPTIONAL_FILES = ["tokenizer.tiktoken", "tiktoken.json"]


@contextmanager
def _client(repository: str, token: str | None) -> Iterator[Any]:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    import huggingface_hub

    token = token or huggingface_hub.get_token()
    if not token:
        raise BpeError(f"{repository}: no Hub token; set $HF_TOKEN or run `hf auth login`")
    try:
        yield huggingface_hub.HfApi(token=token)
    except Exception as error:  # the client's errors share no base class
        status = getattr(getattr(error, "response", None), "status_code", None)
        cause = (str(error).strip() or repr(error)).splitlines()[0].replace(token, "***")
        if status in (401, 403):
            cause = f"no write access ({status}); check the name and the token's permissions"
        raise BpeError(f"{repository}: the Hub refused or failed: {cause}") from None


def _ensure_writable(hub: Any, repository: str) -> str:
    name: str = hub.create_repo(repository, exist_ok=True).repo_id
    hub.auth_check(name, write=True)
    return name


def check_access(repository: str, token: str | None = None) -> None:
    """Create the repository if need be, and make sure that the token may write to it."""
    with _client(repository, token) as hub:
        _ensure_writable(hub, repository)


def push(folder: str | os.PathLike[str], repository: str, token: str | None = None) -> str:
    """Upload the files that we wrote, and no others, in one commit. Return its URL."""
    path = Path(folder).expanduser()
    if not (path / RUN_FILE).is_file():
        raise BpeError(f"{folder}: not a tokenizer folder of spark-bpe: it has no {RUN_FILE}")
    names = read_record(path / RUN_FILE, "files")["files"]
    if missing := [name for name in names if not (path / name).is_file()]:
        raise BpeError(f"{path / missing[0]}: missing, so the folder is not whole")
    with _client(repository, token) as hub:
        from huggingface_hub import CommitOperationAdd, CommitOperationDelete

        name = _ensure_writable(hub, repository)
        stale = [f for f in _OPTIONAL_FILES if f not in names and hub.file_exists(name, f)]
        operations = [
            *(CommitOperationAdd(file, (path / file).read_bytes()) for file in names),
            *map(CommitOperationDelete, stale),
        ]
        commit = hub.create_commit(name, operations, commit_message="Upload tokenizer")
        return str(commit.commit_url)
