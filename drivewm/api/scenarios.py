"""`drivewm scenarios`, and the exports of scenarios."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from drivewm.api.config import check_at_least
from drivewm.core.errors import InputError
from drivewm.core.files import digest, fresh, replacing
from drivewm.core.progress import track
from drivewm.core.scenario_file import write_scenarios
from drivewm.core.xml import write_xml
from drivewm.evaluation.suites import load_routes
from drivewm.scenarios.making import make_scenario
from drivewm.scenarios.openscenario import openscenario_element
from drivewm.scenarios.route_xml import routes_element
from drivewm.scenarios.sentence import read_sentence
from drivewm.scenarios.template import Template, read_template
from drivewm.sim.maps.town import load_town

MOST_SCENARIOS = 10_000  # so that the file stays under the limit for reading it


def template_from(source: str | Path) -> Template:
    is_file = isinstance(source, Path) or source.lower().endswith((".yaml", ".yml"))
    return read_template(Path(source)) if is_file else read_sentence(str(source))


def make_scenarios(
    source: str | Path,
    *,
    out: str | Path | None = None,
    count: int = 10,
    towns: Sequence[str] = (),
    maps: str | Path | None = None,
    seed: int = 0,
) -> dict[str, Any]:
    """Draw concrete scenarios from a YAML file of ranges, or from a sentence, into a file that `drive` takes."""
    check_at_least(1, count=count)
    check_at_least(0, seed=seed)
    if count > MOST_SCENARIOS:
        raise InputError(f"--count {count}: the limit is {MOST_SCENARIOS}; make several files, with other seeds")
    template = template_from(source).in_towns(towns)
    folder = Path(maps) if maps else None
    path = Path(out) if out else None
    if path:
        path = fresh(path if path.suffix.lower() == ".json" else path / "scenarios.json")
    scenarios = [make_scenario(template, number, seed, folder) for number in track(range(count), "making", count)]
    name = f"scenarios-{digest(*(each.model_dump_json() for each in scenarios))[:8]}.json"
    path = write_scenarios(path or Path("out") / name, scenarios)
    hazards = {str(number): hazard for number, hazard in enumerate(template.hazards, 1)}
    return {"read_as": template.values | {"hazards": hazards}, "scenarios": count, "out": str(path)}


def export_routes(out: str | Path, *, routes: str | Path, maps: str | Path | None = None) -> dict[str, Any]:
    """Write scenarios as a Leaderboard 2 route file."""
    path = fresh(Path(out) if Path(out).suffix.lower() == ".xml" else Path(out) / "routes.xml")
    scenarios = load_routes(routes, maps=maps)
    write_xml(path, routes_element(scenarios, Path(maps) if maps else None))
    return {"routes": len(scenarios), "out": str(path)}


def export_openscenario(
    out: str | Path, *, routes: str | Path, maps: str | Path | None = None, limit: int | None = None
) -> dict[str, Any]:
    """Write a folder with an OpenSCENARIO file for each scenario, and their OpenDRIVE maps."""
    check_at_least(1, limit=limit)
    folder, scenarios = Path(maps) if maps else None, load_routes(routes, maps=maps, limit=limit)
    with replacing(fresh(Path(out))) as scratch:
        scratch.mkdir()
        for number, scenario in enumerate(track(scenarios, "rehearsing", len(scenarios))):
            town, name = load_town(scenario.town, folder), re.sub(r"[^\w-]+", "_", scenario.name)[:60]
            (scratch / f"{town.name}.xodr").write_bytes(town.opendrive.encode())
            element = openscenario_element(scenario, folder, f"{town.name}.xodr")
            write_xml(scratch / f"{number:04d}-{name}.xosc", element)
    return {"scenarios": len(scenarios), "out": str(out)}
