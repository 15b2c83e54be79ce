"""Junctions by reservation.

A driver passes a gate only once it is cleared to, and that clearance claims its whole way through. Nobody is
cleared onto a way that conflicts with a claimed one, or that has no room beyond it, so nobody waits inside a
junction for somebody who waits for them.
"""

import math

import numpy as np

from drivewm.core.driving import TICK
from drivewm.core.geometry import Array
from drivewm.core.kernels import kernel
from drivewm.sim.maps.network import FREE, GIVE_WAY, NONE, STOP_SIGN
from drivewm.sim.traffic.actors import DRIVER, EGO, Actor
from drivewm.sim.traffic.lights import GREEN

SIGHT = 70.0
SAFE_HEADWAY_S = 5.0  # of traffic that has priority
PATIENCE_S = 10.0  # after this, others hold back
FIRM_BRAKING = 3.5

# What the drivers are doing on each lane, gathered anew every tick.
USAGE = np.dtype([("claims", "i8"), ("arrival", "f8"), ("waiting", "f8"), ("queue", "f8")], align=True)


@kernel(inline=True)
def asking_distance(speed: float) -> float:
    """How near a gate a driver asks to pass it: just before it would have to slow down."""
    return 8 + speed * (1 + speed / 5)


@kernel(inline=True)
def _light_allows(lanes: Array, colours: Array, lane: int) -> bool:
    return lanes[lane].light == NONE or colours[lanes[lane].light] == GREEN


@kernel(inline=True)
def _rank(lanes: Array, lane: int) -> int:
    return lanes[lane].turn + 3 * (GIVE_WAY <= lanes[lane].control <= STOP_SIGN)


@kernel()
def survey(actors: Array, lanes: Array, colours: Array, usage: Array) -> None:
    for lane in range(len(usage)):
        use = usage[lane]
        use.claims, use.arrival, use.waiting, use.queue = 0, math.inf, 0.0, math.inf
    for number in range(len(actors)):
        actor = actors[number]
        if not EGO <= actor.role <= DRIVER:
            continue
        for place in range(actor.cleared):
            usage[actor.plan[place]].claims += 1
        if actor.speed < 1.5 and not actor.scripted:  # a hazard may be waiting for the one who waits for it
            use = usage[actor.plan[0]]
            use.queue = min(use.queue, actor.s - actor.half_length)
        if actor.stop_line < SIGHT and _light_allows(lanes, colours, actor.plan[actor.cleared]):
            use = usage[actor.plan[actor.cleared]]
            use.waiting = max(use.waiting, actor.waiting)
            if actor.speed > 2:
                use.arrival = min(use.arrival, actor.stop_line / actor.speed)


@kernel(inline=True)
def _way_end(actor: Actor, lanes: Array, gate: int) -> int:
    """The first place in the plan after `gate` where the driver may have to wait again."""
    end = gate + 1
    while end < actor.planned and lanes[actor.plan[end - 1]].no_waiting and lanes[actor.plan[end]].no_waiting:
        if lanes[actor.plan[end]].control != FREE:
            break
        end += 1
    return end


@kernel(inline=True)
def _has_room(actor: Actor, lanes: Array, usage: Array, gate: int, others: int) -> bool:
    needed = 2 * actor.half_length + 2 + 7 * others
    for place in range(_way_end(actor, lanes, gate), actor.planned):
        if usage[actor.plan[place]].queue < needed:
            return False
        needed -= lanes[actor.plan[place]].length
        if needed < 0:
            break
    return True


@kernel(inline=True)
def _must_give_way(actor: Actor, lanes: Array, conflicts: Array, usage: Array, gate: int) -> bool:
    rank = _rank(lanes, actor.plan[gate])
    for place in range(gate, _way_end(actor, lanes, gate)):
        lane = lanes[actor.plan[place]]
        for index in range(lane.first_conflict, lane.first_conflict + lane.conflict_count):
            rival = usage[conflicts[index]]
            if rival.claims or rival.waiting > max(PATIENCE_S, actor.waiting + TICK / 2):
                return True
            if (
                rival.arrival < SAFE_HEADWAY_S
                and actor.waiting < PATIENCE_S
                and _rank(lanes, conflicts[index]) < rank
            ):
                return True
    return False


@kernel()
def negotiate(
    actor: Actor, queue_ahead: float, lanes: Array, conflicts: Array, colours: Array, usage: Array
) -> None:
    """Update `cleared` and `stop_line`. `queue_ahead` is the gap to a leader who is not cleared either."""
    start = -actor.s - actor.half_length
    for place in range(actor.planned):
        number = actor.plan[place]
        lane = lanes[number]
        distance = start + lane.gate_s
        start += lane.length
        # Once its middle is over the line, a vehicle can only go on.
        same_way = place > 0 and lanes[actor.plan[place - 1]].no_waiting and lane.control == FREE
        if lane.gated and not same_way and not actor.heedless and distance > -actor.half_length:
            if place < actor.cleared:
                can_stop = actor.speed**2 < 2 * FIRM_BRAKING * distance
                still_open = _light_allows(lanes, colours, number) and _has_room(actor, lanes, usage, place, 0)
                go = (still_open and distance < queue_ahead) or not can_stop
            else:
                actor.halted |= distance < 4 + lane.setback and actor.speed < 0.05
                go = (
                    distance < min(asking_distance(actor.speed) + lane.setback, queue_ahead)
                    and (actor.halted or lane.control != STOP_SIGN)
                    and _light_allows(lanes, colours, number)
                    and _has_room(actor, lanes, usage, place, usage[number].claims)
                )
                if go and _must_give_way(actor, lanes, conflicts, usage, place):
                    go, actor.waiting = False, actor.waiting + TICK
                elif _light_allows(lanes, colours, number):  # a red light does not cost it its turn
                    actor.waiting = 0.0
                if go:
                    actor.halted = False
                    for claimed in range(place, _way_end(actor, lanes, place)):
                        usage[actor.plan[claimed]].claims += 1
            if not go:
                actor.cleared, actor.stop_line = place, distance
                return
    actor.cleared, actor.stop_line, actor.waiting = actor.planned, math.inf, 0.0
