"""HTML pages from templates. Reports hold their pictures and videos."""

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


def render(template: str, **values: Any) -> str:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=StrictUndefined
    )
    environment.filters.update(inline_video=_inline_video, inline_image=_inline_image)
    return environment.get_template(template).render(values)


def write_page(path: Path, template: str, **values: Any) -> None:
    with replacing(path) as scratch:
        scratch.write_text(render(template, **values), encoding="utf-8")
