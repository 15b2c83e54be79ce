"""Pedestrians stroll along pavements, and use crosswalks when the traffic is stopped or far away."""

import math

from drivewm.core.driving import TICK
from drivewm.core.geometry import Array
from drivewm.core.kernels import kernel
from drivewm.sim.maps.network import NONE, lane_pose
from drivewm.sim.traffic.actors import DRIVER, EGO, Actor, chance, distance_to, face
from drivewm.sim.traffic.lights import RED

STRIDE = 1.0  # how far ahead on the pavement a walker aims
KERB_HEIGHT = 0.15
GIVE_UP_S, TURN_BACK_S = 25.0, 3.0


@kernel(inline=True)
def goal_of(actor: Actor, lanes: Array, points: Array) -> tuple[float, float, float]:
    x, y, z, yaw = lane_pose(lanes, points, actor.plan[0], actor.s)
    return x - actor.offset * math.sin(yaw), y + actor.offset * math.cos(yaw), z + KERB_HEIGHT


@kernel(inline=True)
def _aim_further(actor: Actor, lanes: Array, crosswalks: Array) -> None:
    lane, before = lanes[actor.plan[0]], actor.s
    actor.s += actor.direction * STRIDE
    for number in range(len(crosswalks)):
        for end in range(2):
            foot = crosswalks[number].pavement_s[end]
            passing = (
                crosswalks[number].pavement[end] == actor.plan[0]
                and 0 < (foot - before) * actor.direction <= STRIDE
            )
            if passing and chance(actor) < 0.5:
                actor.crosswalk, actor.crossing_to, actor.s = number, 1 - end, foot
                return
    if actor.s > lane.length and lane.successor_count:
        actor.plan[0], actor.s = lane.successors[0], -1e-3
    elif actor.s < -STRIDE / 2 and lane.predecessor != NONE:
        actor.plan[0], actor.s = lane.predecessor, lanes[lane.predecessor].length + 1e-3
    elif actor.s > lane.length or actor.s < -STRIDE / 2:
        actor.s, actor.direction = before, -actor.direction


@kernel(inline=True)
def _aim_at_end(actor: Actor, crosswalks: Array, end: int) -> None:
    crosswalk = crosswalks[actor.crosswalk]
    actor.crossing, actor.crossing_to, actor.standing = True, end, 0.0
    actor.plan[0], actor.s = crosswalk.pavement[end], crosswalk.pavement_s[end]


@kernel(inline=True)
def _safe_to_cross(actors: Array, crosswalk: Actor, colours: Array) -> bool:
    if crosswalk.light != NONE and colours[crosswalk.light] != RED:
        return False
    ends = crosswalk.ends
    x, y = (ends[0, 0] + ends[1, 0]) / 2, (ends[0, 1] + ends[1, 1]) / 2
    for number in range(len(actors)):
        other = actors[number]
        if (
            EGO <= other.role <= DRIVER
            and other.speed > 1
            and distance_to(other, x, y, 0.0) < 10 + 3 * other.speed
        ):
            return False
    return True


@kernel(inline=True)
def _blocked(actors: Array, positions: Array, x: float, y: float) -> bool:
    for number in range(len(actors)):
        if abs(positions[0, number] - x) < 6 and abs(positions[1, number] - y) < 6:
            other = actors[number]
            if EGO <= other.role <= DRIVER and distance_to(other, x, y, min(other.speed, 2.0)) < 0.6:
                return True
    return False


@kernel()
def walk(
    actors: Array, positions: Array, number: int, lanes: Array, points: Array, crosswalks: Array, colours: Array
) -> None:
    actor = actors[number]
    x, y, z = goal_of(actor, lanes, points)
    distance, actor.speed = math.hypot(x - actor.x, y - actor.y), 0.0
    if distance < STRIDE / 2:
        if actor.crosswalk != NONE and not actor.crossing and actor.standing < GIVE_UP_S:
            if _safe_to_cross(actors, crosswalks[actor.crosswalk], colours):
                _aim_at_end(actor, crosswalks, actor.crossing_to)
            return
        actor.crosswalk, actor.crossing = NONE, False
        _aim_further(actor, lanes, crosswalks)
        x, y, z = goal_of(actor, lanes, points)
        distance = math.hypot(x - actor.x, y - actor.y)
    face(actor, math.atan2(y - actor.y, x - actor.x))
    near_ego = abs(positions[0, 0] - actor.x) < 8 and abs(positions[1, 0] - actor.y) < 8
    if (actor.crossing or near_ego) and _blocked(
        actors, positions, actor.x + 0.7 * actor.cos, actor.y + 0.7 * actor.sin
    ):
        if actor.crossing and actor.standing > TURN_BACK_S:
            _aim_at_end(actor, crosswalks, 1 - actor.crossing_to)
        return
    actor.speed = actor.cruise
    actor.x += actor.speed * TICK * actor.cos
    actor.y += actor.speed * TICK * actor.sin
    actor.z += 0.2 * (z - KERB_HEIGHT * (actor.crossing and distance > 2) - actor.z)
