"""Where perceived objects really went, from a log's labelled boxes."""

import numpy as np
import torch

from drivewm.core.action import MAX_SPEED
from drivewm.core.geometry import Array, flatten, transform_points, yaw_of
from drivewm.core.log import Log
from drivewm.data.clips import TIME_TOLERANCE
from drivewm.data.sensors import nearest
from drivewm.training.scene_labels import known_objects
from drivewm.world.objects import is_person
from drivewm.world.paths import PathLabels

SAME_OBJECT = 2.0  # metres between a track and its label


def frames_after(log: Log, index: int, steps: Array, step_s: float) -> Array:
    """The frames so many steps later, or earlier; -1 where the log has none."""
    return nearest(log.times, log.times[index] + step_s * steps, TIME_TOLERANCE * step_s)


def poses_from(log: Log, index: int, others: Array) -> Array:
    """(N, 3, 3) `now_from_other`."""
    return flatten(np.linalg.inv(log.world_from_ego[index]) @ log.world_from_ego[others])


def match_labels(tracks: Array, boxes: Array, kinds: Array) -> Array:
    """For each track, the number of its box, or -1."""
    gaps = np.linalg.norm(tracks["centre"][:, None, :2] - boxes["centre"][:, :2], axis=2)
    gaps[(is_person(tracks["kind"])[:, None] != is_person(kinds)) | (tracks["score"] <= 0)[:, None]] = np.inf
    return np.pad(gaps, ((0, 0), (1, 0)), constant_values=SAME_OBJECT).argmin(1) - 1


def true_paths(log: Log, index: int, boxes: Array, later: Array) -> tuple[Array, Array]:
    """(boxes, steps, 3) poses in this frame at the `later` ones, and whether each is known."""
    poses, known = np.zeros((len(boxes), len(later), 3), np.float32), np.zeros((len(boxes), len(later)), bool)
    for step, (frame, now_from_later) in enumerate(zip(later.tolist(), poses_from(log, index, later))):
        others = log.boxes(frame) if frame >= 0 else None
        if others is not None and len(others):
            same = boxes["track"][:, None] == others["track"]
            found = others[same.argmax(1)]
            poses[:, step, :2] = transform_points(now_from_later, found["centre"][:, :2])
            poses[:, step, 2] = found["yaw"] + yaw_of(now_from_later)
            reach = MAX_SPEED * abs(log.times[frame] - log.times[index])
            near = np.hypot(*(poses[:, step, :2] - boxes["centre"][:, :2]).T) < reach
            known[:, step] = (same.sum(1) == 1) & near
    return poses, known


def path_labels(log: Log, index: int, tracks: Array, later: Array) -> PathLabels:
    labels = log.boxes(index)
    boxes, kinds = known_objects(labels)
    matches = match_labels(tracks, boxes, kinds)
    poses, known = np.zeros((len(tracks), len(later), 3), np.float32), np.zeros((len(tracks), len(later)), bool)
    poses[matches >= 0], known[matches >= 0] = true_paths(log, index, boxes[matches[matches >= 0]], later)
    judged = (tracks["score"] > 0) & (labels is not None)
    if camera := log.label_camera(index):
        judged &= camera.sees(tracks["centre"])
    real = np.where(judged, matches >= 0, -1).astype(np.float32)
    return PathLabels(*map(torch.from_numpy, (poses, known, real)))
