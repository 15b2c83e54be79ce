"""Rectangles on a grid."""

import math

import numpy as np

from drivewm.core.geometry import Array
from drivewm.core.grid import BevGrid
from drivewm.core.kernels import kernel

# The blurs are the widths over which the ends and the sides fade. An edge is never sharper than a cell.
RECTANGLE = np.dtype(
    [(name, "f4") for name in ("x", "y", "yaw", "length", "width", "value", "end_blur", "side_blur")]
    + [("layer", "i8")]
)


def rectangles(
    centre: Array, yaw: Array | float, size: Array, layer: Array | int = 0, value: Array | float = 1.0
) -> Array:
    """RECTANGLE records, from (..., 2+) centres and sizes."""
    records = np.zeros(centre.shape[:-1], RECTANGLE)
    records["x"], records["y"], records["yaw"] = centre[..., 0], centre[..., 1], yaw
    records["length"], records["width"] = size[..., 0], size[..., 1]
    records["layer"], records["value"] = layer, value
    return records


def paint(shapes: Array, grid: BevGrid, layers: int = 1) -> Array:
    """(layers, rows, columns) float32: how much of each cell the shapes cover, times their values, up to one."""
    canvas = np.zeros((layers, grid.rows, grid.columns), np.float32)
    _paint(shapes.ravel(), canvas, grid.x_min, grid.y_min, grid.cell_x, grid.cell_y)
    return canvas


@kernel(inline=True, fastmath=True)
def _cover(distance: float, size: float, blur: float) -> float:
    """The share of a window `blur` wide, `distance` from the middle of a span, that the span covers."""
    return max(min(distance + blur / 2, size / 2) - max(distance - blur / 2, -size / 2), 0.0) / blur


@kernel(fastmath=True)
def _paint(shapes: Array, canvas: Array, x_min: float, y_min: float, cell_x: float, cell_y: float) -> None:
    _, rows, columns = canvas.shape
    for number in range(len(shapes)):
        shape = shapes[number]
        if shape.value <= 0:
            continue
        cos, sin, cell = math.cos(shape.yaw), math.sin(shape.yaw), max(cell_x, cell_y)
        end_blur, side_blur = max(shape.end_blur, cell), max(shape.side_blur, cell)
        along, across = (shape.length + end_blur) / 2, (shape.width + side_blur) / 2
        reach_x, reach_y = along * abs(cos) + across * abs(sin), along * abs(sin) + across * abs(cos)
        x, y = shape.x - x_min, shape.y - y_min
        for row in range(max(int((y - reach_y) / cell_y), 0), min(int((y + reach_y) / cell_y) + 1, rows)):
            for column in range(
                max(int((x - reach_x) / cell_x), 0), min(int((x + reach_x) / cell_x) + 1, columns)
            ):
                dx, dy = (column + 0.5) * cell_x - x, (row + 0.5) * cell_y - y
                cover = _cover(dx * cos + dy * sin, shape.length, end_blur)
                cover *= _cover(dy * cos - dx * sin, shape.width, side_blur)
                canvas[shape.layer, row, column] = min(canvas[shape.layer, row, column] + shape.value * cover, 1.0)
