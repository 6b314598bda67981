"""Start or stop a standalone Spark cluster on loopback: a master, and two workers with a core each."""

import argparse
import json
import os
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import pyspark

HOST = "127.0.0.1"
WORKERS = 2
_PATIENCE_SECONDS = 90
_SPARK_HOME = Path(pyspark.__file__).parent


def free_port() -> int:
    with socket.create_server((HOST, 0)) as server:
        return int(server.getsockname()[1])


def _wait_until(condition: Callable[[], bool]) -> bool:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.2)
    return condition()


class LocalCluster:
    """`folder` has each process's log and its id, so another process can stop them."""

    def __init__(self, folder: Path, port: int = 7077, web_port: int | None = None) -> None:
        self.folder, self._port, self._web_port = folder.resolve(), port, web_port or free_port()
        self.url = f"spark://{HOST}:{port}"

    def start(self) -> None:
        if self.pids():
            raise SystemExit(f"The cluster of {self.folder} is running already.")
        self.folder.mkdir(parents=True, exist_ok=True)
        ports = ["--port", str(self._port), "--webui-port", str(self._web_port)]
        self._launch("master", "master.Master", ports)
        self._await_workers(0)
        self.start_workers()

    def start_workers(self) -> None:
        """Start those that are not running."""
        for name in (f"worker-{number}" for number in range(1, WORKERS + 1)):
            if name not in self.pids():
                sizes = ["--cores", "1", "--memory", "2g", "--webui-port", "0"]
                folder = ["--work-dir", str(self.folder / name)]
                self._launch(name, "worker.Worker", [*sizes, *folder, self.url])
        self._await_workers(WORKERS)

    def pids(self) -> dict[str, int]:
        """A recorded id counts only while its process has our folder in its arguments."""
        found = {}
        for path in self.folder.glob("*.pid"):
            pid = path.read_text()
            listed = subprocess.run(["ps", "-ww", "-o", "args=", "-p", pid], capture_output=True)
            if os.fsencode(self._properties) in listed.stdout:
                found[path.stem] = int(pid)
        return found

    def stop(self) -> None:
        for pid in self.pids().values():
            with suppress(ProcessLookupError):
                os.killpg(pid, signal.SIGTERM)
        _wait_until(lambda: not self.pids())

    @property
    def _properties(self) -> Path:
        return self.folder / "spark.conf"

    def _launch(self, name: str, role: str, arguments: list[str]) -> None:
        self._properties.write_text("spark.master.rest.enabled false\n")
        command = [str(_SPARK_HOME / "bin" / "spark-class"), f"org.apache.spark.deploy.{role}"]
        command += ["--host", HOST, "--properties-file", str(self._properties), *arguments]
        environment = {
            "SPARK_HOME": str(_SPARK_HOME),
            "SPARK_LOCAL_IP": HOST,
            "SPARK_DAEMON_JAVA_OPTS": "-XX:TieredStopAtLevel=1",
        }
        with (self.folder / f"{name}.log").open("w") as log:
            process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=os.environ | environment,
                start_new_session=True,
            )
        (self.folder / f"{name}.pid").write_text(str(process.pid))

    def _await_workers(self, count: int) -> None:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

        def is_ready() -> bool:
            with suppress(OSError, ValueError):
                state = json.load(direct.open(f"http://{HOST}:{self._web_port}/json/", timeout=5))
                return state["url"] == self.url and state["aliveworkers"] >= count
            return False

        if not _wait_until(is_ready):
            self.stop()
            raise SystemExit(f"The cluster did not start; see the logs in {self.folder}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["start", "stop"])
    parser.add_argument("--port", type=int, default=7077)
    arguments = parser.parse_args()
    cluster = LocalCluster(Path(".cluster"), arguments.port)
    if arguments.action == "start":
        cluster.start()
        print(f"Running. Train with --mode distributed --master {cluster.url}", file=sys.stderr)
    else:
        cluster.stop()


if __name__ == "__main__":
    main()
