"""The calls that the server answers. Each public method has its name and its arguments on the wire."""

import struct
from typing import Any

import numpy as np

from carla_bridge.axes import MIRROR, pose_of, transform_of
from carla_bridge.server.blueprints import definitions
from carla_bridge.server.bodies import Actor, Body
from carla_bridge.server.lights import Light
from carla_bridge.server.sensors import Sensor
from carla_bridge.server.session import SETTINGS, WEATHER, WORLD_STREAM, Session
from carla_bridge.server.wire import Bare, failure, success
from drivewm.core.errors import InputError, reading
from drivewm.core.geometry import Array
from drivewm.sim.scoring.route_files import weather_of
from drivewm.sim.traffic.lights import AMBER, GREEN, RED

LARGEST = 1e7
LONGEST_STEP_S = 1.0
SPAWN = 0
# By their place in CARLA's list of commands.
COMMANDS = {
    1: "destroy_actor",
    2: "apply_control_to_vehicle",
    4: "apply_control_to_walker",
    6: "set_actor_transform",
    8: "set_actor_target_velocity",
    14: "set_actor_simulate_physics",
    15: "set_actor_enable_gravity",
    18: "set_vehicle_light_state",
    19: "set_actor_location",
    21: "set_traffic_light_state",
}
# They change nothing that this server shows.
IGNORED = {"draw_debug_shape", "clear_debug_shape", "clear_debug_string", "update_lights_state"}
BAD_ARGUMENTS = (TypeError, LookupError, ArithmeticError, AttributeError, struct.error)


def _numbers(values: Any, count: int) -> list[float]:
    numbers = list(map(float, values))
    if len(numbers) != count or not all(abs(number) < LARGEST for number in numbers):
        raise ValueError(f"expected {count} finite numbers under {LARGEST:g}")
    return numbers


def _pose(transform: Any) -> Array:
    return pose_of(*(_numbers(part, 3) for part in transform))


