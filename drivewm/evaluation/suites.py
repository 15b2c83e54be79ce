"""Lists of scenarios: the built-in suites, scenario files and Leaderboard route files."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np

from drivewm.core.errors import InputError, reading
from drivewm.core.files import digest
from drivewm.core.scenario import Scenario
from drivewm.core.scenario_file import read_scenarios
from drivewm.core.settings import PRESETS
from drivewm.sim.hazards.scripts import APART, scatter_hazards, script_for
from drivewm.sim.maps.routing import plan_route
from drivewm.sim.maps.town import load_town
from drivewm.sim.scoring.route_files import FileRoute, parse_routes, with_stand_ins

SUITES = {path.stem: path for path in sorted((PRESETS / "suites").glob("*.json"))}
SHORT_ROUTE = 750.0  # metres; ordinary driving covers about this in the 200 s that Bench2Drive allows


def listed_routes(routes: str | Path, towns: Sequence[str] = (), limit: int | None = None) -> list[FileRoute]:
    """As the file has them. This needs no map."""
    path, wanted = _find(routes), {town.lower() for town in towns}
    listed = (
        [FileRoute(each, [], False, True) for each in read_scenarios(path)]
        if _is_ours(path)
        else parse_routes(path)
    )
    copies = Counter((entry.scenario, tuple(entry.triggers)) for entry in listed)
    if repeated := next((scenario for (scenario, _), count in copies.items() if count > 1), None):
        raise InputError(f"{path}: route {repeated.name} is listed more than once, and would count that often")
    if absent := wanted - {entry.scenario.town.lower() for entry in listed}:
        raise InputError(f"{path}: no route is in {', '.join(sorted(absent))}")
    return [entry for entry in listed if not wanted or entry.scenario.town.lower() in wanted][:limit]


def load_routes(
    routes: str | Path,
    *,
    maps: str | Path | None = None,
    towns: Sequence[str] = (),
    limit: int | None = None,
    hazard_every: float | None = None,
) -> list[Scenario]:
    """The scenarios of a suite or a file, each checked against its map. `hazard_every` replaces their hazards."""
    if hazard_every is not None and not hazard_every >= APART:
        raise InputError(f"--hazard-every {hazard_every:g}: hazards need to be at least {APART:g} m apart")
    path, scenarios = _find(routes), []
    for entry in listed_routes(routes, towns, limit):
        scenario, place = entry.scenario, f"{path}: route {entry.scenario.name}"
        with reading(place, InputError):
            town = load_town(scenario.town, Path(maps) if maps else None)
        way = plan_route(town, scenario.waypoints, place)
        if hazard_every:
            hazards = scatter_hazards(town, way, hazard_every, np.random.default_rng(scenario.seed))
            unstaged = (*scenario.unstaged, *(kind for kind, _ in entry.triggers))
            scenario = scenario.model_copy(update={"hazards": hazards, "unstaged": unstaged})
        elif beyond := next((hazard for hazard in scenario.hazards if hazard.at > way.route.length), None):
            raise InputError(
                f"{place}: its {beyond.kind} at {beyond.at:g} m lies beyond its end, at {way.route.length:.0f} m"
            )
        elif entry.triggers:
            scenario = with_stand_ins(entry, town, way)
        scenarios.append(scenario)
    return scenarios


def unstaged_in(scenarios: Sequence[Scenario], maps: Path | None) -> list[str]:
    """Name each hazard that the scenarios ask for and that no drive will meet."""
    unstaged = []
    for scenario in scenarios:
        kinds, place = list(scenario.unstaged), f"route {scenario.name}"
        if scenario.hazards:
            town = load_town(scenario.town, maps)
            way = plan_route(town, scenario.waypoints, place)
            kinds += [hazard.kind for hazard in scenario.hazards if not script_for(hazard, town, way)]
        unstaged += [f"{kind} on {place}" for kind in kinds]
    return unstaged


def usual_rules(routes: str | Path) -> str:
    """The rules that a file's routes were made for.

    Bench2Drive's files have Leaderboard 2's format, and differ in that each route is short and has one scenario.
    Our own routes take its rules too, unless they are too long for its time limit.
    """
    listed = listed_routes(routes)
    if listed[0].first_generation:
        return "lb1"
    suited = all((entry.ours or len(entry.triggers) == 1) and _is_short(entry.scenario) for entry in listed)
    return "bench2drive" if suited else "lb2"


def _is_short(scenario: Scenario) -> bool:
    return sum(math.hypot(b.x - a.x, b.y - a.y) for a, b in pairwise(scenario.waypoints)) <= SHORT_ROUTE


def _find(routes: str | Path) -> Path:
    path = SUITES.get(str(routes).lower(), Path(routes))
    if not path.is_file():
        raise InputError(f"{routes}: neither a file nor a suite ({', '.join(SUITES)})")
    return path


def _is_ours(path: Path) -> bool:
    return path.suffix.lower() == ".json"


def reseeded(scenarios: Sequence[Scenario], seed: int) -> list[Scenario]:
    """Seed zero keeps each scenario's own. Others redraw the traffic and the hazards' free parameters."""
    return [each.model_copy(update={"seed": each.seed + (seed << 32)}) for each in scenarios]


def suite_hash(scenarios: Sequence[Scenario], maps: Path | None) -> str:
    """Covers the scenarios and their maps."""
    towns = (load_town(name, maps).opendrive for name in sorted({scenario.town for scenario in scenarios}))
    return digest(*(scenario.model_dump_json(exclude_defaults=True) for scenario in scenarios), *towns)
