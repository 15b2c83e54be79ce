"""What the readers share: reading sensor files, and matching them up."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from PIL import Image

from drivewm.core.errors import InputError, reading
from drivewm.core.geometry import Array, move_cloud


def read_image(path: Path) -> Array:
    with reading(path, Image.DecompressionBombError), Image.open(path) as image:
        return np.array(image.convert("RGB"))


def read_floats(path: Path, columns: int) -> Array:
    """A headerless scan, as (N, columns) float32."""
    with reading(path):
        raw = path.read_bytes()
    if len(raw) % (4 * columns):
        raise InputError(
            f"{path}: truncated scan ({len(raw)} bytes is not a whole number of {4 * columns}-byte points)"
        )
    return np.frombuffer(raw, "<f4").reshape(-1, columns)


def standard_points(cloud: Array, ego_from_lidar: Array, full_intensity: float = 1.0) -> Array:
    """The finite rows of (N, 4+) x, y, z and intensity, in the ego frame and with intensity in [0, 1]."""
    cloud = cloud[:, :4].astype(np.float32, copy=False)
    if not np.isfinite(cloud).all():
        cloud = cloud[np.isfinite(cloud).all(axis=1)]
    points = move_cloud(ego_from_lidar, cloud)
    points[:, 3] = (points[:, 3] / full_intensity).clip(0, 1)
    return points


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
