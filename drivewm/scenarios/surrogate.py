"""A Gaussian process that guesses how a scenario ends from those tried, so that few episodes go to safe ones."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from drivewm.core.geometry import Array
from drivewm.core.scenario import Scenario
from drivewm.scenarios.docket import Case
from drivewm.scenarios.space import Space, cast_of

REMEMBERED = 400  # the latest cases; the cost grows with their cube
# A failure scores one. A near miss scores much less: an agent can cut things fine for ever, and never fail.
NEAR_MISS, USUAL, FAILING = 0.4, 0.22, 0.7
LENGTH = 0.3  # of a range
# The variances that each likeness explains.
NUMBERS, KIND, LOOKS, ROUTE, WEATHER, NOISE = 0.008, 0.03, 0.01, 0.015, 0.004, 0.02


def score(case: Case) -> float:
    return 1.0 if case.failure else NEAR_MISS * case.risk


def _same(first: Sequence[object], second: Sequence[object]) -> Array:
    return np.array([hash(each) for each in first])[:, None] == [hash(each) for each in second]


def _covariance(space: Space, first: Sequence[Scenario], second: Sequence[Scenario]) -> Array:
    def alike(key: Callable[[Scenario], object]) -> Array:
        return _same(*([key(each) for each in side] for side in (first, second)))

    ones, others = (np.array(list(map(space.position, side))) for side in (first, second))
    close = np.exp(-np.square(ones[:, None] - others).sum(-1) / (2 * LENGTH**2))
    ranges, kinds = alike(lambda each: repr(space.ranges(each))), alike(space.template_of)
    route = alike(lambda each: each.waypoints[0])
    return (
        close * (NUMBERS * ranges + KIND * kinds + LOOKS * alike(cast_of))
        + ROUTE * route * (1 + close) / 2
        + WEATHER * alike(lambda each: each.weather_at(0).condition)
    )


class Surrogate:
    def __init__(self, space: Space, cases: Sequence[Case]) -> None:
        cases, self.space = cases[-REMEMBERED:], space
        self._tried = [case.scenario for case in cases]
        self._factor = cho_factor(_covariance(space, self._tried, self._tried) + NOISE * np.eye(len(cases)))
        self._weights = cho_solve(self._factor, np.array(list(map(score, cases))) - USUAL)

    def promise(self, scenarios: Sequence[Scenario]) -> Array:
        """By how many standard deviations each is expected to fail."""
        shared = _covariance(self.space, scenarios, self._tried)
        explained = (shared * cho_solve(self._factor, shared.T).T).sum(1)
        variance = NUMBERS + KIND + LOOKS + ROUTE + WEATHER + NOISE - explained
        return (USUAL + shared @ self._weights - FAILING) / np.sqrt(variance)
