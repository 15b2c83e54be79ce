"""Scores over many routes, with their uncertainty."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from drivewm.core.geometry import Array
from drivewm.sim.scoring.results import RouteRecord

RESAMPLES = 2000


def bootstrap_interval(values: Array) -> list[float]:
    """The middle 95% of the means of resampled routes."""
    rng = np.random.default_rng(0)
    means = [rng.choice(values, len(values)).mean() for _ in range(RESAMPLES)]
    return np.percentile(means, [2.5, 97.5]).round(3).tolist()


def summarise(records: Sequence[RouteRecord], planned: int) -> dict[str, Any]:
    """Routes that were planned and have no record score zero. Scores and rates are percentages."""

    def padded(values: Sequence[float]) -> Array:
        return np.pad(np.array(values, dtype=float), (0, planned - len(records)))

    scores = padded([record.scores.score_composed for record in records])
    successes = padded([100.0 * record.succeeded for record in records])
    infractions = Counter(kind for record in records for kind, found in record.infractions.items() for _ in found)
    return {
        "driving_score": round(float(scores.mean()), 3),
        "driving_score_interval": bootstrap_interval(scores),
        "success_rate": round(float(successes.mean()), 3),
        "success_rate_interval": bootstrap_interval(successes),
        "route_completion": round(float(padded([record.scores.score_route for record in records]).mean()), 3),
        "routes": planned,
        "routes_missing": planned - len(records),
        "infractions": dict(infractions.most_common()),
        "unstaged": dict(Counter(kind for record in records for kind in record.meta.get("unstaged", ()))),
    }
