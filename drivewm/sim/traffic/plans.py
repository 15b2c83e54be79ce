"""A driver's plan of lanes: choosing it, and moving along it."""

import math

from drivewm.core.geometry import Array
from drivewm.core.kernels import kernel
from drivewm.sim.maps.network import lane_pose
from drivewm.sim.traffic.actors import DRIVER, PLAN_LANES, Actor, chance, face

PLAN_AHEAD = 130.0
DRIFT = 0.25  # the most sideways movement for each metre driven
SETTLE = 5.0  # metres over which the last of an offset fades


@kernel()
def extend_plan(actor: Actor, lanes: Array) -> None:
    """Add random turns until the plan reaches `PLAN_AHEAD` past the present lane, and out of any junction."""
    length = 0.0
    for place in range(1, actor.planned):
        length += lanes[actor.plan[place]].length
    while actor.planned < PLAN_LANES:
        last = lanes[actor.plan[actor.planned - 1]]
        if last.successor_count == 0 or (length > PLAN_AHEAD and not last.no_waiting):
            break
        choice = int(chance(actor) * last.successor_count)
        for place in range(actor.planned):
            if actor.plan[place] == last.successors[choice]:  # once round a roundabout is enough
                choice = (choice + 1) % last.successor_count
        actor.plan[actor.planned] = last.successors[choice]
        length += lanes[actor.plan[actor.planned]].length
        actor.planned += 1


@kernel()
def enter_lane(actor: Actor, lanes: Array, lane: int, s: float) -> None:
    actor.plan[0], actor.planned, actor.cleared, actor.s = lane, 1, 0, s
    actor.stop_line, actor.waiting, actor.halted = math.inf, 0.0, False
    extend_plan(actor, lanes)


@kernel(inline=True)
def drift(offset: float, goal: float) -> float:
    """Sideways movement for each metre driven."""
    return min(max((goal - offset) / SETTLE, -DRIFT), DRIFT)


@kernel(inline=True)
def place_on_lane(actor: Actor, lanes: Array, points: Array) -> None:
    x, y, z, yaw = lane_pose(lanes, points, actor.plan[0], actor.s)
    face(actor, yaw)
    actor.x, actor.y, actor.z = x - actor.offset * actor.sin, y + actor.offset * actor.cos, z
    actor.pitch = z - lane_pose(lanes, points, actor.plan[0], actor.s + 1)[2]
    if actor.offset != actor.offset_goal:
        face(actor, yaw + drift(actor.offset, actor.offset_goal))


@kernel()
def advance(actor: Actor, lanes: Array, points: Array, distance: float) -> bool:
    """Move along the plan. False when the road has run out."""
    actor.s += distance
    actor.offset += distance * drift(actor.offset, actor.offset_goal)
    if abs(actor.offset - actor.offset_goal) < 0.01:
        actor.offset = actor.offset_goal
    while actor.s > lanes[actor.plan[0]].length:
        if actor.planned == 1:
            return False
        actor.s -= lanes[actor.plan[0]].length
        actor.planned -= 1
        actor.cleared = max(actor.cleared - 1, 0)
        for place in range(actor.planned):
            actor.plan[place] = actor.plan[place + 1]
        extend_plan(actor, lanes)
    place_on_lane(actor, lanes, points)
    return True


@kernel()
def divert(actors: Array, lanes: Array, closed: Array) -> None:
    """Ordinary drivers who plan to use a closed lane choose again, from the first junction that they still can."""
    for number in range(len(actors)):
        actor = actors[number]
        if actor.role == DRIVER and not actor.scripted and actor.cleared > 0:
            for place in range(actor.cleared, actor.planned):
                if actor.plan[place] in closed:
                    actor.planned = actor.cleared
                    extend_plan(actor, lanes)
                    break
