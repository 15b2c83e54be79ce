"""Reading and resizing the sensor files that many data sets share."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from drivewm.core.errors import InputError, reading
from drivewm.core.geometry import Array, transform_points


def read_image(path: Path) -> Array:
    with reading(path, Image.DecompressionBombError), Image.open(path) as image:
        return np.array(image.convert("RGB"))


def fit_image(image: Array, height: int, width: int) -> Array:
    """Crop the middle to the wanted shape, then scale it."""
    if image.shape[:2] == (height, width):
        return image
    return np.array(ImageOps.fit(Image.fromarray(image), (width, height), Image.Resampling.LANCZOS))


def read_scan(path: Path, ego_from_lidar: Array) -> Array:
    """The finite points of a float32 x, y, z, intensity file, in the ego frame."""
    with reading(path):
        raw = path.read_bytes()
    if len(raw) % 16:
        raise InputError(f"{path}: truncated scan ({len(raw)} bytes is not a whole number of 16-byte points)")
    points = np.frombuffer(raw, "<f4").reshape(-1, 4).copy()
    if not np.isfinite(points).all():
        points = points[np.isfinite(points).all(axis=1)]
    points[:, :3] = transform_points(ego_from_lidar, points[:, :3])
    return points
