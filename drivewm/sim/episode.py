"""The closed loop: one agent on one route."""

import time
import traceback
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace

from drivewm.core.driving import Agent, Control, Simulator, Tick
from drivewm.core.errors import InputError, SimulatorLost
from drivewm.core.progress import say
from drivewm.core.rig import Rig
from drivewm.core.scenario import Scenario
from drivewm.sim.blind import Blind
from drivewm.sim.guard import Guard
from drivewm.sim.maps.routing import plan_route
from drivewm.sim.maps.town import Town
from drivewm.sim.scoring.referee import Referee
from drivewm.sim.scoring.results import RouteRecord, Scores
from drivewm.sim.scoring.rules import Rules
from drivewm.sim.sensors_track import SensorsTrack

type Watcher = Callable[[Agent, Tick, Control], None]  # sees each tick, with the control that answered it


ATTEMPTS = 3
AGENT_CRASHED, SET_UP_FAILED = "Agent crashed", "Agent couldn't be set up"  # the Leaderboard's words
TRACKS = ("map", "sensors")


@dataclass(frozen=True)
class Conditions:
    track: str = "map"
    deadline_ms: float | None = None  # without one the simulator waits, and runs repeat exactly
    onlooker: Rig | None = None  # sensors for the watcher, where the agent has none
    until_infraction: bool = False  # end at the first


USUAL = Conditions()


@dataclass
class Episode:
    record: RouteRecord
    decision_ms: list[float] = field(default_factory=list)  # on the ticks that brought sensor readings


def route_id(scenario: Scenario, rules: Rules) -> str:
    return f"RouteScenario_{scenario.name}" + ("" if rules.first_generation else "_rep0")


def _setting(scenario: Scenario) -> dict[str, str]:
    weather = scenario.weather_at(0)
    return {"town": scenario.town, "weather": f"{weather.condition} {weather.time_of_day}"}


def undriven(scenario: Scenario, town: Town, rules: Rules, failure: str, error: str) -> Episode:
    """A score of zero, for a route that could not be driven."""
    length = plan_route(town, scenario.waypoints, f"route {scenario.name}").route.length
    meta = {"route_length": length, "duration_game": 0.0, "duration_system": 0.0, "timeline": [], "error": error}
    record = RouteRecord(
        route_id=route_id(scenario, rules),
        status=f"Failed - {failure}",
        infractions={kind: [] for kind in rules.kinds},
        scores=Scores(score_route=0),
        meta=meta | _setting(scenario) | {"hazards": [hazard.model_dump() for hazard in scenario.hazards]},
    )
    return Episode(record.scored(rules))


def patiently[T](attempt: Callable[[], T]) -> T:
    """Start again when the simulator is lost, up to `ATTEMPTS` times in all."""
    for _ in range(ATTEMPTS - 1):
        try:
            return attempt()
        except SimulatorLost as error:
            say(f"the simulator was lost ({error}); trying the route again")
    return attempt()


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
    started, error = time.perf_counter(), ""
    decisions: list[float] = []
    route = plan_route(town, scenario.waypoints, f"route {scenario.name}").route
    degrade = SensorsTrack(route, scenario.seed) if conditions.track == "sensors" else None
    with closing(simulator):
        try:
            agent = make_agent()
            if hasattr(agent, "start"):
                agent.start(*((degrade.route, None) if degrade else (route, town.opendrive)))
            guard = Guard(agent, conditions.deadline_ms)
        except InputError:  # the user's to fix, and no fault of one route
            raise
        except (Exception, SystemExit):
            guard, error = Guard(agent := Blind()), traceback.format_exc()
        rig, privileged = guard.rig, bool(getattr(agent, "privileged", False))
        tick = simulator.reset(
            scenario, rig if rig.lidar or rig.cameras else conditions.onlooker or rig, privileged
        )
        referee = Referee(town, rules, tick)
        referee.failure = SET_UP_FAILED if error else ""
        while not (referee.finished or (conditions.until_infraction and referee.faulted)):
            tick = replace(tick, observation=degrade(tick.observation)) if degrade else tick
            asked = time.perf_counter()
            try:
                control = guard.act(tick.observation)
            except (Exception, SystemExit):
                referee.failure, error = AGENT_CRASHED, traceback.format_exc()
                break
            if tick.observation.frame is not None:
                decisions.append(round(1000 * (time.perf_counter() - asked), 3))
            if watch:
                watch(agent, tick, control)
            tick = simulator.step(control)
            referee.update(tick)
    with suppress(Exception):  # the route's result stands, whatever happens now
        if hasattr(agent, "close"):
            agent.close()

    meta = {
        **_setting(scenario),
        "duration_system": round(time.perf_counter() - started, 3),
        "simulator": simulator.name,
        "hazards": [hazard.model_dump() for hazard in simulator.hazards],
        "unstaged": list(simulator.unstaged),
        "privileged": privileged,
        "faults": guard.faults,
    }
    return Episode(
        referee.record(route_id(scenario, rules), meta | ({"error": error} if error else {})), decisions
    )
