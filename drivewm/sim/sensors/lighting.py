"""What the weather does to the light and the air."""

import math
from functools import lru_cache

import numpy as np
from scipy.ndimage import gaussian_filter

from drivewm.core.geometry import Array
from drivewm.core.kernels import kernel
from drivewm.core.weather import Weather
from drivewm.sim.sensors.instances import OFF

LIGHTING = np.dtype(
    [(name, "f4", 3) for name in ("sun", "sunlight", "ambient", "zenith", "horizon", "cloud")]
    + [(name, "f4") for name in ("night", "cloudiness", "rain", "wetness", "haze", "fog", "fog_distance")]
)
# Sunlight, ambient light, zenith, horizon and cloud, by the sun's altitude in degrees.
SKIES = {
    -8: [(0, 0, 0), (0.13, 0.14, 0.21), (0.01, 0.015, 0.05), (0.05, 0.06, 0.11), (0.06, 0.065, 0.09)],
    2: [(0.4, 0.2, 0.1), (0.4, 0.36, 0.44), (0.14, 0.18, 0.4), (0.92, 0.48, 0.28), (0.6, 0.36, 0.36)],
    15: [(0.66, 0.42, 0.22), (0.56, 0.5, 0.53), (0.26, 0.33, 0.58), (1.0, 0.66, 0.42), (0.9, 0.62, 0.52)],
    35: [(0.56, 0.53, 0.46), (0.64, 0.67, 0.73), (0.24, 0.47, 0.86), (0.72, 0.83, 0.94), (0.95, 0.95, 0.97)],
}
GLOW_CELL, GLOW_CELLS = 1.0, 160
NOISE_SIZE = 256


@lru_cache(maxsize=1)
def noise_texture() -> Array:
    """Smooth, tiling noise in about [-1, 1]."""
    white = np.random.default_rng(0).standard_normal((NOISE_SIZE, NOISE_SIZE))
    noise = np.sum([gaussian_filter(white, sigma, mode="wrap") * sigma**1.5 for sigma in (1, 3, 9)], axis=0)
    return (noise / (2.5 * noise.std())).astype(np.float32)


@lru_cache(maxsize=8)
def lighting_of(weather: Weather) -> Array:
    """A one-element LIGHTING array."""
    altitude, skies = math.degrees(weather.sun_altitude), np.array(list(SKIES.values())).reshape(len(SKIES), -1)
    colours = np.array([np.interp(altitude, list(SKIES), column) for column in skies.T]).reshape(5, 3)
    foggy = weather.visible_fog * (weather.fog_distance < 30)
    overcast = min(max(weather.cloudiness**2, 1.2 * foggy, 0.9 * math.sqrt(weather.rain)), 1.0)
    grey = (0.75 * colours[3].mean() + 0.25 * colours[3]) * (0.95 - 0.35 * weather.rain)
    colours[0] *= 1 - 0.9 * overcast
    colours[1] *= 1 + 0.22 * overcast - 0.25 * weather.rain
    colours[2:] += 0.9 * overcast * (grey * np.array([[0.85], [1.0], [0.95]]) - colours[2:])

    lighting = np.zeros(1, LIGHTING)
    level, azimuth = math.cos(weather.sun_altitude), weather.sun_azimuth
    lighting["sun"] = level * math.cos(azimuth), level * math.sin(azimuth), math.sin(weather.sun_altitude)
    for name, colour in zip(("sunlight", "ambient", "zenith", "horizon", "cloud"), colours):
        lighting[name] = colour
    lighting["night"] = np.interp(altitude, (-4, 8), (1, 0))
    lighting["cloudiness"], lighting["rain"], lighting["wetness"] = (
        weather.cloudiness,
        weather.rain,
        weather.puddles,
    )
    lighting["haze"], lighting["fog"] = 0.0025 + 0.009 * weather.rain, 0.07 * weather.visible_fog**2
    lighting["fog_distance"] = weather.fog_distance
    return lighting


@kernel(inline=True, fastmath=True)
def _pool(glow: Array, x: float, y: float, radius: float, strength: float) -> None:
    middle, cells = GLOW_CELLS / 2, radius / GLOW_CELL
    row, column = x / GLOW_CELL + middle, y / GLOW_CELL + middle
    for i in range(max(int(row - cells), 1), min(int(row + cells) + 1, GLOW_CELLS - 2)):
        for j in range(max(int(column - cells), 1), min(int(column + cells) + 1, GLOW_CELLS - 2)):
            glow[i, j] += strength * max(1 - ((i - row) ** 2 + (j - column) ** 2) / cells**2, 0.0) ** 2


@kernel(fastmath=True)
def night_glow(street_lamps: Array, instances: Array, world_from_ego: Array, x: float, y: float) -> Array:
    """A top-down map, centred on (x, y), of the light that street lamps and headlamps throw."""
    glow = np.zeros((GLOW_CELLS, GLOW_CELLS), np.float32)
    for lamp in range(len(street_lamps)):
        _pool(glow, street_lamps[lamp, 0] - x, street_lamps[lamp, 1] - y, 13.0, 0.6)
    for index in range(len(instances)):
        other = instances[index]
        if other.lamps != OFF and other.paint[0] > 0:
            _pool(glow, other.x + 7 * other.cos - x, other.y + 7 * other.sin - y, 4.5, 0.6)
    for ahead in (8.0, 13.0, 20.0, 28.0):
        at_x, at_y = (
            world_from_ego[0, 3] + ahead * world_from_ego[0, 0],
            world_from_ego[1, 3] + ahead * world_from_ego[1, 0],
        )
        _pool(glow, at_x - x, at_y - y, 2.5 + 0.3 * ahead, 0.75 - 0.015 * ahead)
    return glow
