"""One loaded map with its actors. Nothing drives by itself here: the client moves everything."""

import math
from collections import defaultdict
from itertools import count
from typing import Any

import numpy as np

from carla_bridge.geodesy import Origin
from carla_bridge.server.blueprints import BLUEPRINTS
from carla_bridge.server.bodies import NO_LIGHT, Actor, Body
from carla_bridge.server.lights import Lights
from carla_bridge.server.sensors import SENSORS
from carla_bridge.server.versions import Version
from drivewm.core.errors import InputError
from drivewm.core.geometry import Array, pose
from drivewm.core.weather import Weather
from drivewm.sim.contacts import find_contacts
from drivewm.sim.maps.network import DRIVING, NONE, xyz
from drivewm.sim.maps.town import Town
from drivewm.sim.sensors.camera import View
from drivewm.sim.sensors.instances import PAINTS
from drivewm.sim.sensors.scenery import scenery_of
from drivewm.sim.traffic.actors import ABSENT, ACTOR, DRIVER, FIXED

MOST_ACTORS = 4096
SPAWN_SPACING, DROP = 30.0, 0.3
BRAKE_LAMP = 1 << 3
ON_BOARD = 3.0  # a sensor this near its vehicle's origin does not see the vehicle


class Stage:
    def __init__(self, town: Town, first_number: int, version: Version) -> None:
        self.town, self.scenery = town, scenery_of(town)
        origin = Origin.of_map(town.opendrive)
        self.gnss_fix = origin.transverse_fix if version.flips_latitude else origin.mercator_fix
        self.weather, self.lights = Weather(), Lights(town, first_number)
        self.numbers = count(first_number + len(self.lights.all))
        self.spectator = Actor(next(self.numbers), [0, "spectator", []], pose(z=50))
        self.actors: dict[int, Actor] = {actor.number: actor for actor in (*self.lights.all, self.spectator)}
        self.contacts: dict[int, list[Actor | None]] = {}  # None is the scenery
        self._records = np.zeros(MOST_ACTORS + 1, ACTOR)  # contacts skip the first
        self._bodies: dict[int, Body] = {}  # by place among the records
        self._used = 1

    def spawn_points(self) -> list[Array]:
        lanes, points = self.town.network.lanes, self.town.network.points[self.town.point_numbers(DRIVING)]
        fresh = np.diff((points["s"] + SPAWN_SPACING / 2) // SPAWN_SPACING, prepend=0) > 0
        chosen = points[fresh & (lanes["junction"][points["lane"]] == NONE) & (points["width"] > 2.5)]
        return [pose(x, y, z + DROP, yaw=yaw) for (x, y, z), yaw in zip(xyz(chosen), chosen["yaw"])]

    def spawn(self, description: list[Any], placed: Array, parent: Actor | None) -> Actor:
        _, name, attributes = description
        blueprint = BLUEPRINTS.get(name)
        if not blueprint or (blueprint.kind is None and name not in SENSORS):
            raise InputError(f"{name} cannot be spawned")
        if len(self.actors) >= MOST_ACTORS:
            raise InputError(f"there may be {MOST_ACTORS} actors at most")
        given = {key: text for key, _, text in attributes}
        settings = {key: type(usual)(given.get(key, usual)) for key, usual in blueprint.attributes.items()}
        actor: Actor
        if blueprint.kind is None:
            actor = sensor = SENSORS[name](next(self.numbers), description, placed, parent)
            sensor.set_up(settings)
        elif parent:
            raise InputError(f"{name}: only sensors can be attached")
        else:
            actor = self._embody(description, placed, blueprint.kind, blueprint.size, settings["color"])
        self.actors[actor.number] = actor
        return actor

    def _embody(
        self, description: list[Any], placed: Array, kind: int, size: tuple[float, ...], colour: str
    ) -> Body:
        place = next(place for place in count(1) if place not in self._bodies)
        record = self._records[place]
        record["kind"], record["speed"] = kind, 0.0
        record["half_length"], record["half_width"], record["height"] = size[0] / 2, size[1] / 2, size[2]
        record["paint"] = np.square(255 * PAINTS - np.array(colour.split(","), float)).sum(1).argmin()
        body = Body(next(self.numbers), description, placed, record)
        if body.physical and len(self._touching(body, record["x"], record["y"], record["yaw"])[0]):
            raise InputError("Spawn failed because of collision at spawn position")
        record["role"], self._bodies[place], self._used = FIXED, body, max(self._used, place + 1)
        return body

    def destroy(self, actor: Actor) -> None:
        del self.actors[actor.number]
        for place in [place for place, body in self._bodies.items() if body is actor]:
            self._bodies.pop(place).record["role"] = ABSENT

    def _touching(
        self, body: Body, x: float, y: float, yaw: float, backwards: bool = False
    ) -> tuple[Array, float]:
        record, way = body.record, -1.0 if backwards else 1.0
        before = (
            record["x"],
            record["y"],
            record["cos"],
            record["sin"],
            record["half_length"],
            record["half_width"],
        )
        after = (x, y, way * math.cos(yaw), way * math.sin(yaw), *before[4:])
        role, record["role"] = record["role"], ABSENT
        found = find_contacts(self._records[: self._used], self.scenery.solids, before, after, record["z"])
        record["role"] = role
        return found

    def step(self, seconds: float) -> None:
        for group in self.lights.groups:
            group.step(seconds)
        self.contacts = defaultdict(list)
        for body in sorted(self._bodies.values(), key=lambda body: body.physical):
            if body.physical:
                self._move(body, seconds)
            body.note_motion(seconds)

    def _move(self, body: Body, seconds: float) -> None:
        x, y, yaw, speed = body.wanted_move(seconds)
        touched, top_speed = self._touching(body, x, y, yaw, speed < 0)
        for other in map(self._bodies.get, touched.tolist()):
            self.contacts[body.number].append(other)
            if other and not other.physical:
                self.contacts[other.number].append(body)
        body.speed = math.copysign(min(abs(speed), top_speed), speed)
        if abs(speed) > top_speed:
            x, y, yaw = (float(body.record[name]) for name in ("x", "y", "yaw"))

        # Of the lanes nearby, the one at the body's own height: roads cross on bridges.
        distances, numbers = self.town.nearest_driving_points(np.array([x, y]), 8)
        points = self.town.network.points
        number = numbers[(distances + abs(points["z"][numbers] - body.record["z"]).clip(1)).argmin()]
        point, lane = points[number], self.town.network.lanes[points["lane"][number]]
        before, after = points[
            [max(number - 1, lane["first"]), min(number + 1, lane["first"] + lane["count"] - 1)]
        ]
        slope = (after["z"] - before["z"]) / max(after["s"] - before["s"], 0.1)
        ahead = (x - point["x"]) * point["cos"] + (y - point["y"]) * point["sin"]
        body.stand(x, y, yaw, point["z"] + slope * ahead, slope * math.cos(yaw - point["yaw"]))
        if body.drives:
            light, body.speed_limit = self.lights.holding(body.placed), 3.6 * point["speed_limit"]
            body.light = (light.colour, True, light.number) if light else NO_LIGHT

    def view(self, sensor: Actor) -> View:
        """Valid until the next."""
        records = self._records[: self._used].copy()
        for place, body in self._bodies.items():
            if body is sensor.parent and np.linalg.norm(sensor.placed[:3, 3]) < ON_BOARD:
                records["role"][place] = ABSENT
            elif body.lamps:  # the renderer lights a driver's lamps, and its brake lamps when it stands
                records["role"][place], records["speed"][place] = DRIVER, not body.lamps & BRAKE_LAMP
        return View(
            self.scenery, *self.scenery.arrange(records, self.lights.colours), (sensor.parent or sensor).pose
        )
