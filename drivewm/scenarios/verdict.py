"""Driving a scenario until something goes wrong, and saying how close it came to that."""

import hashlib
import math
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import numpy as np

from drivewm.core.driving import TICK, Agent, Control, Tick
from drivewm.core.geometry import Array
from drivewm.core.kernels import kernel
from drivewm.core.scenario import Scenario
from drivewm.core.settings import Settings
from drivewm.evaluation.runner import Trial
from drivewm.sim.episode import AGENT_CRASHED, SET_UP_FAILED, run_episode
from drivewm.sim.maps.town import load_town
from drivewm.sim.scoring.criteria import STANDING
from drivewm.sim.scoring.results import RouteRecord
from drivewm.sim.scoring.rules import TOO_SLOW
from drivewm.sim.simulator import EmbeddedSimulator
from drivewm.sim.traffic.actors import EGO, FIXED, Rectangle, outline, separation

LOOK_AHEAD_S, METRES_A_SECOND = 1.5, 2.0  # a gap that is a second away counts as that much wider
RED_LIGHT_S = 25.0  # standing that long is ordinary


class Verdict(Settings):
    infraction: str = ""  # the first, in the Leaderboard's words; empty for a success
    time: float = 0.0  # of the infraction, or of the arrival
    speed: float = 0.0  # of the ego then
    risk: float = 0.0  # one for an infraction, and less the further it stayed from a crash or from being stuck
    controls: str = ""  # a hash of every bit of them

    @property
    def crashed(self) -> bool:
        """Whether the agent's program failed, which a rerun may find mended."""
        return self.infraction in (AGENT_CRASHED, SET_UP_FAILED)


CRASHED = Verdict(infraction=AGENT_CRASHED, risk=1)  # with its process


@kernel(inline=True)
def _coasting(shape: Rectangle, distance: float) -> Rectangle:
    x, y, cos, sin, half_length, half_width = shape
    return x + cos * distance, y + sin * distance, cos, sin, half_length, half_width


@kernel()
def _margin(actors: Array) -> float:
    """The smallest gap round the ego, now or soon if nobody brakes or steers. Parked cars are passed closely."""
    ego, least = actors[0], math.inf
    for actor in actors[1:]:
        if actor.role > EGO and (actor.scripted or actor.role != FIXED) and abs(actor.z - ego.z) < 2:
            for time in np.linspace(0, LOOK_AHEAD_S, 7):
                gap = separation(
                    _coasting(outline(ego), ego.speed * time), _coasting(outline(actor), actor.speed * time)
                )
                least = min(least, max(gap, 0.0) + METRES_A_SECOND * time)
    return least


def _first_infraction(record: RouteRecord) -> str:
    if record.succeeded:
        return ""
    timeline = (kind for _, kind in record.meta["timeline"] if kind != TOO_SLOW)
    return next(timeline, record.status.removeprefix("Failed - "))


def judge(trial: Trial, scenario: Scenario, video: Path | None = None) -> Verdict:
    simulator, controls = EmbeddedSimulator(trial.maps), hashlib.sha256()
    margin, standing, longest, speed = math.inf, 0.0, 0.0, 0.0
    with trial.film(video) if trial.film and video else nullcontext() as film:

        def watch(agent: Agent, tick: Tick, control: Control) -> None:
            nonlocal margin, standing, longest, speed
            controls.update(np.array(control, float).tobytes())
            speed = tick.observation.speed
            standing = (standing + TICK) * (speed < STANDING)
            margin, longest = min(margin, _margin(simulator.world.actors)), max(longest, standing)
            if film:
                film(agent, tick, control)

        town = load_town(scenario.town, trial.maps)
        conditions = replace(trial.conditions, until_infraction=True)
        record = run_episode(simulator, trial.make_agent, scenario, town, trial.rules, watch, conditions).record
    infraction = _first_infraction(record)
    stuck = (longest - RED_LIGHT_S) / (trial.rules.blocked_s - RED_LIGHT_S)
    return Verdict(
        infraction=infraction,
        time=record.meta["duration_game"],
        speed=round(speed, 2),
        risk=1.0 if infraction else min(round(max(1 / (1 + margin), stuck), 3), 0.999),
        controls=controls.hexdigest()[:16],
    )
