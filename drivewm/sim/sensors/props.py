"""Plants and street clutter. Only their shapes matter, since each is stretched to a size when it is placed."""

import numpy as np

from drivewm.core.geometry import Array
from drivewm.sim.sensors import meshes
from drivewm.sim.sensors.meshes import Look, Tag, block, lathe, merge, placed, ribbon
from drivewm.sim.sensors.models import POLE, WHITE, panel

LEAVES = Look((0.2, 0.4, 0.15), meshes.FOLIAGE, Tag.VEGETATION)
BARK = Look((0.3, 0.22, 0.15), meshes.MATTE, Tag.VEGETATION)
EARTH = Look((0.36, 0.36, 0.2), meshes.GROUND, Tag.TERRAIN)
PAINTED = Look(WHITE, meshes.PAINT, Tag.STATIC)
FENCING = Look(WHITE, meshes.PAINT, Tag.FENCE)


def _lumpy(levels: list[tuple[float, float]], look: Look, rng: np.random.Generator) -> Array:
    """An upright solid from (z, radius) pairs, each of them a little off."""
    return lathe([(z, radius * rng.uniform(0.8, 1.2)) for z, radius in levels], int(rng.integers(5, 7)), look)


def bush(rng: np.random.Generator) -> Array:
    return _lumpy([(0, 0.8), (rng.uniform(0.3, 0.7), 1.0), (1, rng.uniform(0.2, 0.7))], LEAVES, rng)


def shrubbery(rng: np.random.Generator) -> Array:
    """A bed of plants that have grown into each other."""
    clumps = (
        placed(bush(rng), (x, rng.uniform(-0.3, 0.3), 0), scale=(1, rng.uniform(0.7, 1), rng.uniform(0.5, 1)))
        for x in (-1.2, 0, 1.2)
    )
    return merge(*clumps)


def mound(rng: np.random.Generator) -> Array:
    return _lumpy([(0, 1.0), (0.7, 0.5), (1, 0.15)], EARTH, rng)


def tree(rng: np.random.Generator) -> Array:
    """A broad crown on a trunk that lorries pass under, when it is 7 m tall."""
    crown = [(0.45, 0.4), (rng.uniform(0.55, 0.7), 1.0), (1, 0.35)]
    return merge(lathe([(0, rng.uniform(0.06, 0.16)), (0.5, 0.06)], 4, BARK), _lumpy(crown, LEAVES, rng))


def conifer(rng: np.random.Generator) -> Array:
    return merge(
        lathe([(0, 0.1), (0.2, 0.1)], 3, BARK), _lumpy([(rng.uniform(0.05, 0.2), 1), (1, 0.05)], LEAVES, rng)
    )


def box(look: Look) -> Array:
    return block((-1, -1, 0), (1, 1, 1), look)


def drum(top_radius: float) -> Array:
    """A bin, a bollard or a post, or with a narrow top a traffic cone."""
    return lathe([(0, 1), (1, top_radius)], 5, PAINTED)


def _sheet(low: float, high: float, look: Look) -> Array:
    bottom, top = (np.array([(-1, 0, z), (1, 0, z)]) for z in (low, high))
    return ribbon(bottom, top, look)


def railing(rails: list[tuple[float, float]]) -> Array:
    """Three posts along x, which carry rails between pairs of heights."""
    posts = (placed(lathe([(0, 1), (1, 1)], 3, POLE), (x, 0, 0), scale=(0.02, 1, 1)) for x in (-0.98, 0, 0.98))
    return merge(*posts, *(_sheet(low, high, FENCING) for low, high in rails))


def wire_fence() -> Array:
    return merge(railing([]), _sheet(0, 1, FENCING._replace(finish=meshes.WIRE)))


def bench() -> Array:
    legs = (panel(x, (-1, 1), (0, 0.5), PAINTED) for x in (-0.8, 0.8))
    return merge(block((-1, -1, 0.45), (1, 1, 0.55), PAINTED), placed(_sheet(0.6, 1, PAINTED), (0, 1, 0)), *legs)


def shelter() -> Array:
    """A bus stop or a carport: a roof, a glass back, and one closed end."""
    back = placed(_sheet(0.1, 0.95, PAINTED._replace(finish=meshes.GLASS)), (0, 1, 0))
    return merge(block((-1, -1, 0.94), (1, 1, 1), PAINTED), back, panel(1, (-1, 1), (0, 0.95), PAINTED))


def signpost(rng: np.random.Generator) -> Array:
    """A board, a parking meter or a letter box on a thin post."""
    return merge(
        lathe([(0, 0.15), (0.9, 0.15)], 3, POLE), block((-1, -1, rng.uniform(0.5, 0.85)), (1, 1, 1), PAINTED)
    )
