"""What a scenario's hazards do while the expert drives it."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from drivewm.core.driving import TICK, Agent, Control, Tick
from drivewm.core.scenario import Scenario
from drivewm.sim.episode import run_episode
from drivewm.sim.expert import Expert
from drivewm.sim.maps.town import load_town
from drivewm.sim.scoring.rules import RULES
from drivewm.sim.simulator import EmbeddedSimulator

EVERY = 5  # ticks
POSE = ("x", "y", "z", "yaw")


@dataclass
class Part:
    """One actor of a hazard."""

    name: str
    actor: np.void  # as it entered
    moments: list[tuple[float, ...]] = field(default_factory=list)  # time, the ego's progress, and its POSE


def rehearse(scenario: Scenario, maps: Path | None) -> tuple[list[Part], float]:
    """The parts, and how long the drive took."""
    simulator, parts = EmbeddedSimulator(maps), dict[int, Part]()

    def watch(agent: Agent, tick: Tick, control: Control) -> None:
        world = simulator.world
        for rank, script in enumerate(simulator.scripts if round(world.time / TICK) % EVERY == 0 else ()):
            for place, (number, identity) in enumerate(script.cast.items()):
                if (actor := script.actor(world, number)) is not None:
                    name = f"{simulator.hazards[rank].kind}_{rank}_{place}"
                    part = parts.setdefault(identity, Part(name, actor.copy()))
                    part.moments.append((world.time, world.progress, *(float(actor[key]) for key in POSE)))

    record = run_episode(simulator, Expert, scenario, load_town(scenario.town, maps), RULES["lb2"], watch).record
    return list(parts.values()), record.meta["duration_game"]
