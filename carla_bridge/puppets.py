"""Showing our traffic and lights in CARLA. Its actors have no physics, and go where our model puts them."""

from typing import Any, NamedTuple

import carla
import numpy as np
from carla import command

from carla_bridge.actors import LOOKS, blueprint_for, transform
from carla_bridge.axes import upright
from carla_bridge.server.blueprints import COLOURS
from drivewm.core.errors import SimulatorLost
from drivewm.sim.traffic.actors import BARRIER, DRIVER, SIZES
from drivewm.sim.traffic.lights import AMBER, GREEN, RED
from drivewm.sim.world import World

SHOWN_WITHIN, KEPT_WITHIN = 110.0, 125.0  # metres from the ego
ALOFT = 100.0  # where they are spawned, since CARLA refuses a place that touches anything
SMALLEST_HALF, LARGEST_HALF = 0.05, 10.0  # metres, of any side of a road user
COLOUR_STATES = {
    RED: carla.TrafficLightState.Red,
    AMBER: carla.TrafficLightState.Yellow,
    GREEN: carla.TrafficLightState.Green,
}
LAMPS_ON = carla.VehicleLightState.Position | carla.VehicleLightState.LowBeam


class Shape(NamedTuple):
    half_length: float
    half_width: float
    height: float
    lift: float  # of the origin above the ground
    turn: float  # a barrier's model may be long where ours is wide


def shape_of(kind: int, box: carla.BoundingBox) -> Shape:
    """Our usual size stands in for an absurd one. Bicycles have reported no width, and 500 m of height."""
    turned = kind == BARRIER and box.extent.x > box.extent.y
    halves = np.array([box.extent.x, box.extent.y, box.extent.z])[[1, 0, 2] if turned else [0, 1, 2]]
    sound = (halves > SMALLEST_HALF) & (halves < LARGEST_HALF)
    half_length, half_width, half_height = np.where(sound, halves, SIZES[kind] / 2).tolist()
    lift = half_height - box.location.z if sound[2] else 0.0
    return Shape(half_length, half_width, 2 * half_height, lift, turned * np.pi / 2)


class Puppet:
    def __init__(self, actor_id: int, identity: int, shape: Shape, has_lamps: bool) -> None:
        self.actor_id, self.identity, self.shape, self.has_lamps = actor_id, identity, shape, has_lamps
        self.shown: tuple[float, ...] = ()
        self.lamps = 0


class Puppets:
    def __init__(self, client: carla.Client, server: carla.World, world: World) -> None:
        self._client, self._server, self._world = client, server, world
        library = server.get_blueprint_library()
        self._blueprints = {kind: blueprint_for(library, patterns) for kind, patterns in LOOKS.items()}
        self._shapes: dict[int, Shape] = {}
        self.puppets: dict[int, Puppet] = {}  # by number in our world
        self.exempt: set[int] = set()  # numbers that somebody else shows

        lights = {
            light.get_opendrive_id(): light for light in server.get_actors().filter("traffic.traffic_light*")
        }
        self._lights = [lights.get(signal.decode()) for signal in world.town.network.lights["signal"]]
        self._colours = np.full(len(self._lights), -1)

    def blueprint(self, record: np.void) -> carla.ActorBlueprint:
        blueprint = self._blueprints[int(record["kind"])]
        if blueprint.has_attribute("color"):
            blueprint.set_attribute("color", COLOURS[record["paint"] % len(COLOURS)])
        return blueprint

    def commands(self) -> list[Any]:
        """Spawns and sets lights at once, and returns the rest for the tick's batch."""
        world, actors, puppets = self._world, self._world.actors, self.puppets
        for number in np.flatnonzero(world.population.colours != self._colours).tolist():
            if light := self._lights[number]:
                light.set_state(COLOUR_STATES[int(world.population.colours[number])])
        self._colours = world.population.colours.copy()

        kept, identities = set(world.within(KEPT_WITHIN).tolist()), actors["identity"]
        gone = [n for n, puppet in puppets.items() if n not in kept or identities[n] != puppet.identity]
        commands = [command.DestroyActor(puppets.pop(number).actor_id) for number in gone]
        self._spawn([n for n in world.within(SHOWN_WITHIN).tolist() if n not in puppets and n not in self.exempt])

        shown = actors[["x", "y", "z", "pitch", "yaw", "role", "acceleration", "speed"]][list(puppets)].tolist()
        for puppet, (*place, role, acceleration, speed) in zip(puppets.values(), shown):
            if tuple(place) != puppet.shown:
                x, y, z, pitch, yaw = puppet.shown = tuple(place)
                where = upright(x, y, z + puppet.shape.lift, pitch, yaw + puppet.shape.turn)
                commands.append(command.ApplyTransform(puppet.actor_id, transform(*where)))
            braking = carla.VehicleLightState.Brake * (acceleration < -0.8 or speed < 0.1)
            if (lamps := (LAMPS_ON | braking) * (role == DRIVER and puppet.has_lamps)) != puppet.lamps:
                puppet.lamps = lamps
                commands.append(command.SetVehicleLightState(puppet.actor_id, carla.VehicleLightState(lamps)))
        return commands

    def _spawn(self, numbers: list[int]) -> None:
        if not numbers:
            return
        actors, spawns = self._world.actors, []
        for rank, record in enumerate(actors[numbers]):
            aloft = transform(*upright(record["x"], record["y"], record["z"] + ALOFT + 5 * rank, 0, 0))
            spawn = command.SpawnActor(self.blueprint(record), aloft)
            spawns.append(spawn.then(command.SetSimulatePhysics(command.FutureActor, False)))
        replies = self._client.apply_batch_sync(spawns)
        for number, reply in zip(numbers, replies):
            if not reply.error:
                record = actors[number]
                shape, drives = self.fit(record, reply.actor_id), self.blueprint(record).id.startswith("vehicle.")
                self.puppets[number] = Puppet(reply.actor_id, int(record["identity"]), shape, drives)
        if refusal := next((reply.error for reply in replies if reply.error), None):
            raise SimulatorLost(f"an actor could not be spawned: {refusal}")

    def fit(self, record: np.void, actor_id: int) -> Shape:
        """Give our actor the size of CARLA's, so that labels and gaps are true to what the sensors see."""
        kind = int(record["kind"])
        if kind not in self._shapes:
            self._shapes[kind] = shape_of(kind, self._server.get_actor(actor_id).bounding_box)
        record["half_length"], record["half_width"], record["height"] = self._shapes[kind][:3]
        return self._shapes[kind]

    def numbers(self) -> dict[int, int]:
        """Ours, by CARLA's id."""
        return {puppet.actor_id: number for number, puppet in self.puppets.items()}

    def check_lights(self) -> tuple[int, int]:
        """How many of our lights the server has, and how many of those show another colour than ours."""
        found = [(light, colour) for light, colour in zip(self._lights, self._colours.tolist()) if light]
        return len(found), sum(light.get_state() != COLOUR_STATES[colour] for light, colour in found)
