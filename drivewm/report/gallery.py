"""A page of clips that filters by hazard, weather and risk."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from drivewm.report.page import write_page


class Clip(NamedTuple):
    video: Path  # inside the page's folder
    title: str
    note: str
    hazards: Sequence[str]
    weather: str
    risk: float  # from zero to one


def write_gallery(folder: Path, title: str, about: str, clips: Sequence[Clip], measure: str = "Risk") -> Path:
    """`measure` is what the page calls the clips' risk."""
    shown = [
        clip._replace(
            video=clip.video.relative_to(folder),
            hazards=[kind.replace("_", " ") for kind in clip.hazards if kind] or ["none"],
            weather=clip.weather.strip() or "unknown",
        )
        for clip in sorted(clips, key=lambda clip: -clip.risk)
    ]
    choices = {
        "hazard": sorted({kind for clip in shown for kind in clip.hazards}),
        "weather": sorted({clip.weather for clip in shown}),
    }
    path = folder / "gallery.html"
    write_page(path, "gallery.html", title=title, about=about, clips=shown, choices=choices, measure=measure)
    return path
