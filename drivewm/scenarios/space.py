"""The scenarios that a search may try, and when two of them count as the same."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from drivewm.core.hazards import HAZARDS
from drivewm.core.scenario import Scenario
from drivewm.scenarios.making import make_scenario
from drivewm.scenarios.template import Template, is_range

NEAR = 0.2  # of a range
LOOKS = ("vehicle", "object")
SHORT = 100  # metres: a run-up, one hazard, and room to get past it


def every_hazard() -> list[Template]:
    return [Template({"name": kind, "hazards": kind}, kind) for kind in HAZARDS]


def _widened(template: Template) -> Template:
    hazards = [
        {name: list(span) for name, span in HAZARDS[hazard["kind"]].EXTREMES.items()} | hazard
        for hazard in template.hazards
    ]
    short = {"length": SHORT} if len(hazards) == 1 and "at" not in hazards[0] else {}
    return Template(short | template.values | {"hazards": hazards}, template.source)


def _searched(hazard: dict[str, Any]) -> dict[str, tuple[float, float]]:
    spans = {name: span for name, span in hazard.items() if is_range(span) and name not in ("at", "vehicles")}
    return {name: (min(span), max(span)) for name, span in spans.items() if min(span) < max(span)}


class Space:
    """Numbers that a template leaves open range over their extremes. Templates differ in their hazards."""

    def __init__(self, templates: Sequence[Template], maps: Path | None) -> None:
        self.templates = {tuple(each["kind"] for each in one.hazards): _widened(one) for one in templates}
        self.maps = maps
        self._ranges = {each: list(map(_searched, each.hazards)) for each in self.templates.values()}
        self._longest = max(sum(map(len, ranges)) for ranges in self._ranges.values())

    def template_of(self, scenario: Scenario) -> Template:
        return self.templates[tuple(hazard.kind for hazard in scenario.hazards)]

    def draw(self, rng: np.random.Generator, template: Template | None = None) -> Scenario:
        template = template or list(self.templates.values())[rng.integers(len(self.templates))]
        return make_scenario(template, int(rng.integers(1 << 20)), int(rng.integers(1 << 20)), self.maps)

    def ranges(self, scenario: Scenario) -> list[dict[str, tuple[float, float]]]:
        """For each hazard, the numbers that are searched."""
        return self._ranges[self.template_of(scenario)]

    def position(self, scenario: Scenario) -> list[float]:
        """Its searched numbers as shares of their ranges, filled up to one length for the whole space."""
        shares = [
            (getattr(hazard, name) - low) / (high - low)
            for hazard, ranges in zip(scenario.hazards, self.ranges(scenario))
            for name, (low, high) in ranges.items()
        ]
        return shares + [0.0] * (self._longest - len(shares))

    def near(self, first: Scenario, second: Scenario) -> bool:
        """The same hazards and looks, and no number a fifth of its range apart."""
        if cast_of(first) != cast_of(second):
            return False
        return all(
            abs(getattr(one, name) - getattr(other, name)) < NEAR * (high - low)
            for one, other, ranges in zip(first.hazards, second.hazards, self._ranges_of(first))
            for name, (low, high) in ranges.items()
        )

    def _ranges_of(self, scenario: Scenario) -> list[dict[str, tuple[float, float]]]:
        """Shrinking may have taken hazards away."""
        whole = tuple(hazard.kind for hazard in scenario.hazards) in self.templates
        return self.ranges(scenario) if whole else [hazard.EXTREMES for hazard in scenario.hazards]


def same_route(first: Scenario, second: Scenario) -> bool:
    return (first.town, first.waypoints) == (second.town, second.waypoints)


def cast_of(scenario: Scenario) -> tuple[tuple[Any, ...], ...]:
    return tuple((hazard.kind, *(getattr(hazard, name, None) for name in LOOKS)) for hazard in scenario.hazards)
