"""A town as triangles. Fixed scenery is cut into chunks, so that a sensor skips what it cannot reach."""

from functools import cached_property, lru_cache

import numpy as np

from drivewm.core.boxes import make_boxes
from drivewm.core.geometry import Array
from drivewm.core.kernels import kernel
from drivewm.sim.maps.town import Town
from drivewm.sim.sensors.catalogue import catalogue
from drivewm.sim.sensors.furniture import Furniture
from drivewm.sim.sensors.instances import BRAKING, FINISHES, INSTANCE, OFF, ON, PAINTS, set_finish, set_finishes
from drivewm.sim.sensors.meshes import merge
from drivewm.sim.sensors.surfaces import ground_meshes
from drivewm.sim.sensors.vehicles import BODIES
from drivewm.sim.traffic.actors import DRIVER, EGO

CHUNK = 16.0
# The fixtures that a data set would label.
LABELS = dict.fromkeys(BODIES, "car") | {"lorry": "truck", "bus": "truck"}
LABELS |= {name: name for name in ("cyclist", "pedestrian", "barrier")}
FIRST_TRACK = 1_000_000  # above every actor's identity
THIN = {"tree": 0.3, "mound": 0.0}  # how wide these are to a car that runs into them


class Scenery:
    def __init__(self, town: Town) -> None:
        furniture = Furniture(town)
        self._town, self._meshes, self._fixtures = town, furniture.meshes, furniture.fixtures
        self.solids, self.solid_labels = _solids(self._fixtures)
        self.boxes = _boxes(self._fixtures)  # in the world's frame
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
        models = catalogue()
        chunks["first"] += len(models.triangles)
        self.signal_heads["first"], self.signal_heads["count"] = models.variants["signal_head"][0]
        self._instances = np.concatenate([chunks, _instances(self._fixtures), self.signal_heads], dtype=INSTANCE)
        self._heads = slice(len(self._instances) - len(self.signal_heads), len(self._instances))
        return merge(models.triangles, fixed)

    def arrange(self, actors: Array, colours: Array) -> tuple[Array, Array]:
        """All instances at this moment, and the signal heads among them. Valid until the next call."""
        _ = self.triangles
        if len(self._instances) < self._heads.stop + len(actors):
            self._instances = np.concatenate([self._instances, np.zeros(len(actors), INSTANCE)], dtype=INSTANCE)
        self._instances["lamps"][self._heads] = colours[self.head_lights]
        count = _place_actors(actors, catalogue().of_traffic, self._instances[self._heads.stop :])
        return self._instances[: self._heads.stop + count], self._instances[self._heads]


def _labels(fixtures: Array) -> Array:
    return np.array([LABELS.get(model, "") for model in fixtures["model"].tolist()], "U16")


def _solids(fixtures: Array) -> tuple[Array, Array]:
    """What a car can hit, as (N, 7) x, y, cos, sin, half length, half width and z, and each one's label."""
    sizes = fixtures["size"][:, :2].copy()
    for model, width in THIN.items():
        sizes[fixtures["model"] == model] = width
    (x, y, z), yaw, solid = fixtures["position"].T, fixtures["yaw"], sizes[:, 0] > 0
    return np.column_stack([x, y, np.cos(yaw), np.sin(yaw), sizes / 2, z])[solid], _labels(fixtures)[solid]


def _boxes(fixtures: Array) -> Array:
    labels = _labels(fixtures)
    numbers = np.flatnonzero(labels)
    sizes, centres = fixtures["size"][numbers], fixtures["position"][numbers]
    centres[:, 2] += sizes[:, 2] / 2
    return make_boxes(
        centres, size=sizes, yaw=fixtures["yaw"][numbers], label=labels[numbers], track=FIRST_TRACK + numbers
    )


def _instances(fixtures: Array) -> Array:
    """The fixtures that are models of the catalogue. The others are in the fixed scenery."""
    variants, rng = catalogue().variants, np.random.default_rng(len(fixtures))
    fixtures = fixtures[np.isin(fixtures["model"], list(variants))]
    instances, sizes = np.zeros(len(fixtures), INSTANCE), fixtures["size"]
    instances["x"], instances["y"], instances["z"] = fixtures["position"].T
    instances["cos"], instances["sin"], instances["scale"] = (
        np.cos(fixtures["yaw"]),
        np.sin(fixtures["yaw"]),
        sizes,
    )
    instances["radius"] = np.linalg.norm(sizes * (0.5, 0.5, 1), axis=1)
    for model, runs in variants.items():
        own = np.flatnonzero(fixtures["model"] == model)
        instances["first"][own], instances["count"][own] = runs[rng.integers(len(runs), size=len(own))].T
    # The pieces of one wall have one height, and so get one paint.
    set_finishes(instances, (1e6 * sizes[:, 2]).astype(int) % FINISHES)
    return instances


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
def _place_actors(actors: Array, looks: Array, instances: Array) -> int:
    count = 0
    for number in range(len(actors)):
        actor = actors[number]
        if actor.role <= EGO:
            continue
        instance = instances[count]
        count += 1
        instance.x, instance.y, instance.z = actor.x, actor.y, actor.z
        instance.cos, instance.sin, instance.pitch = actor.cos, actor.sin, actor.pitch
        instance.radius = np.sqrt(actor.half_length**2 + actor.half_width**2 + actor.height**2)
        look = looks[actor.kind, actor.paint // len(PAINTS) % looks.shape[1]]
        instance.first, instance.count = look[0], look[1]
        for axis, size in enumerate((2 * actor.half_length, 2 * actor.half_width, actor.height)):
            instance.scale[axis] = size
        set_finish(instance, actor.paint)
        slowing = actor.acceleration < -0.8 or actor.speed < 0.1
        instance.lamps = OFF if actor.role != DRIVER else BRAKING if slowing else ON
    return count


@lru_cache(maxsize=6)
def scenery_of(town: Town) -> Scenery:
    return Scenery(town)
