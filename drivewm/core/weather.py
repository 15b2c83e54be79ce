"""Weather, in CARLA's terms and under CARLA's names."""

import math
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from drivewm.core.settings import Settings

Share = Annotated[float, Field(ge=0, le=1)]


class Weather(Settings):
    cloudiness: Share = 0.05
    rain: Share = 0.0
    puddles: Share = 0.0
    fog: Share = 0.02
    fog_distance: float = Field(0.75, ge=0)  # where the fog starts
    sun_altitude: float = math.radians(45)
    sun_azimuth: float = 0.0

    @property
    def time_of_day(self) -> str:
        return "night" if self.sun_altitude < 0 else "dusk" if self.sun_altitude < math.radians(25) else "day"

    @property
    def visible_fog(self) -> float:
        """CARLA's night presets all have dense fog, which stands mostly for darkness."""
        return self.fog * (0.6 if self.time_of_day == "night" else 1.0)

    @property
    def condition(self) -> str:
        if self.rain >= 0.2:
            return "rain"
        if self.visible_fog >= 0.4 and self.fog_distance < 30:
            return "fog"
        return "wet" if self.puddles >= 0.3 else "cloudy" if self.cloudiness >= 0.5 else "clear"


# Percentages of cloud, rain, puddles and fog. The Foggy ones are ours; CARLA has no such presets.
_PRESETS = {
    "ClearNoon": (5, 0, 0, 2),
    "CloudyNoon": (60, 0, 0, 3),
    "WetNoon": (5, 0, 50, 3),
    "WetCloudyNoon": (60, 0, 50, 3),
    "SoftRainNoon": (20, 30, 50, 3),
    "MidRainyNoon": (60, 60, 60, 3),
    "HardRainNoon": (100, 100, 90, 7),
    "FoggyNoon": (80, 0, 0, 70),
    "ClearSunset": (5, 0, 0, 2),
    "CloudySunset": (60, 0, 0, 3),
    "WetSunset": (5, 0, 50, 2),
    "WetCloudySunset": (60, 0, 50, 2),
    "SoftRainSunset": (20, 30, 50, 2),
    "MidRainSunset": (60, 60, 60, 3),
    "HardRainSunset": (100, 100, 90, 7),
    "FoggySunset": (80, 0, 0, 70),
    "ClearNight": (5, 0, 0, 60),
    "CloudyNight": (60, 0, 0, 60),
    "WetNight": (5, 0, 50, 60),
    "WetCloudyNight": (60, 0, 50, 60),
    "SoftRainNight": (60, 30, 50, 60),
    "MidRainyNight": (80, 60, 60, 60),
    "HardRainNight": (100, 100, 90, 100),
    "FoggyNight": (80, 0, 0, 100),
}
WEATHERS = {
    name: Weather(
        cloudiness=cloud / 100,
        rain=rain / 100,
        puddles=puddles / 100,
        fog=fog / 100,
        fog_distance=75.0 if name in ("ClearNight", "WetNight") else 0.75,
        sun_altitude=math.radians(-90 if name.endswith("Night") else 15 if name.endswith("Sunset") else 45),
    )
    for name, (cloud, rain, puddles, fog) in _PRESETS.items()
}


def _by_name(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    for name, weather in WEATHERS.items():
        if name.lower() == value.lower():
            return weather
    raise ValueError(f"unknown weather {value!r}; choose from {', '.join(WEATHERS)}")


NamedWeather = Annotated[Weather, BeforeValidator(_by_name)]
