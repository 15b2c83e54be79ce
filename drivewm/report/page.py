"""The demo's report, as one self-contained HTML file."""

import base64
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from drivewm.core.files import replacing


def _inline_video(path: str | Path) -> str:
    return "data:video/mp4;base64," + base64.b64encode(Path(path).read_bytes()).decode()


def write_page(path: Path, template: str, **values: Any) -> None:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=StrictUndefined
    )
    environment.filters["inline_video"] = _inline_video
    with replacing(path) as scratch:
        scratch.write_text(environment.get_template(template).render(values), encoding="utf-8")
