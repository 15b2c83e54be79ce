"""Finding the best manoeuvre."""

from collections.abc import Callable

import numpy as np

from drivewm.core.geometry import Array
from drivewm.planning.candidates import Candidates
from drivewm.planning.config import PlannerConfig

LEAST_SPREAD = np.array([0.1, 0.3, 0.3, 0.5])  # of each number of a manoeuvre
ALIKE = 1.5  # metres between two trajectories, all along


def cross_entropy_search(
    manoeuvres: Array,
    roll_out: Callable[[Array], Candidates],
    score: Callable[[Candidates], Array],
    config: PlannerConfig,
    rng: np.random.Generator,
) -> tuple[Candidates, Array]:
    """All that it tried, and their costs. Samples centre on single elites, since to go and to wait do not mix."""
    candidates = roll_out(manoeuvres)
    costs = score(candidates)
    for _ in range(config.refinements):
        elites = candidates.manoeuvres[costs.argsort(kind="stable")[: config.elites]]
        centres = elites[np.arange(config.candidates // 2) % len(elites)]
        drawn = roll_out(rng.normal(centres, elites.std(0) / 2 + LEAST_SPREAD))
        candidates, costs = candidates + drawn, np.concatenate([costs, score(drawn)])
    return candidates, costs


def best_few(candidates: Candidates, costs: Array, count: int) -> Array:
    """The numbers of the cheapest candidates that differ enough for others to react otherwise."""
    if count >= len(candidates):
        return np.arange(len(candidates))
    chosen: list[int] = []
    left = costs.argsort(kind="stable")
    while len(left) and len(chosen) < count:
        chosen.append(left[0])
        gaps = np.linalg.norm(candidates.poses[left, :, :2] - candidates.poses[left[0], :, :2], axis=-1)
        left = left[gaps.max(1) > ALIKE]
    return np.array(chosen)
