"""How a driver looks ahead, picks a speed and changes lane."""

import math

from drivewm.core.driving import TICK
from drivewm.core.geometry import Array
from drivewm.core.kernels import kernel
from drivewm.sim.maps.network import NONE, lane_pose, point_index
from drivewm.sim.traffic.actors import CYCLIST, DRIVER, EGO, GLIDER, WALKER, Actor, chance, distance_to
from drivewm.sim.traffic.plans import drift, enter_lane

PATH_POINTS = 80  # a metre apart
ACCELERATION, BRAKING, EMERGENCY_BRAKING = 2.2, 3.0, 8.0
HEADWAY_S = 1.0
STANDING_GAP, LINE_GAP, SIDE_GAP = 2.0, 0.8, 0.25
CROSSING_FORESIGHT_S = 2.5
LANE_CHANGE_ROOM = 35.0


@kernel(inline=True)
def safe_speed(gap: float, leader_speed: float, reaction_s: float) -> float:
    """The speed from which gentle braking, after a delay, avoids a leader who brakes likewise (Krauss)."""
    delay = BRAKING * reaction_s
    speed = math.sqrt(max(delay**2 + leader_speed**2 + 2 * BRAKING * gap, 0.0)) - delay
    return speed if speed > 0.2 else 0.0


@kernel()
def trace_path(actor: Actor, lanes: Array, points: Array, path: Array) -> tuple[int, float]:
    """Fill `path` with x, y, z, cos and sin ahead. Returns their number, and the speed that the bends allow."""
    wanted = min(int(actor.half_length + 6 + actor.speed * (HEADWAY_S + actor.speed / (2 * BRAKING))), PATH_POINTS)
    place, s, offset, squared = 0, actor.s, actor.offset, math.inf
    for step in range(wanted):
        while s > lanes[actor.plan[place]].length:
            s -= lanes[actor.plan[place]].length
            place += 1
            if place == actor.planned:
                return step, math.sqrt(squared)
        point = points[point_index(lanes, actor.plan[place], s)]
        rest = s - point.s
        path[step, 0] = point.x + rest * point.cos - offset * point.sin
        path[step, 1] = point.y + rest * point.sin + offset * point.cos
        path[step, 2], path[step, 3], path[step, 4] = point.z, point.cos, point.sin
        squared = min(squared, min(point.curve_speed, point.speed_limit * actor.eagerness) ** 2 + BRAKING * step)
        s += 1.0
        if offset != actor.offset_goal:
            offset += drift(offset, actor.offset_goal)
    return wanted, math.sqrt(squared)


@kernel()
def find_leader(actors: Array, positions: Array, number: int, path: Array, count: int) -> tuple[int, float, float]:
    """The first actor on the path, the gap to it, and its speed along the path."""
    actor = actors[number]
    leader, gap, speed = NONE, math.inf, 0.0
    if count == 0:
        return leader, gap, speed
    reach, first = actor.half_width + SIDE_GAP, int(max(actor.half_length - 1, 1))
    middle_x, middle_y, radius = path[count // 2, 0], path[count // 2, 1], (count / 2 + 7) ** 2
    for index in range(len(actors)):
        if (positions[0, index] - middle_x) ** 2 + (
            positions[1, index] - middle_y
        ) ** 2 > radius or index == number:
            continue
        other = actors[index]
        behind = (other.x - actor.x) * actor.cos + (other.y - actor.y) * actor.sin < 0
        if behind or (actor.heedless and other.role == EGO):
            continue
        crossing = other.role == GLIDER or (other.role == WALKER and other.crossing)
        stretch = other.speed * CROSSING_FORESIGHT_S * crossing
        step = first
        while step < count:
            distance = distance_to(other, path[step, 0], path[step, 1], stretch)
            if distance < reach:
                if step + distance - actor.half_length < gap and abs(other.z - path[step, 2]) < 2.5:
                    leader, gap = index, step + distance - actor.half_length
                    speed = max(other.speed * (other.cos * path[step, 3] + other.sin * path[step, 4]), 0.0)
                break
            step += max(int(distance - reach), 1)  # nothing nearer can touch it
    return leader, gap, speed


@kernel(inline=True)
def choose_speed(actor: Actor, free_speed: float, gap: float, leader_speed: float, setback: float) -> float:
    if actor.braking:
        return max(actor.speed - actor.braking * TICK, 0.0)
    wanted = min(free_speed, safe_speed(gap - STANDING_GAP, leader_speed, HEADWAY_S))
    wanted = min(wanted, safe_speed(actor.stop_line - setback - LINE_GAP, 0.0, 0.2))
    wanted = min(wanted, max(actor.cruise, actor.speed - BRAKING * TICK))
    return min(max(wanted, actor.speed - EMERGENCY_BRAKING * TICK), actor.speed + ACCELERATION * TICK)


@kernel()
def consider_lane_change(actors: Array, number: int, held_up: bool, lanes: Array, points: Array) -> None:
    """Move over to pass, before a lane ends, or now and then for no reason, if the gap is wide enough."""
    actor = actors[number]
    lane = lanes[actor.plan[0]]
    if actor.scripted or actor.kind == CYCLIST or actor.offset != actor.offset_goal or actor.speed < 2:
        return
    ending = lane.successor_count == 0
    if lane.length - actor.s < LANE_CHANGE_ROOM or chance(actor) > TICK * (1.0 if held_up or ending else 0.02):
        return
    target = lane.left if lane.right == NONE or (lane.left != NONE and chance(actor) < 0.5) else lane.right
    if target == NONE or lanes[target].successor_count == 0 or lanes[target].gated:
        return
    s = actor.s * lanes[target].length / lane.length
    if points[point_index(lanes, target, s)].width < 2.5:
        return
    x, y, _, _ = lane_pose(lanes, points, target, s)
    for index in range(len(actors)):
        other = actors[index]
        if index != number and other.role >= EGO:
            along = (other.x - x) * actor.cos + (other.y - y) * actor.sin
            across = (other.y - y) * actor.cos - (other.x - x) * actor.sin
            closing = other.speed - actor.speed
            inside = -10 - other.speed - 2 * max(closing, 0) < along < 10 + 3 * max(-closing, 0)
            same_lane = (
                other.role == DRIVER and other.plan[0] == actor.plan[0] and other.offset == other.offset_goal
            )
            if inside and not same_lane and abs(across) < 2.6 + 0.1 * abs(along):
                return
    actor.offset = (actor.y - y) * actor.cos - (actor.x - x) * actor.sin
    enter_lane(actor, lanes, target, s)
