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
from drivewm.world.objects import is_person, kinds_of

LOWEST_SCORE = 0.4  # where recall and precision balance on held-out simulated scans
FAINT_SCORE, SAME_PERSON = 0.05, 1.0


def detect_objects(detector: Detector, points: Array, lowest_score: float = LOWEST_SCORE) -> Array:
    """BOX records in the ego frame, best first, from one scan."""
    return detector.detect_in(scan_of(without_own_returns(points), detector.voxels), lowest_score)


def objects_to_track(detector: Detector, points: Array, second_opinion: Array) -> Array:
    """The detections, and also each person whom the detector only suspects and the `second_opinion` has too.

    Somebody who steps out from behind a van first shows as a few points, and waiting a frame can be too late.
    """
    found = detect_objects(detector, points, FAINT_SCORE)
    sure = found[found["score"] > LOWEST_SCORE]
    suspected, people = (boxes[is_person(kinds_of(boxes))] for boxes in (found, second_opinion))
    return np.concatenate([sure, people[_near(people, suspected) & ~_near(people, sure)]])


def _near(boxes: Array, others: Array) -> Array:
    return (np.linalg.norm(boxes["centre"][:, None, :2] - others["centre"][:, :2], axis=2) < SAME_PERSON).any(1)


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
