"""A town as triangles. Fixed scenery is cut into chunks, so that a sensor skips what it cannot reach."""

from functools import cached_property, lru_cache

import numpy as np

from drivewm.core.geometry import Array
from drivewm.core.kernels import kernel
from drivewm.sim.maps.town import Town
from drivewm.sim.sensors import models
from drivewm.sim.sensors.furniture import Furniture
from drivewm.sim.sensors.meshes import merge
from drivewm.sim.sensors.surfaces import ground_meshes
from drivewm.sim.traffic.actors import DRIVER, EGO, SIZES

CHUNK = 16.0
PAINTS = np.array(
    [
        *[(0.88, 0.88, 0.86), (0.1, 0.1, 0.12), (0.55, 0.57, 0.6), (0.3, 0.32, 0.35)],
        *[(0.7, 0.1, 0.08), (0.1, 0.22, 0.6), (0.12, 0.4, 0.3), (0.88, 0.68, 0.12), (0.35, 0.58, 0.78)],
    ]
)
# A run of triangles, placed in the world.
INSTANCE = np.dtype(
    [(name, "f8") for name in ("x", "y", "z", "cos", "sin", "pitch", "radius")]
    + [("scale", "f4", 3), ("paint", "f4", 3), ("first", "i4"), ("count", "i4")]
    + [("lamps", "i4")],  # a signal's colour; for a vehicle, OFF, ON or BRAKING
    align=True,
)
OFF, ON, BRAKING = range(3)


class Scenery:
    def __init__(self, town: Town) -> None:
        furniture = Furniture(town)
        self._town, self._meshes = town, furniture.meshes
        self.solids = np.array(furniture.solids).reshape(-1, 7)
        self.street_lamps = np.array(furniture.lamps).reshape(-1, 2)
        self.head_lights = np.array([light for light, _, _ in furniture.signal_heads], dtype=int)
        self.signal_heads = np.zeros(len(furniture.signal_heads), INSTANCE)
        for head, (_, position, yaw) in zip(self.signal_heads, furniture.signal_heads):
            head["x"], head["y"], head["z"] = position
            head["cos"], head["sin"], head["radius"], head["scale"] = np.cos(yaw), np.sin(yaw), 1.0, 1.0

    @cached_property
    def triangles(self) -> Array:
        """Made on first use, with the instances: a drive without sensors needs neither."""
        fixed, chunks = _chunked(merge(*ground_meshes(self._town), *self._meshes))
        del self._meshes
        shapes = [
            models.car(),
            models.truck(),
            models.cyclist(),
            models.pedestrian(),
            models.barrier(),
            models.signal_head(),
        ]
        counts = np.array([len(shape) for shape in shapes])
        self._shapes = np.stack([len(fixed) + counts.cumsum() - counts, counts], axis=1)
        self.signal_heads["first"], self.signal_heads["count"] = self._shapes[-1]
        self._instances = np.concatenate([chunks, self.signal_heads], dtype=INSTANCE)
        self._heads = slice(len(chunks), len(self._instances))
        return merge(fixed, *shapes)

    def arrange(self, actors: Array, colours: Array) -> tuple[Array, Array]:
        """All instances at this moment, and the signal heads among them. Valid until the next call."""
        _ = self.triangles
        if len(self._instances) < self._heads.stop + len(actors):
            self._instances = np.concatenate([self._instances, np.zeros(len(actors), INSTANCE)], dtype=INSTANCE)
        self._instances["lamps"][self._heads] = colours[self.head_lights]
        count = _place_actors(actors, self._shapes, self._instances[self._heads.stop :])
        return self._instances[: self._heads.stop + count], self._instances[self._heads]


def _chunked(triangles: Array) -> tuple[Array, Array]:
    """Sort triangles into square cells, and store each cell about its own middle."""
    corners = triangles["corners"]
    cell = np.floor(corners[..., :2].mean(1) / CHUNK).astype(np.int64)
    large = np.ptp(corners[..., :2], axis=1).max(1) > CHUNK  # kept apart, or they would swell every chunk
    keys = (cell[:, 0] * (1 << 24) + cell[:, 1]) * 2 + large
    order = np.argsort(keys, kind="stable")
    triangles = triangles[order]
    _, firsts, counts = np.unique(keys[order], return_index=True, return_counts=True)
    corners = triangles["corners"]
    middles = (
        np.minimum.reduceat(corners.min(1), firsts) + np.maximum.reduceat(corners.max(1), firsts)
    ).round() / 2
    corners -= np.repeat(middles, counts, axis=0)[:, None]
    chunks = np.zeros(len(firsts), INSTANCE)
    chunks["x"], chunks["y"], chunks["z"] = middles.T
    chunks["radius"] = np.maximum.reduceat(np.linalg.norm(corners, axis=2).max(1), firsts)
    chunks["first"], chunks["count"], chunks["cos"], chunks["scale"], chunks["lamps"] = firsts, counts, 1, 1, ON
    return triangles, chunks


@kernel()
def _place_actors(actors: Array, shapes: Array, instances: Array) -> int:
    count = 0
    for number in range(len(actors)):
        actor = actors[number]
        if actor.role <= EGO:
            continue
        instance = instances[count]
        count += 1
        instance.x, instance.y, instance.z = actor.x, actor.y, actor.z
        instance.cos, instance.sin, instance.pitch = actor.cos, actor.sin, actor.pitch
        instance.radius = actor.half_length + actor.half_width + actor.height
        instance.first, instance.count = shapes[actor.kind, 0], shapes[actor.kind, 1]
        for axis, size in enumerate((2 * actor.half_length, 2 * actor.half_width, actor.height)):
            instance.scale[axis] = size / SIZES[actor.kind, axis]
            instance.paint[axis] = PAINTS[actor.paint % len(PAINTS), axis]
        slowing = actor.acceleration < -0.8 or actor.speed < 0.1
        instance.lamps = OFF if actor.role != DRIVER else BRAKING if slowing else ON
    return count


@lru_cache(maxsize=6)
def scenery_of(town: Town) -> Scenery:
    return Scenery(town)
