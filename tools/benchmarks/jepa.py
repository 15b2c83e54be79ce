"""An AD-L-JEPA training step against a plain implementation of the released recipe, on the same sparse operator.

Memory is the most that torch's tensors take at once during a step, on top of the weights and the optimiser.
"""

import json
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import nn
from torch.profiler import profile

from benchmarks.plain_jepa import PlainJepa
from benchmarks.real_data import DATA
from benchmarks.timing import best_times
from drivewm.api.config import load_config
from drivewm.core.checkpoint import Run
from drivewm.data.readers import open_corpus
from drivewm.training.batches import Batches
from drivewm.training.jepa import JepaRecipe
from drivewm.training.recipe import Job

BATCH = 2
CASES = {"kitti": "kitti_tracking", "waymo": "av2"}  # preset, and the real data nearest to its own


def _trainer(model: Any, batch: Any) -> Callable[[], float]:
    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimiser = torch.optim.AdamW(trained, 3e-4, fused=True)

    def step() -> float:
        loss = model(*batch)["loss"]
        loss.backward()
        nn.utils.clip_grad_norm_(trained, 10)
        optimiser.step()
        optimiser.zero_grad()
        model.update_target(0.0)
        return loss.item()

    return step


def _peak_megabytes(step: Callable[[], float]) -> float:
    with profile(profile_memory=True) as profiler:
        step()
    with tempfile.TemporaryDirectory() as folder:
        profiler.export_chrome_trace(f"{folder}/trace.json")
        events = json.loads(Path(folder, "trace.json").read_bytes())["traceEvents"]
    totals = [
        event["args"]
        for event in sorted(events, key=lambda event: event.get("ts", 0))
        if event.get("name") == "[memory]"
    ]
    return (max(total["Total Allocated"] for total in totals) - totals[0]["Total Allocated"]) / 1e6


def _measure(preset: str, data: str) -> dict[str, float]:
    recipe = JepaRecipe(
        Job(load_config(preset), open_corpus(DATA / data), Run(Path()), 0, torch.device("cpu"), {})
    )
    batches = Batches(recipe, seed=0, batch=BATCH)
    (batch,) = batches[0]
    plain, ours = _trainer(PlainJepa(recipe.model), batch), _trainer(recipe.model, batch)
    difference = abs(plain() - ours())
    plain_s, our_s = best_times(plain, ours, rounds=3)
    started = time.perf_counter()
    for step in range(1, 6):
        batches[step]
    loading_s = (time.perf_counter() - started) / 5
    return {
        "ratio": plain_s / our_s,
        "memory_share": _peak_megabytes(ours) / _peak_megabytes(plain),
        "model_busy_percent": 100 * our_s / (our_s + loading_s),  # with no loader workers at all
        "plain_s": plain_s,
        "drivewm_s": our_s,
        "loss_difference_in_millionths": 1e6 * difference,
    }


def run() -> dict[str, Any]:
    cases = {preset: _measure(preset, data) for preset, data in CASES.items()}
    headline = {key: cases["kitti"][key] for key in ("ratio", "memory_share", "model_busy_percent")}
    return {**headline, "peer": "plain recipe", "note": "the kitti case", "cases": cases}
