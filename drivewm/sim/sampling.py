"""Random scenarios."""

import numpy as np

from drivewm.core.scenario import Scenario, Traffic, WeatherAt
from drivewm.core.weather import WEATHERS, Weather
from drivewm.sim.hazards.scripts import scatter_hazards
from drivewm.sim.maps.routing import plan_route, random_waypoints
from drivewm.sim.maps.town import load_town

# Generated towns below this number are kept for evaluation.
FIRST_TRAINING_TOWN = 1000


def _any_weather(azimuth: float, rng: np.random.Generator) -> Weather:
    """Every condition is as likely as any other, however many presets it has."""
    condition = rng.choice(sorted({weather.condition for weather in WEATHERS.values()}))
    names = [name for name, weather in WEATHERS.items() if weather.condition == condition]
    return WEATHERS[rng.choice(names)].model_copy(update={"sun_azimuth": azimuth})


def _weathers(changes: int, rng: np.random.Generator) -> tuple[WeatherAt, ...]:
    """Sudden changes. From them a model learns to repaint a scene when the text asks for other weather."""
    azimuth = rng.uniform(-np.pi, np.pi)
    keys = [WeatherAt(weather=_any_weather(azimuth, rng))]
    # The simulator reads the weather at whole percents of the route, so it never sees these blends.
    for percent in np.sort(rng.choice(np.arange(2, 99), changes, replace=False)).tolist():
        keys.append(WeatherAt(progress=(percent + 0.3) / 100, weather=keys[-1].weather))
        keys.append(WeatherAt(progress=(percent + 0.6) / 100, weather=_any_weather(azimuth, rng)))
    return tuple(keys)


def training_scenario(
    name: str,
    length: float,
    hazard_spacing: float,
    rng: np.random.Generator,
    weather_changes: int = 0,
    hilly: bool = False,
) -> Scenario:
    """In a town of its own, with any weather and light to heavy traffic."""
    town = load_town(f"{'hills' if hilly else 'gen'}-{rng.integers(FIRST_TRAINING_TOWN, 10**9)}")
    waypoints = random_waypoints(town, length, rng)
    return Scenario(
        name=name,
        town=town.name,
        waypoints=waypoints,
        weathers=_weathers(weather_changes, rng),
        hazards=scatter_hazards(town, plan_route(town, waypoints, name), hazard_spacing, rng),
        traffic=Traffic(vehicles=rng.uniform(3, 12), pedestrians=rng.uniform(4, 25), parked=rng.uniform(5, 50)),
        seed=int(rng.integers(2**31)),
    )
