"""Average precision by centre distance, as nuScenes defines it."""

from collections.abc import Sequence

import numpy as np

from drivewm.core.geometry import Array

DISTANCES = (0.5, 1.0, 2.0, 4.0)
FLOOR = 0.1  # recall and precision below this earn nothing


def _hits(labels: Array, detections: Array) -> Array:
    """(distances, detections) bool. In order of confidence, each takes the nearest label that is left."""
    gaps = np.linalg.norm(detections["centre"][:, None, :2] - labels["centre"][:, :2], axis=2)
    hits, order = (
        np.zeros((len(DISTANCES), len(detections)), bool),
        np.argsort(-detections["score"], kind="stable"),
    )
    for row, distance in enumerate(DISTANCES):
        taken = np.zeros(len(labels))
        for index in order[(gaps[order] < distance).any(axis=1)]:
            label = (gaps[index] + taken).argmin()
            if gaps[index, label] + taken[label] < distance:
                hits[row, index], taken[label] = True, np.inf
    return hits


def centre_average_precisions(frames: Sequence[tuple[Array, Array]], classes: Sequence[str]) -> dict[str, float]:
    """In percent, from each frame's labels and detections, for each class that has a label."""
    results = {}
    for name in classes:
        own = [
            (labels[labels["label"] == name.encode()], found[found["label"] == name.encode()])
            for labels, found in frames
        ]
        if total := sum(len(labels) for labels, _ in own):
            order = np.argsort(-np.concatenate([found["score"] for _, found in own]), kind="stable")
            true = np.concatenate([_hits(*frame) for frame in own], axis=1)[:, order].cumsum(axis=1)
            recalls = np.linspace(0, 1, 101)[round(100 * FLOOR) + 1 :]
            curves = [
                np.interp(recalls, row / total, row / np.arange(1, len(row) + 1), right=0)
                for row in true
                if len(row)
            ]
            results[name] = float(100 * (np.array(curves or [0]) - FLOOR).clip(0).mean() / (1 - FLOOR))
    return results
