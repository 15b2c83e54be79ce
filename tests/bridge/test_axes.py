"""Against the client's own geometry, so that an error shared by bridge and server cannot cancel out."""

import carla
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from carla_bridge import axes
from carla_bridge.actors import pose_from, transform
from carla_bridge.connection import check_versions
from carla_bridge.geodesy import Origin
from carla_bridge.sweeps import Sweeps, swept
from drivewm import Control, InputError, Lidar, Mount, Rig, load_routes
from drivewm.core.geometry import move_cloud, pose, yaw_of
from drivewm.data.resampling import resample_scan
from drivewm.sim.maps.generator import generate_town
from drivewm.sim.maps.town import load_town
from drivewm.sim.simulator import EmbeddedSimulator

metres, degrees = st.floats(-400, 400), st.floats(-80, 80)


@given(st.tuples(metres, metres, metres), st.tuples(degrees, st.floats(-179, 179), degrees))
def test_poses_agree_with_the_clients_matrices(location, rotation):
    mirror, ours = np.diag([1, -1, 1, 1]), axes.pose_of(location, rotation)
    assert np.allclose(mirror @ ours @ mirror, transform(location, rotation).get_matrix(), atol=1e-4)
    assert np.allclose(axes.transform_of(ours), (location, rotation), atol=1e-6)


def test_fixed_values():
    left_and_down = transform(*axes.upright(1, 2, 3, 0.1, np.pi / 2))
    ahead = left_and_down.get_forward_vector()
    assert (left_and_down.location.y, ahead.x, ahead.y, ahead.z) == pytest.approx(
        (-2, 0, -0.995, -0.0998), abs=1e-3
    )
    assert np.allclose(
        axes.mounted_at(Mount(x=2, y=0.5, z=1.7, yaw=0.1)), [(0.57, -0.5, 1.7), (0, -5.7296, 0)], atol=1e-4
    )
    assert axes.carla_steer(Control(steer=1)) == pytest.approx(-40.1 / 70, abs=1e-3)
    # Heading along CARLA's x is east, and along its y south.
    assert np.degrees([axes.compass_of(0), axes.compass_of(-np.pi / 2)]) == pytest.approx([90, 180])


def test_the_clients_lanes_are_ours():
    town = load_town("gen-1")
    for waypoint in carla.Map("town", town.opendrive).generate_waypoints(25):
        if not waypoint.is_junction:
            theirs = pose_from(waypoint.transform)
            distances, numbers = town.nearest_driving_points(theirs[:2, 3], 4)
            turns = town.network.points["yaw"][numbers] - yaw_of(theirs)
            assert distances[0] < 0.6 and np.cos(turns).max() > 0.99


@pytest.mark.parametrize("origin", [Origin(0, 0), Origin(49, 8)])
@given(x=metres, y=metres)
def test_fixes_agree_with_the_clients_map(origin, x, y):
    header = (
        generate_town(1).partition("<road ")[0].replace("lat_0=0 +lon_0=0", "lat_0={} +lon_0={}".format(*origin))
    )
    theirs = carla.Map("town", header + "</OpenDRIVE>").transform_to_geolocation(carla.Location(x, -y))
    assert Origin.of_map(header) == origin
    assert origin.transverse_fix(x, y) == pytest.approx((theirs.latitude, theirs.longitude), abs=1e-8)
    assert np.allclose(origin.from_transverse(theirs.latitude, theirs.longitude), (x, y), atol=0.01)
    fix = origin.mercator_fix(x, y)
    assert np.allclose(origin.from_mercator(*fix), (x, y), atol=1e-4)
    assert Origin.of_plan(np.array([[x, y]]), np.array([fix])) == pytest.approx(origin, abs=1e-8)


def test_the_two_meanings_of_latitude():
    # 200 m along CARLA's y.
    assert Origin(0, 0).mercator_fix(0, -200)[0] == pytest.approx(-0.001797, abs=1e-6)
    assert Origin(0, 0).transverse_fix(0, -200)[0] == pytest.approx(0.001797, abs=1e-6)


def test_a_depth_picture_is_as_documented():
    assert axes.depth_of(np.array([[[0, 0, 128], [255, 255, 255]]], np.uint8)).tolist() == [
        [pytest.approx(500, abs=0.01), np.inf]
    ]
    depths = np.array([[0.5, 37.25]], np.float32)
    assert np.allclose(axes.depth_of(axes.depth_picture(depths)), depths, atol=1e-4)


def test_half_sweeps_of_a_moving_sensor_join_into_the_standing_scene():
    scene, sweeps = np.random.default_rng(0).uniform(-30, 30, (500, 4)).astype(np.float32), Sweeps()
    poses = pose(0, 0, 2), pose(0.5, 0.1, 2, yaw=0.05)
    for half, world_from_sensor in enumerate(poses):
        local = axes.mirrored_scan(move_cloud(np.linalg.inv(world_from_sensor), scene))
        sweeps.add(axes.mirrored_scan(swept(local, half * np.pi, np.pi)), world_from_sensor)
    joined = sweeps.scan(poses[1])
    assert len(joined) > 480 and np.linalg.norm(joined[:, None] - scene, axis=2).min(1).max() < 1e-3


def test_our_lidar_can_be_had_from_the_leaderboards():
    def scan(lidar):
        return EmbeddedSimulator().reset(load_routes("dev", limit=1)[0], Rig(lidar=lidar)).observation.frame.points

    exact = {"noise": 0, "dropout": 0}
    ours, dense = scan(Lidar(**exact)), scan(Lidar(channels=64, columns=936, lowest=np.radians(-30), **exact))
    from scipy.spatial import KDTree

    on_road = ours[abs(ours[:, 2]) < 0.005, :3]  # leaves and glass answer each sweep from another depth
    assert len(on_road) > 4000
    assert np.mean(KDTree(resample_scan(dense, Lidar())[:, :3]).query(on_road)[0] < 0.01) > 0.95


def test_versions():
    check_versions("0.9.15", "0.9.15-dirty", "here")
    with pytest.raises(InputError, match=r"install the carla package 0\.9\.15"):
        check_versions("0.9.16", "0.9.15", "here")
    with pytest.raises(InputError, match="is not supported"):
        check_versions("0.9.10", "0.9.10", "here")
