"""Vehicle bodies, drawn at random round the proportions of real types. Each stands on z = 0 and faces +x."""

from typing import NamedTuple

import numpy as np

from drivewm.core.geometry import Array
from drivewm.sim.sensors import meshes
from drivewm.sim.sensors.meshes import Look, Tag, Vector, block, circle, extrude, loft, merge, polygon, ribbon
from drivewm.sim.sensors.models import DARK, WHITE, panel

WINDOW = (0.08, 0.11, 0.14)


class Body(NamedTuple):
    """A type of car. All but its size are shares of its length or of its height."""

    size: Vector
    bonnet: float  # from the nose to the foot of the windscreen
    windscreen: float  # from its foot to the roof
    rear_window: float
    boot: float  # from the rear window's foot to the tail
    waist: float  # the height at which the windows begin
    glazed: float = 1.0  # how much of the cabin, from the front, has windows


BODIES = {
    "saloon": Body((4.6, 1.8, 1.45), 0.27, 0.18, 0.17, 0.13, 0.66),
    "hatchback": Body((4.1, 1.75, 1.48), 0.24, 0.2, 0.11, 0.02, 0.64),
    "estate": Body((4.6, 1.8, 1.5), 0.26, 0.16, 0.08, 0.02, 0.64),
    "coupe": Body((4.4, 1.82, 1.35), 0.3, 0.18, 0.24, 0.08, 0.68),
    "city_car": Body((3.5, 1.62, 1.5), 0.18, 0.2, 0.08, 0.02, 0.62),
    "suv": Body((4.65, 1.9, 1.72), 0.26, 0.14, 0.08, 0.02, 0.64),
    "people_carrier": Body((4.7, 1.85, 1.75), 0.17, 0.2, 0.05, 0.01, 0.6),
    "van": Body((5.2, 1.95, 2.1), 0.14, 0.14, 0.02, 0.0, 0.55, glazed=0.35),
    "pickup": Body((5.5, 2.0, 1.88), 0.25, 0.11, 0.03, 0.3, 0.68),
}


def _outline(rear: float, front: float, half_width: float, heights: tuple[float, float], corner: float) -> Array:
    """A ring of eight points with its corners cut off. `heights` are those of its rear and its front."""
    side = [(front, half_width - corner), (front - 1.3 * corner, half_width)]
    side += [(rear + corner, half_width), (rear, half_width - 0.7 * corner)]
    ring = [*side, *((x, -y) for x, y in reversed(side))]
    return np.array([(x, y, np.interp(x, (rear, front), heights)) for x, y in ring])


def _running_gear(tag: Tag, nose: float, half_width: float, axles: tuple[float, float], radius: float) -> Array:
    """Wheels, lamps, a number plate and the shadow underneath."""
    head, tail = Look((1.0, 0.97, 0.85), meshes.NIGHT_LAMP, tag), Look((1.0, 0.06, 0.04), meshes.TAIL_LAMP, tag)
    shadow = [(x * nose, y * half_width, 0.03) for x, y in ((1, 1), (-1, 1), (-1, -1), (1, -1))]
    parts = [polygon(np.array(shadow), Look((0.09, 0.09, 0.1), meshes.MATTE, Tag.ROAD))]
    tyre = Look(DARK, meshes.MATTE, tag)
    for side in (1, -1):
        inner, outer = side * (half_width - 0.25), side * (half_width + 0.005)
        parts += [extrude(circle(x, radius, radius * 1.1, 6), inner, outer, tyre) for x in axles]
        lamps = (side * (half_width - 0.55), side * (half_width - 0.15))
        parts += [panel(nose + 0.005, lamps, (0.52, 0.7), head), panel(-nose - 0.005, lamps, (0.66, 0.86), tail)]
    parts.append(panel(-nose - 0.005, (-0.26, 0.26), (0.45, 0.58), Look(WHITE, meshes.MATTE, tag)))
    return merge(*parts)


def _cabin(foot: Array, roof: Array, glazed: float) -> Array:
    """Windows between two outlines, with a roof, and with pillars or panels over the glass."""
    paint = Look(WHITE, meshes.PAINT, Tag.CAR)
    parts = [
        loft(np.stack([foot, roof]), Look(WINDOW, meshes.GLASS, Tag.CAR)),
        polygon(np.add(roof, (0, 0, 0.01)), paint),
    ]
    covered = [(0.0, 0.05), (0.45, 0.5), (0.88, 1.0)] if glazed == 1 else [(glazed, 1.0)]
    for front, rear in ((1, 2), (6, 5)):
        for span in np.array(covered)[..., None]:
            low, high = (ring[front] + span * (ring[rear] - ring[front]) for ring in (foot, roof))
            parts.append(ribbon(low * (1, 1.01, 1), high * (1, 1.01, 1), paint))
    if glazed < 1:
        parts.append(ribbon(foot[2:6] - (0.01, 0, 0), roof[2:6] - (0.01, 0, 0), paint))
    return merge(*parts)


