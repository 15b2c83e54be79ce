"""The chance that trajectories touch what a forecast holds. A forecast has one future, or one for each."""

import math

import numpy as np

from drivewm.core.driving import EGO_CENTRE, EGO_FRONT, EGO_LENGTH, EGO_WIDTH
from drivewm.core.forecast import CYCLIST, PEDESTRIAN, UNLIKELY, Forecast, Objects
from drivewm.core.geometry import Array
from drivewm.core.kernels import kernel
from drivewm.planning.candidates import Candidates

NOW_SPREAD = 0.1
STANDING = 0.8  # m/s: a tracker's jitter
OUT_OF_REACH = 6.0  # in spreads


def _over_time(objects: Objects, times: Array, step_s: float) -> tuple[Array, Array]:
    """Poses and spreads at any times. Past the forecast's end, each carries on as in its last step."""
    steps = objects.poses.shape[3]
    before = (times / step_s).astype(int).clip(max=steps - 1)
    share = (times / step_s - before)[:, None]

    def sampled(now: Array, later: Array) -> Array:
        first = np.broadcast_to(now, (*later.shape[:3], 1, later.shape[4]))
        values = np.concatenate([first, later], axis=3)
        return values[..., before, :] * (1 - share) + values[..., before + 1, :] * share

    spreads = sampled(np.array(NOW_SPREAD), objects.spreads).clip(NOW_SPREAD)
    return sampled(objects.now[:, None, None], objects.poses), spreads


@kernel(fastmath=True)
def _overlaps(ego: Array, reach: Array, poses: Array, spreads: Array, halves: Array, chances: Array) -> Array:
    """(C, N, steps). Two boxes touch when no axis of either separates them; the surest gap sets the chance."""
    touching = np.zeros((len(ego), poses.shape[1], ego.shape[1]))
    for candidate in range(len(ego)):
        future = candidate % len(poses)
        for step in range(ego.shape[1]):
            cos, sin = math.cos(ego[candidate, step, 2]), math.sin(ego[candidate, step, 2])
            length, width = (EGO_LENGTH + reach[candidate, step]) / 2, EGO_WIDTH / 2
            middle = EGO_CENTRE + reach[candidate, step] / 2
            x, y = ego[candidate, step, 0] + middle * cos, ego[candidate, step, 1] + middle * sin
            for other in range(poses.shape[1]):
                long, wide = halves[other, 0], halves[other, 1]
                for mode in range(poses.shape[2]):
                    pose, spread = poses[future, other, mode, step], spreads[future, other, mode, step]
                    dx, dy, chance = pose[0] - x, pose[1] - y, chances[future, other, mode]
                    far = length + width + long + wide + OUT_OF_REACH * max(spread[0], spread[1])
                    if chance < UNLIKELY or dx * dx + dy * dy > far * far:
                        continue
                    own_cos, own_sin = math.cos(pose[2]), math.sin(pose[2])
                    aligned, crossed = abs(cos * own_cos + sin * own_sin), abs(cos * own_sin - sin * own_cos)
                    gap = max(
                        (abs(dx * own_cos + dy * own_sin) - long - length * aligned - width * crossed) / spread[0],
                        (abs(dy * own_cos - dx * own_sin) - wide - length * crossed - width * aligned) / spread[1],
                        (abs(dx * cos + dy * sin) - length - long * aligned - wide * crossed)
                        / math.hypot(spread[0] * aligned, spread[1] * crossed),
                        (abs(dy * cos - dx * sin) - width - long * crossed - wide * aligned)
                        / math.hypot(spread[0] * crossed, spread[1] * aligned),
                    )
                    if gap < OUT_OF_REACH:
                        touching[candidate, other, step] += chance / (1 + math.exp(1.6 * gap))
    return touching


