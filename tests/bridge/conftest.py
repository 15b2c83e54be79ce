from importlib.util import find_spec

import pytest

from drivewm.core.parallel import run_jobs

# These import the client as they load. `make test` runs them in the environment that has it.
collect_ignore_glob = [] if find_spec("carla") else ["test_*.py"]


@pytest.fixture(scope="session")
def port(tmp_path_factory, serving):
    """Of a server whose one map, Sample, is a generated town."""
    from drivewm.sim.maps.generator import generate_town

    maps = tmp_path_factory.mktemp("maps")
    (maps / "Sample.xodr").write_text(generate_town(1))
    with serving("--maps", maps) as process:
        yield process.port


@pytest.fixture
def as_client(port):
    """Runs `script(port)` in a process of its own. The client's threads would outlive the server."""
    return lambda script: list(run_jobs(script, [port], 1, isolate=True))


@pytest.fixture(scope="session")
def short_routes(tmp_path_factory, street):
    from drivewm.core.hazards import CrossingCyclist, HiddenPedestrian, Obstacle
    from drivewm.core.scenario import Traffic
    from drivewm.core.scenario_file import ScenarioFile

    hazards = (HiddenPedestrian(at=50), Obstacle(at=45, object="barrier"), CrossingCyclist(at=50))
    scenarios = [street(each).model_copy(update={"name": each.kind, "traffic": Traffic()}) for each in hazards]
    path = tmp_path_factory.mktemp("routes") / "short.json"
    path.write_text(ScenarioFile(scenarios=tuple(scenarios)).model_dump_json(exclude_none=True))
    return path
