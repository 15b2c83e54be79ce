"""Everything that decides an episode, apart from the agent."""

from pydantic import Field, NonNegativeInt

from drivewm.core.hazards import AnyHazard
from drivewm.core.settings import Settings
from drivewm.core.weather import NamedWeather, Weather


class Traffic(Settings):
    vehicles: float = Field(6.0, ge=0, le=40)  # for each km of driving lane
    pedestrians: float = Field(8.0, ge=0, le=100)  # for each km of pavement
    parked: float = Field(20.0, ge=0, le=120)  # for each km of parking lane


class Waypoint(Settings):
    x: float
    y: float
    z: float = 0.0
    yaw: float | None = None


class WeatherAt(Settings):
    progress: float = Field(0.0, ge=0, le=1)  # share of the route
    weather: NamedWeather = Weather()


class Scenario(Settings):
    name: str
    town: str  # `gen-<seed>`, `hills-<seed>`, or the stem of an OpenDRIVE file
    waypoints: tuple[Waypoint, ...] = Field(min_length=2, max_length=10_000)
    weathers: tuple[WeatherAt, ...] = Field((WeatherAt(),), min_length=1, max_length=1000)
    hazards: tuple[AnyHazard, ...] = Field((), max_length=1000)
    traffic: Traffic = Traffic()
    seed: NonNegativeInt = 0
    unstaged: tuple[str, ...] = ()  # what a route file asked for that no hazard of ours can play

    def weather_at(self, progress: float) -> Weather:
        """Blends between the entries on either side of `progress`."""
        before = max((key for key in self.weathers if key.progress <= progress), key=_progress, default=None)
        after = min((key for key in self.weathers if key.progress > progress), key=_progress, default=None)
        if before is None or after is None:
            return (before or after or WeatherAt()).weather
        share = (progress - before.progress) / (after.progress - before.progress)
        blend = {name: value + share * (getattr(after.weather, name) - value) for name, value in before.weather}
        return before.weather.model_copy(update=blend)


def _progress(key: WeatherAt) -> float:
    return key.progress
