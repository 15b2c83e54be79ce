"""Random scenarios."""

import numpy as np

from drivewm.core.scenario import Scenario, Traffic, WeatherAt
from drivewm.core.weather import WEATHERS
from drivewm.sim.hazards.scripts import scatter_hazards
from drivewm.sim.maps.routing import plan_route, random_waypoints
from drivewm.sim.maps.town import load_town

# Generated towns below this number are kept for evaluation.
FIRST_TRAINING_TOWN = 1000


def training_scenario(name: str, length: float, hazard_spacing: float, rng: np.random.Generator) -> Scenario:
    """In a town of its own, with any weather and light to heavy traffic."""
    town = load_town(f"gen-{rng.integers(FIRST_TRAINING_TOWN, 10**9)}")
    waypoints = random_waypoints(town, length, rng)
    weather = WEATHERS[rng.choice(list(WEATHERS))].model_copy(update={"sun_azimuth": rng.uniform(-np.pi, np.pi)})
    return Scenario(
        name=name,
        town=town.name,
        waypoints=waypoints,
        weathers=(WeatherAt(weather=weather),),
        hazards=scatter_hazards(town, plan_route(town, waypoints, name), hazard_spacing, rng),
        traffic=Traffic(vehicles=rng.uniform(3, 12), pedestrians=rng.uniform(4, 25), parked=rng.uniform(5, 50)),
        seed=int(rng.integers(2**31)),
    )
