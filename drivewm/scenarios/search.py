"""The cross-entropy method, with a mixture round the elite so that it can follow several weaknesses at once.

Each round draws far more than it can drive, and a surrogate picks among them.
"""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from drivewm.core.hazards import Hazard
from drivewm.core.scenario import Scenario
from drivewm.scenarios.docket import Case
from drivewm.scenarios.space import LOOKS, Space, same_route
from drivewm.scenarios.surrogate import Surrogate

ROUND = 8  # scenarios between refits. It is fixed, so that the number of workers changes nothing
FIRST_ROUNDS = 3  # drawn at random
ELITE = 16
SPREAD, REDRAWN = 0.22, 0.3  # of each range; and the chance of new weather or looks
PROPOSALS, STRANGERS = 160, 80  # for each round: round the elite, and from anywhere


def distinct(cases: Iterable[Case], space: Space) -> list[Case]:
    """The avoidable failures, but for those with an earlier one's infraction on its route or with its numbers.

    Without the first rule, a corner where the agent always stalls would count once for every hazard put there.
    """
    kept: list[Case] = []
    for case in cases:
        alike = (other.scenario for other in kept if other.failure == case.failure)
        if case.failure and not any(
            same_route(case.scenario, each) or space.near(case.scenario, each) for each in alike
        ):
            kept.append(case)
    return kept


class RandomSampling:
    """The baseline."""

    def __init__(self, space: Space, rng: np.random.Generator) -> None:
        self.space, self.rng = space, rng

    def ask(self, cases: list[Case], count: int) -> list[Scenario]:
        return [self.space.draw(self.rng) for _ in range(count)]


class CrossEntropy(RandomSampling):
    def _varied(self, parent: Scenario, place: Scenario, spread: float) -> Scenario:
        rng = self.rng

        def hazard(old: Hazard, placed: Hazard, ranges: dict[str, tuple[float, float]]) -> Hazard:
            changes = {
                name: getattr(placed, name) for name in LOOKS if hasattr(old, name) and rng.random() < REDRAWN
            }
            for name, (low, high) in ranges.items():
                changes[name] = round(
                    min(max(rng.normal(getattr(old, name), spread * (high - low)), low), high), 2
                )
            return old.model_copy(update=changes | {"at": placed.at})

        hazards = tuple(map(hazard, parent.hazards, place.hazards, self.space.ranges(parent)))
        return place.model_copy(
            update={"hazards": hazards, "weathers": (place if rng.random() < REDRAWN else parent).weathers}
        )

    def _proposals(self, cases: list[Case]) -> Iterator[Scenario]:
        """A near miss is also pressed where it happened. A failure has to show on another route to count."""
        space, rng = self.space, self.rng
        places = {
            each: [space.draw(rng, each) for _ in range(max(ROUND // len(space.templates), 3))]
            for each in space.templates.values()
        }
        latest_first = cases[::-1]  # among equals, so that failures which are picked clean make way
        elite = sorted(latest_first, key=lambda case: -case.risk)[:ELITE]
        for number in range(PROPOSALS):
            parent = elite[number % len(elite)]
            fresh = places[space.template_of(parent.scenario)]
            stays = not parent.failure and rng.random() < 0.5
            yield self._varied(
                parent.scenario, parent.scenario if stays else fresh[rng.integers(len(fresh))], SPREAD
            )
        everywhere = [place for fresh in places.values() for place in fresh]
        for number in range(STRANGERS):
            yield self._varied(place := everywhere[number % len(everywhere)], place, 2 * SPREAD)

    def ask(self, cases: list[Case], count: int) -> list[Scenario]:
        """The most promising proposals that could not merely repeat a known failure, or each other."""
        space, templates = self.space, list(self.space.templates.values())
        if len(cases) < FIRST_ROUNDS * ROUND:
            return [
                space.draw(self.rng, templates[n % len(templates)]) for n in range(len(cases), len(cases) + count)
            ]
        proposals, failed, chosen = (
            list(self._proposals(cases)),
            [each.scenario for each in distinct(cases, space)],
            list[Scenario](),
        )
        tried = {(case.scenario.waypoints, case.scenario.hazards) for case in cases}
        for number in np.argsort(-Surrogate(space, cases).promise(proposals), kind="stable").tolist():
            new = proposals[number]
            if (new.waypoints, new.hazards) in tried:  # as happens at the ends of ranges
                continue
            if len(chosen) < count and not any(
                same_route(new, old) or space.near(new, old) for old in failed + chosen
            ):
                chosen.append(new)
        return chosen + super().ask(cases, count - len(chosen))


METHODS = {"cross-entropy": CrossEntropy, "random": RandomSampling}


def search(
    method: RandomSampling, episodes: int, try_out: Callable[[list[Scenario]], Iterator[Case]]
) -> Iterator[Case]:
    """A longer search begins as a shorter one does."""
    cases: list[Case] = []
    for start in range(0, episodes, ROUND):
        cases += try_out(method.ask(cases, min(ROUND, episodes - start)))
        yield from cases[start:]
