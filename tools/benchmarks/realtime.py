"""The whole closed loop against the clock: the expert, the referee and the `tiny` rig at 10 Hz, on one core.

Loading each town and planning each route are counted. Compiling the kernels, which happens once, is not.
"""

import time
from typing import Any

from benchmarks.memory import peak_megabytes
from drivewm.api.config import load_config
from drivewm.evaluation.suites import load_routes
from drivewm.sim.episode import Conditions, run_episode
from drivewm.sim.expert import Expert
from drivewm.sim.maps.town import load_town
from drivewm.sim.scoring.rules import RULES
from drivewm.sim.simulator import EmbeddedSimulator


def _drive(suite: str, limit: int | None) -> float:
    rig, simulated = load_config("tiny").rig, 0.0
    for scenario in load_routes(suite, limit=limit):
        town = load_town(scenario.town)
        episode = run_episode(
            EmbeddedSimulator(), Expert, scenario, town, RULES["bench2drive"], conditions=Conditions(onlooker=rig)
        )
        simulated += episode.record.meta["duration_game"]
    return simulated


def run() -> dict[str, Any]:
    _drive("dev", 8)
    started = time.perf_counter()
    simulated = _drive("test", None)
    seconds = time.perf_counter() - started
    return {
        "ratio": simulated / seconds,
        "peer": "real time",
        "simulated_s": round(simulated),
        "peak_memory_mb": round(peak_megabytes()),
    }
