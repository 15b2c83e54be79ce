"""What the tokenizers are taught about a frame, as far as its log has labels."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from drivewm.core.boxes import BOX, points_in_boxes
from drivewm.core.forecast import KINDS
from drivewm.core.frame import Frame
from drivewm.core.geometry import Array
from drivewm.core.grid import BevGrid
from drivewm.core.log import Log
from drivewm.core.raster import paint, rectangles
from drivewm.core.rig import Camera, Rig
from drivewm.core.road import LAMP, LANE, own_signal, stop_lines
from drivewm.data.resampling import resampled_images
from drivewm.lidar.centres import Targets, encode_boxes
from drivewm.world.objects import is_person, kinds_of, outlines, pixel_grid
from drivewm.world.signal import UNKNOWN
from drivewm.world.tokenizers import MAPS, from_pixels

# How much more than other pixels these count. They are small, and decide what a driver does.
EMPHASIS = {"vehicle": 2.0, "person": 12.0, "lamp": 25.0}
NEAR_VEHICLE = 600.0  # pixels, beyond which a vehicle needs no help


class BevLabels(NamedTuple):
    maps: Tensor  # (MAPS after the occupancy, rows, columns)
    known: Tensor  # the same shape, bool
    centres: Targets


class ImageLabels(NamedTuple):
    images: Tensor  # (cameras, 3, H, W)
    emphasis: Tensor  # (cameras, H, W)
    signal: Tensor


def known_objects(boxes: Array | None) -> tuple[Array, Array]:
    """The boxes of the model's kinds, and each one's kind."""
    boxes = np.zeros(0, BOX) if boxes is None else boxes
    kinds = kinds_of(boxes)
    return boxes[kinds >= 0], kinds[kinds >= 0]


def signal_label(road: Array | None) -> Tensor:
    return torch.tensor((UNKNOWN, 0) if road is None else own_signal(road), dtype=torch.float32)


def road_maps(road: Array, grid: BevGrid) -> Array:
    """(2, rows, columns): drivable area and stop lines."""
    parts = (road[road["kind"] == LANE], stop_lines(road))
    shapes = [rectangles(part["centre"], part["yaw"], part["size"], layer) for layer, part in enumerate(parts)]
    return paint(np.concatenate(shapes), grid, 2)


def object_map(labels: Array | None, grid: BevGrid) -> Array:
    boxes, _ = known_objects(labels)
    return paint(rectangles(boxes["centre"], boxes["yaw"], boxes["size"]), grid)[0]


def bev_labels(log: Log, index: int, frame: Frame, grid: BevGrid, centre_grid: BevGrid) -> BevLabels:
    """Objects that no beam hit are left out."""
    assert frame.points is not None
    labels, road = log.boxes(index), log.road(index)
    maps = np.zeros((len(MAPS) - 1, grid.rows, grid.columns), np.float32)
    known = np.zeros(maps.shape, bool)
    if road is not None:
        maps[:2], known[:2] = road_maps(road, grid), True

    boxes, _ = known_objects(labels)
    boxes = boxes[grid.locate(boxes["centre"])[2]]
    boxes, kinds = known_objects(boxes[points_in_boxes(frame.points, boxes) > 0])
    boxes["label"] = np.array(KINDS, "S")[kinds]
    if labels is not None:
        shapes = rectangles(boxes["centre"], boxes["yaw"], boxes["size"].clip(2 * grid.cell_x), is_person(kinds))
        camera = log.label_camera(index)
        maps[2:], known[2:] = paint(shapes, grid, 2), _in_view(camera, grid) if camera else True
    centres = encode_boxes(boxes, KINDS, centre_grid)
    return BevLabels(torch.from_numpy(maps), torch.from_numpy(known), centres)


def _in_view(camera: Camera, grid: BevGrid) -> Array:
    x, y = np.meshgrid(*grid.cell_centres())
    return camera.sees(np.stack([x, y, np.ones_like(x)], axis=-1).reshape(-1, 3)).reshape(x.shape)


def image_labels(log: Log, index: int, rig: Rig) -> ImageLabels:
    images, road = np.stack(list(resampled_images(log, index, rig).values())), log.road(index)
    weights = torch.stack([_emphasis(log.boxes(index), road, camera) for camera in rig.cameras])
    return ImageLabels(from_pixels(torch.from_numpy(images)), weights, signal_label(road))


def _emphasis(labels: Array | None, road: Array | None, camera: Camera) -> Tensor:
    """(H, W) weights of the pixels."""
    boxes, kinds = known_objects(labels)
    shapes = outlines(camera, boxes["centre"], boxes["yaw"], boxes["size"])
    shapes["layer"] = is_person(kinds)
    shapes["value"] *= (NEAR_VEHICLE / (1 + shapes["length"] * shapes["width"])).clip(max=1)
    if road is not None:
        lamps = road[(road["kind"] == LAMP) & road["own"]]
        heads = outlines(camera, lamps["centre"].astype(float), np.zeros(len(lamps)), np.ones((len(lamps), 3)))
        heads["layer"], heads["length"], heads["width"] = 2, heads["length"] + 1, heads["width"] + 1
        shapes = np.concatenate([shapes, heads])
    layers = paint(shapes, pixel_grid(camera), len(EMPHASIS))
    return torch.from_numpy(1 + (np.array(list(EMPHASIS.values()), np.float32)[:, None, None] * layers).max(0))
