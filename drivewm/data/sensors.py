"""What the readers share: reading sensor files, and matching them up."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from PIL import Image

from drivewm.core.errors import reading
from drivewm.core.geometry import Array, move_cloud
from drivewm.core.rig import Camera, Mount


def read_image(path: Path) -> Array:
    with reading(path, Image.DecompressionBombError), Image.open(path) as image:
        return np.array(image.convert("RGB"))


def in_ego_frame(cloud: Array, ego_from_lidar: Array) -> Array:
    """(N, 4) returns as logs give them: float32, and in the ego frame."""
    return move_cloud(ego_from_lidar, cloud).astype(np.float32, copy=False)


def displaced(camera: Camera, world_from_ego: Array, world_from_ego_then: Array) -> Camera:
    """A camera that fired at another moment, placed in the ego frame of this one."""
    ego_from_camera = np.linalg.inv(world_from_ego) @ world_from_ego_then @ camera.mount.ego_from_sensor
    return camera.model_copy(update={"mount": Mount.from_matrix(ego_from_camera)})


def rate_of(times: Array, usual: float) -> float:
    """Frames a second, whatever gaps there are. A single frame has the `usual` rate."""
    step = np.quantile(np.diff(times), 0.5, method="lower") if len(times) > 1 else 0
    return float(f"{1 / step:.3g}") if step > 0 else usual


def usable(scans: Array, images: Mapping[str, Array]) -> tuple[Array, list[str]]:
    """The frames and cameras to use, given which frames have a scan and each camera's image on disk.

    A camera that most scans lack is left out, so that a download without images keeps all of its LiDAR.
    """
    cameras = [name for name, present in images.items() if 2 * (present & scans).sum() > scans.sum()]
    return np.flatnonzero(np.all([scans, *(images[name] for name in cameras)], axis=0)), cameras


def nearest(times: Array, wanted: Array, tolerance: float) -> Array:
    """The index of the nearest of sorted `times` to each wanted one, or -1 if that is too far off."""
    if not len(times):
        return np.full(np.shape(wanted), -1)
    index = np.searchsorted(times[:-1] + np.diff(times) / 2, wanted)
    return np.where(abs(times[index] - wanted) <= tolerance, index, -1)
