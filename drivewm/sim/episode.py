"""The closed loop: one agent on one route."""

import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from drivewm.core.driving import Agent, Control, Simulator, Tick
from drivewm.core.errors import InputError
from drivewm.core.rig import Rig
from drivewm.core.scenario import Scenario
from drivewm.sim.guard import Guard
from drivewm.sim.maps.town import Town
from drivewm.sim.scoring.referee import Referee
from drivewm.sim.scoring.results import RouteRecord
from drivewm.sim.scoring.rules import Rules
from drivewm.sim.sensors_track import SensorsTrack

Watcher = Callable[[Agent, Tick, Control], None]  # sees each tick, with the control that answered it


TRACKS = ("map", "sensors")


@dataclass(frozen=True)
class Conditions:
    track: str = "map"
    deadline_ms: float | None = None  # without one the simulator waits, and runs repeat exactly
    onlooker: Rig | None = None  # sensors for the watcher, where the agent has none


USUAL = Conditions()


@dataclass
class Episode:
    record: RouteRecord
    decision_ms: list[float] = field(default_factory=list)  # on the ticks that brought sensor readings


def route_id(scenario: Scenario, rules: Rules) -> str:
    return f"RouteScenario_{scenario.name}" + ("" if rules.first_generation else "_rep0")


def run_episode(
    simulator: Simulator,
    make_agent: Callable[[], Agent],
    scenario: Scenario,
    town: Town,
    rules: Rules,
    watch: Watcher | None = None,
    conditions: Conditions = USUAL,
) -> Episode:
    """An agent that raises, or returns something other than a finite control, fails the route where it is."""
    started, decisions, error = time.perf_counter(), [], ""
    faults: list[tuple[float, str]] = []
    try:
        agent = make_agent()
        guard = Guard(agent, conditions.deadline_ms)
        rig, faults, privileged = guard.rig, guard.faults, bool(getattr(agent, "privileged", False))
    except InputError:  # the user's to fix, and no fault of one route
        raise
    except (Exception, SystemExit):
        rig, privileged, error = Rig(), False, traceback.format_exc()
    rig = rig if rig.lidar or rig.cameras else conditions.onlooker or rig
    tick = simulator.reset(scenario, rig, privileged)
    referee = Referee(town, rules, tick)
    referee.failure = "Agent couldn't be set up" if error else ""
    degrade = SensorsTrack(tick.observation.route, scenario.seed) if conditions.track == "sensors" else None
    while not referee.finished:
        tick = replace(tick, observation=degrade(tick.observation)) if degrade else tick
        asked = time.perf_counter()
        try:
            control = guard.act(tick.observation)
        except (Exception, SystemExit):
            referee.failure, error = "Agent crashed", traceback.format_exc()
            break
        if tick.observation.frame is not None:
            decisions.append(round(1000 * (time.perf_counter() - asked), 3))
        if watch:
            watch(agent, tick, control)
        tick = simulator.step(control)
        referee.update(tick)

    weather = scenario.weather_at(0)
    meta = {
        "duration_system": round(time.perf_counter() - started, 3),
        "town": scenario.town,
        "weather": f"{weather.condition} {weather.time_of_day}",
        "hazards": [hazard.model_dump() for hazard in simulator.hazards],
        "unstaged": list(simulator.unstaged),
        "privileged": privileged,
        "faults": faults,
    }
    return Episode(
        referee.record(route_id(scenario, rules), meta | ({"error": error} if error else {})), decisions
    )
