"""Train each family on the same logs, drive the same routes, and tabulate: python tools/families.py FOLDER

A rerun resumes. Each core takes one family at a time.
"""

import argparse
import math
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safetensors import safe_open

import drivewm
from drivewm.api.config import SHIPPED
from drivewm.cli.options import cores
from drivewm.core.checkpoint import Run
from drivewm.core.files import read_json, write_json
from drivewm.core.parallel import run_jobs
from drivewm.data.readers import open_corpus
from drivewm.evaluation.comparison import compare_entries, read_entries
from drivewm.evaluation.families.forecast import moving_iou
from drivewm.evaluation.families.goals import measure_goals
from drivewm.report.video import write_video

RESULTS = Path(__file__).parents[1] / "docs" / "results.md"
TABLE = re.compile(r"(<!-- tools/families.py -->\n).*?\n\n", re.DOTALL)
HEAD = "| | Driving score | Forecast IoU | Decision, ms | Parameters, millions | Training, core-minutes |\n"
# For each job: the stages that it trains, and the agents that it drives.
JOBS = {
    "dreamer": (["dreamer"], ["dreamer"]),
    "muzero": (["muzero"], ["muzero", "muzero-policy"]),
    "mdn-rnn": (["mdn-rnn"], ["mdn-rnn"]),
    "jepa-ac": (["video-jepa", "jepa-ac"], ["jepa-ac"]),
    "latent-actions": (["latent-actions", "tokenizer", "world"], []),
    "shipped": ([], ["planner", "policy", "blind", "expert"]),
}
SHIPPED_STAGES = {"planner": ("world", "paths"), "policy": ("policy",)}
COPIES = ("target_encoder.", "slow_critic.")
FORECAST_LOGS, GOALS, VIDEOS = 30, 60, 200


@dataclass(frozen=True)
class Study:
    folder: Path
    config: str
    overrides: tuple[str, ...]
    routes: str
    limit: int | None
    seeds: int

    def noted(self, name: str, work: Callable[[], Any]) -> None:
        if not (path := self.folder / "figures" / f"{name}.json").exists():
            write_json(path, work())

    def note(self, name: str) -> Any:
        return read_json(path) if (path := self.folder / "figures" / f"{name}.json").exists() else None

    def run(self, job: str) -> Run:
        return SHIPPED if job == "shipped" else Run(self.folder / "runs" / job)

    def train(self, stage: str, out: Path, **options: Any) -> dict[str, Any]:
        options = {"data": self.folder / "logs", "config": self.config, "device": "cpu", **options}
        return drivewm.train(stage, out=out, overrides=self.overrides, **options)["stages"][stage]["held_out"]

    def prepare(self) -> None:
        """What the frozen encoders perceive is computed once, and counts in no family's time."""
        logs, shared = self.folder / "logs", self.folder / "runs" / "shared"
        drivewm.collect(logs, config=self.config, overrides=self.overrides, workers=cores(None))
        self.noted("shared", lambda: self.train("muzero", shared, model="tiny", steps=1, workers=cores(None)))

    def videos(self) -> Path:
        """Some of the logs as a dash-cam would have kept them: with no poses, and no labels."""
        for log in drivewm.open_data(self.folder / "logs").logs[:VIDEOS]:
            if not (path := self.folder / "videos" / f"{log.name}.mp4").exists():
                write_video(path, (log.image(index, "front") for index in range(len(log))), log.rig.rate_hz)
        return self.folder / "videos"

    def timed_training(self, job: str, stage: str) -> dict[str, Any]:
        out = self.run(job).folder
        if not (out / "cache").exists():
            out.mkdir(parents=True, exist_ok=True)
            (out / "cache").symlink_to(Path("../shared/cache"))
        options = {"data": self.videos()} if stage in ("tokenizer", "world") else {"model": "tiny"}
        began, held_out = time.process_time(), self.train(stage, out, **options)
        return {"minutes": (time.process_time() - began) / 60, "held_out": held_out}

    def work(self, job: str) -> None:
        (stages, agents), run = JOBS[job], self.run(job).folder
        for stage in stages:
            self.noted(f"train-{stage}", lambda stage=stage: self.timed_training(job, stage))  # type: ignore[misc]
        if not agents:
            return
        unseen = open_corpus(self.folder / "logs").held_out
        model: Any = drivewm.load_model(run, "cpu") if job == "shipped" else drivewm.load_family(job, run, "cpu")
        self.noted(f"forecast-{agents[0]}", lambda: moving_iou(model, unseen[:FORECAST_LOGS]))
        if job == "jepa-ac":
            self.noted("goals", lambda: measure_goals(model, [span.log for span in unseen[:GOALS]]))  # type: ignore[misc]
        for agent in agents:
            self.noted(f"drive-{agent}", lambda agent=agent: self.drive(agent, run))  # type: ignore[misc]

    def drive(self, agent: str, run: Path) -> dict[str, Any]:
        outs = [self.folder / "drives" / f"{agent}-{seed}" for seed in range(self.seeds)]
        options: dict[str, Any] = {"model": run, "limit": self.limit, "video": False, "device": "cpu"}
        drives = [drivewm.drive(agent, self.routes, out=out, seed=n, **options) for n, out in enumerate(outs)]
        return compare_entries(read_entries(outs))[agent] | {"decision_ms": drives[0]["decision_ms_p50"]}

    def row(self, name: str, job: str, stages: tuple[str, ...] | list[str]) -> str:
        cells, forecast = ["", "", "", "", ""], self.note(f"forecast-{name}")
        if drive := self.note(f"drive-{name}"):
            score = drive["driving_score"]
            cells[0] = "{:.1f} ({:.1f} to {:.1f})".format(score["mean"], *score["interval"])
            cells[2] = f"{drive['decision_ms']:.0f}" if drive["decision_ms"] >= 1 else "under 1"
        cells[1] = "" if forecast is None else f"{forecast:.2f}"
        if stages and all(map(self.run(job).has, stages)):
            cells[3] = f"{sum(_parameters(self.run(job).path(stage)) for stage in stages) / 1e6:.2f}"
            if job != "shipped":
                cells[4] = f"{sum(self.note(f'train-{stage}')['minutes'] for stage in stages):.0f}"
        return "| " + " | ".join([f"`{name}`", *cells]) + " |\n"

    def table(self) -> str:
        rows = [
            *((name, name, [name]) for name in ("mdn-rnn", "dreamer", "muzero")),
            ("muzero-policy", "muzero", []),
            *((name, "jepa-ac", [name]) for name in JOBS["jepa-ac"][0]),
            ("latent-actions", "latent-actions", JOBS["latent-actions"][0]),
        ]
        baselines = [self.row(name, "shipped", SHIPPED_STAGES.get(name, ())) for name in JOBS["shipped"][1]]
        return "".join([HEAD, "|---" * 6 + "|\n", *(self.row(*row) for row in rows), *baselines])


