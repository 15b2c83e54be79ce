"""drivewm's own file of scenarios. See docs/formats.md."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import Field

from drivewm.core.errors import reading
from drivewm.core.files import check_version, read_json, write_json
from drivewm.core.scenario import Scenario
from drivewm.core.settings import Settings

FORMAT, VERSION = "drivewm-scenarios", 1


class ScenarioFile(Settings):
    format: str = FORMAT
    version: int = VERSION
    scenarios: tuple[Scenario, ...] = Field(min_length=1)


def read_scenarios(path: Path) -> tuple[Scenario, ...]:
    values = read_json(path)
    check_version(path, values, FORMAT, VERSION)
    with reading(path):
        return ScenarioFile.model_validate(values).scenarios


def write_scenarios(path: Path, scenarios: Sequence[Scenario]) -> Path:
    write_json(path, ScenarioFile(scenarios=tuple(scenarios)).model_dump(mode="json", exclude_none=True))
    return path
