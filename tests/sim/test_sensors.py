import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from drivewm import Camera, Control, Lidar, Mount, Rig, load_routes
from drivewm.core.boxes import points_in_boxes
from drivewm.core.geometry import pose, transform_points
from drivewm.core.scenario import WeatherAt
from drivewm.sim.sensors.camera import CameraSensor, View, camera_rays
from drivewm.sim.sensors.instances import INSTANCE
from drivewm.sim.sensors.lidar import lidar_rays
from drivewm.sim.sensors.meshes import TRIANGLE, Tag
from drivewm.sim.sensors.raster import cast
from drivewm.sim.simulator import EmbeddedSimulator
from drivewm.sim.traffic.lights import AMBER, GREEN, RED

GRIDS = [
    lidar_rays(Lidar(channels=12, columns=50, lowest=-1.2, highest=1.0)),
    lidar_rays(Lidar(channels=1, columns=50, lowest=0, highest=0)),
    camera_rays(Camera(width=30, height=20, fov=2.0, centre=(10, 12))),
]


def brute_force(rays, corners):
    """Moller and Trumbore's test of every ray against every triangle."""
    first, second = corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]
    p, q = np.cross(rays[:, None], second), np.cross(-corners[:, 0], first)
    scale = 1 / (p * first).sum(-1)
    u, v, t = (p * -corners[:, 0]).sum(-1) * scale, rays @ q.T * scale, (second * q).sum(-1) * scale
    return np.where((u >= 0) & (v >= 0) & (u + v <= 1) & (t > 0), t, np.inf).min(1)


@settings(max_examples=200)
@given(st.integers(0, 10**6), st.sampled_from(GRIDS), st.sampled_from([1, 5, 30]))
def test_rays_hit_what_brute_force_says(seed, grid, size):
    rng = np.random.default_rng(seed)
    triangles, instances = np.zeros(20, TRIANGLE), np.zeros(1, INSTANCE)
    triangles["corners"] = rng.normal(0, 6, (20, 1, 3)) + rng.normal(0, size, (20, 3, 3))
    instances[["x", "cos", "radius", "count"]], instances["scale"] = (1e5, 1, 500, 20), 1
    sensor = pose(1e5, 0, 0, *rng.uniform(-3, 3, 3))
    rays = np.stack(np.broadcast_arrays(grid.x, grid.y, grid.z[:, None]), -1).reshape(-1, 3) @ sensor[:3, :3].T
    expected = 1 / brute_force(rays, triangles["corners"].astype(float))
    found = cast(grid, triangles, instances, sensor, 1000).nearness.ravel()
    assert (
        ~np.isclose(found, expected, rtol=2e-3, atol=1e-5) & (expected < 15)
    ).sum() <= 1  # one may graze an edge


def test_a_town_agrees_with_embree():
    pytest.importorskip("embreex")
    from benchmarks.sensors import compare, sensors, views

    for view in views(slice(0, None, 20)):
        for name in ("tiny_lidar", "tiny_camera"):
            result = compare(view, *sensors()[name], rounds=1)
            assert result["agreeing"] >= 0.999 * result["rays"]


def scene(rig, weather="ClearNoon"):
    (scenario,), simulator = load_routes("dev", limit=1), EmbeddedSimulator()
    simulator.reset(scenario.model_copy(update={"weathers": (WeatherAt(weather=weather),)}), rig)
    return simulator, [simulator.step(Control(0.6)) for _ in range(40)][-1].observation.frame


def test_lidar_depth_semantics_and_boxes_tell_one_story():
    mount = Mount(x=1.5, y=0.3, z=2, yaw=0.2, pitch=0.1, roll=0.05)
    camera = Camera(name="askew", mount=mount, width=800, height=400, depth=True, semantics=True)
    simulator, frame = scene(Rig(lidar=Lidar(mount=mount, noise=0), cameras=(Camera(), camera)))
    x, y, z = transform_points(np.linalg.inv(mount.ego_from_sensor), frame.points[:, :3]).T
    visible = (abs(y) < 0.99 * x) & (abs(z) < 0.49 * x)
    rows, columns = (np.array([[200], [400]]) - 400 * np.stack([z, y])[:, visible] / x[visible]).astype(int)
    assert np.median(abs(frame.depths["askew"][rows, columns] / x[visible] - 1)) < 0.005
    points, tags = frame.points[visible], frame.semantics["askew"][rows, columns]
    assert abs(np.median(points[tags == Tag.ROAD, 2])) < 0.001
    cars = points[tags == Tag.CAR]
    assert points_in_boxes(cars, simulator.labels()).sum() > 0.9 * len(cars) > 20
    assert np.array_equal(np.isinf(frame.depths["askew"]), frame.semantics["askew"] == Tag.SKY)
    assert points[tags == Tag.ROAD_LINE, 3].mean() > 1.5 * points[tags == Tag.ROAD, 3].mean()


def test_lidar_noise_and_drop_out_are_as_configured():
    def ranges(**flaws):
        points = scene(Rig(lidar=Lidar(**flaws)))[1].points
        return np.linalg.norm(points[:, :3] - (1.4, 0, 2.2), axis=1)

    exact = ranges(noise=0, dropout=0)
    assert (ranges(noise=0.05, dropout=0) - exact).std() == pytest.approx(0.05, rel=0.05)
    assert len(ranges(dropout=0.45)) / len(exact) == pytest.approx(0.55, abs=0.02)


def test_weather_shows():
    names = ("ClearNoon", "ClearSunset", "ClearNight", "FoggyNoon", "HardRainNoon")
    noon, dusk, night, fog, rain = (scene(Rig(lidar=Lidar(), cameras=(Camera(),)), name)[1] for name in names)
    colour = [frame.images["front"].mean((0, 1)) for frame in (noon, dusk, night, rain)]
    assert colour[0][2] > colour[0][0] and colour[1][0] > colour[1][2]
    assert colour[2].mean() < 0.5 * colour[0].mean() and colour[3].mean() < colour[0].mean()
    assert fog.images["front"][:32].std() < 0.6 * noon.images["front"][:32].std()
    assert max(len(fog.points), len(rain.points)) < len(noon.points)


@pytest.mark.parametrize("weather", ["ClearNoon", "ClearNight"])
def test_a_light_is_legible_from_30_m_at_the_smallest_size(weather):
    simulator, _ = scene(Rig(), weather)
    view, pictures = simulator.view(), {}
    head = view.signal_heads[0]
    ego = pose(
        head["x"] - 30 * head["cos"], head["y"] - 30 * head["sin"], yaw=np.arctan2(head["sin"], head["cos"])
    )
    for colour in (RED, AMBER, GREEN):
        view.signal_heads["lamps"] = colour
        image = CameraSensor(Camera()).colour(View(*view[:3], ego), simulator.weather, np.random.default_rng(0))
        pictures[colour] = image[21:28, 61:67].reshape(-1, 3).astype(int)
    for colour, wanted in ((RED, (255, 25, 15)), (AMBER, (255, 184, 13)), (GREEN, (25, 255, 90))):
        assert [abs(pixels - wanted).max(1).min() < 50 for pixels in pictures.values()] == [
            c == colour for c in pictures
        ]