def _parameters(path: Path) -> int:
    with safe_open(path, "numpy") as file:
        names = [name for name in file.keys() if not name.startswith(COPIES)]  # noqa: SIM118
        return sum(math.prod(file.get_slice(name).get_shape()) for name in names)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for logs, runs and drives; about 7 GB")
    parser.add_argument("overrides", nargs="*", help="key=value")
    parser.add_argument("--config", default=str(Path(__file__).with_name("families.yaml")))
    parser.add_argument("--only", action="append", choices=JOBS, help="default: all")
    parser.add_argument("--routes", default="test")
    parser.add_argument("--limit", type=int, help="of the routes")
    parser.add_argument("--seeds", type=int, default=1, help="of the routes' traffic")
    parser.add_argument("--workers", type=int, default=cores(None))
    parser.add_argument("--write", action="store_true", help=f"put the table into docs/{RESULTS.name}")
    asked = parser.parse_intermixed_args(arguments)
    study = Study(asked.folder, asked.config, tuple(asked.overrides), asked.routes, asked.limit, asked.seeds)
    about = {name: str(value) for name, value in vars(study).items() if name != "folder"}
    study.noted("about", lambda: about)
    if study.note("about") != about:
        parser.error(f"{study.folder} holds a study with other options; name another folder")
    study.prepare()
    list(run_jobs(study.work, asked.only or list(JOBS), asked.workers))

    print(table := study.table())
    for path in sorted(study.folder.glob("figures/train-*.json")):
        print(path.stem.removeprefix("train-"), read_json(path)["held_out"])
    print("goals", study.note("goals"))
    if asked.write:
        RESULTS.write_text(TABLE.sub(lambda found: f"{found[1]}{table}\n", RESULTS.read_text("utf-8")), "utf-8")


if __name__ == "__main__":
    main()
