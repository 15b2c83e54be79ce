"""A tick through the real client and `drivewm serve`, beside the same tick in the embedded simulator.

Both read the `tiny` rig on every tick, in the traffic of `dev`. `bridge_ms` is all of a tick but the server's own
work, which Unreal would do otherwise: our traffic, the commands, the wire, and decoding the readings.
"""

import multiprocessing
import time
from contextlib import closing
from typing import Any

import numpy as np

from carla_bridge.config import CarlaConfig
from carla_bridge.connection import shared_connection
from carla_bridge.server.main import Server
from carla_bridge.simulator import CarlaSimulator
from drivewm.api.config import load_config
from drivewm.core.geometry import Array
from drivewm.evaluation.suites import load_routes
from drivewm.sim.expert import Expert
from drivewm.sim.simulator import EmbeddedSimulator

ROUTES, TICKS = 6, 400


def _serve(ports: Any, busy: Any) -> None:
    class TimedServer(Server):
        def _call(self, name: str, arguments: list[Any]) -> Any:
            started = time.perf_counter()
            try:
                return super()._call(name, arguments)
            finally:
                busy.value += time.perf_counter() - started

    server = TimedServer("127.0.0.1", 0, None, None)
    ports.put(server.port)
    server.run()


def _tick_ms(simulator: EmbeddedSimulator, busy: Any) -> Array:
    """The mean tick, and the server's part of it."""
    rig, times = load_config("tiny", ["rig.rate_hz=20"]).rig, []
    with closing(simulator):
        for scenario in load_routes("dev", limit=ROUTES):
            tick, expert = simulator.reset(scenario, rig, privileged=True), Expert()
            for _ in range(TICKS):
                control, started, was_busy = expert.act(tick.observation), time.perf_counter(), busy.value
                tick = simulator.step(control)
                times.append((time.perf_counter() - started, busy.value - was_busy))
    return 1000 * np.mean(times[TICKS:], axis=0)  # the first route loads the kernels


def run() -> dict[str, Any]:
    context = multiprocessing.get_context("spawn")
    ports, busy = context.Queue(), context.RawValue("d")
    context.Process(target=_serve, args=(ports, busy), daemon=True).start()
    config = CarlaConfig(port=ports.get())
    direct, _ = _tick_ms(EmbeddedSimulator(), busy).tolist()
    bridged, serving = _tick_ms(CarlaSimulator(config, 1), busy).tolist()
    shared_connection(config, 1).drop()
    return {
        "ratio": direct / bridged,
        "peer": "the embedded simulator",
        "embedded_ms": direct,
        "bridged_ms": bridged,
        "bridge_ms": bridged - serving,
    }
