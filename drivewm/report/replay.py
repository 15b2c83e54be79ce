"""Watching an agent drive."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL.Image import Image

from drivewm.core.driving import Agent, Control, Observation, Tick
from drivewm.core.frame import Frame
from drivewm.core.geometry import Array, flatten, interpolate, transform_points
from drivewm.core.grid import BevGrid
from drivewm.core.rig import Camera, Lidar, Rig
from drivewm.lidar.occupancy import relief
from drivewm.planning.planner import Plan
from drivewm.report.pictures import Line, panel, top_down
from drivewm.report.video import video_writer
from drivewm.sim.episode import Watcher

FRAMES_PER_SECOND, CRF = 2, 36
ONLOOKER = Rig(lidar=Lidar(), cameras=(Camera(),), rate_hz=FRAMES_PER_SECOND)  # for agents without sensors
GRID = BevGrid(-12, -24, 0.4, 0.4, 120, 160)
ROUTE, CHOSEN = (80, 170, 255), (255, 255, 255)
CHEAP, MIDDLING, COSTLY = (60, 220, 110), (240, 200, 60), (235, 70, 60)
COST_RANGE = 3.0  # above the chosen candidate's, where the colour is at its reddest


def scan_from_above(points: Array | None, lines: Sequence[Line] = ()) -> Image:
    """With the ground dim."""
    layers = np.zeros((2, GRID.rows, GRID.columns))
    if points is not None:
        occupied, height, _ = relief(
            points if np.isfinite(points).all() else points[np.isfinite(points).all(1)], GRID
        )
        layers = np.stack([occupied, height > 0])
    return top_down(layers, GRID, lines)


def _route_line(observation: Observation) -> Line:
    route = transform_points(np.linalg.inv(flatten(observation.world_from_ego)), observation.route.points[:, :2])
    nearest = int(np.hypot(*route.T).argmin())
    return route[max(nearest - 1, 0) : nearest + 50], ROUTE


def _candidate_lines(plan: Plan) -> Iterator[Line]:
    shares = ((plan.costs - plan.costs[plan.chosen]) / COST_RANGE).clip(0, 1)
    colours = interpolate(shares, np.array([0, 0.2, 1]), np.array([CHEAP, MIDDLING, COSTLY])).astype(int).tolist()
    for number in np.argsort(-shares).tolist():
        yield plan.candidates.poses[number, ::2, :2], tuple(colours[number])
    yield plan.candidates.poses[plan.chosen, :, :2], CHOSEN


def _imagination(plan: Plan) -> Image:
    """All steps of the forecast in one picture, the later ones fainter."""
    forecast = plan.outlook.forecast
    grid, poses = forecast.grid, forecast.now_from_ego[:1]
    fading = np.linspace(1, 0.45, poses.shape[1])[:, None, None]
    if forecast.objects:
        steps = forecast.objects.painted(grid, np.broadcast_to(np.eye(3), poses.shape))[0]
        layers = [forecast.standing[0], forecast.drivable, forecast.stop_lines, np.sqrt(steps * fading).max(0)]
    else:
        steps = np.stack(list(map(grid.moved, forecast.occupancy[0], np.linalg.inv(poses[0]))))
        layers = [(steps * fading).max(0)]
    shown = np.stack([np.zeros(steps.shape[1:]) if layer is None else layer for layer in layers])
    return top_down(np.nan_to_num(shown), grid, list(_candidate_lines(plan)))


def picture(agent: Agent, observation: Observation, frame: Frame) -> Array:
    """The cameras, the LiDAR and, for an agent with a `plan`, what it imagined and weighed."""
    plan = getattr(agent, "plan", None)
    views = [
        scan_from_above(frame.points, [_route_line(observation)]),
        *([_imagination(plan)] if isinstance(plan, Plan) else []),
    ]
    cameras = [image for image in frame.images.values() if np.ndim(image) == 3 and image.dtype == np.uint8]
    return panel(cameras[:1], views, f"{observation.time:.1f} s, {observation.speed:.1f} m/s")


@contextmanager
def filming(path: Path) -> Iterator[Watcher]:
    """A watcher whose video keeps the episode's time, whatever the rate of the agent's sensors."""
    with video_writer(path, FRAMES_PER_SECOND, CRF) as add:
        shots, size = 0, None

        def watch(agent: Agent, tick: Tick, control: Control) -> None:
            nonlocal shots, size
            seen = tick.observation
            due = int(seen.time * FRAMES_PER_SECOND + 1e-6) + 1 - shots
            if seen.frame is not None and due > 0 and np.isfinite(seen.world_from_ego).all():
                shot = picture(agent, seen, seen.frame)
                size = size or shot.shape  # a lost sensor must not change it
                shot = np.pad(shot, ((0, 0), (max(size[1] - shot.shape[1], 0), 0), (0, 0)))[:, : size[1]]
                for _ in range(due):
                    add(shot)
                shots += due

        yield watch
