"""A perceived frame as a few dozen numbers, in coordinates that follow the route.

It holds the ego's state, the next stop line, and the nearest road user in each of five strips along the route.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from drivewm.core.driving import EGO_FRONT
from drivewm.core.frame import Course
from drivewm.core.geometry import Array
from drivewm.core.raster import rectangles
from drivewm.core.road import RED, SIGNAL_RANGE, STOP_SIGN
from drivewm.core.route import SPACING, Route
from drivewm.sim.controller import RouteFollower
from drivewm.sim.expert import TOP_SPEED
from drivewm.sim.goal import AHEAD, Goal, open_road
from drivewm.sim.maps.gates import LIGHT, SIGN
from drivewm.world.objects import is_person

STEP_S, TRACKS = 0.5, 24
LANE_WIDTH, HALF_PATH = 3.5, 1.3
MOVING = 0.8  # m/s
# Their middles: own lane, left lane, kerb, far right, far left.
STRIPS = np.array([0.0, LANE_WIDTH, -3.0, -10.0, 10.0])
OWN_VALUES, SLOT_VALUES = 19, 8
VIEW_VALUES = OWN_VALUES + len(STRIPS) * SLOT_VALUES
NEAR, ASIDE, PACE, EXTENT = 15.0, 5.0, 6.0, 5.0  # what a slot's gap, offset, speeds and sizes are divided by
# How much each value's error counts. What is in the ego's way matters most, and sizes least.
EMPHASIS = np.append(np.ones(OWN_VALUES), np.outer([3, 0.3, 1, 0.3, 0.3], [0.5, 2, 2, 2, 1, 1, 0.2, 0.2]))
BEHIND = 30  # route points; enough for the curvature and the ego's own place


class Place(NamedTuple):
    """The ego on its route. Each field may be an array."""

    along: Array | float
    offset: Array | float
    heading: Array | float  # less the route's
    speed: Array | float
    allowed: Array | float  # by the limit and the bends


class Sight(NamedTuple):
    view: Array  # (VIEW_VALUES,)
    place: Place
    road: Goal


def sight_of(course: Course, world_from_ego: Array, tracks: Array, signal: Array) -> Sight:
    """`signal` is the signal reader's output."""
    whole, index = course.route, min(int(course.progress / SPACING), len(course.route.points) - 2)
    near = slice(max(index - BEHIND, 0), max(index, 0) + len(AHEAD))
    passed, route = near.start * SPACING, Route(whole.points[near], whole.speed_limit[near], whole.commands[near])
    follower = RouteFollower(route, TOP_SPEED, course.progress - passed)
    road = open_road(follower, world_from_ego)
    place = Place(passed + road.start, road.offset, -road.yaw[0], course.speed, road.speeds[0])

    to_gate, chances = min(course.gate - place.along - EGO_FRONT, SIGNAL_RANGE), softmax(signal[:-1])
    read = np.array([chances[RED:].sum(), chances[STOP_SIGN]])
    known = read if course.gate_kind < 0 else np.equal(course.gate_kind, (LIGHT, SIGN))
    light, sign = known * (to_gate < SIGNAL_RANGE)
    junction = follower.route.in_junction.take(int(road.start / SPACING) + np.array([2, 14]), mode="clip")
    own: list[Any] = [
        [course.speed / 3, np.tanh(2 * course.speed), road.offset / 2, np.tanh(3 * place.heading)],
        road.speeds[[0, 10]] / 5,
        junction / 2,
        np.sin(road.yaw[[10, 22]] - road.yaw[0]) / 2,
        [to_gate / 15, np.tanh(to_gate / 5), np.exp(-max(course.since_halt, 0) / 5)],
        [light, sign, sign * (course.since_halt + to_gate > 6)],  # the last: a sign that it has yet to obey
        chances[RED:] * light,
    ]
    return Sight(
        np.concatenate([*own, _slots(tracks[tracks["score"] > 0], road).ravel()], dtype="f4"), place, road
    )


def _slots(tracks: Array, road: Goal) -> Array:
    along, offset, heading = road.locate(tracks["centre"][:, :2])
    (dx, dy), (length, width) = tracks["velocity"].T, tracks["size"][:, :2].T
    forward, leftward = dx * np.cos(heading) + dy * np.sin(heading), dy * np.cos(heading) - dx * np.sin(heading)
    aligned, crossed = abs(np.cos(tracks["yaw"] - heading)), abs(np.sin(tracks["yaw"] - heading))
    long, wide = length * aligned + width * crossed, length * crossed + width * aligned
    gap, ahead, edge = along - long / 2 - EGO_FRONT, along > EGO_FRONT / 2, abs(offset) - wide / 2
    lively = (np.hypot(dx, dy) > MOVING) | is_person(tracks["kind"])
    beside, far = edge >= HALF_PATH, edge >= LANE_WIDTH + HALF_PATH
    approaching = ahead & far & (leftward * np.sign(offset) < -MOVING)
    members = (
        ahead & ~beside,
        (along > -4) & beside & ~far & (offset > 0),
        ahead & beside & ~far & (offset < 0) & lively,
        approaching & (offset < 0),
        approaching & (offset > 0),
    )
    slots = np.zeros((len(STRIPS), SLOT_VALUES))
    for slot, middle, inside in zip(slots, STRIPS, members):
        if inside.any():
            n = np.where(inside, gap, np.inf).argmin()
            nearness = 1 - np.tanh(gap[n] / NEAR), 1 - np.tanh(max(gap[n], 0) / 4)
            motion = (offset[n] - middle) / ASIDE, forward[n] / PACE, leftward[n] / PACE
            slot[:] = 1, *nearness, *motion, long[n] / EXTENT, wide[n] / EXTENT
    return slots


def shapes_of(views: Array, road: Goal, along: Array) -> Array:
    """(..., strips) RECTANGLE records in `road`'s frame, of (..., VIEW_VALUES) seen from (...) metres along it."""
    slots = views[..., OWN_VALUES:].reshape(*views.shape[:-1], len(STRIPS), SLOT_VALUES)
    chance = slots[..., 0].clip(0, 1)
    # A prediction is a mean, over the object's being there and not.
    _, near, _, aside, _, _, long, wide = np.moveaxis(slots, -1, 0) / slots[..., 0].clip(0.2)
    size = (np.stack([long, wide], axis=-1) * EXTENT).clip(0.5, 12)
    middle = along[..., None] + NEAR * np.arctanh((1 - near).clip(-0.99, 0.99)) + EGO_FRONT + size[..., 0] / 2
    centre = road.place(middle, STRIPS + ASIDE * aside) + np.minimum(middle, 0)[..., None] * (1, 0)
    return rectangles(centre, np.interp(middle, AHEAD, road.yaw), size, value=chance)
