"""ROS messages as arrays."""

import io
from typing import Any

import numpy as np
from PIL import Image

from drivewm.core.geometry import Array

CLOUD, LENS = "sensor_msgs/msg/PointCloud2", "sensor_msgs/msg/CameraInfo"
PICTURES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
TRANSFORMS = ("tf2_msgs/msg/TFMessage", "tf/msg/tfMessage")
POSES = ("nav_msgs/msg/Odometry", "geometry_msgs/msg/PoseStamped", "geometry_msgs/msg/PoseWithCovarianceStamped")
FIELD_TYPES = dict(enumerate(("i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8", "i8", "u8"), 1))
# The bytes of a pixel, and which of them are red, green and blue.
ENCODINGS = {
    "rgb8": (3, [0, 1, 2]),
    "bgr8": (3, [2, 1, 0]),
    "8uc3": (3, [2, 1, 0]),
    "rgba8": (4, [0, 1, 2]),
    "bgra8": (4, [2, 1, 0]),
    "mono8": (1, [0, 0, 0]),
    "8uc1": (1, [0, 0, 0]),
}


def stamp_of(message: Any) -> int:
    """When it was measured, in nanoseconds."""
    return int(message.header.stamp.sec) * 10**9 + int(message.header.stamp.nanosec)


def frame_of(message: Any) -> str:
    return str(message.header.frame_id).strip("/")


def placement_of(position: Any, turn: Any) -> tuple[float, ...]:
    """A quaternion, w first, and then a translation."""
    return turn.w, turn.x, turn.y, turn.z, position.x, position.y, position.z


def records_of(cloud: Any) -> Array:
    """A PointCloud2's points, with its fields' names. Points and rows may both be padded."""
    fields = {field.name: field for field in cloud.fields if field.datatype in FIELD_TYPES}
    layout = {
        "names": list(fields),
        "formats": ["<>"[cloud.is_bigendian] + FIELD_TYPES[field.datatype] for field in fields.values()],
        "offsets": [field.offset for field in fields.values()],
        "itemsize": cloud.point_step,
    }
    packed = cloud.width * cloud.point_step
    row_step = packed if len(cloud.data) == packed * cloud.height else cloud.row_step  # often left unset
    dtype: Any = layout
    return np.ndarray((cloud.height, cloud.width), dtype, cloud.data, strides=(row_step, cloud.point_step))


def is_colour(picture: Any) -> bool:
    """Whether `pixels_of` reads it. Depth pictures and raw Bayer patterns it does not."""
    if hasattr(picture, "format"):
        return bytes(picture.data[:2]) in (b"\xff\xd8", b"\x89P") and "16" not in picture.format
    return picture.encoding.lower() in ENCODINGS


def pixels_of(picture: Any) -> Array:
    """An Image or a CompressedImage as (H, W, 3) RGB."""
    if hasattr(picture, "format"):
        with Image.open(io.BytesIO(picture.data)) as image:
            return np.array(image.convert("RGB"))
    size, order = ENCODINGS[picture.encoding.lower()]
    rows = picture.data.reshape(picture.height, -1)[:, : picture.width * size]
    return np.ascontiguousarray(rows.reshape(picture.height, picture.width, size)[..., order])
