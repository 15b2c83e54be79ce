"""Frames of one rig as another rig would have seen them."""

import math
from functools import lru_cache

import numpy as np
from PIL import Image
from scipy.ndimage import map_coordinates

from drivewm.core.errors import InputError
from drivewm.core.frame import Frame
from drivewm.core.geometry import Array, move_cloud
from drivewm.core.log import Log
from drivewm.core.rig import Camera, Lidar, Rig

WIDEST_MISMATCH = math.radians(30)


def cropped_camera(camera: Camera, height: int, width: int) -> Camera:
    """The middle of the camera's picture, scaled to this size."""
    scale = max(height / camera.height, width / camera.width)
    across, down = camera.principal_point
    centre = (across - camera.width / 2) * scale + width / 2, (down - camera.height / 2) * scale + height / 2
    fov = 2 * math.atan2(width / 2, camera.focal_length * scale)
    same = (height, width) == (camera.height, camera.width)
    changes = {} if same else {"height": height, "width": width, "fov": fov, "centre": centre}
    return camera.model_copy(update=changes | {"depth": False, "semantics": False})


def matching_cameras(log: Log, rig: Rig) -> list[Camera]:
    """For each of the rig's cameras, the log's that looks most nearly the same way."""
    if rig.lidar and not log.rig.lidar:
        raise InputError(f"{log.name}: has no LiDAR, which the model needs")
    matches = []
    for wanted in rig.cameras:
        axis = wanted.mount.ego_from_sensor[:3, 0]
        agreement = [camera.mount.ego_from_sensor[:3, 0] @ axis for camera in log.rig.cameras]
        if max(agreement, default=0) < math.cos(WIDEST_MISMATCH):
            raise InputError(f"{log.name}: has no camera that looks the way of the model's {wanted.name!r}")
        matches.append(log.rig.cameras[int(np.argmax(agreement))])
    return matches


def resampled_images(log: Log, index: int, rig: Rig) -> dict[str, Array]:
    return {
        wanted.name: resample_image(log.image(index, camera.name), log.camera(index, camera.name), wanted)
        for camera, wanted in zip(matching_cameras(log, rig), rig.cameras)
    }


def resampled_frame(log: Log, index: int, rig: Rig) -> Frame:
    """The rig's sensors only, and no labels. Points are in the ego frame, so any LiDAR stands in for another."""
    images, points = resampled_images(log, index, rig), log.points(index) if rig.lidar else None
    return Frame(float(log.times[index]), log.world_from_ego[index], points, images, course=log.course(index))


def resample_scan(points: Array, lidar: Lidar) -> Array:
    """Of a denser scan from the same place, the point that is nearest to each of the LiDAR's rays."""
    local = move_cloud(np.linalg.inv(lidar.mount.ego_from_sensor), points)
    rays = np.stack([lidar.channels_of(local), np.arctan2(local[:, 1], local[:, 0]) * lidar.columns / math.tau])
    row, column = nearest = np.rint(rays)
    # Between two beams is far worse than between two columns: it puts a ring where training had none.
    order = np.argsort(-(3 * abs(rays[0] - row) + abs(rays[1] - column)), kind="stable")
    chosen = np.full((lidar.channels, lidar.columns), -1)
    row, column = nearest[:, order].astype(int)
    chosen[row.clip(0, lidar.channels - 1), column % lidar.columns] = order  # the last write stands
    return points[chosen[chosen >= 0]]


def resample_image(image: Array, source: Camera, target: Camera) -> Array:
    """Turns and zooms, and ignores the distance between the mounts. Beyond the source's view, its edge repeats."""
    if cropped_camera(source, source.height, source.width) == target:
        return image
    size, places = _lookup(source, target)
    scaled = np.array(Image.fromarray(image).resize(size, Image.Resampling.LANCZOS, reducing_gap=3.0))
    return np.stack([map_coordinates(plane, places, order=1, mode="nearest") for plane in scaled.T], axis=-1)


@lru_cache(maxsize=64)
def _lookup(source: Camera, target: Camera) -> tuple[tuple[int, int], Array]:
    """The size at which the source has the target's scale, and where in that picture each target pixel is."""
    scale = min(target.focal_length / source.focal_length, 1.0)
    size = max(round(source.width * scale), 1), max(round(source.height * scale), 1)
    far = source.mount.ego_from_sensor[:3, 3] + 1000 * target.rays().reshape(-1, 3)
    across, down, _ = source.project(far)
    places = np.stack([across * size[0] / source.width, down * size[1] / source.height]) - 0.5
    return size, places.reshape(2, target.height, target.width)
