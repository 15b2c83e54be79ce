"""What a tick through the real client and `drivewm serve` costs, beyond the same tick in the embedded simulator.

Both read the `tiny` rig on every tick, in the traffic of `dev`. The server's overhead counts too.
"""

import subprocess
import sys
import time
from contextlib import closing
from typing import Any

import numpy as np

from carla_bridge.config import CarlaConfig
from carla_bridge.connection import shared_connection
from carla_bridge.simulator import CarlaSimulator
from drivewm.api.config import load_config
from drivewm.evaluation.suites import load_routes
from drivewm.sim.expert import Expert
from drivewm.sim.simulator import EmbeddedSimulator

ROUTES, TICKS = 6, 400


def _ticks_ms(simulator: EmbeddedSimulator) -> list[float]:
    rig, times = load_config("tiny", ["rig.rate_hz=20"]).rig, []
    with closing(simulator):
        for scenario in load_routes("dev", limit=ROUTES):
            tick, expert = simulator.reset(scenario, rig, privileged=True), Expert()
            for _ in range(TICKS):
                control, started = expert.act(tick.observation), time.perf_counter()
                tick = simulator.step(control)
                times.append(1000 * (time.perf_counter() - started))
    return times[TICKS:]  # the first route loads the kernels


def run() -> dict[str, Any]:
    command = [sys.executable, "-m", "drivewm", "serve", "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        assert server.stderr
        try:
            config = CarlaConfig(port=int(server.stderr.readline().rpartition(":")[2]))
            direct, bridged = (
                np.mean(_ticks_ms(each)) for each in (EmbeddedSimulator(), CarlaSimulator(config, 1))
            )
            shared_connection(config, 1).drop()
        finally:
            server.kill()
    return {
        "ratio": float(direct / bridged),
        "peer": "the embedded simulator",
        "embedded_ms": float(direct),
        "bridged_ms": float(bridged),
        "added_ms": float(bridged - direct),
    }
