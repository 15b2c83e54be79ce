"""KITTI's average precision over 40 recall points."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from drivewm.core.boxes import box_corners
from drivewm.core.geometry import Array
from drivewm.core.kernels import kernel
from drivewm.core.rig import Camera
from drivewm.lidar.overlap import box_ious

RECALL_POINTS = 40
# The IoU that a match must exceed, and the neighbouring class that is neither right nor wrong.
CLASSES = {"car": (0.7, "van"), "pedestrian": (0.5, "person_sitting"), "cyclist": (0.5, "cyclist")}
VEHICLES = ("car", "van", "truck", "bus", "trailer")
LEAST_HEIGHT = {"easy": 40, "moderate": 25, "hard": 25}  # pixels


class _Case(NamedTuple):
    """One frame, for one class and difficulty. What does not count may still take up a match."""

    matches: Array  # (labels, detections) IoU, zero where it is too low
    label_counts: Array
    detection_counts: Array
    scores: Array


@kernel()
def _true_scores(matches: Array, label_counts: Array, detection_counts: Array, scores: Array) -> list[float]:
    """Each label takes the most confident detection that is left."""
    free, found = np.ones(len(scores), np.bool_), []
    for label in range(len(matches)):
        candidates = np.flatnonzero(free & (matches[label] > 0))
        if len(candidates):
            best = candidates[scores[candidates].argmax()]
            free[best] = False
            if label_counts[label] and detection_counts[best]:
                found.append(scores[best])
    return found


@kernel()
def _tally(
    matches: Array, label_counts: Array, detection_counts: Array, scores: Array, thresholds: Array
) -> Array:
    """True and false positives at each threshold. Here each label takes the detection that fits it best."""
    totals = np.zeros((len(thresholds), 2))
    for level in range(len(thresholds)):
        free = (scores >= thresholds[level]) & detection_counts
        for label in range(len(matches) if len(scores) else 0):
            fits = matches[label] * free
            if fits.max() > 0:
                free[fits.argmax()] = False
                totals[level, 0] += label_counts[label]
        totals[level, 1] = free.sum()
    return totals


def _thresholds(scores: Sequence[float], labels: int) -> Array:
    """The scores at which recall comes nearest to each point. Each uses up a true positive."""
    chosen: list[float] = []
    for rank, score in enumerate(sorted(scores, reverse=True), 1):
        if (rank + 0.5) / labels >= len(chosen) / RECALL_POINTS or rank == len(scores):
            chosen.append(score)
    return np.array(chosen)


def _average_precision(cases: Sequence[_Case]) -> float:
    found = [score for case in cases for score in _true_scores(*case)]
    thresholds = _thresholds(found, sum(int(case.label_counts.sum()) for case in cases))
    true, false = np.sum([_tally(*case, thresholds) for case in cases], axis=0).T
    precision = np.maximum.accumulate((true / (true + false).clip(1))[::-1])[::-1]
    return float(100 * precision[1 : RECALL_POINTS + 1].sum() / RECALL_POINTS)


def _pixel_heights(boxes: Array, camera: Camera) -> Array:
    _, down, _ = camera.project(box_corners(boxes).reshape(-1, 3))
    return np.ptp(down.reshape(-1, 8).clip(0, camera.height - 1), axis=1)


def kitti_average_precisions(frames: Sequence[tuple[Array, Array, Camera]]) -> dict[str, float]:
    """From each frame's labels, detections and camera, under keys such as "car_3d_moderate"."""
    results = {}
    for name, (needed, neighbour) in CLASSES.items():
        prepared = []
        for labels, detections, camera in frames:
            labels = labels[np.isin(labels["label"], [name.encode(), neighbour.encode()])]
            detections = detections[detections["label"] == name.encode()]
            prepared.append((labels, detections, _pixel_heights(detections, camera), box_ious(labels, detections)))
        for view, measure in enumerate(("bev", "3d")):
            for level, (difficulty, height) in enumerate(LEAST_HEIGHT.items()):
                cases = [
                    _Case(
                        matches=ious[view] * (ious[view] > needed),
                        label_counts=(labels["label"] == name.encode()) & (labels["difficulty"] <= level),
                        detection_counts=heights >= height,
                        scores=detections["score"].astype(float),
                    )
                    for labels, detections, heights, ious in prepared
                ]
                if any(case.label_counts.any() for case in cases):
                    results[f"{name}_{measure}_{difficulty}"] = _average_precision(cases)
    return results


def iou_average_precisions(frames: Sequence[tuple[Array, Array]], classes: Sequence[str]) -> dict[str, float]:
    """The same measure in 3D for any data set, with no difficulties: every label and every detection counts."""
    results = {}
    for name in classes:
        cases = []
        for labels, found in frames:
            labels, found = (boxes[boxes["label"] == name.encode()] for boxes in (labels, found))
            ious = box_ious(labels, found)[1]
            matches = ious * (ious > (0.7 if name in VEHICLES else 0.5))
            cases.append(
                _Case(matches, np.ones(len(labels), bool), np.ones(len(found), bool), found["score"].astype(float))
            )
        if any(len(case.matches) for case in cases):
            results[name] = _average_precision(cases)
    return results
