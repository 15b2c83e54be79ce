"""`drivewm play`."""

import webbrowser
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from drivewm.api.config import check_at_least, find_run, load_config
from drivewm.api.load_model import load_model
from drivewm.core.errors import InputError
from drivewm.core.progress import say
from drivewm.report.play import PlayServer
from drivewm.world.context import context_from, find_log
from drivewm.world.joyride import Joyride


def play_server(
    *,
    model: str | Path | None = None,
    data: str | Path | None = None,
    log: int | str = 0,
    start: int = 0,
    text: str = "",
    port: int = 8770,
    config: str | Path = "tiny",
    overrides: Sequence[str] = (),
    seed: int = 0,
    device: str = "auto",
) -> PlayServer:
    """Bound to loopback, and not yet serving. Port zero picks a free one."""
    check_at_least(0, seed=seed, start=start)
    if not 0 <= port <= 65535:
        raise InputError(f"--port {port}: must be from 0 to 65535")
    sampling, world = load_config(config, ["sampling.passes=2", *overrides]).sampling, load_model(model, device)
    context = (
        context_from(find_log(data, log), start, world.dynamics.config, world.rig, find_run(model)) if data else []
    )
    world.prompt([text])
    return PlayServer(Joyride(world, context, sampling, seed), text, port)


def play(*, browser: bool = True, **options: Any) -> None:
    """Serve a page that steers the world model, until interrupted. The options are those of `play_server`."""
    with play_server(**options) as server, suppress(KeyboardInterrupt):
        say(f"playing at {server.url}; Ctrl-C ends it")
        if browser:
            webbrowser.open(server.url)
        server.serve_forever()
