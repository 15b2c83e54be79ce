import pytest

import drivewm
from drivewm.core.hazards import HiddenPedestrian
from drivewm.core.scenario_file import write_scenarios


@pytest.fixture(scope="package")
def recorded(tmp_path_factory, street):
    """Two logs with the shipped weights' rig: an empty street, and the same with someone stepping out."""
    folder = tmp_path_factory.mktemp("recorded")
    hazard = HiddenPedestrian(at=55, speed=1.6, lead=0.2)
    routes = write_scenarios(folder / "routes.json", [street(), street(hazard)])
    settings = ["rig.rate_hz=2", "collect.mistake_share=0", "collect.longest_s=11"]
    drivewm.collect(folder / "logs", routes=routes, overrides=settings)
    return folder / "logs"
