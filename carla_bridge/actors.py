"""Choosing blueprints, and poses in the client's own types."""

from collections.abc import Sequence

import carla

from carla_bridge.axes import Triple, pose_of
from drivewm.core.errors import InputError
from drivewm.core.geometry import Array
from drivewm.sim.traffic.actors import BARRIER, CAR, CYCLIST, PEDESTRIAN, TRUCK

EGO = ("vehicle.lincoln.mkz_2020", "vehicle.lincoln.mkz*")
# The first pattern that matches anything. The later ones are for 0.10, which has no bicycle.
LOOKS = {
    CAR: ("vehicle.tesla.model3", "vehicle.dodge.charger*", *EGO),
    TRUCK: ("vehicle.carlamotors.carlacola", "vehicle.carlacola*"),
    CYCLIST: ("vehicle.diamondback.century", "walker.pedestrian.*"),
    PEDESTRIAN: ("walker.pedestrian.0001", "walker.pedestrian.*"),
    BARRIER: ("static.prop.streetbarrier", "static.prop.*barrier*"),
}


def blueprint_for(library: carla.BlueprintLibrary, patterns: Sequence[str]) -> carla.ActorBlueprint:
    for pattern in patterns:
        if names := sorted(blueprint.id for blueprint in library.filter(pattern)):
            return library.find(names[0])
    raise InputError(f"the CARLA server has no blueprint like {' or '.join(patterns)}")


def transform(location: Triple, rotation: Triple) -> carla.Transform:
    return carla.Transform(carla.Location(*location), carla.Rotation(*rotation))


def pose_from(given: carla.Transform) -> Array:
    at, turned = given.location, given.rotation
    return pose_of((at.x, at.y, at.z), (turned.pitch, turned.yaw, turned.roll))
