"""Road users and street furniture. Each stands on z = 0 and faces +x."""

import numpy as np

from drivewm.core.geometry import Array
from drivewm.sim.sensors import meshes
from drivewm.sim.sensors.meshes import Look, Tag, Vector, block, circle, extrude, lathe, merge, placed, polygon

WHITE, DARK, STEEL, SKIN = (0.9, 0.9, 0.88), (0.06, 0.06, 0.07), (0.42, 0.44, 0.46), (0.78, 0.58, 0.46)
POLE = Look(STEEL, meshes.MATTE, Tag.POLE)
LAMP_COLOURS = ((1.0, 0.1, 0.06), (1.0, 0.72, 0.05), (0.1, 1.0, 0.35))  # red, amber, green
LAMP_HEIGHTS = (0.5, 0.0, -0.5)  # from the middle of a signal head
STREET_LAMP_REACH = 2.2


def _panel(x: float, y: tuple[float, float], z: tuple[float, float], look: Look) -> Array:
    return polygon(np.array([(x, y[0], z[0]), (x, y[1], z[0]), (x, y[1], z[1]), (x, y[0], z[1])]), look)


def _side(profile: list[tuple[float, float]], y: float, look: Look) -> Array:
    return polygon(np.array([(x, y, z) for x, z in profile]), look)


def _running_gear(tag: Tag, nose: float, half_width: float, axles: tuple[float, float], radius: float) -> Array:
    """Wheels, lamps, number plates and the shadow underneath."""
    tyre, hub = Look(DARK, meshes.MATTE, tag), Look((0.6, 0.6, 0.62), meshes.MATTE, tag)
    head, tail = Look((1.0, 0.97, 0.85), meshes.NIGHT_LAMP, tag), Look((1.0, 0.06, 0.04), meshes.TAIL_LAMP, tag)
    shadow = [(x * nose, y * (half_width + 0.05), 0.03) for x, y in ((1, 1), (-1, 1), (-1, -1), (1, -1))]
    parts = [polygon(np.array(shadow), Look((0.09, 0.09, 0.1), meshes.MATTE, Tag.ROAD))]
    parts += [extrude(circle(x, radius, radius * 1.05, 8), -half_width, half_width, tyre) for x in axles]
    for side in (1, -1):
        parts += [_side(circle(x, radius, radius * 0.55, 6), side * (half_width + 0.005), hub) for x in axles]
        lamps = (side * (half_width - 0.5), side * (half_width - 0.08))
        parts += [_panel(nose + 0.005, lamps, (0.52, 0.7), head), _panel(-nose - 0.005, lamps, (0.66, 0.86), tail)]
    parts.append(_panel(-nose - 0.005, (-0.26, 0.26), (0.45, 0.58), Look(WHITE, meshes.MATTE, tag)))
    parts.append(_panel(nose + 0.005, (-0.38, 0.38), (0.4, 0.66), tyre))
    return merge(*parts)


def car() -> Array:
    paint, glass = Look(WHITE, meshes.PAINT, Tag.CAR), Look((0.08, 0.11, 0.14), meshes.GLASS, Tag.CAR)
    body = [(-2.24, 0.28), (2.24, 0.28), (2.24, 0.74), (1.1, 0.95), (-2.05, 0.98), (-2.24, 0.9)]
    cabin = [(-1.75, 0.95), (1.1, 0.94), (0.35, 1.45), (-1.15, 1.45)]
    return merge(
        extrude(body, -0.9, 0.9, paint),
        extrude(cabin, -0.78, 0.78, glass),
        block((-1.18, -0.79, 1.44), (0.38, 0.79, 1.5), paint),
        *(_side([(-0.42, 0.95), (-0.28, 0.95), (-0.3, 1.45), (-0.4, 1.45)], y, paint) for y in (-0.785, 0.785)),
        _running_gear(Tag.CAR, 2.24, 0.92, (1.4, -1.35), 0.33),
    )


