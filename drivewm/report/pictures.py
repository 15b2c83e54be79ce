"""Video frames: the camera beside a top-down view."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from drivewm.core.driving import EGO_FRONT, EGO_LENGTH, EGO_WIDTH
from drivewm.core.geometry import Array
from drivewm.core.grid import BevGrid

HEIGHT, CAPTION_HEIGHT = 320, 28
BACKGROUND, OCCUPIED, EGO = (18, 22, 30), (240, 236, 220), (80, 170, 255)
# Drivable area, stop lines, vehicles and people: the layers after the occupancy, which is drawn over the road.
CLASS_COLOURS = ((58, 66, 84), (235, 200, 70), (70, 210, 140), (255, 90, 120))
FONT = ImageFont.load_default(15)
type Line = tuple[Array, tuple[int, int, int]]  # (N, 2) points in the ego frame, and a colour


def _scaled(pixels: Array, aspect: float, resample: Image.Resampling) -> Image.Image:
    return Image.fromarray(pixels).resize((2 * round(HEIGHT * aspect / 2), HEIGHT), resample)


def top_down(maps: Array, grid: BevGrid, lines: Sequence[Line] = ()) -> Image.Image:
    """(layers, rows, columns): occupancy, and perhaps classes. Forward is up."""
    length, width = grid.columns * grid.cell_x, grid.rows * grid.cell_y
    masks = [Image.fromarray((255 * layer.T[::-1, ::-1].clip(0, 1)).astype(np.uint8)) for layer in maps]
    classes, picture = list(zip(masks[1:], CLASS_COLOURS)), Image.new("RGB", masks[0].size, BACKGROUND)
    for mask, colour in (*classes[:2], (masks[0], OCCUPIED), *classes[2:]):
        picture.paste(colour, mask=mask)
    picture = _scaled(np.asarray(picture), width / length, Image.Resampling.NEAREST)

    def on_screen(points: Array) -> list[float]:
        across, down = grid.y_min + width - points[:, 1], grid.x_min + length - points[:, 0]
        return (np.stack([across, down], axis=1) * HEIGHT / length).ravel().tolist()

    draw = ImageDraw.Draw(picture)
    for points, colour in lines:
        draw.line(on_screen(points), colour, width=2)
    corners = np.array([[EGO_FRONT, EGO_WIDTH / 2], [EGO_FRONT - EGO_LENGTH, -EGO_WIDTH / 2]])
    draw.rectangle(on_screen(corners), EGO)
    return picture


def panel(cameras: Sequence[Array], from_above: Sequence[Image.Image], caption: str) -> Array:
    views = [_scaled(camera, camera.shape[1] / camera.shape[0], Image.Resampling.BICUBIC) for camera in cameras]
    views += from_above
    canvas = Image.new("RGB", (sum(view.width for view in views), HEIGHT + CAPTION_HEIGHT))
    for view, left in zip(views, accumulate((view.width for view in views), initial=0)):
        canvas.paste(view, (left, 0))
    ImageDraw.Draw(canvas).text((8, HEIGHT + 5), caption, "white", FONT)
    return np.array(canvas)
