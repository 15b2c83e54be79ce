"""The running server."""

import threading
import time
from pathlib import Path
from typing import Any

from carla_bridge.server.calls import Calls
from carla_bridge.server.session import WORLD_STREAM, Session
from carla_bridge.server.versions import VERSIONS
from carla_bridge.server.wire import Streams, answer_calls, listen
from drivewm.core.errors import InputError


class Server:
    """As in CARLA, sensors stream from the port after `port`. Port zero picks two free ones."""

    def __init__(self, host: str, port: int, maps: Path | None, town: str | None, version: str = "0.9.16") -> None:
        if version not in VERSIONS:
            raise InputError(f"--version {version}: choose from {', '.join(VERSIONS)}")
        self._lock, streams = threading.Lock(), Streams(host, port and port + 1)
        self._session = Session(maps, town, streams, VERSIONS[version])
        self._calls = Calls(self._session)
        self.port = listen(host, port, lambda connection: answer_calls(connection, self._call)).getsockname()[1]

    def _call(self, name: str, arguments: list[Any]) -> Any:
        with self._lock:
            return self._calls(name, arguments)

    def run(self) -> None:
        """For ever. Outside synchronous mode, time passes at the clock's pace while a client is connected."""
        session = self._session
        while True:
            started = time.monotonic()
            with self._lock:
                if not session.settings[0] and session.streams.heard(WORLD_STREAM):
                    session.tick()
            time.sleep(max(started + session.seconds - time.monotonic(), 0.002))
