"""Getting a town onto the server, and maps from it."""

from collections.abc import Iterable
from pathlib import Path

import carla

from drivewm.core.errors import InputError
from drivewm.core.files import digest, replacing
from drivewm.sim.maps.town import GENERATED, Town

# No walls along the roads: they would blind the sensors.
ROADS_ONLY = {"wall_height": 0.0, "additional_width": 3.0}


def server_name(client: carla.Client, town: str) -> str | None:
    """What the server calls a town, if it has it."""
    names = {path.rpartition("/")[2].lower(): path.rpartition("/")[2] for path in client.get_available_maps()}
    return names.get(town.lower()) or names.get(town.lower().removesuffix("_opt"))


def world_named(client: carla.Client, name: str) -> carla.World:
    """Loading takes long and makes Unreal crash now and then, so a map that is there stays."""
    world = client.get_world()
    return world if world.get_map().name.rpartition("/")[2] == name else client.load_world(name)


def world_of(client: carla.Client, town: Town) -> carla.World:
    if name := server_name(client, town.name):
        return world_named(client, name)
    world = client.get_world()
    if digest(world.get_map().to_opendrive()) == digest(town.opendrive):
        return world
    return client.generate_opendrive_world(town.opendrive, carla.OpendriveGenerationParameters(**ROADS_ONLY))


def download_maps(client: carla.Client, towns: Iterable[str], folder: Path) -> None:
    for town in towns:
        if GENERATED.fullmatch(town):
            continue
        if (name := server_name(client, town)) is None:
            raise InputError(f"the server has no town {town}; pass --maps with a folder that holds {town}.xodr")
        with replacing(folder / f"{name}.xodr") as scratch:
            scratch.write_bytes(world_named(client, name).get_map().to_opendrive().encode())
