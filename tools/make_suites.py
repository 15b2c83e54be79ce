"""How the `dev` and `test` suites were drawn: python tools/make_suites.py NAME

`test` is frozen. Results carry its hash, so drawing it again makes a different benchmark.
"""

import argparse
import json
from itertools import cycle

import numpy as np

from drivewm.core.hazards import HAZARDS, Hazard
from drivewm.core.scenario_file import FORMAT, VERSION
from drivewm.core.settings import PRESETS
from drivewm.core.weather import WEATHERS
from drivewm.sim.hazards.scripts import place_hazard
from drivewm.sim.maps.routing import plan_route, random_waypoints
from drivewm.sim.maps.town import load_town

TOWNS = {"dev": range(1, 6), "test": range(11, 16)}
ROUTES_IN_A_TOWN = 8
LENGTH = 240.0


def draw_route(town_name: str, kinds: tuple[str, ...], rng: np.random.Generator) -> dict:
    """Tries routes until one has room for the hazards, in this order. No agent has a say."""
    town = load_town(town_name)
    while True:
        waypoints = random_waypoints(town, LENGTH, rng)
        way = plan_route(town, waypoints, town_name)
        hazards: list[Hazard] = []
        for kind, near in zip(kinds, (45, 135)):
            if (hazard := place_hazard(kind, near, hazards, town, way, rng)) and hazard.at < way.route.length - 35:
                hazards.append(hazard)
        if len(hazards) == len(kinds) and hazards[0].at < hazards[1].at:
            return {
                "town": town_name,
                "waypoints": [waypoint.model_dump() for waypoint in waypoints],
                "hazards": [hazard.model_dump(exclude_none=True) for hazard in hazards],
                "seed": int(rng.integers(2**31)),
            }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=TOWNS)
    name = parser.parse_args().name
    rng = np.random.default_rng(TOWNS[name].start)
    weathers, kinds = cycle(rng.permutation(list(WEATHERS)).tolist()), list(HAZARDS)
    lines: list[str] = []
    # In each town, every kind of hazard comes first once and second once.
    for shift, seed in enumerate(TOWNS[name], 1):
        for first in range(ROUTES_IN_A_TOWN):
            route = draw_route(f"gen-{seed}", (kinds[first], kinds[(first + shift) % len(kinds)]), rng)
            lines.append(json.dumps({"name": str(len(lines)), **route, "weathers": [{"weather": next(weathers)}]}))
    header = f'{{"format": "{FORMAT}", "version": {VERSION}, "scenarios": [\n'
    (PRESETS / "suites" / f"{name}.json").write_text(header + ",\n".join(lines) + "\n]}\n")


if __name__ == "__main__":
    main()
