"""Video frames: the camera beside a top-down view."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from drivewm.core.driving import EGO_FRONT, EGO_LENGTH, EGO_WIDTH
from drivewm.core.forecast import BevGrid
from drivewm.core.geometry import Array

HEIGHT, CAPTION_HEIGHT = 320, 28
BACKGROUND, OCCUPIED, EGO = np.array([18, 22, 30]), np.array([240, 236, 220]), (80, 170, 255)
Line = tuple[Array, tuple[int, int, int]]  # (N, 2) points in the ego frame, and a colour


def _scaled(pixels: Array, aspect: float, resample: Image.Resampling) -> Image.Image:
    return Image.fromarray(pixels).resize((2 * round(HEIGHT * aspect / 2), HEIGHT), resample)


def top_down(occupancy: Array, grid: BevGrid, lines: Sequence[Line] = ()) -> Image.Image:
    """Forward is up."""
    length, width = grid.columns * grid.cell_x, grid.rows * grid.cell_y
    pixels = BACKGROUND + occupancy.T[::-1, ::-1, None] * (OCCUPIED - BACKGROUND)
    picture = _scaled(pixels.astype(np.uint8), width / length, Image.Resampling.NEAREST)

    def on_screen(points: Array) -> list[float]:
        across, down = grid.y_min + width - points[:, 1], grid.x_min + length - points[:, 0]
        return (np.stack([across, down], axis=1) * HEIGHT / length).ravel().tolist()

    draw = ImageDraw.Draw(picture)
    for points, colour in lines:
        draw.line(on_screen(points), colour, width=2)
    corners = np.array([[EGO_FRONT, EGO_WIDTH / 2], [EGO_FRONT - EGO_LENGTH, -EGO_WIDTH / 2]])
    draw.rectangle(on_screen(corners), EGO)
    return picture


def panel(camera: Array, from_above: Image.Image, caption: str) -> Array:
    view = _scaled(camera, camera.shape[1] / camera.shape[0], Image.Resampling.BICUBIC)
    canvas = Image.new("RGB", (view.width + from_above.width, HEIGHT + CAPTION_HEIGHT))
    canvas.paste(view, (0, 0))
    canvas.paste(from_above, (view.width, 0))
    ImageDraw.Draw(canvas).text((8, HEIGHT + 5), caption, "white", ImageFont.load_default(15))
    return np.array(canvas)
