"""`drivewm eval world`."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from drivewm.api.collect import collect
from drivewm.api.config import check_at_least, choose_device, find_run, load_config
from drivewm.core.errors import InputError
from drivewm.core.files import check_version, digest, read_json, write_json
from drivewm.data.clips import Span
from drivewm.data.fingerprints import fingerprints
from drivewm.data.readers import Corpus, Paths, open_corpus, open_data
from drivewm.data.resampling import matching_cameras

PARTS = ("forecast", "actions", "reactions", "risk", "mining", "weather", "hazards", "edits", "long_run", "video")
FORMAT, VERSION = "drivewm-world-evaluation", 1
REVISION = 2  # raise it whenever the same model and data would give other figures
# Towns follow from the seed. Collecting for training with this one would take a deliberate choice.
UNSEEN_TOWNS = 7_000_000
EPISODES = 3  # for each of `samples`; a third are tested on, and the others teach the judges


def eval_world(
    *,
    model: str | Path | None = None,
    data: Paths = (),
    out: str | Path = "out/eval-world",
    parts: Sequence[str] = (),
    samples: int = 40,
    maps: str | Path | None = None,
    config: str | Path = "tiny",
    overrides: Sequence[str] = (),
    limit: int | None = None,
    seed: int = 0,
    device: str = "auto",
    workers: int = 1,
) -> dict[str, Any]:
    """Measure a world model on the held-out part of `data`, or in new simulated towns. A rerun resumes."""
    check_at_least(1, samples=samples, limit=limit, workers=workers)
    check_at_least(0, seed=seed)
    if unknown := [part for part in parts if part not in PARTS]:
        raise InputError(f"--parts {','.join(unknown)}: choose from {', '.join(PARTS)}")
    parts = parts or PARTS
    sampling, run, out = load_config(config, overrides).sampling, find_run(model), Path(out)
    stages = {
        stage: run.header(stage).identity
        for stage in ("objects", "world", "paths", "casting", "signals", "decoder")
        if stage == "world" or run.has(stage)
    }
    if data:
        corpus = open_corpus(data, limit)
        corpus.require(poses=True)
    else:
        rig, step_s = run.config("tokenizer")["rig"], run.config("world")["model"]["step_s"]
        simulated = [f"rig={json.dumps(rig | {'rate_hz': 1 / step_s})}", "collect.weather_changes=4"]
        count = limit or EPISODES * samples
        collect(
            out / "logs",
            limit=count,
            config=config,
            overrides=[*simulated, *overrides],
            seed=UNSEEN_TOWNS,
            workers=workers,
        )
        spans = [Span(log, 0, len(log)) for log in open_data(out / "logs").logs[:count]]
        corpus = Corpus([span for number, span in enumerate(spans) if number % EPISODES], spans[::EPISODES])
    if not corpus.held_out:
        raise InputError(f"{corpus.logs[0].name}: too short to hold any frame out")

    import torch  # after the checks, which need not wait for it

    from drivewm.evaluation.world.parts import measure
    from drivewm.evaluation.world.subject import Subject
    from drivewm.world.loading import load_world_model

    world = load_world_model(run, choose_device(device))
    for log in corpus.logs:
        matching_cameras(log, world.rig)
    subject = Subject(
        run, world, sampling, corpus.held_out, corpus.training, samples, seed, Path(maps) if maps else None
    )
    about: dict[str, Any] = {
        "format": FORMAT,
        "version": VERSION,
        "revision": REVISION,
        "weights": stages,
        "data": digest(*fingerprints(corpus.logs).values()),
        "sampling": sampling.model_dump(mode="json"),
        "samples": samples,
        "seed": seed,
    }
    path = out / f"world-{digest(json.dumps(about))[:8]}.json"
    check_version(path, stored := read_json(path) if path.exists() else about, FORMAT, VERSION)
    figures = stored.get("figures", {})
    for part in parts:
        if part not in figures:
            with torch.no_grad():
                figures[part] = measure(subject, part)
            write_json(
                path, about | {"tested_logs": [span.log.name for span in corpus.held_out], "figures": figures}
            )
    return {"tested_logs": len(corpus.held_out), **{part: figures[part] for part in parts}, "results": str(path)}
