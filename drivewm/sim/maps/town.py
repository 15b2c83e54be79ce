"""A town, by name: generated from a seed, or read from an OpenDRIVE file."""

import re
from functools import cached_property, lru_cache
from pathlib import Path
from weakref import WeakValueDictionary

import numpy as np
from scipy.spatial import KDTree

from drivewm.core.errors import InputError, reading
from drivewm.core.files import read_up_to
from drivewm.core.geometry import Array
from drivewm.sim.maps.building import build_network
from drivewm.sim.maps.generator import generate_town
from drivewm.sim.maps.hills import with_hills
from drivewm.sim.maps.lanes import sample_lanes
from drivewm.sim.maps.network import DRIVING, xy
from drivewm.sim.maps.opendrive import parse_opendrive

MAX_FILE_BYTES = 256 << 20
GENERATED = re.compile(r"(gen|hills)-(\d{1,9})", re.IGNORECASE)
_IN_USE: WeakValueDictionary[str, "Town"] = WeakValueDictionary()


class Town:
    def __init__(self, name: str, opendrive: bytes, source: str) -> None:
        self.name = name
        self.road_map = parse_opendrive(opendrive, source)
        self.opendrive = opendrive.decode("utf-8-sig", errors="replace")
        with np.errstate(all="ignore"):  # absurd curves overflow, and are refused by their results
            self.strips = sample_lanes(self.road_map, source)
        self.network = build_network(self.road_map, self.strips, source)
        _IN_USE[self.opendrive] = self

    def point_numbers(self, kind: int) -> Array:
        """Where the points of one kind of lane are in `network.points`."""
        return np.flatnonzero(self.network.lanes["kind"][self.network.points["lane"]] == kind)

    @cached_property
    def _driving(self) -> tuple[Array, KDTree]:
        numbers = self.point_numbers(DRIVING)
        return numbers, KDTree(xy(self.network.points[numbers]))

    def driving_points_near(self, x: float, y: float, radius: float) -> Array:
        numbers, tree = self._driving
        return numbers[tree.query_ball_point((x, y), radius, return_sorted=True)]

    def nearest_driving_points(self, positions: Array, count: int = 1) -> tuple[Array, Array]:
        """Distances and point numbers for (..., 2) positions."""
        numbers, tree = self._driving
        distances, nearest = tree.query(positions, count)
        return distances, numbers.take(nearest, mode="clip")


def town_of(opendrive: str, source: str) -> Town:
    """A map is not parsed again while a town of it is in use."""
    return _IN_USE.get(opendrive) or Town("map", opendrive.encode(), source)


def read_town(path: Path) -> Town:
    return Town(path.stem, read_up_to(path, MAX_FILE_BYTES), str(path))


def find_map(name: str, maps: Path | None) -> Path | None:
    """The town's file, or None for a generated town."""
    if GENERATED.fullmatch(name):
        return None
    if maps is None:
        raise InputError(f"town {name} is not built in; pass --maps with a folder that holds {name}.xodr")
    with reading(maps):
        files = {path.name.lower(): path for path in sorted(maps.iterdir())}
    # CARLA's Town01_Opt is Town01 with its scenery in layers.
    for stem in (name.lower(), name.lower().removesuffix("_opt")):
        if f"{stem}.xodr" in files:
            return files[f"{stem}.xodr"]
    raise InputError(f"unknown town {name}: {maps} has no {name}.xodr")


def load_town(name: str, maps: Path | None = None) -> Town:
    path = find_map(name, maps)
    return _cached_town(name.lower(), path, path.stat().st_mtime_ns if path else 0)


@lru_cache(maxsize=6)
def _cached_town(name: str, path: Path | None, modified: int) -> Town:
    if path:
        return read_town(path)
    kind, _, seed = name.partition("-")
    level = generate_town(int(seed))
    return Town(name, (with_hills(level, int(seed)) if kind == "hills" else level).encode(), name)
