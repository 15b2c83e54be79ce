"""People, on foot and on bicycles, in poses drawn at random. Each stands on z = 0 and faces +x."""

import numpy as np

from drivewm.core.geometry import Array
from drivewm.sim.sensors import meshes
from drivewm.sim.sensors.meshes import (
    Look,
    Tag,
    Vector,
    block,
    circle,
    extrude,
    lathe,
    loft,
    merge,
    placed,
    polygon,
)
from drivewm.sim.sensors.models import DARK, WHITE

SKIN, TROUSERS = (0.78, 0.58, 0.46), (0.12, 0.15, 0.26)
HIP, SHOULDER = 0.88, 1.46


def _limb(start: Vector, end: Vector, radii: tuple[float, float], look: Look) -> Array:
    ends = zip((start, end), radii)
    return loft(np.array([[(x, y, z) for x, y in circle(u, v, radius, 4)] for (u, v, z), radius in ends]), look)


def _upper_body(tag: Tag, lean: float, hands: tuple[float, float], rng: np.random.Generator) -> Array:
    """`lean` and `hands` are how far the shoulders and each hand are ahead of the hips."""
    clothes, depth, width = Look(WHITE, meshes.PAINT, tag), rng.uniform(0.12, 0.19), rng.uniform(0.18, 0.23)
    hem = HIP - rng.choice([0.05, 0.05, 0.35])  # one in three wears a coat
    levels = ((hem, 0.0, 0.9), (1.25, 0.7 * lean, 1.0), (SHOULDER + 0.04, lean, 0.85))
    torso = [
        [(ahead + depth * size * x, width * size * y, z) for x, y in circle(0, 0, 1, 6)]
        for z, ahead, size in levels
    ]
    head = lathe([(1.5, 0.07), (1.63, 0.12), (1.75, 0.08)], 5, Look(SKIN, meshes.MATTE, tag))
    arms = (
        _limb((lean, side * (width + 0.03), SHOULDER), (hand, side * (width + 0.07), 0.85), (0.07, 0.05), clothes)
        for side, hand in zip((1, -1), hands)
    )
    bag = block((lean - depth - 0.18, -0.15, 1.0), (lean - depth, 0.15, 1.42), Look(DARK, meshes.MATTE, tag))
    return merge(loft(np.array(torso), clothes), placed(head, (lean, 0, 0)), *arms, *[bag] * (rng.random() < 0.25))


def _leg(tag: Tag, side: int, foot: float, lift: float = 0.0) -> Array:
    return _limb((0, side * 0.09, HIP), (foot, side * 0.11, lift), (0.13, 0.08), Look(TROUSERS, meshes.MATTE, tag))


def pedestrian(rng: np.random.Generator) -> Array:
    tag, stride = Tag.PEDESTRIAN, rng.uniform(-0.33, 0.33)
    upper = _upper_body(tag, rng.uniform(0, 0.06), (-0.6 * stride, 0.6 * stride), rng)
    return merge(upper, _leg(tag, 1, stride), _leg(tag, -1, -stride))


def bicycle(tyre_width: float = 0.08) -> Array:
    """With wide tyres it stands for a scooter or a motorcycle."""
    tyre, frame = Look(DARK, meshes.MATTE, Tag.BICYCLE), Look((0.7, 0.15, 0.1), meshes.MATTE, Tag.BICYCLE)
    wheels = (extrude(circle(x, 0.34, 0.35, 6), -tyre_width / 2, tyre_width / 2, tyre) for x in (-0.55, 0.55))
    bars = polygon(np.array([(0.45, y, z) for y, z in ((-0.3, 1.0), (0.3, 1.0), (0, 0.85))]), frame)
    return merge(*wheels, extrude([(-0.45, 0.9), (0.0, 0.3), (0.5, 0.95)], -tyre_width, tyre_width, frame), bars)


def cyclist(rng: np.random.Generator) -> Array:
    upper = _upper_body(Tag.RIDER, rng.uniform(0.1, 0.45), (0.62, 0.62), rng)
    rider = merge(upper, _leg(Tag.RIDER, 1, 0.3, 0.35), _leg(Tag.RIDER, -1, 0.1, 0.2))
    return merge(placed(rider, (-0.22, 0, 0)), bicycle(float(rng.choice([0.05, 0.05, 0.18]))))
