"""`drivewm serve`."""

from pathlib import Path

from drivewm.core.errors import InputError
from drivewm.core.extras import require
from drivewm.core.progress import say


def serve(
    *,
    port: int = 2000,
    maps: str | Path | None = None,
    town: str | None = None,
    host: str = "127.0.0.1",
    version: str = "0.9.16",
) -> None:
    """Answer CARLA clients until interrupted. Sensors stream from the next port; port zero picks free ones."""
    if not 0 <= port < 65535:
        raise InputError(f"--port {port}: must be from 0 to 65534")
    require("msgpack", "serve")
    from carla_bridge.server.main import Server

    server = Server(host, port, Path(maps) if maps else None, town, version)
    say(f"serving CARLA's protocol on {host}:{server.port}")
    server.run()
