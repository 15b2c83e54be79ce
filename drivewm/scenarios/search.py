"""The cross-entropy method, with a mixture round the elite so that it can follow several weaknesses at once."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from drivewm.core.hazards import Hazard
from drivewm.core.scenario import Scenario
from drivewm.scenarios.docket import Case
from drivewm.scenarios.space import LOOKS, Space

ROUND = 8  # scenarios between refits. It is fixed, so that the number of workers changes nothing
FIRST_ROUNDS = 3  # drawn at random
ELITE, SHARPNESS = 12, 4
SPREAD = 0.2  # of each range
REDRAWN = 0.15  # the chance for each choice, and for a whole scenario
PROPOSALS = 30


def distinct(cases: Iterable[Case], space: Space) -> list[Case]:
    """The avoidable failures, without those that repeat an earlier one's infraction in a near scenario."""
    kept: list[Case] = []
    for case in cases:
        repeats = (case.failure == other.failure and space.near(case.scenario, other.scenario) for other in kept)
        if case.failure and not any(repeats):
            kept.append(case)
    return kept


def _varied(parent: Scenario, space: Space, rng: np.random.Generator) -> Scenario:
    fresh = space.draw(rng, space.template_of(parent))
    placed, weathered = (fresh if rng.random() < REDRAWN else parent for _ in range(2))

    def hazard(number: int, ranges: dict[str, tuple[float, float]]) -> Hazard:
        old, new = parent.hazards[number], fresh.hazards[number]
        changes = {name: getattr(new, name) for name in LOOKS if hasattr(new, name) and rng.random() < 2 * REDRAWN}
        for name, (low, high) in ranges.items():
            value = getattr(old, name) + SPREAD * (high - low) * rng.standard_normal()
            changes[name] = round(min(max(value, low), high), 2)
        return old.model_copy(update=changes | {"at": placed.hazards[number].at})

    hazards = tuple(hazard(number, ranges) for number, ranges in enumerate(space.ranges(parent)))
    return placed.model_copy(update={"name": fresh.name, "hazards": hazards, "weathers": weathered.weathers})


class CrossEntropy:
    def __init__(self, space: Space, rng: np.random.Generator) -> None:
        self.space, self.rng = space, rng
        self.cases: list[Case] = []
        self._misses = Counter[int]()  # for each case, its children that brought no new failure
        self._parents: list[int | None] = []

    def _weights(self) -> np.ndarray:
        """A case whose neighbourhood has been picked clean makes way."""
        worth = np.array([case.risk**SHARPNESS / (1 + self._misses[n]) for n, case in enumerate(self.cases)])
        worth[np.argsort(-worth, kind="stable")[ELITE:]] = 0
        return (worth + 1e-12) / (worth + 1e-12).sum()

    def _propose(self, pending: list[Scenario]) -> tuple[Scenario, int | None]:
        """Never near a known failure, nor near what was already tried in the same place."""
        if self.rng.random() >= REDRAWN:
            failed = [case.scenario for case in self.cases if case.failure]
            tried = [*pending, *(case.scenario for case in self.cases)]
            for parent in self.rng.choice(len(self.cases), PROPOSALS, p=self._weights()).tolist():
                child = _varied(self.cases[parent].scenario, self.space, self.rng)
                known = (*failed, *(other for other in tried if other.seed == child.seed))
                if not any(self.space.near(child, other) for other in known):
                    return child, parent
        return self.space.draw(self.rng), None

    def ask(self, count: int) -> list[Scenario]:
        scenarios: list[Scenario] = []
        templates = list(self.space.templates.values())
        for number in range(len(self.cases), len(self.cases) + count):
            if number < FIRST_ROUNDS * ROUND:
                scenario, parent = self.space.draw(self.rng, templates[number % len(templates)]), None
            else:
                scenario, parent = self._propose(scenarios)
            scenarios.append(scenario)
            self._parents.append(parent)
        return scenarios

    def tell(self, case: Case) -> None:
        parent = self._parents[len(self.cases)]
        self.cases.append(case)
        if parent is not None and not case.failure:
            self._misses[parent] += 1


class RandomSampling(CrossEntropy):
    """The baseline."""

    def ask(self, count: int) -> list[Scenario]:
        self._parents += [None] * count
        return [self.space.draw(self.rng) for _ in range(count)]


METHODS = {"cross-entropy": CrossEntropy, "random": RandomSampling}


def search(
    method: CrossEntropy, episodes: int, try_out: Callable[[list[Scenario]], Iterator[Case]]
) -> Iterator[Case]:
    """A longer search begins as a shorter one does."""
    for start in range(0, episodes, ROUND):
        for case in try_out(method.ask(min(ROUND, episodes - start))):
            method.tell(case)
            yield case