def car(body: Body, rng: np.random.Generator) -> Array:
    (length, width, height), shares = body.size, np.array(body[1:5]) * rng.uniform(0.8, 1.2, 4)
    bonnet, windscreen, rear_window, boot = length * shares
    nose, half, waist = length / 2, width / 2, height * body.waist * rng.uniform(0.95, 1.05)
    corner, floor, bumper = rng.uniform(0.15, 0.45), rng.uniform(0.18, 0.3), rng.uniform(0.5, 0.68)
    hull = [
        _outline(0.15 - nose, nose - 0.1, half - 0.03, (floor + 0.08, floor), corner),
        _outline(-nose, nose, half, (bumper + 0.1, bumper), corner),
        _outline(rng.uniform(0.02, 0.15) - nose, nose - rng.uniform(0.1, 0.35), half - 0.06, (1, 0), corner),
    ]
    shoulder = np.interp(hull[2][:, 2], (0, 1), (waist * rng.uniform(0.78, 0.92), waist * rng.uniform(1, 1.08)))
    hull[2][:, 2] = shoulder
    rear, front, sunk = (
        boot - nose + 0.05,
        nose - bonnet,
        np.interp(nose - bonnet, hull[2][[3, 0], 0], shoulder[[3, 0]]),
    )
    foot = _outline(rear, front, half - 0.08, (waist - 0.03, sunk - 0.01), 0.15)
    top = (height - rng.uniform(0, 0.06), height - rng.uniform(0, 0.06))
    roof = _outline(rear + rear_window, front - windscreen, half - rng.uniform(0.15, 0.3), top, 0.1)
    axles = nose - length * rng.uniform(0.17, 0.21), length * rng.uniform(0.16, 0.23) - nose
    return merge(
        loft(np.stack(hull), Look(WHITE, meshes.PAINT, Tag.CAR)),
        _cabin(foot, roof, body.glazed),
        _running_gear(Tag.CAR, nose, half, axles, 0.2 * min(height, 1.8) + 0.02),
    )


def lorry(size: Vector, load_height: float, rng: np.random.Generator) -> Array:
    """A cab, and behind it a box or a flat bed whose top is at `load_height`."""
    nose, half, paint = size[0] / 2, size[1] / 2, Look(WHITE, meshes.PAINT, Tag.TRUCK)
    back, top, rake = nose - rng.uniform(1.6, 2.2), min(size[2], rng.uniform(2.1, 2.8)), rng.uniform(0.15, 0.7)
    cab = [(back, 0.35), (nose, 0.35), (nose, 1.35), (nose - rake, top), (back, top)]
    screen = [(nose - rake * share + 0.01, 1.35 + (top - 1.35) * share) for share in (0.08, 0.85)]
    glass, shade = Look(WINDOW, meshes.GLASS, Tag.TRUCK), rng.uniform(0.5, 0.85)
    window = [(back + 0.4, screen[0][1]), (screen[0][0] - 0.2, screen[0][1]), (screen[1][0] - 0.2, screen[1][1])]
    window.append((back + 0.4, screen[1][1]))
    right, left = (np.array([(x, y, z) for x, z in screen]) for y in (0.15 - half, half - 0.15))
    return merge(
        extrude(cab, 0.07 - half, half - 0.07, paint),
        block((-nose, -half, 0.9), (back - 0.1, half, load_height), Look((shade,) * 3, meshes.MATTE, Tag.TRUCK)),
        block((-nose, -0.6, 0.45), (back, 0.6, 0.9), Look((0.16, 0.16, 0.17), meshes.MATTE, Tag.TRUCK)),
        ribbon(right, left, glass),
        *(polygon(np.array([(x, y, z) for x, z in window]), glass) for y in (0.06 - half, half - 0.06)),
        _running_gear(Tag.TRUCK, nose, half - 0.01, (nose - 1.0, rng.uniform(0.15, 0.25) * size[0] - nose), 0.44),
    )


def bus(size: Vector) -> Array:
    (nose, half, _), paint = np.array(size) / 2, Look(WHITE, meshes.PAINT, Tag.TRUCK)
    levels = (
        (0.3, 1.3, paint),
        (1.3, size[2] - 0.6, Look(WINDOW, meshes.GLASS, Tag.TRUCK)),
        (size[2] - 0.6, size[2], paint),
    )
    decks = (
        loft(np.stack([_outline(-nose, nose, half, (z, z), 0.15) for z in (low, high)]), look)
        for low, high, look in levels
    )
    return merge(*decks, _running_gear(Tag.TRUCK, nose, half, (0.6 * nose, -0.5 * nose), 0.46))
