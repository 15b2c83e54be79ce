"""Settling what a sparse plan leaves open, by the road that the model sees."""

from dataclasses import replace

import numpy as np

from drivewm.core.forecast import Forecast
from drivewm.core.geometry import Array, flatten, leftward, transform_points
from drivewm.core.route import Guess, Route

ACROSS = np.arange(-7.5, 8, 0.75)
EVERY = 2  # points of the route
SIGHT = 26.0
SURE = slice(1, 3)  # of the points that are looked at: where all alternatives still agree
STUBBORNNESS = 0.02  # for each square metre away from the first guess


class _Evidence:
    """Along the true line, the road's cross-section stays as it is at the start."""

    def __init__(self, guess: Guess) -> None:
        steps = np.gradient(guess.lines, axis=1)[:, ::EVERY]
        self._centres = guess.lines[:, ::EVERY]
        sides = leftward(np.arctan2(steps[..., 1], steps[..., 0]))
        self._points = self._centres[:, :, None] + ACROSS[:, None] * sides[:, :, None]
        self._sections, self._weights = np.zeros(self._points.shape[:3]), np.zeros(self._points.shape[1])
        self._prior = STUBBORNNESS * np.square(self._centres - self._centres[0]).sum((1, 2))

    def best(self, ego_from_world: Array, forecast: Forecast) -> int:
        assert forecast.drivable is not None
        centres = transform_points(ego_from_world, self._centres.mean(0))
        weights = (1 - np.linalg.norm(centres - (6, 0), axis=-1) / (SIGHT - 6)).clip(0)
        near = weights > 0
        seen = forecast.grid.sample(forecast.drivable, transform_points(ego_from_world, self._points[:, near]))
        self._sections[:, near] += weights[near, None] * seen
        self._weights += weights
        sections = self._sections / self._weights[:, None].clip(1e-6)
        errors = np.square(sections - sections[0, SURE].mean(0)).sum(-1)
        return int((errors @ self._weights.clip(max=self._weights[SURE].min()).clip(max=1) + self._prior).argmin())


class RoadFit:
    def __init__(self, route: Route) -> None:
        self.route = route
        self._evidence: dict[int, _Evidence] = {}

    def look(self, world_from_ego: Array, index: int, forecast: Forecast) -> bool:
        """From the route's point `index`. Returns whether `route` has changed."""
        changed, ego_from_world = False, np.linalg.inv(flatten(world_from_ego))
        for guess in self.route.guesses if forecast.drivable is not None else ():
            span = slice(guess.first, guess.first + guess.lines.shape[1])
            if span.start - SIGHT < index < span.stop:
                if guess.first not in self._evidence:
                    self._evidence[guess.first] = _Evidence(guess)
                best = guess.lines[self._evidence[guess.first].best(ego_from_world, forecast)]
                if not np.array_equal(best, self.route.points[span, :2]):
                    points = self.route.points.copy()
                    points[span, :2] = best
                    self.route, changed = replace(self.route, points=points), True
        return changed
