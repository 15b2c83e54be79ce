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
STRANGERS = -(1 << 30)  # their identities count down from here
NO_SOLIDS = np.zeros((0, 7))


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
    others = {event.other_actor.id: event.other_actor.type_id for event in found}
    kinds = {"vehicle": "vehicle", "walker": "pedestrian"}
    strangers = [
        Contact(kinds.get(name.partition(".")[0], "static"), STRANGERS - actor_id)
        for actor_id, name in others.items()
        if actor_id not in numbers and "sidewalk" not in name and "road" not in name  # as the Leaderboard has it
    ]
    return [numbers[actor_id] for actor_id in others if actor_id in numbers], strangers
