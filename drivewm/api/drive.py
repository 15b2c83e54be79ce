"""`drivewm drive`."""

import json
import math
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from drivewm.api.agents import AgentFactory, choose_agent
from drivewm.api.config import check_at_least, load_config, server_overrides
from drivewm.api.simulators import choose_simulator
from drivewm.core.errors import InputError
from drivewm.core.files import digest
from drivewm.core.parallel import Workers
from drivewm.core.progress import say
from drivewm.evaluation.comparison import read_entries, require_comparable
from drivewm.evaluation.runner import Trial, run_routes
from drivewm.evaluation.suites import listed_routes, load_routes, reseeded, suite_hash, unstaged_in, usual_rules
from drivewm.evaluation.summary import summarise
from drivewm.report.drives import write_drives
from drivewm.report.replay import ONLOOKER, filming
from drivewm.sim.episode import TRACKS, Conditions
from drivewm.sim.scoring.rules import rules_named
from drivewm.sim.simulator import REVISION


def drive(
    agent: str | AgentFactory = "planner",
    routes: str | Path = "dev",
    *,
    out: str | Path | None = None,
    model: str | Path | None = None,
    sim: str = "embedded",
    host: str | None = None,
    port: int | None = None,
    maps: str | Path | None = None,
    towns: Sequence[str] = (),
    hazard_every: float | None = None,
    rules: str | None = None,
    track: str = "map",
    deadline_ms: float | None = None,
    video: bool = True,
    compare: Sequence[str | Path] = (),
    limit: int | None = None,
    config: str | Path = "tiny",
    overrides: Sequence[str] = (),
    seed: int = 0,
    device: str = "auto",
    workers: int = 1,
    ray: str | None = None,
    isolate: bool = False,
    restart: bool = False,
) -> dict[str, Any]:
    """Score an agent in closed loop, and write Leaderboard results and a report to `out`.

    A rerun carries on from an interrupted run, unless `restart` is set. After a whole run it starts afresh.
    `agent` is a name, "module:Class", or something that makes an agent when called. With `isolate`, even one
    worker is a process of its own, so that an agent which kills its process fails only that route.
    The report shows the folders in `compare`, of earlier drives on the same routes, beside this one.
    """
    check_at_least(1, limit=limit, workers=workers)
    check_at_least(0, seed=seed)
    if track.lower() not in TRACKS:
        raise InputError(f"--track {track}: choose from {', '.join(TRACKS)}")
    if deadline_ms is not None and not 0 < deadline_ms < math.inf:
        raise InputError(f"--deadline-ms {deadline_ms:g}: must be above 0")
    conditions = Conditions(track.lower(), deadline_ms, ONLOOKER if video else None)
    settings = load_config(config, [*overrides, *server_overrides(host, port)])
    chosen = choose_agent(agent, model, settings.planner, device)
    scoring = rules_named(rules or usual_rules(routes))
    needed = [entry.scenario.town for entry in listed_routes(routes, towns, limit)]
    simulator = choose_simulator(sim, settings.carla, maps, needed, workers, ray)
    folder = simulator.maps
    trial = Trial(simulator.make, chosen.make, scoring, folder, conditions, filming if video else None)
    scenarios = load_routes(routes, maps=folder, towns=towns, limit=limit, hazard_every=hazard_every)
    unstaged = unstaged_in(scenarios, folder)
    about: dict[str, Any] = {
        **simulator.about,
        "simulator_revision": REVISION,
        "agent": chosen.name,
        "agent_identity": chosen.identity,
        "rules": trial.rules.name,
        "track": conditions.track,
        "deadline_ms": deadline_ms,
        "suite": Path(routes).name,
        "suite_hash": suite_hash(scenarios, folder),
        "seed": seed,
        "comparable_with_published": False,
        "not_comparable_because": _differences(simulator.about["simulator"], len(unstaged)),
    }
    for other in map(Path, compare):
        require_comparable(about, read_entries([other])[0].about, other)
    out = Path(out or Path("out") / f"drive-{digest(json.dumps(about))[:8]}")
    episodes, reused = run_routes(
        trial,
        reseeded(scenarios, seed),
        about,
        out,
        Workers(workers, isolate or simulator.isolate, ray, chosen.gpu),
        restart,
    )

    write_drives(out / "report.html", read_entries([out, *map(Path, compare)]))

    records = [episode.record for episode in episodes]
    crashed = [record for record in records if "error" in record.meta]
    if crashed:
        first = crashed[0].meta["error"].strip().splitlines()[-1]
        say(f"{len(crashed)} routes ended in a crash, the first with {first}")
    if unstaged:
        say(f"{len(unstaged)} hazards were not staged, which makes the score too high; the first is {unstaged[0]}")
    decisions = [ms for episode in episodes for ms in episode.decision_ms] or [0.0]
    game, system = (sum(record.meta[name] for record in records) for name in ("duration_game", "duration_system"))
    return {
        **summarise(records, len(records)),
        "crashed": len(crashed),
        "reused": reused,
        "faults": dict(Counter(cause for record in records for _, cause in record.meta.get("faults", ()))),
        **about,
        "decision_ms_p50": round(float(np.percentile(decisions, 50)), 3),
        "decision_ms_p99": round(float(np.percentile(decisions, 99)), 3),
        "realtime_factor": round(game / max(system, 1e-3), 2),
        "results": str(out / "results.json"),
        "report": str(out / "report.html"),
    }


def _differences(simulator: str, unstaged: int) -> list[str]:
    """From the official evaluator, which is where published scores come from."""
    return [
        *["the simulator is not Unreal"] * (simulator != "carla"),
        "the traffic and the hazards are drivewm's",
        *[f"{unstaged} of the routes' scenarios were not staged"] * bool(unstaged),
    ]
