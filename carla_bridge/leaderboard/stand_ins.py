"""The few names that agents import from the Leaderboard, so that they run without its evaluator."""

import sys
from enum import Enum, IntEnum
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np

from drivewm.core.route import SPACING
from drivewm.core.sparse_route import kept_points

Track = Enum("Track", {name: name for name in ("SENSORS", "MAP", "SENSORS_QUALIFIER", "MAP_QUALIFIER")})  # type: ignore[misc]


class RoadOption(IntEnum):
    VOID = -1
    LEFT, RIGHT, STRAIGHT, LANEFOLLOW, CHANGELANELEFT, CHANGELANERIGHT = range(1, 7)


def downsample_route(route: list[tuple[Any, RoadOption]], sample_factor: float) -> list[int]:
    """For the dense plans that we give, whose points are evenly spaced."""
    return kept_points(np.array([option.value for _, option in route]), sample_factor / SPACING)


class AutonomousAgent:
    """With one argument it is Leaderboard 1.0's, and with more it is Bench2Drive's."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        self.track = Track["SENSORS"]
        self._global_plan: Any = None
        self._global_plan_world_coord: Any = None
        if len(arguments) == 1:
            self.setup(arguments[0])

    def setup(self, path_to_conf_file: str) -> None:
        """For the agent to override."""

    def sensors(self) -> list[dict[str, Any]]:
        return []

    def set_global_plan(self, global_plan_gps: list[Any], global_plan_world_coord: list[Any]) -> None:
        kept = downsample_route(global_plan_world_coord, 50)
        self._global_plan = [global_plan_gps[index] for index in kept]
        self._global_plan_world_coord = [global_plan_world_coord[index] for index in kept]

    def destroy(self) -> None:
        """For the agent to override."""


def _module(name: str) -> ModuleType:
    """The real one if it can be imported, or else an empty one."""
    try:
        return import_module(name)
    except ImportError:
        return _placed(name)


def _placed(name: str) -> ModuleType:
    parent, _, child = name.rpartition(".")
    module = ModuleType(name)
    if parent:
        setattr(_module(parent), child, module)
    sys.modules[name] = module
    return module


@cache
def install() -> None:
    vars(_module("agents.navigation.local_planner")).setdefault("RoadOption", RoadOption)
    vars(_module("leaderboard.utils.route_manipulation")).setdefault("downsample_route", downsample_route)
    # Always ours, since Bench2Drive's own asks a running evaluator for the ego.
    vars(_placed("leaderboard.autoagents.autonomous_agent")).update(AutonomousAgent=AutonomousAgent, Track=Track)
