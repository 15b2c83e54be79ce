"""Taking away from a failure whatever it does not need."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from drivewm.core.hazards import Hazard
from drivewm.core.scenario import Scenario, Traffic, WeatherAt
from drivewm.core.weather import WEATHERS
from drivewm.scenarios.docket import Case

type Step = Callable[[Scenario], Scenario]
EMPTY = Traffic(vehicles=0, pedestrians=0, parked=0)
CLEAR = (WeatherAt(weather=WEATHERS["ClearNoon"]),)


def _with(changes: dict[str, Any], scenario: Scenario) -> Scenario:
    return scenario.model_copy(update=changes)


def _without(kind: str, at: float, scenario: Scenario) -> Scenario:
    return _with({"hazards": tuple(h for h in scenario.hazards if (h.kind, h.at) != (kind, at))}, scenario)


def _changed(at: float, changes: dict[str, Any], scenario: Scenario) -> Scenario:
    hazards = tuple(each.model_copy(update=changes) if each.at == at else each for each in scenario.hazards)
    return _with({"hazards": hazards}, scenario)


def _plainer(hazard: Hazard) -> Iterator[dict[str, Any]]:
    """One car, and each extreme number back inside its usual range."""
    plain = {"vehicles": 1, "vehicle": "car", "object": "car"}
    yield from ({name: value} for name, value in plain.items() if hasattr(hazard, name))
    for name in hazard.EXTREMES:
        low, high = hazard.RANGES[name]
        yield {name: min(max(getattr(hazard, name), low), high)}


def steps_for(scenario: Scenario) -> list[Step]:
    """The largest simplifications come first."""
    return [
        partial(_with, {"traffic": EMPTY}),
        partial(_with, {"weathers": CLEAR}),
        *(partial(_without, hazard.kind, hazard.at) for hazard in scenario.hazards),
        *(partial(_changed, hazard.at, plain) for hazard in scenario.hazards for plain in _plainer(hazard)),
    ]


def shrunk(cases: list[Case], try_out: Callable[[list[Scenario]], Iterator[Case]]) -> list[Case]:
    """A step is kept if the expert still passes and the agent still fails in the same way.

    All cases take their next step together, so that the workers have something to share.
    """
    cases, plans = list(cases), [steps_for(case.scenario) for case in cases]
    for turn in range(max(map(len, plans), default=0)):
        simpler = {n: plan[turn](cases[n].scenario) for n, plan in enumerate(plans) if turn < len(plan)}
        for number, case in zip(simpler, try_out(list(simpler.values()))):
            if case.failure == cases[number].failure:
                cases[number] = case
    return cases
