"""Trying scenarios on the expert and then on the agent. What came of each is saved, and read from then on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from drivewm.core.errors import reading
from drivewm.core.files import digest, discard, read_json, write_json
from drivewm.core.parallel import Workers
from drivewm.core.scenario import Scenario
from drivewm.core.settings import Settings
from drivewm.evaluation.runner import Trial
from drivewm.scenarios.verdict import CRASHED, Verdict, judge
from drivewm.sim.expert import Expert


class Case(Settings):
    scenario: Scenario
    expert: Verdict
    agent: Verdict | None  # None where even the expert fails, which says nothing about the agent

    @property
    def failure(self) -> str:
        """The agent's infraction, if it was avoidable."""
        return self.agent.infraction if self.agent else ""

    @property
    def risk(self) -> float:
        return self.agent.risk if self.agent else 0.0


def _read_case(path: Path) -> Case:
    with reading(path):
        return Case.model_validate(read_json(path))


@dataclass(frozen=True)
class Docket:
    trial: Trial
    folder: Path

    def _path(self, scenario: Scenario) -> Path:
        return self.folder / f"{digest(scenario.model_dump_json())}.json"

    def _write(self, scenario: Scenario, expert: Verdict, agent: Verdict | None) -> None:
        write_json(
            self._path(scenario), Case(scenario=scenario, expert=expert, agent=agent).model_dump(mode="json")
        )

    def _expert(self, scenario: Scenario) -> Verdict:
        return judge(replace(self.trial, make_agent=Expert), scenario)

    def _died(self, scenario: Scenario) -> None:
        self._write(scenario, self._expert(scenario), CRASHED)

    def case(self, scenario: Scenario) -> Case:
        path = self._path(scenario)
        if not path.exists():
            expert = self._expert(scenario)
            self._write(scenario, expert, None if expert.infraction else judge(self.trial, scenario))
        return _read_case(path)

    def resume(self) -> int:
        """Forget the saved cases in which the agent crashed, and return how many others there are."""
        saved = list(self.folder.glob("*.json"))
        crashed = [path.name for path in saved if (verdict := _read_case(path).agent) and verdict.crashed]
        discard(self.folder, *crashed)
        return len(saved) - len(crashed)

    def cases(self, scenarios: Sequence[Scenario], workers: Workers) -> Iterator[Case]:
        new = [scenario for scenario in scenarios if not self._path(scenario).exists()]
        for _ in workers.run(self.case, new, self._died):
            pass
        return map(self.case, scenarios)
