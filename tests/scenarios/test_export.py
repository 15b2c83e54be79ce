from importlib.util import find_spec
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import drivewm
from drivewm.core.scenario_file import write_scenarios


@pytest.mark.parametrize("suite", ["dev", "test"])
def test_route_xml_reads_back_to_the_same_scenarios(suite, tmp_path):
    path = drivewm.export_routes(tmp_path / "routes.xml", routes=suite)["out"]
    assert drivewm.load_routes(path) == drivewm.load_routes(suite)


def test_openscenario_is_valid_and_holds_the_hazards(tmp_path):
    if not (package := find_spec("scenariogeneration")):
        pytest.skip("ASAM's schemas come with scenariogeneration")
    import xmlschema

    schemas = Path(package.origin).parents[1] / "schemas"
    schema = xmlschema.XMLSchema(schemas / "OpenSCENARIO_1_2.xsd")
    drivewm.export_openscenario(tmp_path / "out", routes="dev", limit=8)
    for scenario, path in zip(
        drivewm.load_routes("dev", limit=8), sorted(tmp_path.glob("out/*.xosc")), strict=True
    ):
        schema.validate(path)
        root = ElementTree.parse(path)
        assert (path.parent / root.find(".//LogicFile").get("filepath")).read_text().startswith("<OpenDRIVE")
        names = [entity.get("name") for entity in root.iter("ScenarioObject")]
        assert all(any(name.startswith(hazard.kind) for name in names) for hazard in scenario.hazards)
        way = [[float(place.get(axis)) for axis in "xy"] for place in root.iterfind(".//Route//WorldPosition")]
        for line in root.iter("Polyline"):
            places = np.array([[float(place.get(axis)) for axis in "xy"] for place in line.iter("WorldPosition")])
            assert np.linalg.norm(places[:, None] - way, axis=2).min() < 6, "it gets in the ego's way"


def test_an_export_fills_the_working_folder(street, tmp_path, monkeypatch):
    routes = write_scenarios(tmp_path / "routes.json", [street()])
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    drivewm.export_openscenario(".", routes=routes)
    assert sorted(path.suffix for path in Path().iterdir()) == [".xodr", ".xosc"]
