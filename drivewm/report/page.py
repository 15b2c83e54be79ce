"""Reports, each one self-contained HTML file."""

import base64
from io import BytesIO
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from PIL.Image import Image

from drivewm.core.files import replacing


def _inline_video(path: str | Path) -> str:
    return "data:video/mp4;base64," + base64.b64encode(Path(path).read_bytes()).decode()


def _inline_image(image: Image) -> str:
    buffer = BytesIO()
    image.save(buffer, "png")
    return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()


def write_page(path: Path, template: str, **values: Any) -> None:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=StrictUndefined
    )
    environment.filters.update(inline_video=_inline_video, inline_image=_inline_image)
    with replacing(path) as scratch:
        scratch.write_text(environment.get_template(template).render(values), encoding="utf-8")
