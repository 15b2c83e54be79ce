"""`drivewm demo`."""

import shutil
import tempfile
import time
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np

from drivewm.api.agents import choose_agent
from drivewm.api.config import Config, find_run, load_config
from drivewm.api.generate import generate
from drivewm.core.files import claim
from drivewm.core.progress import say
from drivewm.core.scenario import Scenario, WeatherAt
from drivewm.core.weather import WEATHERS
from drivewm.data.clips import log_actions
from drivewm.data.recording import Recording
from drivewm.evaluation.suites import load_routes
from drivewm.report.page import write_page
from drivewm.report.replay import filming
from drivewm.sim.collection import Take, record
from drivewm.sim.config import CollectConfig
from drivewm.sim.episode import run_episode
from drivewm.sim.maps.town import load_town
from drivewm.sim.scoring.rules import RULES
from drivewm.sim.simulator import EmbeddedSimulator

ROUTE = 4  # of `dev`; at its first turn the road also goes straight on
ACTIONS = ("straight", "left", "brake")
PROMPTS = ("rain at night", "fog by day", "clear sky at sunset")  # their embeddings ship with the weights
FRAMES = 6
TURNING = 0.04  # curvature
LEAD_S = 1.0  # from the start of the context to the recorded turn


def demo(
    out: str | Path = "out/demo",
    *,
    model: str | Path | None = None,
    config: str | Path = "tiny",
    overrides: Sequence[str] = (),
    seed: int = 0,
    device: str = "auto",
) -> dict[str, Any]:
    """Imagine one scene under three actions and three weathers, drive a route, and write a report."""
    started, out, settings, run = time.monotonic(), Path(out), load_config(config, overrides), find_run(model)
    run.header("world")
    names = (f"{name.replace(' ', '-')}.mp4" for name in (*ACTIONS, *PROMPTS, "drive"))
    claim(out, "demo.json", {"format": "drivewm-demo"}, owned=("report.html", *names))
    scenario = load_routes("dev")[ROUTE].model_copy(
        update={"weathers": (WeatherAt(weather=WEATHERS["ClearNoon"]),)}
    )
    say("recording a scene; the first run also compiles the simulator")
    with tempfile.TemporaryDirectory() as folder:
        scene = Path(folder) / "scene"
        shared: dict[str, Any] = {
            "model": model,
            "config": config,
            "overrides": overrides,
            "seed": seed,
            "device": device,
        }
        shared |= {"data": scene, "start": _record_junction(scene, scenario, settings), "frames": FRAMES}

        def imagined(name: str, **told: Any) -> str:
            video = out / f"{name.replace(' ', '-')}.mp4"
            return str(shutil.move(generate(Path(folder) / name, **told, **shared)["videos"][0], video))

        actions = {name: imagined(name, action=name) for name in ACTIONS}
        weathers = {text: imagined(text, text=text) for text in PROMPTS}

    records = {}
    for name in ("planner", "blind", "expert"):
        say(f"driving: {name}")
        agent, town = choose_agent(name, run.folder, settings.planner, device).make, load_town(scenario.town)
        with filming(out / "drive.mp4") if name == "planner" else nullcontext() as watch:
            episode = run_episode(EmbeddedSimulator(), agent, scenario, town, RULES["bench2drive"], watch)
        if "error" in episode.record.meta:
            raise RuntimeError(episode.record.meta["error"])
        records[name] = episode.record

    report = out / "report.html"
    write_page(report, "demo.html", actions=actions, weathers=weathers, replay=out / "drive.mp4", records=records)
    return {
        "videos": [*actions.values(), *weathers.values(), str(out / "drive.mp4")],
        "simulator": EmbeddedSimulator.name,
        "driving_scores": {name: record.scores.score_composed for name, record in records.items()},
        "seconds": round(time.monotonic() - started),
        "report": str(report),
    }


def _record_junction(folder: Path, scenario: Scenario, settings: Config) -> int:
    """Record the expert, and return a frame just before its first turn, where there is a choice of ways."""
    record(Take(folder, 0, 0, settings.rig, CollectConfig(mistake_share=0), scenario))
    turn = np.argmax(abs(log_actions(Recording(folder))[:, 1]) > TURNING)
    return max(int(turn - LEAD_S * settings.rig.rate_hz), 0)
