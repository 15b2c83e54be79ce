"""The ego's collisions, from CARLA's sensor."""

from contextlib import suppress
from queue import Empty, SimpleQueue

import numpy as np

from drivewm.core.driving import TICK, Contact
from drivewm.sim.contacts import find_contacts
from drivewm.sim.vehicle import FULL_BRAKE, Vehicle
from drivewm.sim.world import World

EVENT_WAIT_S = 0.2
JOLT = 1.5 * FULL_BRAKE * TICK  # m/s lost in a tick
STRANGERS, SCENERY = -(1 << 30), -(1 << 40)  # their identities count down from here
KINDS = {"static": "static", "traffic": "static", "vehicle": "vehicle", "walker": "pedestrian"}
NO_SOLIDS = np.zeros((0, 7))


def kind_of(type_id: str) -> str | None:
    """What a collision with this counts as. Of the scenery, the Leaderboard excuses only pavements."""
    if "sidewalk" in type_id:
        return None
    return KINDS.get(type_id.partition(".")[0])


def collisions(
    events: SimpleQueue, frame: int, world: World, ego: Vehicle, numbers: dict[int, int]
) -> tuple[list[int], list[Contact]]:
    """Which of our actors the ego has hit, given their `numbers` by CARLA's id, and whatever else it has.

    The sensor is silent when there is nothing to tell, so it is waited for only when an event is likely.
    A late one would find the car standing, and the rules do not blame a standing car.
    """
    found = [events.get() for _ in range(events.qsize())]
    overlapping = len(find_contacts(world.actors, NO_SOLIDS, ego.outline, ego.outline, world.z)[0])
    if overlapping or world.ego.speed - ego.speed > JOLT:
        with suppress(Empty):
            while not found or found[-1].frame < frame:
                found.append(events.get(timeout=EVENT_WAIT_S))
    others = dict.fromkeys((event.other_actor.id, event.other_actor.type_id) for event in found)
    strangers = [
        # All scenery has the id 0, so the Leaderboard tells its pieces apart only by where they were hit.
        Contact(kind, STRANGERS - actor_id if actor_id else SCENERY - frame)
        for actor_id, name in others
        if actor_id not in numbers and (kind := kind_of(name))
    ]
    return [numbers[actor_id] for actor_id, _ in others if actor_id in numbers], strangers
