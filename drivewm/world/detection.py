"""Finding the objects in a scan, and counting how many of a data set's labels that finds."""

from collections.abc import Sequence

import numpy as np

from drivewm.core.boxes import BOX
from drivewm.core.forecast import KINDS
from drivewm.core.geometry import Array
from drivewm.core.log import Log
from drivewm.lidar.detector import Detector
from drivewm.lidar.own_returns import without_own_returns
from drivewm.lidar.recall import Counts, count_matches, recall_and_precision
from drivewm.lidar.scans import scan_of
from drivewm.world.objects import kinds_of

LOWEST_SCORE = 0.4  # where recall and precision balance on held-out simulated scans


def detect_objects(detector: Detector, points: Array) -> Array:
    """BOX records in the ego frame, best first, from one scan."""
    return detector.detect_in(scan_of(without_own_returns(points), detector.voxels), LOWEST_SCORE)


def as_kinds(labels: Array | None) -> Array:
    """Those of a data set's boxes that are of a kind that the model knows, each labelled with its kind."""
    boxes = np.zeros(0, BOX) if labels is None else labels
    kinds = kinds_of(boxes)
    boxes = boxes[kinds >= 0]
    boxes["label"] = np.array(KINDS, "S")[kinds[kinds >= 0]]
    return boxes


def count_detections(log: Log, index: int, detections: Array) -> list[Counts]:
    """For each kind, against a frame's labels."""
    labels, points, camera = as_kinds(log.boxes(index)), log.points(index), log.label_camera(index)
    return [
        count_matches(labels[labels["label"] == kind], detections[detections["label"] == kind], points, camera)
        for kind in map(str.encode, KINDS)
    ]


def summarised(frames: Sequence[list[Counts]]) -> dict[str, dict[str, float | None]]:
    return {kind: recall_and_precision([frame[number] for frame in frames]) for number, kind in enumerate(KINDS)}
