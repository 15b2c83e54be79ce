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


class Space:
    """Numbers that a template leaves open range over their extremes. Templates differ in their hazards."""

    def __init__(self, templates: Sequence[Template], maps: Path | None) -> None:
        self.templates = {tuple(each["kind"] for each in one.hazards): _widened(one) for one in templates}
        self.maps = maps

    def template_of(self, scenario: Scenario) -> Template:
        return self.templates[tuple(hazard.kind for hazard in scenario.hazards)]

    def draw(self, rng: np.random.Generator, template: Template | None = None) -> Scenario:
        template = template or list(self.templates.values())[rng.integers(len(self.templates))]
        return make_scenario(template, int(rng.integers(1 << 20)), int(rng.integers(1 << 20)), self.maps)

    def ranges(self, scenario: Scenario) -> list[dict[str, tuple[float, float]]]:
        """For each hazard, the numbers that are searched."""
        return [
            {
                name: (min(span), max(span))
                for name, span in hazard.items()
                if is_range(span) and min(span) < max(span) and name not in ("at", "vehicles")
            }
            for hazard in self.template_of(scenario).hazards
        ]

    def near(self, first: Scenario, second: Scenario) -> bool:
        """The same hazards and looks, and no number a fifth of its range apart. Place and weather do not count."""
        if _cast(first) != _cast(second):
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


def _cast(scenario: Scenario) -> list[tuple[Any, ...]]:
    return [(hazard.kind, *(getattr(hazard, name, None) for name in LOOKS)) for hazard in scenario.hazards]
