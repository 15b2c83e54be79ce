"""What the JEPA features buy the world model: python tools/jepa_ablation.py LOGS FOLDER

A LiDAR-only tokenizer and transformer are trained briefly on the shipped encoder, and on a random one of the same
shape whose batch-norm statistics follow the data. A rerun resumes.
"""

import argparse
import shutil
from collections import defaultdict
from pathlib import Path

import drivewm
from drivewm.api.config import SHIPPED
from drivewm.cli.options import cores
from drivewm.cli.output import show
from drivewm.core.checkpoint import Run
from drivewm.core.parallel import run_jobs

LOGS = 40
BRIEFLY = (
    "tokenizer.cameras=0 train.tokenizer.steps=400 train.tokenizer.precision=bf16 train.tokenizer.held_out=256 "
    "train.world.steps=150 train.world.precision=bf16 train.world.held_out=128"
)
UNLEARNED = "train.jepa.learning_rate=1e-12 train.jepa.steps=400"
FIGURES = {
    "tokenizer": ("occupancy_iou", "drivable_iou", "vehicle_iou", "person_iou"),
    "world": ("occupancy_iou",),
}
type Job = tuple[Path, Run, str, int]


def _train(job: Job) -> None:
    logs, run, encoder, seed = job
    if encoder == "random":
        drivewm.train("jepa", data=logs, out=run.folder, overrides=UNLEARNED.split(), limit=LOGS, seed=seed)
    else:
        run.folder.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(SHIPPED.path("jepa"), run.path("jepa"))
    for stage in FIGURES:
        drivewm.train(stage, data=logs, out=run.folder, overrides=BRIEFLY.split(), limit=LOGS, seed=seed)


def compare(logs: Path, folder: Path, seeds: int) -> dict[str, list[float]]:
    """Each held-out figure, for each seed."""
    jobs = [
        (logs, Run(folder / f"{name}-{seed}"), name, seed) for seed in range(seeds) for name in ("random", "jepa")
    ]
    list(run_jobs(_train, jobs, cores(None)))
    figures = defaultdict(list)
    for _, run, encoder, _ in jobs:
        for stage, names in FIGURES.items():
            for name in names:
                figures[f"{stage}_{name}_{encoder}"].append(round(run.header(stage).held_out[name], 3))
    return dict(sorted(figures.items()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", type=Path, help="from `drivewm collect --config tools/shipped.yaml`")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=2)
    arguments = parser.parse_args()
    show(compare(arguments.logs, arguments.folder, arguments.seeds), True)
