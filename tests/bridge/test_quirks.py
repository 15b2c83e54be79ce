"""What servers on Unreal do, and `drivewm serve` does not."""

from queue import SimpleQueue
from types import SimpleNamespace
from unittest.mock import MagicMock

import carla
import pytest

from carla_bridge.collisions import collisions, kind_of
from carla_bridge.config import CarlaConfig
from carla_bridge.connection import Connection, check_versions
from carla_bridge.puppets import shape_of
from drivewm import InputError, Rig
from drivewm.sim.simulator import EmbeddedSimulator
from drivewm.sim.traffic.actors import CYCLIST


@pytest.mark.parametrize(
    ("client", "server", "warns"),
    [
        ("4dc4cb81", "4dc4cb81-dirty", False),
        ("0.9.16", "94cb1595", True),
        ("784d9b9f", "0.9.15", True),
        ("0.9.15", "0.9.15-226-g5c2d2978a-dirty", False),
    ],
)
def test_a_build_from_source_is_accepted(client, server, warns, capsys):
    check_versions(client, server, "here")
    assert (server in capsys.readouterr().err) == warns
    with pytest.raises(InputError, match="is not supported"):
        check_versions(client, "0.9.10", "here")


def test_loading_a_map_may_take_ten_minutes():
    connection = Connection(CarlaConfig(port=64000), 1)
    connection._client = MagicMock()
    with connection.loading() as client:
        client.set_timeout.assert_called_with(600)
    client.set_timeout.assert_called_with(60)


@pytest.mark.parametrize(
    ("extent", "size"),
    [((0.8, 0, 0.9), (0.8, 0.3, 1.8)), ((0, 0, 0.9), (0.9, 0.3, 1.8)), ((0.8, 0.4, 250), (0.8, 0.4, 1.75))],
)
def test_a_bicycle_has_a_size_whatever_its_box_says(extent, size):
    box = carla.BoundingBox(carla.Location(z=0.9), carla.Vector3D(*extent))
    assert shape_of(CYCLIST, box)[:4] == pytest.approx((*size, 0), abs=1e-6)


def test_only_pavements_are_excused():
    scenery = ["static.road", "static.roadline", "static.prop.roadblock", "traffic.stop", "static.sidewalk"]
    assert list(map(kind_of, scenery)) == ["static"] * 4 + [None]
    assert (kind_of("vehicle.tesla.roadster"), kind_of("walker.pedestrian.0001")) == ("vehicle", "pedestrian")


def test_pieces_of_scenery_are_not_one_actor(street):
    simulator, events, identities = EmbeddedSimulator(), SimpleQueue(), set()
    simulator.reset(street(), Rig())
    for frame in (1, 2):
        for name in ("static.pole", "static.sidewalk"):
            events.put(SimpleNamespace(frame=frame, other_actor=SimpleNamespace(id=0, type_id=name)))
        _, (contact,) = collisions(events, frame, simulator.world, simulator.world.ego, {})
        identities.add(contact.identity)
    assert len(identities) == 2
