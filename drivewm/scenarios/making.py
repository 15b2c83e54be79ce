"""From a template to concrete scenarios, each on a route that has room for all of its hazards."""

from pathlib import Path

import numpy as np

from drivewm.core.errors import InputError
from drivewm.core.hazards import Hazard
from drivewm.core.scenario import Scenario, Traffic, WeatherAt
from drivewm.scenarios.template import Template, drawn
from drivewm.sim.hazards.scripts import APART, place_hazard
from drivewm.sim.maps.routing import LaneRoute, plan_route, random_waypoints
from drivewm.sim.maps.town import Town, load_town

ROUTES_TRIED = 300
# Between the suites' towns and training's, so that neither is spoiled.
OWN_TOWNS = [f"gen-{number}" for number in range(500, 506)]


def _placed(template: Template, town: Town, way: LaneRoute, rng: np.random.Generator) -> list[Hazard]:
    """The template's hazards in their order, as far as they fit."""
    hazards: list[Hazard] = []
    for number in range(len(template.hazards)):
        wanted, given = template.draw_hazard(number, rng)
        near = wanted.at if "at" in given else hazards[-1].at + APART if hazards else 0.0
        fitted = place_hazard(wanted.kind, near, hazards, town, way, rng)
        if fitted is None or ("at" in given and abs(fitted.at - near) > APART / 4):
            break
        # Where the template leaves the looks open, they are drawn with the place.
        open_ = {
            name: getattr(fitted, name) for name in {"vehicle", "object"} & {*type(wanted).model_fields} - given
        }
        hazards.append(wanted.model_copy(update=open_ | {"at": fitted.at}))
    return hazards


def make_scenario(template: Template, number: int, seed: int, maps: Path | None) -> Scenario:
    """It depends on the seed and its number alone, so a larger count keeps the first ones."""
    rng, furthest, names = np.random.default_rng([seed, 5, number]), 0, template.towns or OWN_TOWNS
    name = f"{template.name}-{number}"
    for attempt in range(ROUTES_TRIED):
        town = load_town(names[(number + attempt * len(names) // ROUTES_TRIED) % len(names)], maps)
        waypoints = random_waypoints(town, drawn(template.length, rng), rng)
        hazards = _placed(template, town, plan_route(town, waypoints, name), rng)
        if len(hazards) == len(template.hazards):
            return Scenario(
                name=name,
                town=town.name,
                waypoints=waypoints,
                weathers=(WeatherAt(weather=drawn(drawn(template.weathers, rng), rng)),),
                hazards=tuple(hazards),
                traffic=Traffic(**{key: drawn(value, rng) for key, value in template.traffic.items()}),
                seed=int(rng.integers(2**31)),
            )
        furthest = max(furthest, len(hazards))
    kind = template.hazards[furthest]["kind"]
    raise InputError(
        f"{template.source}: none of {ROUTES_TRIED} routes in {', '.join(names)} has a place for {kind}; "
        "try another town, or a greater length"
    )
