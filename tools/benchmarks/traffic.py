"""Traffic against libsumo: 100 vehicles in the same town, stepped at 20 Hz.

SUMO's network converter is not part of libsumo, so it comes from the eclipse-sumo package. It converts the
OpenDRIVE file that we drive on. SUMO only steps: reading its vehicles' positions would slow it further.
"""

import subprocess
import tempfile
from pathlib import Path
from typing import Any

import libsumo
import numpy as np
import sumo
import sumolib

from benchmarks.timing import best_times
from drivewm.core.driving import TICK
from drivewm.core.scenario import Traffic
from drivewm.sim.maps.network import DRIVING
from drivewm.sim.maps.town import Town, load_town
from drivewm.sim.traffic.actors import ABSENT, CAR, DRIVER, new_actors
from drivewm.sim.traffic.population import populate

VEHICLES, STEPS, ROUNDS = 100, 1000, 5


def _start_sumo(town: Town, folder: Path, rng: np.random.Generator) -> None:
    source, network = folder / "town.xodr", folder / "town.net.xml"
    source.write_text(town.opendrive)
    converter = Path(sumo.SUMO_HOME) / "bin" / "netconvert"
    subprocess.run(
        [converter, "--opendrive", source, "-o", network, "--no-turnarounds", "-W"],
        check=True,
        capture_output=True,
    )
    options = ["--step-length", str(TICK), "--no-step-log", "--no-warnings", "--xml-validation", "never"]
    libsumo.start(["sumo", "-n", str(network), *options])
    edges = [edge for edge in sumolib.net.readNet(str(network)).getEdges() if edge.allows("passenger")]
    for number in range(VEHICLES):
        route = [edges[rng.integers(len(edges))]]
        while len(route) < 100:
            options_ahead = list(route[-1].getAllowedOutgoing("passenger"))
            route.append(options_ahead[rng.integers(len(options_ahead))])
        libsumo.route.add(str(number), [edge.getID() for edge in route])
        libsumo.vehicle.add(str(number), str(number), departPos="random_free", departLane="best")


def run() -> dict[str, Any]:
    town, rng = load_town("gen-11"), np.random.default_rng(0)
    lanes = town.network.lanes
    density = 1000 * VEHICLES / lanes["length"][lanes["kind"] == DRIVING].sum()
    population = populate(
        town, Traffic(vehicles=density, pedestrians=0, parked=0), new_actors([CAR], ABSENT, rng), rng
    )

    def ours() -> None:
        for _ in range(STEPS):
            population.step(town.network)

    def theirs() -> None:
        for _ in range(STEPS):
            libsumo.simulationStep()

    with tempfile.TemporaryDirectory() as folder:
        _start_sumo(town, Path(folder), rng)
        best_times(ours, theirs, rounds=1)  # compiles, and gets everyone moving
        our_s, their_s = best_times(ours, theirs, rounds=ROUNDS)
        their_speeds = [libsumo.vehicle.getSpeed(name) for name in libsumo.vehicle.getIDList()]
        libsumo.close()
    our_speeds = population.actors["speed"][population.actors["role"] == DRIVER]
    sides = {"drivewm": (our_s, our_speeds), "libsumo": (their_s, their_speeds)}
    return {
        "ratio": their_s / our_s,
        "peer": "libsumo",
        **{
            name: {
                "steps_a_second": round(STEPS / seconds),
                "vehicles": len(speeds),
                "mean_speed": float(np.mean(speeds)),
            }
            for name, (seconds, speeds) in sides.items()
        },
    }
