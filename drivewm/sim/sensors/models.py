"""Street furniture. Each stands on z = 0 and faces +x."""

import numpy as np

from drivewm.core.geometry import Array
from drivewm.sim.sensors import meshes
from drivewm.sim.sensors.meshes import Look, Tag, Vector, block, circle, extrude, lathe, merge, polygon

WHITE, DARK, STEEL = (0.9, 0.9, 0.88), (0.06, 0.06, 0.07), (0.42, 0.44, 0.46)
POLE = Look(STEEL, meshes.MATTE, Tag.POLE)
LAMP_COLOURS = ((1.0, 0.1, 0.06), (1.0, 0.72, 0.05), (0.1, 1.0, 0.35))  # red, amber, green
LAMP_HEIGHTS = (0.5, 0.0, -0.5)  # from the middle of a signal head
STREET_LAMP_REACH = 2.2


def panel(x: float, y: tuple[float, float], z: tuple[float, float], look: Look) -> Array:
    """An upright rectangle across the x axis."""
    return polygon(np.array([(x, y[0], z[0]), (x, y[1], z[0]), (x, y[1], z[1]), (x, y[0], z[1])]), look)


def barrier() -> Array:
    looks = [Look(colour, meshes.MATTE, Tag.STATIC) for colour in ((0.95, 0.35, 0.05), WHITE)]
    profile = [(-0.35, 0.0), (0.35, 0.0), (0.1, 1.1), (-0.1, 1.1)]
    return merge(
        *(extrude(profile, -1.2 + 0.48 * stripe, -0.72 + 0.48 * stripe, looks[stripe % 2]) for stripe in range(5))
    )


def signal_head() -> Array:
    """Larger than life, so that a small camera can read it. Its lamps face -x, towards the traffic."""
    lamps = (
        polygon(
            np.array([(-0.16, y, z) for y, z in circle(0, height, 0.22, 6)]),
            Look(colour, meshes.SIGNAL_LAMP, Tag.TRAFFIC_LIGHT),
        )
        for colour, height in zip(LAMP_COLOURS, LAMP_HEIGHTS)
    )
    return merge(
        block((-0.15, -0.33, -0.8), (0.15, 0.33, 0.8), Look(DARK, meshes.MATTE, Tag.TRAFFIC_LIGHT)), *lamps
    )


def pole(height: float) -> Array:
    return lathe([(0, 0.13), (height, 0.09)], 4, POLE)


def sign(colour: Vector, sides: int) -> Array:
    """On a post, facing -x."""
    face = np.array([(-0.12, y, z) for y, z in circle(0, 2.4, 0.55, sides)])
    bar = panel(-0.13, (-0.35, 0.35), (2.32, 2.48), Look(WHITE, meshes.MATTE, Tag.TRAFFIC_SIGN))
    back = polygon(face + np.array([0.01, 0, 0]), Look(STEEL, meshes.MATTE, Tag.TRAFFIC_SIGN))
    return merge(pole(2.4), polygon(face, Look(colour, meshes.MATTE, Tag.TRAFFIC_SIGN)), bar, back)


def street_lamp() -> Array:
    """Its arm reaches along +x."""
    glow = Look((1.0, 0.88, 0.62), meshes.NIGHT_LAMP, Tag.POLE)
    lantern = block((STREET_LAMP_REACH - 0.7, -0.16, 6.72), (STREET_LAMP_REACH, 0.16, 6.88), glow)
    return merge(pole(7.0), block((0, -0.06, 6.88), (STREET_LAMP_REACH, 0.06, 7.0), POLE), lantern)
