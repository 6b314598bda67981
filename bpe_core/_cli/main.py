"""The entry point: run a command, and turn whatever stops it into one line and an exit status."""

import logging
import os
import signal
import sys
from importlib import import_module
from typing import NoReturn

from bpe_core._cli.options import parse
from bpe_core._errors import BpeError, describe

_MODULES = {"encode": "codec", "decode": "codec", "count": "train"}


def _terminate(number: int, _: object) -> NoReturn:
    raise SystemExit(128 + number)


def _run(command: str | None) -> int:
    name, flags = parse(command, sys.argv[1:])
    if not flags.get("verbose"):
        logging.disable()
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    signal.signal(signal.SIGTERM, _terminate)
    try:
        getattr(import_module(f"bpe_core._cli.{_MODULES.get(name, name)}"), name)(flags)
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (BpeError, OSError) as error:
        print(f"error: {describe(error)}", file=sys.stderr)
        return 1
    return 0


def main(command: str | None = None) -> NoReturn:
    try:
        sys.exit(_run(command))
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        sys.exit(130)
