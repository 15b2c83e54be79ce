"""The variety of towns and LiDARs that perception learns from."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import drivewm
from drivewm import Control, Lidar, Rig
from drivewm.core.boxes import points_in_boxes
from drivewm.sim.lidars import random_lidar
from drivewm.sim.maps.network import xy
from drivewm.sim.maps.town import load_town
from drivewm.sim.sensors.catalogue import catalogue
from drivewm.sim.sensors.scenery import FIRST_TRACK, scenery_of
from drivewm.sim.simulator import EmbeddedSimulator
from drivewm.sim.traffic.actors import separation


def first_frame(lidar):
    (scenario,), simulator = drivewm.load_routes("dev", limit=1), EmbeddedSimulator()
    simulator.reset(scenario, Rig(lidar=lidar, rate_hz=20))
    return simulator, simulator.step(Control()).observation.frame


def test_every_model_fills_the_box_that_labels_it():
    models = catalogue()
    for name, runs in models.variants.items():
        for first, count in runs if name != "signal_head" else ():
            corners = models.triangles["corners"][first : first + count].reshape(-1, 3)
            np.testing.assert_allclose(
                [*corners.min(0)[:2], *corners.max(0)], [-0.5, -0.5, 0.5, 0.5, 1], atol=1e-5
            )


@pytest.mark.parametrize("name", ["gen-3", "hills-4", "Town03"])
def test_nothing_stands_in_a_driving_lane(name, request):
    town = load_town(name, request.getfixturevalue("real_data") / "maps" if name == "Town03" else None)
    solids = scenery_of(town).solids
    assert len(solids) > 500
    for solid in solids:
        for point in town.network.points[town.driving_points_near(*solid[:2], np.hypot(*solid[4:6]) + 2)]:
            car = (point["x"], point["y"], point["cos"], point["sin"], 0.1, 1.1)
            assert separation(car, tuple(solid[:6])) > 0


def test_hills_keep_the_streets_and_leave_no_steps():
    level, hilly = (load_town(name).network for name in ("gen-7", "hills-7"))
    np.testing.assert_allclose(xy(hilly.points[:50]), xy(level.points[:50]), atol=0.01)
    slopes = abs(np.diff(hilly.points["z"]))[np.diff(hilly.points["lane"]) == 0] / 0.5
    assert 0.01 < slopes.max() < 0.13 and not level.points["z"].any()
    for strip in load_town("hills-7").strips.values():
        for key in strip.successors:
            assert load_town("hills-7").strips[key].centre[0, 2] == pytest.approx(strip.centre[-1, 2], abs=1e-3)


def test_what_is_parked_beside_the_road_is_labelled_where_the_scan_has_it():
    simulator, frame = first_frame(Lidar(channels=128, columns=2000, noise=0))
    boxes = simulator.labels()
    parked = boxes[(boxes["track"] >= FIRST_TRACK) & (boxes["label"] == b"car")]
    above_ground = frame.points[frame.points[:, 2] > 0.5]
    inside = points_in_boxes(above_ground, parked)
    assert (inside > 20).sum() >= 3
    parked["size"][:, :2] += 0.3
    assert points_in_boxes(above_ground, parked).sum() < 1.15 * inside.sum()


@given(st.integers(0, 10**6))
def test_a_random_lidars_beams_are_found_again(seed):
    lidar = random_lidar(np.random.default_rng(seed))
    elevations = lidar.elevations()
    assert (np.diff(elevations) < 0).all() and elevations[[0, -1]] == pytest.approx([lidar.highest, lidar.lowest])
    points = np.column_stack([np.cos(elevations), 0 * elevations, np.sin(elevations)])
    np.testing.assert_allclose(lidar.channels_of(points), np.arange(lidar.channels), atol=0.05)


def test_intensity_tells_the_surface_the_range_or_nothing():
    surface, by_range, none = (
        first_frame(Lidar(**kind))[1].points for kind in ({}, {"intensity": "range"}, {"gain": 0})
    )
    distances = np.linalg.norm(surface[:, :3] - (1.4, 0, 2.2), axis=1)
    assert (
        np.corrcoef(distances, by_range[:, 3])[0, 1] < -0.99 < -0.7 < np.corrcoef(distances, surface[:, 3])[0, 1]
    )
    assert not none[:, 3].any()


def test_a_collection_can_give_each_episode_its_own_lidar(tmp_path):
    overrides = [
        "rig.cameras=[]",
        "rig.rate_hz=1",
        "collect.longest_s=1",
        "collect.lidar_variety=1",
        "collect.hilly_share=1",
    ]
    drivewm.collect(tmp_path, config="smoke", overrides=overrides)
    first, second = drivewm.open_data(tmp_path).logs
    assert first.rig.lidar != second.rig.lidar and first.header.episode["scenario"]["town"].startswith("hills-")