def truck() -> Array:
    paint, glass = Look(WHITE, meshes.PAINT, Tag.TRUCK), Look((0.08, 0.11, 0.14), meshes.GLASS, Tag.TRUCK)
    screen = np.array([(3.18, -0.95, 1.4), (3.18, 0.95, 1.4), (2.83, 0.95, 2.15), (2.83, -0.95, 2.15)])
    return merge(
        extrude([(1.4, 0.35), (3.19, 0.35), (3.19, 1.35), (2.77, 2.25), (1.4, 2.25)], -1.05, 1.05, paint),
        block((-3.19, -1.12, 0.9), (1.3, 1.12, 2.8), Look((0.82, 0.82, 0.8), meshes.MATTE, Tag.TRUCK)),
        block((-3.19, -1.05, 0.42), (1.4, 1.05, 0.9), Look((0.16, 0.16, 0.17), meshes.MATTE, Tag.TRUCK)),
        polygon(screen, glass),
        *(_side([(1.8, 1.4), (3.0, 1.4), (2.68, 2.1), (1.8, 2.1)], y, glass) for y in (-1.055, 1.055)),
        _running_gear(Tag.TRUCK, 3.19, 1.11, (2.2, -1.9), 0.44),
    )


def _upper_body(tag: Tag, lean: float) -> Array:
    torso = [(-0.14, 0.85), (0.14, 0.85), (lean + 0.14, 1.48), (lean - 0.14, 1.48)]
    head = lathe([(1.49, 0.09), (1.62, 0.14), (1.75, 0.09)], 4, Look(SKIN, meshes.MATTE, tag))
    return merge(extrude(torso, -0.27, 0.27, Look(WHITE, meshes.PAINT, tag)), placed(head, (lean, 0, 0)))


def _leg(tag: Tag, side: int, foot: float, lift: float = 0.0) -> Array:
    profile = [(foot - 0.07, lift), (foot + 0.07, lift), (0.1, 0.86), (-0.1, 0.86)]
    return extrude(profile, side * 0.03, side * 0.2, Look((0.12, 0.15, 0.26), meshes.MATTE, tag))


def pedestrian() -> Array:
    return merge(_upper_body(Tag.PEDESTRIAN, 0), _leg(Tag.PEDESTRIAN, 1, 0.17), _leg(Tag.PEDESTRIAN, -1, -0.17))


def cyclist() -> Array:
    tyre, frame = Look(DARK, meshes.MATTE, Tag.BICYCLE), Look((0.7, 0.15, 0.1), meshes.MATTE, Tag.BICYCLE)
    rider = merge(_upper_body(Tag.RIDER, 0.35), _leg(Tag.RIDER, 1, 0.3, 0.35), _leg(Tag.RIDER, -1, 0.1, 0.2))
    wheels = (extrude(circle(x, 0.34, 0.35, 8), -0.04, 0.04, tyre) for x in (-0.55, 0.55))
    return merge(placed(rider, (-0.22, 0, 0)), *wheels, _side([(-0.3, 0.85), (0.0, 0.3), (0.5, 0.95)], 0, frame))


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
    bar = _panel(-0.13, (-0.35, 0.35), (2.32, 2.48), Look(WHITE, meshes.MATTE, Tag.TRAFFIC_SIGN))
    back = polygon(face + np.array([0.01, 0, 0]), Look(STEEL, meshes.MATTE, Tag.TRAFFIC_SIGN))
    return merge(pole(2.4), polygon(face, Look(colour, meshes.MATTE, Tag.TRAFFIC_SIGN)), bar, back)


def street_lamp() -> Array:
    """Its arm reaches along +x."""
    glow = Look((1.0, 0.88, 0.62), meshes.NIGHT_LAMP, Tag.POLE)
    lantern = block((STREET_LAMP_REACH - 0.7, -0.16, 6.72), (STREET_LAMP_REACH, 0.16, 6.88), glow)
    return merge(pole(7.0), block((0, -0.06, 6.88), (STREET_LAMP_REACH, 0.06, 7.0), POLE), lantern)


def tree() -> Array:
    trunk = lathe([(0, 0.22), (3.4, 0.15)], 4, Look((0.3, 0.22, 0.15), meshes.MATTE, Tag.VEGETATION))
    crown = [(3.1, 0.9), (4.2, 2.1), (5.7, 1.8), (6.9, 0.4)]
    return merge(trunk, lathe(crown, 6, Look((0.2, 0.4, 0.15), meshes.FOLIAGE, Tag.VEGETATION)))