def object_risk(candidates: Candidates, objects: Objects, step_s: float, reach: Array, berth: float) -> Array:
    """(C, N, steps), with the ego's bonnet longer by (C, 1 + steps) `reach`, and people larger by `berth`."""
    poses, spreads = _over_time(objects, candidates.times[1:], step_s)
    # A person on the move may be there a little sooner or later than forecast.
    speeds = np.hypot(*objects.velocities.T)
    people = np.isin(objects.kinds, (CYCLIST, PEDESTRIAN))[:, None]
    halves = objects.sizes / 2 + people * berth * (1 + speeds[:, None] * (1, 0))
    x, y, yaw = objects.now.T
    # A follower looks out for the ego, and braking would not help.
    follows = (x < -1) & (abs(y) < 1.8 - 0.15 * x.clip(-8)) & (np.cos(yaw) > 0.5)
    # What stands alongside is left to the scan. The ego could wait for ever for what that might do.
    alongside = (x < EGO_FRONT) & (speeds < STANDING)
    chances = objects.chances * ~(follows | alongside)[:, None]
    return _overlaps(
        candidates.poses[:, 1:], reach[:, 1:], poses, spreads, halves.astype(float), chances.astype(float)
    )


@kernel(fastmath=True)
def _fullest_cells(ego: Array, reach: Array, rasters: Array, cells_from_now: Array, which: Array) -> Array:
    """(C, steps): the most that (B, T) rasters hold under the ego. Step s looks at raster `which[s]`."""
    fullest, (rows, columns) = np.zeros(ego.shape[:2]), rasters.shape[2:]
    for candidate in range(len(ego)):
        for step in range(ego.shape[1]):
            future = candidate % len(rasters)
            raster, to, pose = (
                rasters[future, which[step]],
                cells_from_now[future, which[step]],
                ego[candidate, step],
            )
            # LiDAR sees thin surfaces, so no cell may be skipped.
            spacing = 0.9 / math.hypot(to[0, 0], to[0, 1])
            cos, sin, length = math.cos(pose[2]), math.sin(pose[2]), EGO_LENGTH - 1 + reach[candidate, step]
            lengthwise, crosswise = int(length / spacing) + 1, int(EGO_WIDTH / spacing) + 1
            for i in range(lengthwise + 1):
                for j in range(crosswise + 1):
                    ahead, left = length * i / lengthwise, EGO_WIDTH * (j / crosswise - 0.5)
                    x, y = pose[0] + ahead * cos - left * sin, pose[1] + ahead * sin + left * cos
                    column, row = to[0, 0] * x + to[0, 1] * y + to[0, 2], to[1, 0] * x + to[1, 1] * y + to[1, 2]
                    if 0 <= row < rows - 1 and 0 <= column < columns - 1:
                        r, c = int(row), int(column)
                        near = raster[r, c] + (column - c) * (raster[r, c + 1] - raster[r, c])
                        far = raster[r + 1, c] + (column - c) * (raster[r + 1, c + 1] - raster[r + 1, c])
                        fullest[candidate, step] = max(fullest[candidate, step], near + (row - r) * (far - near))
    return fullest


def raster_risk(candidates: Candidates, forecast: Forecast, step_s: float, reach: Array) -> Array:
    """(C, steps) against the forecast's frames, or else against the scene that stands still."""
    grid, times = forecast.grid, candidates.times[1:]
    if forecast.frames is None:
        rasters, ego_from_now = forecast.standing[:, None], np.tile(np.eye(3), (len(forecast.standing), 1, 1, 1))
    else:
        rasters, ego_from_now = forecast.frames, np.linalg.inv(forecast.now_from_ego)
    cells_from_ego = np.array(
        [
            [1 / grid.cell_x, 0, -grid.x_min / grid.cell_x - 0.5],
            [0, 1 / grid.cell_y, -grid.y_min / grid.cell_y - 0.5],
        ]
    )
    which = (np.ceil(times / step_s).astype(int) - 1).clip(max=rasters.shape[1] - 1)
    rasters = np.ascontiguousarray(rasters, np.float32)
    return _fullest_cells(candidates.poses[:, 1:], reach[:, 1:], rasters, cells_from_ego @ ego_from_now, which)
