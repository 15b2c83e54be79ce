"""A spinning LiDAR. Each sweep is taken in an instant, as in CARLA."""

import math

import numpy as np

from drivewm.core.driving import EGO_CENTRE, EGO_HEIGHT, EGO_LENGTH, EGO_WIDTH
from drivewm.core.geometry import Array
from drivewm.core.kernels import kernel
from drivewm.core.rig import Lidar
from drivewm.core.weather import Weather
from drivewm.sim.sensors.catalogue import catalogue
from drivewm.sim.sensors.instances import INSTANCE
from drivewm.sim.sensors.meshes import FACADE, FOLIAGE, GLASS, GROUND, PAINT, WIRE, Tag
from drivewm.sim.sensors.raster import MISS, Hits, RayGrid, cast, ray_grid

CLEAR_AIR = 0.004  # CARLA's attenuation for each metre
GRAZING = 0.03  # the sine of the angle under which the ground gives ever fewer returns
GRASS_HEIGHT = 0.12
# How a face answers a laser.
ECHO = np.dtype(
    [
        ("reflectance", "f4"),
        ("chance", "f4"),  # of a return
        ("solid", "f4"),  # the share of the returns that come from the face itself
        ("depth", "f4"),  # the furthest that the others come from behind it
        ("lift", "f4"),  # the highest that they come from above it
    ]
)
# A few beams glance off the ego's body, and are reported in the air beside it.
OWN_ECHO = np.array((0.3, 0.8, 0.97, 1.5, 0.0), ECHO)


def lidar_rays(lidar: Lidar) -> RayGrid:
    azimuth = np.arange(lidar.columns) * math.tau / lidar.columns
    return ray_grid(np.cos(azimuth), np.sin(azimuth), np.tan(lidar.elevations()), spinning=True)


def _hits_on_own_body(grid: RayGrid, ego_from_lidar: Array) -> Hits:
    body, models = np.zeros(1, INSTANCE), catalogue()
    body["x"], body["cos"], body["radius"] = EGO_CENTRE, 1, EGO_LENGTH
    body["scale"], (body["first"], body["count"]) = (
        (EGO_LENGTH, EGO_WIDTH, EGO_HEIGHT),
        models.variants["saloon"][0],
    )
    return cast(grid, models.triangles, body, ego_from_lidar, EGO_LENGTH)


class LidarSensor:
    def __init__(self, lidar: Lidar) -> None:
        self.lidar, self.grid, self.ego_from_lidar = lidar, lidar_rays(lidar), lidar.mount.ego_from_sensor
        self._body = _hits_on_own_body(self.grid, self.ego_from_lidar) if lidar.sees_body else None

    def scan(
        self, triangles: Array, instances: Array, world_from_ego: Array, weather: Weather, rng: np.random.Generator
    ) -> Array:
        """(N, 4) points in the ego frame, beam by beam. Rain and fog weaken and swallow distant returns."""
        lidar = self.lidar
        nearness, face, faces = cast(
            self.grid, triangles, instances, world_from_ego @ self.ego_from_lidar, lidar.range
        )
        if body := self._body:  # it never moves, so its hits are laid over each sweep
            shaded = body.nearness > nearness
            nearness[shaded], face[shaded] = body.nearness[shaded], body.face[shaded] + len(faces)
            faces = np.concatenate([faces, body.faces])
        murk = 0.002 * weather.rain + 0.005 * weather.fog * (weather.condition == "fog")
        chances = rng.random((3, *face.shape), dtype=np.float32)
        flaws = (lidar.range, lidar.noise, lidar.dropout, murk, lidar.intensity == "surface")
        echoes = _echoes(faces, triangles, instances)
        if body:
            echoes[len(faces) - len(body.faces) :] = OWN_ECHO
        points = _returns(*self.grid[:3], nearness, face, faces, echoes, self.ego_from_lidar, chances, flaws)
        points[:, 3] = np.minimum(points[:, 3] * lidar.gain, 1)
        return points


@kernel(fastmath=True)
def _echoes(faces: Array, triangles: Array, instances: Array) -> Array:
    """Glass, wire and dark paint lose returns. What glass and leaves do return comes from behind them."""
    echoes = np.zeros(len(faces), ECHO)
    for number in range(len(faces)):
        triangle, instance, echo = (
            triangles[faces[number].triangle],
            instances[faces[number].instance],
            echoes[number],
        )
        colour = instance.paint if triangle.finish == PAINT else triangle.colour
        echo.reflectance, echo.chance = 0.1 + 0.3 * (colour[0] + colour[1] + colour[2]), 1.0
        if triangle.finish == PAINT:
            echo.chance = 1 - instance.absorption
        elif triangle.finish == GLASS:
            echo.chance, echo.depth = 0.5 - 0.47 * instance.clearness, 1.5 * instance.clearness
        elif triangle.finish == FOLIAGE:
            echo.chance, echo.depth = 1 - 0.4 * instance.clearness, 0.15 + 1.3 * instance.clearness**2
            echo.lift = 0.35 * instance.clearness
        elif triangle.finish == FACADE:  # some buildings show their rooms through the windows
            echo.solid, echo.depth = min(0.7 + 1e3 * triangle.colour[0] % 0.6, 0.999), 5.0
        elif triangle.finish == WIRE:
            echo.chance = 0.4 - 0.3 * instance.clearness
        elif triangle.finish == GROUND:
            echo.lift = GRASS_HEIGHT if triangle.tag == Tag.TERRAIN.value else 0.0
    return echoes


@kernel(fastmath=True)
def _returns(
    x: Array,
    y: Array,
    z: Array,
    nearness: Array,
    face: Array,
    faces: Array,
    echoes: Array,
    ego_from_lidar: Array,
    chances: Array,
    flaws: tuple[float, float, float, float, bool],
) -> Array:
    reach, noise, dropout, murk, tells_surface = flaws
    points, count = np.empty((face.size, 4), np.float32), 0
    for row in range(len(z)):
        length = math.sqrt(1 + z[row] ** 2)
        for column in range(len(x)):
            if face[row, column] == MISS:
                continue
            echo, normal = echoes[face[row, column]], faces[face[row, column]].normal
            square_on = abs(normal[0] * x[column] + normal[1] * y[column] + normal[2] * z[row]) / length
            distance, luck, scatter = (
                length / nearness[row, column],
                chances[0, row, column],
                chances[2, row, column],
            )
            chance = (1 - dropout - murk * distance) * echo.chance * min(square_on / GRAZING, 1.0)
            if distance > reach or luck >= chance:
                continue
            # Two uniform numbers add up to something close enough to a bell curve.
            error = (chances[1, row, column] + luck / chance - 1) * math.sqrt(6) * noise
            beyond = max(scatter - echo.solid, 0.0) / (1 - echo.solid)
            scale = (distance + error + echo.depth * beyond**2) / length
            px, py, pz = (
                x[column] * scale,
                y[column] * scale,
                z[row] * scale + echo.lift * chances[1, row, column] ** 2,
            )
            for axis in range(3):
                turned = ego_from_lidar[axis, 0] * px + ego_from_lidar[axis, 1] * py + ego_from_lidar[axis, 2] * pz
                points[count, axis] = turned + ego_from_lidar[axis, 3]
            brightness = echo.reflectance * (0.6 + 0.4 * square_on) if tells_surface else 1.0
            points[count, 3] = brightness / (1 + (CLEAR_AIR + murk) * distance)
            count += 1
    return points[:count]
