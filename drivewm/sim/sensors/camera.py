"""A pinhole camera: colour, depth and semantics."""

from typing import NamedTuple

import numpy as np

from drivewm.core.geometry import Array
from drivewm.core.rig import Camera
from drivewm.core.weather import Weather
from drivewm.sim.sensors.effects import add_rain, add_signal_glow, to_bytes
from drivewm.sim.sensors.lighting import lighting_of, night_glow, noise_texture
from drivewm.sim.sensors.meshes import Tag
from drivewm.sim.sensors.raster import RayGrid, cast, ray_grid
from drivewm.sim.sensors.scenery import Scenery
from drivewm.sim.sensors.shading import light_faces, shade

REACH = 180.0
SMOOTHED_UP_TO = 1 << 19  # pixels; a smaller image gets four rays a pixel, or thin lines would flicker
NO_GLOW = np.zeros((1, 1), np.float32)


class View(NamedTuple):
    scenery: Scenery
    instances: Array
    signal_heads: Array
    world_from_ego: Array


def camera_rays(camera: Camera, samples: int = 1) -> RayGrid:
    y, z = (
        (centre - (np.arange(size * samples) + 0.5) / samples) / camera.focal_length
        for centre, size in zip(camera.principal_point, (camera.width, camera.height))
    )
    return ray_grid(np.ones_like(y), y, z, spinning=False)


class CameraSensor:
    def __init__(self, camera: Camera) -> None:
        self.camera, self.ego_from_camera = camera, camera.mount.ego_from_sensor
        self.samples = 2 if camera.width * camera.height <= SMOOTHED_UP_TO else 1
        self.colour_grid, self.pixel_grid = camera_rays(camera, self.samples), camera_rays(camera)

    def colour(self, view: View, weather: Weather, rng: np.random.Generator) -> Array:
        camera, grid, triangles = self.camera, self.colour_grid, view.scenery.triangles
        pose, lighting = view.world_from_ego @ self.ego_from_camera, lighting_of(weather)
        hits = cast(grid, triangles, view.instances, pose, REACH)
        surfaces = light_faces(hits.faces, triangles, view.instances, pose, lighting)
        glow = NO_GLOW
        if lighting["night"][0]:
            glow = night_glow(
                view.scenery.street_lamps, view.instances, view.world_from_ego, pose[0, 3], pose[1, 3]
            )
        image = shade(
            grid.y, grid.z, hits.nearness, hits.face, surfaces, pose, lighting, noise_texture(), glow, self.samples
        )
        add_signal_glow(image, hits.nearness, view.signal_heads, pose, camera.focal_length, camera.principal_point)
        if weather.rain:
            drops = rng.random((int(weather.rain * 1.5 * camera.width), 3))
            add_rain(image, drops, 0.35 + float(lighting["horizon"].mean()))
        return to_bytes(image)

    def depth_and_semantics(self, view: View) -> tuple[Array, Array]:
        """At the middle of each pixel. The sky is infinitely far."""
        triangles = view.scenery.triangles
        hits = cast(self.pixel_grid, triangles, view.instances, view.world_from_ego @ self.ego_from_camera, REACH)
        tags = np.append(triangles["tag"][hits.faces["triangle"]], np.uint8(Tag.SKY))  # a miss is index -1
        with np.errstate(divide="ignore"):
            return 1 / hits.nearness, tags[hits.face]
