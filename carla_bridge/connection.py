"""Reaching a server, or starting one, and knowing what it is."""

import os
import re
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import carla
from filelock import FileLock, Timeout

from carla_bridge.config import PORTS_APART, CarlaConfig
from carla_bridge.server.blueprints import MARKER
from drivewm.core.errors import InputError, SimulatorLost
from drivewm.core.files import cache_folder
from drivewm.core.progress import say

SUPPORTED = ("0.9.15", "0.9.16", "0.10.0")
LAUNCHERS = ("CarlaUE4.sh", "CarlaUnreal.sh")
LOCAL = ("127.0.0.1", "localhost")
# Its input closes when this process ends, however it ends, and then the whole group is killed.
WATCHDOG = '("$@"; kill -9 0) </dev/null & read _; kill -9 0'


@contextmanager
def talking() -> Iterator[None]:
    """The client raises the same error whatever went wrong."""
    try:
        yield
    except RuntimeError as error:
        raise SimulatorLost(" ".join(str(error).split())) from error


def release_of(version: str) -> str | None:
    """The release that a version names. A build from source may report only its commit, and has none."""
    found = re.match(r"\d+\.\d+\.\d+", version)
    return found[0] if found else None


def check_versions(client: str, server: str, place: str) -> None:
    """Before anything else is asked: a mismatch can abort the process."""
    own, theirs = release_of(client), release_of(server)
    if theirs and theirs not in SUPPORTED:
        raise InputError(f"{place}: CARLA {server} is not supported; use {', '.join(SUPPORTED)}")
    if own and theirs and own != theirs:
        raise InputError(
            f"{place}: the server is {server} and the client {client}; install the carla package {theirs}"
        )
    if not (own and theirs) and client.removesuffix("-dirty") != server.removesuffix("-dirty"):
        say(f"{place}: the server is {server} and the client {client}; if the client aborts, use that build's own")


class Connection:
    """One process's server."""

    def __init__(self, config: CarlaConfig, workers: int) -> None:
        self.config, self.port = config, self._claim_port(config, workers)
        self.place = f"{config.host}:{self.port}"
        self._client: carla.Client | None = None
        self._process: subprocess.Popen[bytes] | None = None
        self._gone = False

    def _claim_port(self, config: CarlaConfig, workers: int) -> int:
        """Only one client may tick a server."""
        cache_folder().mkdir(parents=True, exist_ok=True)
        for port in range(config.port, config.port + PORTS_APART * workers, PORTS_APART):
            self._lock = FileLock(
                cache_folder() / f"carla-{re.sub(r'[^0-9A-Za-z.]', '_', config.host)}-{port}.lock"
            )
            try:
                self._lock.acquire(timeout=0)
                return port
            except Timeout:
                continue
        raise InputError(f"{config.host}:{config.port}: another drivewm process is using this server")

    @property
    def client(self) -> carla.Client:
        if self._client is None:
            self._wait_for_server()
            client = carla.Client(self.config.host, self.port, 2)
            client.set_timeout(self.config.timeout_s)
            check_versions(client.get_client_version(), client.get_server_version(), self.place)
            self._client = client
        return self._client

    @contextmanager
    def loading(self) -> Iterator[carla.Client]:
        """Yield the client, with the patience that loading a large map needs."""
        client = self.client
        client.set_timeout(self.config.load_timeout_s)
        try:
            yield client
        finally:
            client.set_timeout(self.config.timeout_s)

    def identify(self) -> dict[str, str]:
        """What results say of the server."""
        ours = bool(self.client.get_world().get_blueprint_library().filter(MARKER))
        return {
            "simulator": "drivewm-serve" if ours else "carla",
            "server": f"{'drivewm serve' if ours else 'CARLA'} {self.client.get_server_version()}",
        }

    def drop(self) -> None:
        """The next use connects anew, to a new server if this one was ours."""
        self._client = None
        if self._process and self._process.stdin:
            self._process.stdin.close()
            self._process.wait()
        self._process = None

    def listening(self) -> bool:
        try:
            socket.create_connection((self.config.host, self.port), 2).close()
        except OSError:
            return False
        return True

    def _wait_for_server(self) -> None:
        if self.listening():
            self._gone = False
            return
        root = os.environ.get("CARLA_ROOT")
        if root and self.config.host in LOCAL and os.name == "posix":  # the watchdog needs a shell
            self._start(Path(root))
        elif not self._gone:
            say(f"waiting for a CARLA server at {self.place}")
        # Having waited once in vain, it does not wait again for each route that is left.
        patience = self.config.load_timeout_s if self._process else self.config.timeout_s
        deadline = time.monotonic() + patience * (not self._gone)
        while not self.listening():
            if time.monotonic() > deadline or (self._process and self._process.poll() is not None):
                self._gone = True
                cause = f"the server from {root} did not come up" if self._process else "no CARLA server answers"
                raise SimulatorLost(f"{self.place}: {cause}")
            time.sleep(0.2)
        self._gone = False

    def _start(self, root: Path) -> None:
        launcher = next((root / name for name in LAUNCHERS if (root / name).is_file()), None)
        if launcher is None:
            raise InputError(f"CARLA_ROOT={root}: holds neither {' nor '.join(LAUNCHERS)}")
        self.drop()
        log = cache_folder() / f"carla-{self.port}.log"
        say(f"starting {launcher} on port {self.port}; its output goes to {log}")
        command = [str(launcher), "-RenderOffScreen", "-nosound", f"-carla-rpc-port={self.port}"]
        with log.open("ab") as output:
            self._process = subprocess.Popen(
                ["sh", "-c", WATCHDOG, "sh", *command],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )


@cache
def shared_connection(config: CarlaConfig, workers: int) -> Connection:
    """It lasts from route to route."""
    return Connection(config, workers)
