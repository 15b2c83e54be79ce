"""Recall and precision of a detector at the score that it is used with."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from drivewm.core.boxes import points_in_boxes
from drivewm.core.geometry import Array
from drivewm.core.rig import Camera

AHEAD, ASIDE = 40.0, 20.0  # metres of the ego frame within which objects are counted
SAME_OBJECT = 2.0  # metres between the centres of a detection and its label
LEAST_POINTS = 20  # on an object that must be found. Finding one with fewer is no error


class Counts(NamedTuple):
    labels: int = 0  # that must be found
    found: int = 0  # of those
    detections: int = 0
    right: int = 0  # of those


def _counted(boxes: Array, camera: Camera | None) -> Array:
    x, y, _ = boxes["centre"].T
    return (x > 0) & (x < AHEAD) & (abs(y) < ASIDE) & (camera.sees(boxes["centre"]) if camera else True)


def count_matches(labels: Array, detections: Array, points: Array, camera: Camera | None) -> Counts:
    """For one class in one frame, all in the ego frame. Labels may be confined to the view of a `camera`."""
    gaps = np.linalg.norm(labels["centre"][:, None, :2] - detections["centre"][:, :2], axis=2)
    rows, columns = linear_sum_assignment(gaps.clip(max=SAME_OBJECT) + 1000 * (gaps >= SAME_OBJECT))
    matched = gaps[rows, columns] < SAME_OBJECT
    wanted = _counted(labels, camera) & (points_in_boxes(points, labels) >= LEAST_POINTS)
    judged = _counted(detections, camera)
    return Counts(
        *map(int, (wanted.sum(), wanted[rows[matched]].sum(), judged.sum(), judged[columns[matched]].sum()))
    )


def recall_and_precision(frames: Sequence[Counts]) -> dict[str, float | None]:
    """Each is None where there is nothing to divide by."""
    total = Counts(*map(sum, zip(*frames)))
    return {
        "recall": round(total.found / total.labels, 3) if total.labels else None,
        "precision": round(total.right / total.detections, 3) if total.detections else None,
        "labels": total.labels,
        "detections": total.detections,
    }
