"""`drivewm inspect`."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from drivewm.core.boxes import points_in_boxes
from drivewm.core.checkpoint import Run, read_header
from drivewm.core.errors import InputError
from drivewm.core.files import read_json
from drivewm.core.geometry import arc_lengths
from drivewm.core.log import Log
from drivewm.core.settings import PRESETS


def inspect(path: str | Path) -> dict[str, Any]:
    """What a data set, log, run, checkpoint, OpenDRIVE map, route file, suite, preset or results file holds."""
    path = Path(path)
    suite = PRESETS / "suites" / f"{path}.json"
    if path.suffix.lower() in (".yaml", ".yml") or (not path.exists() and (PRESETS / f"{path}.yaml").is_file()):
        return _config(path)
    if not path.exists() and not suite.is_file():
        raise InputError(f"{path}: no such file or folder")
    if path.is_dir():
        return _run(Run(path)) if any(path.glob("*.safetensors")) else _data(path)
    readers = {".xodr": _map, ".xml": _routes, ".json": _json, ".safetensors": _checkpoint}
    path = path if path.exists() else suite
    return readers.get(path.suffix.lower(), _data)(path)


def _data(path: Path) -> dict[str, Any]:
    from drivewm.data.readers import open_data

    data, totals = open_data(path), Counter[str]()
    for log in data.logs:
        for index in range(len(log)):
            points = log.points(index) if log.rig.lidar else np.zeros((0, 4))
            totals["points"] += len(points)
            if (boxes := log.boxes(index)) is not None:
                totals["boxes"] += len(boxes)
                totals["points_in_boxes"] += int(points_in_boxes(points, boxes).sum())
    return {
        "format": data.format,
        "logs": len(data.logs),
        "frames": sum(map(len, data.logs)),
        "missing_frames": sum(log.missing_frames for log in data.logs),
        **{name: totals[name] for name in ("points", "boxes", "points_in_boxes")},
        "distance_m": round(sum(float(arc_lengths(log.world_from_ego[:, :3, 3])[-1]) for log in data.logs), 2),
        "has_poses": all(log.has_poses for log in data.logs),
        "splits": dict(Counter(log.split for log in data.logs if log.split)),
        "cameras": sorted({camera.name for log in data.logs for camera in log.rig.cameras}),
        "guesses": _guesses(data.logs),
    }


def _guesses(logs: Sequence[Log]) -> dict[str, Any]:
    """The readers' guesses. Where logs differ, each value is listed under the first log that has it."""
    found: dict[str, dict[str, tuple[str, Any]]] = defaultdict(dict)
    for number, log in enumerate(logs):
        for name, value in log.guesses().items():
            found[name].setdefault(repr(value), (f"log {number}, {log.name}", value))
    return {
        name: next(iter(values.values()))[1] if len(values) == 1 else dict(values.values())
        for name, values in found.items()
    }


def _checkpoint(path: Path) -> dict[str, Any]:
    return read_header(path).model_dump()


def _run(run: Run) -> dict[str, Any]:
    from drivewm.training.config import STAGES

    headers = {stage: run.header(stage) for stage in STAGES if run.path(stage).exists()}
    stages = {
        stage: header.model_dump(include={"identity", "step", "held_out"}) for stage, header in headers.items()
    }
    return {"format": "run", "stages": stages}


def _config(path: Path) -> dict[str, Any]:
    from drivewm.api.config import load_config
    from drivewm.world.sizes import model_sizes  # torch, which nothing else here needs

    config = load_config(path)
    return {"format": "config"} | model_sizes(
        config.rig, config.jepa, config.tokenizer, config.world, config.decoder
    )


def _map(path: Path) -> dict[str, Any]:
    from drivewm.sim.maps.network import DRIVING, STOP_SIGN  # numba, which data sets need not wait for
    from drivewm.sim.maps.town import read_town

    town = read_town(path)
    lanes = town.network.lanes
    return {
        "format": "opendrive",
        "roads": len(town.road_map.roads),
        "junctions": len(town.road_map.junctions),
        "driving_lane_km": round(float(lanes["length"][lanes["kind"] == DRIVING].sum()) / 1000, 2),
        "traffic_lights": len(town.network.lights),
        "lanes_with_stop_signs": int((lanes["control"] == STOP_SIGN).sum()),
        "crosswalks": len(town.network.crosswalks),
        "elevation_range_m": round(float(np.ptp(town.network.points["z"])), 2),
    }


def _routes(path: Path) -> dict[str, Any]:
    from drivewm.sim.scoring.route_files import HAZARD_OF, parse_routes

    routes = parse_routes(path)
    kinds = Counter(kind for route in routes for kind, _ in route.triggers)
    return {
        "format": "leaderboard_routes",
        "routes": len(routes),
        "towns": dict(Counter(route.scenario.town for route in routes)),
        "waypoints": sum(len(route.scenario.waypoints) for route in routes),
        "scenarios": dict(kinds),
        "scenarios_without_a_stand_in": sorted(set(kinds) - set(HAZARD_OF)),
    }


def _json(path: Path) -> dict[str, Any]:
    from drivewm.core.scenario_file import read_scenarios
    from drivewm.sim.scoring.results import read_results
    from drivewm.sim.scoring.rules import RULES

    if isinstance(values := read_json(path), dict) and "_checkpoint" in values:
        records, planned = read_results(path, RULES["lb1"])
        return {
            "format": "leaderboard_results",
            "routes": planned,
            "statuses": dict(Counter(r.status for r in records)),
        }
    scenarios = read_scenarios(path)
    return {
        "format": "scenarios",
        "routes": len(scenarios),
        "towns": dict(Counter(scenario.town for scenario in scenarios)),
        "hazards": dict(Counter(hazard.kind for scenario in scenarios for hazard in scenario.hazards)),
    }
