"""A spinning LiDAR. Each sweep is taken in an instant, as in CARLA."""

import math

import numpy as np

from drivewm.core.geometry import Array
from drivewm.core.kernels import kernel
from drivewm.core.rig import Lidar
from drivewm.core.weather import Weather
from drivewm.sim.sensors.meshes import PAINT
from drivewm.sim.sensors.raster import MISS, RayGrid, cast, ray_grid

CLEAR_AIR = 0.004  # CARLA's attenuation for each metre


def lidar_rays(lidar: Lidar) -> RayGrid:
    azimuth = np.arange(lidar.columns) * math.tau / lidar.columns
    elevation = np.linspace(lidar.highest, lidar.lowest, lidar.channels)
    return ray_grid(np.cos(azimuth), np.sin(azimuth), np.tan(elevation), spinning=True)


class LidarSensor:
    def __init__(self, lidar: Lidar) -> None:
        self.lidar, self.grid, self.ego_from_lidar = lidar, lidar_rays(lidar), lidar.mount.ego_from_sensor

    def scan(
        self, triangles: Array, instances: Array, world_from_ego: Array, weather: Weather, rng: np.random.Generator
    ) -> Array:
        """(N, 4) points in the ego frame, beam by beam. Rain and fog weaken and swallow distant returns."""
        lidar = self.lidar
        hits = cast(self.grid, triangles, instances, world_from_ego @ self.ego_from_lidar, lidar.range)
        murk = 0.002 * weather.rain + 0.005 * weather.fog * (weather.condition == "fog")
        chances = rng.random((2, *hits.face.shape), dtype=np.float32)
        flaws = (lidar.range, lidar.noise, lidar.dropout, murk)
        return _returns(*self.grid[:3], *hits, triangles, instances, self.ego_from_lidar, chances, flaws)


@kernel(fastmath=True)
def _returns(
    x: Array,
    y: Array,
    z: Array,
    nearness: Array,
    face: Array,
    faces: Array,
    triangles: Array,
    instances: Array,
    ego_from_lidar: Array,
    chances: Array,
    flaws: tuple[float, float, float, float],
) -> Array:
    reach, noise, dropout, murk = flaws
    reflectance = np.empty(len(faces), np.float32)
    for number in range(len(faces)):
        triangle = triangles[faces[number].triangle]
        colour = instances[faces[number].instance].paint if triangle.finish == PAINT else triangle.colour
        reflectance[number] = 0.1 + 0.3 * (colour[0] + colour[1] + colour[2])

    points, count = np.empty((face.size, 4), np.float32), 0
    for row in range(len(z)):
        length = math.sqrt(1 + z[row] ** 2)
        for column in range(len(x)):
            if face[row, column] == MISS:
                continue
            distance, kept = length / nearness[row, column], chances[0, row, column]
            lost = dropout + murk * distance
            if distance > reach or kept < lost:
                continue
            # Two uniform numbers add up to something close enough to a bell curve.
            error = (chances[1, row, column] + (kept - lost) / (1 - lost) - 1) * math.sqrt(6) * noise
            scale, normal = (distance + error) / length, faces[face[row, column]].normal
            px, py, pz = x[column] * scale, y[column] * scale, z[row] * scale
            for axis in range(3):
                turned = ego_from_lidar[axis, 0] * px + ego_from_lidar[axis, 1] * py + ego_from_lidar[axis, 2] * pz
                points[count, axis] = turned + ego_from_lidar[axis, 3]
            square_on = abs(normal[0] * x[column] + normal[1] * y[column] + normal[2] * z[row]) / length
            fading = 1 + (CLEAR_AIR + murk) * distance
            points[count, 3] = min(reflectance[face[row, column]] * (0.6 + 0.4 * square_on) / fading, 1.0)
            count += 1
    return points[:count]
