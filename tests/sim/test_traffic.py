import numpy as np
import pytest
from scipy.spatial import KDTree

from drivewm import Control, Rig, load_routes
from drivewm.core.scenario import Traffic
from drivewm.sim.maps.network import NONE, STOP_SIGN, xy
from drivewm.sim.maps.town import load_town
from drivewm.sim.simulator import EmbeddedSimulator
from drivewm.sim.traffic.actors import ABSENT, CAR, DRIVER, new_actors, outline, separation
from drivewm.sim.traffic.lights import RED
from drivewm.sim.traffic.population import populate


def overlapping(actors):
    actors = actors[actors["role"] >= DRIVER]
    pairs = (actors[pair] for pair in KDTree(xy(actors)).query_pairs(4.5, output_type="ndarray"))
    return [
        pair for pair in pairs if DRIVER in pair["role"] and separation(outline(pair[0]), outline(pair[1])) < 0
    ]


@pytest.mark.parametrize("name", ["gen-2", "gen-3", "Town02", "Town03"])
def test_five_minutes_of_lawful_flowing_traffic(name, request):
    town = load_town(name, None if name.startswith("gen") else request.getfixturevalue("real_data") / "maps")
    lanes, rng = town.network.lanes, np.random.default_rng(0)
    population = populate(town, Traffic(), new_actors([CAR], ABSENT, rng), rng)
    actors, slowest = population.actors, np.zeros(len(population.actors))
    passed = lane_changes = crossings = 0
    for tick in range(6000):
        before = actors["plan"][:, 0].copy()
        population.step(town.network)
        lane = lanes[actors["plan"][:, 0]]
        entered = (actors["role"] == DRIVER) & (before != actors["plan"][:, 0])
        lit = lane["light"][entered & (lane["light"] != NONE)]
        assert (population.colours[lit] != RED).all()
        assert (slowest[entered & (lane["control"] == STOP_SIGN)] < 0.1).all()
        slowest = np.where(entered, np.inf, np.minimum(slowest, actors["speed"]))
        passed += len(lit)
        lane_changes += (entered & (abs(actors["offset"]) > 2)).sum()
        crossings += actors["crossing"].any()
        assert tick % 20 or not overlapping(actors)
    driving = actors[actors["role"] == DRIVER]
    assert population.stuck == 0 and driving["speed"].mean() > 2 and passed > 50
    assert lane_changes > 5 or (lanes["left"] == NONE).all()
    assert crossings > 100 or not len(town.network.crosswalks)


def test_traffic_queues_behind_a_standing_ego():
    (scenario,) = load_routes("dev", limit=1)
    simulator = EmbeddedSimulator()
    simulator.reset(scenario.model_copy(update={"hazards": (), "traffic": Traffic(vehicles=20)}), Rig())
    assert not any(simulator.step(Control(brake=1)).contacts for _ in range(2400))
    near = simulator.labels()["centre"]
    assert ((abs(near[:, 1]) < 1) & (near[:, 0] < 0) & (near[:, 0] > -9)).any()
