"""One tick of all traffic."""

import math

import numpy as np

from drivewm.core.driving import TICK
from drivewm.core.geometry import Array
from drivewm.core.kernels import kernel
from drivewm.sim.maps.network import DRIVING, NONE
from drivewm.sim.traffic.actors import (
    ABSENT,
    CYCLIST,
    DRIVER,
    EGO,
    FIXED,
    GLIDER,
    RESPAWNING,
    WALKER,
    Actor,
    chance,
)
from drivewm.sim.traffic.drivers import PATH_POINTS, choose_speed, consider_lane_change, find_leader, trace_path
from drivewm.sim.traffic.plans import advance, enter_lane, place_on_lane
from drivewm.sim.traffic.right_of_way import negotiate, survey
from drivewm.sim.traffic.walkers import walk

OUT_OF_SIGHT = 100.0
SPAWN_GAP = 14.0
STUCK_S = 150.0  # longer than two cycles of the slowest lights
BEHIND_OBSTACLE_S, HEAD_ON_S = 3.0, 20.0
CYCLIST_OFFSET = -0.6
FAR_AWAY = 1e12


@kernel()
def try_spawn(actors: Array, number: int, lanes: Array, points: Array, from_ego: float) -> bool:
    """Put a vehicle on a random point of the town, if that is a free stretch of an ordinary lane."""
    actor = actors[number]
    point = points[int(chance(actor) * len(points))]
    lane = lanes[point.lane]
    if lane.kind != DRIVING or lane.no_waiting or point.width < 2.5 or not 4 < point.s < lane.length - 6:
        return False
    if actor.kind == CYCLIST and lane.right != NONE:
        return False
    for index in range(len(actors)):
        other = actors[index]
        along = (other.x - point.x) * point.cos + (other.y - point.y) * point.sin
        across = (other.y - point.y) * point.cos - (other.x - point.x) * point.sin
        if other.role == EGO and math.hypot(along, across) < from_ego:
            return False
        if other.role >= EGO and abs(along) < SPAWN_GAP + 2 * other.speed and abs(across) < 2.5 + 0.3 * abs(along):
            return False
    actor.role, actor.speed, actor.standing = DRIVER, 0.0, 0.0
    actor.identity += 1 << 16  # to anyone who tracks it, it is a new vehicle
    actor.offset = actor.offset_goal = CYCLIST_OFFSET * (actor.kind == CYCLIST)
    enter_lane(actor, lanes, point.lane, point.s)
    place_on_lane(actor, lanes, points)
    return True


@kernel(inline=True)
def _trapped(actor: Actor, leader: Actor) -> bool:
    """Drivers neither reverse nor pass on the wrong side, so these would wait for ever."""
    if leader.role == EGO:
        return actor.standing > HEAD_ON_S and actor.cos * leader.cos + actor.sin * leader.sin < -0.5
    return actor.standing > BEHIND_OBSTACLE_S and (leader.role == FIXED or leader.cruise == 0)


@kernel()
def step_traffic(
    actors: Array, lanes: Array, points: Array, conflicts: Array, crosswalks: Array, colours: Array, usage: Array
) -> int:
    """Everyone decides on the same present, then everyone moves. Returns how many were given up as stuck."""
    path, positions = np.empty((PATH_POINTS, 5)), np.full((2, len(actors)), FAR_AWAY)
    for number in range(len(actors)):
        if actors[number].role >= EGO:
            positions[0, number], positions[1, number] = actors[number].x, actors[number].y
    survey(actors, lanes, colours, usage)

    for number in range(len(actors)):
        actor = actors[number]
        if not EGO <= actor.role <= DRIVER:
            continue
        count, free_speed = trace_path(actor, lanes, points, path)
        leader, gap, leader_speed = find_leader(actors, positions, number, path, count)
        queueing = leader != NONE and actors[leader].stop_line < actor.stop_line - gap + 1
        negotiate(actor, gap if queueing else math.inf, lanes, conflicts, colours, usage)
        if actor.role == DRIVER:
            setback = lanes[actor.plan[actor.cleared]].setback if actor.cleared < actor.planned else 0.0
            actor.next_speed = choose_speed(actor, free_speed, gap, leader_speed, setback)
            held_up = gap < 25 and leader_speed < 0.6 * min(free_speed, actor.cruise)
            consider_lane_change(actors, number, held_up, lanes, points)
            if leader != NONE and _trapped(actor, actors[leader]):
                actor.role = ABSENT if actor.scripted else RESPAWNING

    stuck = 0
    for number in range(len(actors)):
        actor = actors[number]
        if actor.role == DRIVER:
            actor.acceleration, actor.speed = (actor.next_speed - actor.speed) / TICK, actor.next_speed
            gave_up = actor.standing > STUCK_S and not actor.scripted
            stuck += gave_up
            if gave_up or (actor.speed > 0 and not advance(actor, lanes, points, actor.speed * TICK)):
                actor.role = ABSENT if actor.scripted else RESPAWNING
        elif actor.role == WALKER:
            walk(actors, positions, number, lanes, points, crosswalks, colours)
        elif actor.role == GLIDER:
            actor.x += actor.speed * TICK * actor.cos
            actor.y += actor.speed * TICK * actor.sin
        elif actor.role == RESPAWNING:
            try_spawn(actors, number, lanes, points, OUT_OF_SIGHT)
        actor.standing = 0.0 if actor.speed > 0.05 else actor.standing + TICK
    return stuck
