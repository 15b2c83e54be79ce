"""`drivewm collect`."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from drivewm.api.agents import LEADERBOARD, AgentFactory, choose_agent
from drivewm.api.config import check_at_least, load_config, server_overrides
from drivewm.api.simulators import choose_simulator
from drivewm.core.errors import InputError
from drivewm.core.files import claim, exclusive
from drivewm.core.parallel import Workers
from drivewm.core.progress import track
from drivewm.core.rig import Rig
from drivewm.data.recording import Recording
from drivewm.evaluation.resuming import say_reused
from drivewm.evaluation.suites import listed_routes, load_routes, reseeded, suite_hash
from drivewm.sim.collection import Take, record
from drivewm.sim.simulator import ticks_between_frames


def collect(
    out: str | Path,
    *,
    limit: int | None = None,
    agent: str | AgentFactory = "expert",
    model: str | Path | None = None,
    sim: str = "embedded",
    host: str | None = None,
    port: int | None = None,
    routes: str | Path | None = None,
    maps: str | Path | None = None,
    towns: Sequence[str] = (),
    config: str | Path = "tiny",
    overrides: Sequence[str] = (),
    seed: int = 0,
    device: str = "auto",
    workers: int = 1,
    ray: str | None = None,
    restart: bool = False,
) -> dict[str, Any]:
    """Record `limit` episodes, in new training towns or on `routes`.

    A rerun adds what is missing. With `restart` it first removes the episodes that are there.
    """
    check_at_least(1, limit=limit, workers=workers)
    check_at_least(0, seed=seed)
    settings, out = load_config(config, [*overrides, *server_overrides(host, port)]), Path(out)
    ticks_between_frames(settings.rig)
    pupil = None if str(agent).lower() == "expert" else choose_agent(agent, model, settings.planner, device)
    if pupil:
        if pupil.name.startswith(LEADERBOARD):
            raise InputError(
                f"agent {pupil.name}: a Leaderboard agent has its own sensors, and cannot be recorded"
            )
        _require_sensors(settings.rig, Rig.model_validate(pupil.make().rig), pupil.name)
    needed = [entry.scenario.town for entry in listed_routes(routes, towns)] if routes else []
    simulator = choose_simulator(sim, settings.carla, maps, needed, workers, ray)
    folder = simulator.maps
    listed = load_routes(routes, maps=folder, towns=towns) if routes else []
    about = {
        **simulator.about,
        "rig": settings.rig.model_dump(mode="json"),
        "collect": settings.collect.model_dump(mode="json", exclude={"episodes"}),
        "routes": suite_hash(listed, folder) if listed else None,
        "agent": pupil and f"{pupil.name} {pupil.identity}",
        "seed": seed,
    }
    takes = []
    for number in range(limit or len(listed) or settings.collect.episodes):
        # Once the listed routes run out, they are driven again in other traffic.
        lap, place = divmod(number, max(len(listed), 1))
        scenario = reseeded([listed[place]], (seed << 16) + lap)[0] if listed else None
        takes.append(
            Take(
                out / f"episode-{number:05d}",
                number,
                seed,
                settings.rig,
                settings.collect,
                scenario,
                folder,
                simulator.make,
                pupil.make if pupil else None,
            )
        )
    with exclusive(out), Workers(workers, simulator.isolate, ray, bool(pupil and pupil.gpu)) as pool:
        episodes = sorted(path.name for path in out.iterdir() if re.fullmatch(r"episode-\d{5,}", path.name))
        claim(out, "collect.json", about, episodes, restart)
        missing = [take for take in takes if not take.folder.exists()]
        if pupil and pupil.opaque and not missing:  # logs are the user's data, so they are not replaced unasked
            raise InputError(
                f"{out}: already holds these episodes, and {pupil.name} may have changed since; "
                "use another --out, or --restart to replace them"
            )
        reused = len(takes) - len(missing)
        say_reused(reused, f"of {len(takes)} episodes", out)
        for _ in track(pool.run(record, missing), "collecting", len(takes), done=reused):
            pass
    logs = [Recording(take.folder) for take in takes]
    frames, failures = sum(map(len, logs)), sum(int(log.failures().sum()) for log in logs)
    return {
        "out": str(out),
        "logs": len(logs),
        "recorded_now": len(missing),
        "reused": reused,
        "frames": frames,
        "failure_frames": failures,
    }


def _require_sensors(recorded: Rig, own: Rig, agent: str) -> None:
    if own.lidar not in (None, recorded.lidar) or not set(own.cameras) <= set(recorded.cameras):
        raise InputError(f"agent {agent}: has sensors that the config's rig lacks; give the config the same ones")
    if (own.lidar or own.cameras) and ticks_between_frames(own) % ticks_between_frames(recorded):
        raise InputError(f"agent {agent}: senses at {own.rate_hz:g} Hz; set rig.rate_hz to a multiple of that")
