"""Every model that a town places many times over. They are made once, and all towns share them."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from drivewm.core.geometry import Array
from drivewm.sim.sensors import models, people, props, vehicles
from drivewm.sim.sensors.meshes import Tag, merge, placed
from drivewm.sim.traffic.actors import SIZES

LORRY, BUS = (7.0, 2.35, 3.1), (11.0, 2.5, 3.1)
BODY_VARIANTS, POSES = 5, 16
# The models that traffic of each kind may look like.
TRAFFIC = (
    ("saloon", "hatchback", "estate", "coupe", "city_car", "suv", "people_carrier", "pickup"),
    ("lorry", "bus"),
    ("cyclist",),
    ("pedestrian",),
    ("barrier",),
)
assert len(TRAFFIC) == len(SIZES)


class Catalogue(NamedTuple):
    triangles: Array
    variants: dict[str, Array]  # for each name, (N, 2): where each variant's triangles begin, and how many it has
    of_traffic: Array  # (kinds of actor, N, 2) the same


def _variants(rng: np.random.Generator) -> dict[str, list[Array]]:
    def several(make: Callable[[np.random.Generator], Array], count: int = 6) -> list[Array]:
        return [make(rng) for _ in range(count)]

    return {
        **{
            name: [vehicles.car(body, rng) for _ in range(BODY_VARIANTS)] for name, body in vehicles.BODIES.items()
        },
        "lorry": [vehicles.lorry(LORRY, load, rng) for load in (3.1, 3.1, 3.1, 3.1, 2.4, 1.5)],
        "bus": [vehicles.bus(BUS)],
        "pedestrian": several(people.pedestrian, POSES),
        "cyclist": several(people.cyclist),
        "bicycle": [people.bicycle(0.05), people.bicycle(0.18)],
        "barrier": [models.barrier()],
        "bush": several(props.bush),
        "shrubbery": several(props.shrubbery),
        "mound": several(props.mound),
        "tree": several(props.tree),
        "conifer": several(props.conifer),
        "signpost": several(props.signpost),
        "hedge": [props.box(props.LEAVES)],
        "wall": [props.box(props.PAINTED._replace(tag=Tag.WALL))],
        "box": [props.box(props.PAINTED)],
        "drum": [props.drum(1.0), props.drum(0.8)],
        "cone": [props.drum(0.15)],
        "fence": [
            props.railing([(0.3, 0.38), (0.6, 0.68), (0.92, 1)]),
            props.railing([(0.1, 1)]),
            props.wire_fence(),
        ],
        "guard_rail": [props.railing([(0.55, 1)])],
        "bench": [props.bench()],
        "shelter": [props.shelter()],
    }


def _in_unit_box(mesh: Array) -> Array:
    """The mesh stretched to a length, width and height of one, about the middle of its footprint."""
    corners = mesh["corners"].reshape(-1, 3)
    low, high = corners.min(0) * (1, 1, 0), corners.max(0)
    return placed(mesh, -(low + high) / 2 * (1, 1, 0) / (high - low), scale=1 / (high - low))


@cache
def catalogue() -> Catalogue:
    made = {name: list(map(_in_unit_box, meshes)) for name, meshes in _variants(np.random.default_rng(0)).items()}
    made["signal_head"] = [models.signal_head()]
    counts = np.array([len(mesh) for meshes in made.values() for mesh in meshes])
    runs = np.stack([counts.cumsum() - counts, counts], axis=1)
    variants = dict(zip(made, np.split(runs, np.cumsum([len(meshes) for meshes in made.values()])[:-1])))
    looks = [np.concatenate([variants[name] for name in names]) for names in TRAFFIC]
    of_traffic = np.stack([np.resize(each, (max(map(len, looks)), 2)) for each in looks])
    return Catalogue(merge(*(mesh for meshes in made.values() for mesh in meshes)), variants, of_traffic)
