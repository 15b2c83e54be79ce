"""`drivewm eval lidar`."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from drivewm.api.config import SHIPPED, check_at_least, choose_device, find_run, load_config
from drivewm.core.checkpoint import Run
from drivewm.core.errors import InputError
from drivewm.core.files import claim, write_json
from drivewm.core.progress import noting_skipped, say
from drivewm.data.clips import Clips, Span
from drivewm.data.readers import Paths, open_corpus

MODES = {"tune": (False,), "probe": (True,), "both": (False, True), "none": ()}


def eval_lidar(
    *,
    data: Paths,
    model: str | Path | None = None,
    out: str | Path = "out/eval-lidar",
    fractions: Sequence[float] = (0.05,),
    seeds: int = 3,
    mode: str = "both",
    config: str | Path = "tiny",
    overrides: Sequence[str] = (),
    steps: int | None = None,
    limit: int | None = None,
    seed: int = 0,
    device: str = "auto",
    workers: int = 1,
) -> dict[str, Any]:
    """Measure an encoder on held-out frames, and train detectors with and without it. A rerun resumes."""
    check_at_least(1, seeds=seeds, steps=steps, limit=limit, workers=workers)
    check_at_least(0, seed=seed)
    if mode not in MODES:
        raise InputError(f"--mode {mode}: choose from {', '.join(MODES)}")
    if not fractions or not all(0 < fraction <= 1 for fraction in fractions):
        raise InputError(f"--fractions {','.join(map(str, fractions))}: each must be above 0 and at most 1")
    settings = load_config(config, [*overrides, *([f"train.detector.steps={steps}"] if steps else [])])
    run, corpus, out = find_run(model), open_corpus(data, limit), Path(out)
    run.header("jepa")
    corpus.require(lidar=True)
    # The shipped weights have seen none of a user's data, so all of it tests them.
    unseen = [Span(log, 0, len(log)) for log in corpus.logs] if _is_shipped(run) else corpus.held_out
    if not unseen:
        raise InputError(f"{corpus.logs[0].name}: too short to hold any frame out")
    claim(out, "eval-lidar.json", {"encoder": run.header("jepa").identity}, owned=("lidar.html", "lidar.json"))

    from drivewm.evaluation.label_efficiency import compare_detectors  # after the checks, which need no torch
    from drivewm.evaluation.perception import measure_perception
    from drivewm.lidar.loading import load_jepa
    from drivewm.report.lidar import write_lidar_report
    from drivewm.training.jepa import hidden_cell_aucs
    from drivewm.world.loading import load_perception

    device, frames = (
        choose_device(device),
        Clips((span.log, span.clips(1, 1.0)) for span in corpus.held_out or unseen),
    )
    with noting_skipped() as skipped:
        figures, probes = (
            hidden_cell_aucs(load_jepa(run).to(device), frames, settings.train.jepa.held_out),
            MODES[mode],
        )
        if probes and not any(len(span.labelled()) for span in corpus.held_out):
            say("no held-out frame has labels, so no detector is trained")
            probes = ()
        detection = compare_detectors(
            settings,
            partial(open_corpus, data, limit),
            run,
            out,
            fractions=list(dict.fromkeys(fractions)),
            seeds=range(seed, seed + seeds),
            probes=probes,
            device=device,
            workers=workers,
        )
        objects = measure_perception(load_perception(run).to(device), unseen) if run.has("tokenizer") else {}
        report = write_lidar_report(out / "lidar.html", run, corpus, figures, detection, objects)
    result = {
        **figures,
        "objects": objects,
        "detection": detection,
        "skipped_files": sorted(skipped),
        "report": str(report),
    }
    write_json(out / "lidar.json", {"format": "drivewm-lidar-evaluation", "version": 1, **result})
    return result


def _is_shipped(run: Run) -> bool:
    """Whether all that perceives in the run is as it was shipped."""
    stages = [stage for stage in ("jepa", "objects", "tokenizer") if run.has(stage)]
    return run.identity(*stages) == SHIPPED.identity(*stages)
