"""`drivewm demo`."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from drivewm.api.agents import choose_agent
from drivewm.api.collect import collect
from drivewm.api.config import load_config
from drivewm.api.generate import generate
from drivewm.api.train import train
from drivewm.core.progress import say
from drivewm.data.readers import open_corpus
from drivewm.evaluation.suites import load_routes
from drivewm.report.page import write_page
from drivewm.report.replay import Replay
from drivewm.report.video import write_video
from drivewm.sim.episode import run_episode
from drivewm.sim.maps.town import load_town
from drivewm.sim.scoring.rules import RULES
from drivewm.sim.simulator import EmbeddedSimulator

ACTIONS = ("straight", "left", "brake")
CONTEXT_S = 3.0  # into the held-out log, by when the ego is moving


def demo(
    out: str | Path = "out/demo",
    *,
    config: str | Path = "demo",
    overrides: Sequence[str] = (),
    seed: int = 0,
    device: str = "auto",
    workers: int = 1,
) -> dict[str, Any]:
    """Collect, train briefly, imagine futures, drive a route, and write a report. A rerun reuses the training."""
    started, out, settings = time.monotonic(), Path(out), load_config(config, overrides)
    shared: dict[str, Any] = {"config": config, "overrides": overrides, "seed": seed}
    logs, run = out / "logs", out / "run"
    say("No weights ship yet, so the demo collects data and trains a small model first.")
    collected = collect(logs, workers=workers, **shared)
    stages = train("all", data=logs, out=run, limit=collected["logs"], device=device, **shared)["stages"]

    held_out: dict[str, Any] = {
        "data": logs,
        "log": _brightest_held_out(logs, collected["logs"]),
        "start": round(CONTEXT_S * settings.rig.rate_hz),
    }
    videos = {
        action: generate(out / action, model=run, action=action, frames=6, device=device, **held_out, **shared)[
            "videos"
        ][0]
        for action in ACTIONS
    }

    (scenario,), replay, records = load_routes("dev", limit=1), Replay(), {}
    for name in ("planner", "blind", "expert"):
        say(f"driving: {name}")
        agent = choose_agent(name, run, settings.planner, device).make
        episode = run_episode(
            EmbeddedSimulator(), agent, scenario, load_town(scenario.town), RULES["bench2drive"], replay
        )
        if "error" in episode.record.meta:
            raise RuntimeError(episode.record.meta["error"])
        records[name] = episode.record
    write_video(out / "drive.mp4", replay.frames, 1 / settings.world.step_s)

    notice = (
        f"No weights ship yet. This model was trained here, briefly, on {collected['frames']} simulated frames. "
        "It shows that the chain runs, not what a trained model can do."
    )
    report = out / "report.html"
    write_page(
        report, "demo.html", notice=notice, videos=videos, replay=out / "drive.mp4", records=records, stages=stages
    )
    return {
        "notice": notice,
        "model": str(run),
        "videos": [*videos.values(), str(out / "drive.mp4")],
        "simulator": EmbeddedSimulator.name,
        "driving_scores": {name: record.scores.score_composed for name, record in records.items()},
        "seconds": round(time.monotonic() - started),
        "report": str(report),
    }


def _brightest_held_out(folder: Path, count: int) -> int:
    """At this resolution, little shows in a night scene."""
    corpus = open_corpus(folder, count)
    logs = [span.log for span in corpus.held_out or corpus.training]
    return corpus.logs.index(max(logs, key=lambda log: log.image(0, log.rig.cameras[0].name).mean()))