class Calls:
    def __init__(self, session: Session) -> None:
        self._session = session

    def __call__(self, name: str, arguments: list[Any]) -> Any:
        if name in IGNORED:
            return None
        if name.startswith("_") or not hasattr(self, name):
            raise InputError(f"{name[:80]} is not supported")
        with reading(name, *BAD_ARGUMENTS):
            return getattr(self, name)(*arguments)

    def _actor[A: Actor](self, number: int, kind: type[A]) -> A:
        actor = self._session.stage.actors.get(number)
        if not isinstance(actor, kind):
            raise ValueError(f"there is no {kind.__name__.lower()} {number}")
        return actor

    # The episode

    def version(self) -> str:
        return self._session.version.name

    def get_episode_info(self) -> list[Any]:
        return [self._session.episode, [self._session.streams.token(WORLD_STREAM)]]

    def get_sensor_token(self, stream: int) -> list[bytes]:
        token = self._session.streams.token(stream)
        self._session.streams.expect(stream)
        return [token]

    def get_episode_settings(self) -> list[Any]:
        return self._session.settings

    def set_episode_settings(self, settings: list[Any]) -> int:
        fixed = settings[2]
        if len(settings) != len(SETTINGS) or (fixed[0] and not 0 < fixed[1] <= LONGEST_STEP_S):
            raise ValueError(f"fixed_delta_seconds must be above 0, and {LONGEST_STEP_S:g} at most")
        self._session.settings = settings
        return self._session.frame

    def tick_cue(self) -> int:
        self._session.tick()
        return self._session.frame

    def get_weather_parameters(self) -> list[float]:
        return self._session.weather

    def set_weather_parameters(self, values: list[float]) -> None:
        self._session.weather = _numbers(values, len(WEATHER))
        self._session.stage.weather = weather_of(dict(zip(WEATHER, self._session.weather)).__getitem__)

    # Maps

    def get_available_maps(self) -> list[str]:
        return [f"/Game/Carla/Maps/{name}" for name in self._session.map_names()]

    def load_new_episode(self, name: str, reset_settings: bool, layers: int) -> None:
        session = self._session
        session.load(name or session.map_name, next(session.stage.numbers))
        session.settings = list(SETTINGS) if reset_settings else session.settings

    def copy_opendrive_to_file(self, opendrive: str, parameters: list[Any]) -> None:
        self._session.copied_map = str(opendrive)

    def get_map_info(self) -> list[Any]:
        return [
            f"Carla/Maps/{self._session.map_name}",
            list(map(transform_of, self._session.stage.spawn_points())),
        ]

    def get_map_data(self) -> str:
        return self._session.stage.town.opendrive

    def get_required_files(self, folder: str) -> list[str]:
        return []

    def query_lights_state(self, client: str) -> list[Any]:
        return []

    # Actors

    def get_actor_definitions(self) -> list[list[Any]]:
        return definitions(self._session.version)

    def get_spectator(self) -> list[Any]:
        return self._session.stage.spectator.described()

    def get_actors_by_id(self, numbers: list[int]) -> list[list[Any]]:
        actors = self._session.stage.actors
        return [actors[number].described() for number in numbers if number in actors]

    def get_actor_bounding_box(self, number: int) -> list[Any]:
        return self._actor(number, Actor).box

    def spawn_actor(self, description: list[Any], transform: Any) -> list[Any]:
        return self.spawn_actor_with_parent(description, transform, 0)

    def spawn_actor_with_parent(self, description: list[Any], transform: Any, parent: int, *how: Any) -> list[Any]:
        carrier = self._actor(parent, Actor) if parent else None
        if carrier and carrier.parent:
            raise ValueError("nothing can be attached to an attached actor")
        actor = self._session.stage.spawn(description, _pose(transform), carrier)
        if isinstance(actor, Sensor):
            actor.token = self._session.streams.token(actor.number)
        return actor.described()

    def destroy_actor(self, number: int) -> bool:
        actor = self._actor(number, Actor)
        if not isinstance(actor, Body | Sensor):
            raise ValueError(f"actor {number} belongs to the map")
        self._session.stage.destroy(actor)
        return True

    def set_actor_transform(self, number: int, transform: Any) -> None:
        self._actor(number, Actor).place(_pose(transform))

    def set_actor_location(self, number: int, location: Any) -> None:
        self.set_actor_transform(number, (location, transform_of(self._actor(number, Actor).placed)[1]))

    def set_actor_target_velocity(self, number: int, velocity: Any) -> None:
        body = self._actor(number, Body)
        body.speed = float(np.array(_numbers(velocity, 3)) * MIRROR @ body.placed[:3, 0])

    def set_actor_simulate_physics(self, number: int, enabled: bool) -> None:
        body = self._actor(number, Body)
        body.physical = bool(enabled) and (body.walks or body.drives)

    def set_actor_enable_gravity(self, number: int, enabled: bool) -> None:
        self._actor(number, Body)  # bodies keep to the ground in any case

    def apply_control_to_vehicle(self, number: int, control: list[Any]) -> None:
        body, (throttle, steer, brake, *switches, gear) = self._actor(number, Body), _numbers(control, 7)
        if not body.drives:
            raise ValueError(f"actor {number} is no vehicle")
        body.control = [throttle, steer, brake, *map(bool, switches), int(gear)]

    def apply_control_to_walker(self, number: int, control: list[Any]) -> None:
        body, (direction, speed, jump) = self._actor(number, Body), control
        if not body.walks:
            raise ValueError(f"actor {number} is no walker")
        body.control = [_numbers(direction, 3), *_numbers([speed], 1), bool(jump)]

    def get_vehicle_light_state(self, number: int) -> list[int]:
        return [self._actor(number, Body).lamps]

    def set_vehicle_light_state(self, number: int, state: list[int] | int) -> None:
        self._actor(number, Body).lamps = int(state[0] if isinstance(state, list) else state)

    def apply_batch(self, commands: list[Any], tick: bool) -> Bare:
        replies = [self._command(*command) for (command,) in commands]
        if tick:
            self._session.tick()
        return Bare(replies)

    def _command(self, kind: int, arguments: list[Any], spawned: int = 0) -> Any:
        try:
            if kind == SPAWN:
                description, transform, (*_, parent), *_, afterwards = arguments
                number = self("spawn_actor_with_parent", [description, transform, parent])[0]
                for ((later, its_arguments),) in afterwards:
                    self._command(later, its_arguments, number)
                return success(number)
            number = arguments[0] or spawned
            self(COMMANDS.get(kind, f"batch command {kind}"), [number, *arguments[1:]])
            return success(number)
        except InputError as error:
            return failure(str(error))

    # Traffic lights

    def set_traffic_light_state(self, number: int, colour: int) -> None:
        if colour not in (RED, AMBER, GREEN):
            raise ValueError("a light can be only red, yellow or green")
        self._actor(number, Light).colour = int(colour)

    def set_traffic_light_green_time(self, number: int, seconds: float) -> None:
        (self._actor(number, Light).seconds[GREEN],) = _numbers([seconds], 1)

    def set_traffic_light_yellow_time(self, number: int, seconds: float) -> None:
        (self._actor(number, Light).seconds[AMBER],) = _numbers([seconds], 1)

    def set_traffic_light_red_time(self, number: int, seconds: float) -> None:
        (self._actor(number, Light).seconds[RED],) = _numbers([seconds], 1)

    def get_group_traffic_lights(self, number: int) -> list[int]:
        return [light.number for light in self._actor(number, Light).group.lights]

    def reset_traffic_light_group(self, number: int) -> None:
        self._actor(number, Light).group.reset()

    def reset_all_traffic_lights(self) -> None:
        for group in self._session.stage.lights.groups:
            group.reset()

    def freeze_all_traffic_lights(self, frozen: bool) -> None:
        for group in self._session.stage.lights.groups:
            group.frozen = bool(frozen)
