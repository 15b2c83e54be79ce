"""Ray casting against Embree, on the same triangles and rays.

Both sides return a distance and a triangle for every ray. Embree's tree is built before its clock starts, although
a simulator would have to rebuild the moving part for each frame, and it is spared all that is out of range.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from embreex.mesh_construction import TriangleMesh
from embreex.rtcore_scene import EmbreeScene

from benchmarks.timing import best_times
from drivewm.api.config import load_config
from drivewm.core.geometry import Array
from drivewm.core.rig import Camera, Rig
from drivewm.evaluation.suites import load_routes
from drivewm.sim.expert import Expert
from drivewm.sim.sensors.camera import REACH, View, camera_rays
from drivewm.sim.sensors.lidar import lidar_rays
from drivewm.sim.sensors.raster import RayGrid, cast
from drivewm.sim.simulator import EmbeddedSimulator

TOLERANCE = 0.01


def views(routes: slice, ticks: int = 120) -> Iterator[View]:
    for scenario in load_routes("test")[routes]:
        simulator, expert = EmbeddedSimulator(), Expert()
        tick = simulator.reset(scenario, Rig(), privileged=True)
        for _ in range(ticks):
            tick = simulator.step(expert.act(tick.observation))
        yield simulator.view()


def flat_scene(view: View, origin: Array, reach: float) -> Array:
    """(N, 3, 3) corners, in world axes about `origin`, of every instance in range."""
    parts = []
    for each in view.instances:
        place = np.array([each["x"], each["y"], each["z"]]) - origin
        if np.hypot(*place[:2]) <= reach + each["radius"]:
            cos, sin, pitch = each["cos"], each["sin"], each["pitch"]
            axes = np.array([[cos, sin, -pitch], [-sin, cos, 0], [cos * pitch, sin * pitch, 1]])
            corners = view.scenery.triangles["corners"][each["first"] : each["first"] + each["count"]]
            parts.append((corners * each["scale"]) @ axes + place)
    return np.concatenate(parts).astype(np.float32)


def compare(view: View, grid: RayGrid, ego_from_sensor: Array, reach: float, rounds: int = 7) -> dict[str, float]:
    pose = view.world_from_ego @ ego_from_sensor
    rays = np.stack(np.broadcast_arrays(grid.x, grid.y, grid.z[:, None]), axis=-1).reshape(-1, 3)
    lengths = np.linalg.norm(rays, axis=1)
    directions = np.ascontiguousarray(rays / lengths[:, None] @ pose[:3, :3].T, dtype=np.float32)
    origins, limits = np.zeros_like(directions), np.full(len(rays), reach, np.float32)
    corners, scene = flat_scene(view, pose[:3, 3], reach), EmbreeScene()
    TriangleMesh(scene, corners)

    ours = partial(cast, grid, view.scenery.triangles, view.instances, pose, reach)
    # Embree's fastest call gives only distances. We return the triangles as well.
    theirs = lambda: scene.run(origins, directions, limits.copy(), query="DISTANCE")  # noqa: E731
    with np.errstate(divide="ignore"):
        our_distances = np.minimum(lengths / ours().nearness.ravel(), reach)
    agreeing = int((abs(our_distances - np.minimum(theirs(), reach)) <= TOLERANCE).sum())
    our_s, their_s = best_times(ours, theirs, rounds=rounds)
    return {
        "ours": our_s,
        "theirs": their_s,
        "rays": len(rays),
        "agreeing": agreeing,
        "triangles": len(corners),
        "scenes": 1,
    }


def sensors() -> dict[str, tuple[RayGrid, Array, float]]:
    cases = {}
    for preset in ("tiny", "base"):
        rig = load_config(preset).rig
        assert rig.lidar
        cases[f"{preset}_lidar"] = (lidar_rays(rig.lidar), rig.lidar.mount.ego_from_sensor, rig.lidar.range)
        cases[f"{preset}_camera"] = (camera_rays(rig.cameras[0], 2), rig.cameras[0].mount.ego_from_sensor, REACH)
    large = Camera(width=1280, height=720)
    return cases | {"720p_camera": (camera_rays(large), large.mount.ego_from_sensor, REACH)}


def run() -> dict[str, Any]:
    totals: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for view in views(slice(0, None, 4)):
        for name, sensor in sensors().items():
            for key, value in compare(view, *sensor).items():
                totals[name][key] += value
    cases = {
        name: {
            "ratio": total["theirs"] / total["ours"],
            "agreement_percent": 100 * total["agreeing"] / total["rays"],
            "million_rays_a_second": total["rays"] / total["ours"] / 1e6,
            "rays": round(total["rays"] / total["scenes"]),
            "triangles_in_range": round(total["triangles"] / total["scenes"]),
        }
        for name, total in totals.items()
    }
    worst = {key: min(case[key] for case in cases.values()) for key in ("ratio", "agreement_percent")}
    return {**worst, "peer": "embreex", "note": "the worst of the cases", "cases": cases}
