"""Driving world models. Names load on first use, so that light commands do not wait for torch."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from drivewm.api.branch import branch_scenarios
    from drivewm.api.collect import collect
    from drivewm.api.compare import compare
    from drivewm.api.demo import demo
    from drivewm.api.doctor import doctor
    from drivewm.api.drive import drive
    from drivewm.api.eval_lidar import eval_lidar
    from drivewm.api.eval_world import eval_world
    from drivewm.api.export import export_nuscenes, export_openpcdet, export_submission
    from drivewm.api.generate import generate
    from drivewm.api.inspect import inspect
    from drivewm.api.load_model import load_family, load_model
    from drivewm.api.mine import mine_scenarios
    from drivewm.api.play import play
    from drivewm.api.scenarios import export_openscenario, export_routes, make_scenarios
    from drivewm.api.score import score
    from drivewm.api.search import scenario_gallery, search_scenarios
    from drivewm.api.serve import serve
    from drivewm.api.train import train
    from drivewm.core.driving import Agent, Control, Observation
    from drivewm.core.errors import InputError
    from drivewm.core.forecast import Forecast, WorldModel
    from drivewm.core.grid import BevGrid
    from drivewm.core.rig import Camera, Lidar, Mount, Rig
    from drivewm.data.readers import open_data
    from drivewm.evaluation.suites import load_routes
    from drivewm.planning.costs import Cost
    from drivewm.planning.goal_frames import GoalSeeker
    from drivewm.planning.planner import Planner

__all__ = [
    "Agent",
    "BevGrid",
    "Camera",
    "Control",
    "Cost",
    "Forecast",
    "GoalSeeker",
    "InputError",
    "Lidar",
    "Mount",
    "Observation",
    "Planner",
    "Rig",
    "WorldModel",
    "branch_scenarios",
    "collect",
    "compare",
    "demo",
    "doctor",
    "drive",
    "eval_lidar",
    "eval_world",
    "export_nuscenes",
    "export_openpcdet",
    "export_openscenario",
    "export_routes",
    "export_submission",
    "generate",
    "inspect",
    "load_family",
    "load_model",
    "load_routes",
    "make_scenarios",
    "mine_scenarios",
    "open_data",
    "play",
    "scenario_gallery",
    "score",
    "search_scenarios",
    "serve",
    "train",
]

_HOMES = {
    **dict.fromkeys(("Agent", "Control", "Observation"), "core.driving"),
    **dict.fromkeys(("Camera", "Lidar", "Mount", "Rig"), "core.rig"),
    **dict.fromkeys(("export_nuscenes", "export_openpcdet", "export_submission"), "api.export"),
    **dict.fromkeys(("export_openscenario", "export_routes", "make_scenarios"), "api.scenarios"),
    **dict.fromkeys(("scenario_gallery", "search_scenarios"), "api.search"),
    "branch_scenarios": "api.branch",
    "mine_scenarios": "api.mine",
    **dict.fromkeys(("Forecast", "WorldModel"), "core.forecast"),
    "BevGrid": "core.grid",
    "GoalSeeker": "planning.goal_frames",
    "load_family": "api.load_model",
    "Cost": "planning.costs",
    "Planner": "planning.planner",
    "InputError": "core.errors",
    "load_routes": "evaluation.suites",
    "open_data": "data.readers",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'drivewm' has no attribute {name!r}")
    value = getattr(import_module("drivewm." + _HOMES.get(name, f"api.{name}")), name)
    if not isinstance(value, type):
        value = import_module("drivewm.api.arguments").taking_single_items(value)
        value.__module__ = __name__  # where pickle finds this very object, to send it to another process
    globals()[name] = value
    return value
