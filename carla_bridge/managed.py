"""Background vehicles that CARLA's Traffic Manager drives. Our world only watches them."""

import math

import carla
import numpy as np
from carla import command

from carla_bridge.actors import pose_from, transform
from carla_bridge.axes import upright
from carla_bridge.puppets import Puppets
from drivewm.core.geometry import yaw_of
from drivewm.sim.traffic.actors import ABSENT, DRIVER, GLIDER
from drivewm.sim.world import World

DROP = 0.3


class ManagedTraffic:
    def __init__(self, client: carla.Client, port: int, seed: int, world: World, puppets: Puppets) -> None:
        self._actors, self._manager = world.actors, client.get_trafficmanager(port)
        self._manager.set_synchronous_mode(True)
        self._manager.set_random_device_seed(seed % 2**32)
        numbers, spawns = np.flatnonzero((self._actors["role"] == DRIVER) & ~self._actors["scripted"]).tolist(), []
        for record in self._actors[numbers]:
            where = transform(*upright(record["x"], record["y"], record["z"] + DROP, 0, record["yaw"]))
            spawn = command.SpawnActor(puppets.blueprint(record), where)
            spawns.append(spawn.then(command.SetAutopilot(command.FutureActor, True, port)))
        self.numbers: dict[int, int] = {}  # ours, by CARLA's id
        for number, reply in zip(numbers, client.apply_batch_sync(spawns)):
            self._actors["role"][number] = ABSENT if reply.error else GLIDER
            if not reply.error:
                self.numbers[reply.actor_id] = number
                puppets.fit(self._actors[number], reply.actor_id)
        puppets.exempt |= set(numbers)

    def watch(self, snapshot: carla.WorldSnapshot) -> None:
        for actor_id, number in self.numbers.items():
            record, seen = self._actors[number], snapshot.find(actor_id)
            record["role"] = GLIDER if seen else ABSENT
            if seen:
                pose = pose_from(seen.get_transform())
                (record["x"], record["y"], record["z"]), yaw = pose[:3, 3], float(yaw_of(pose))
                record["yaw"], record["cos"], record["sin"] = yaw, math.cos(yaw), math.sin(yaw)
                record["speed"] = seen.get_velocity().length()

    def close(self) -> None:
        self._manager.set_synchronous_mode(False)
