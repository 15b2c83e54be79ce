"""The steps that `drivewm train --model` adds, so that a model learns from new logs and forgets nothing."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from drivewm.api.config import Config
from drivewm.core.checkpoint import Run
from drivewm.core.errors import InputError
from drivewm.core.progress import say
from drivewm.data.readers import Corpus, open_corpus
from drivewm.training.config import STAGES, WORLD_MODEL_STAGES

if TYPE_CHECKING:
    from drivewm.training.stages import Trained


def settings_of(run: Run) -> list[str]:
    """Overrides that give the run's own settings to the models that it holds."""
    trained = [stage for stage in STAGES if run.path(stage).is_file()]
    if not trained:
        raise InputError(f"--model {run.folder}: holds no trained stage")
    return [f"{stage}={json.dumps(run.config(stage)['model'])}" for stage in trained]


def needs_simulated_logs(stages: Sequence[str], settings: Config, corpus: Corpus, start: Run) -> bool:
    """A run with a signal reader has learned from the simulator's labels, which other logs cannot keep up."""
    at_risk = set(stages) & set(WORLD_MODEL_STAGES) - {"jepa", "latent-actions"}
    recorded_here = all(log.advice() for log in corpus.logs)
    return bool(at_risk and settings.fine_tune.simulated_share and start.has("signals") and not recorded_here)


def simulated_logs(
    settings: Config, config: str | Path, overrides: Sequence[str], run: Run, start: Run, workers: int
) -> Corpus:
    """Episodes with the sensors of the run that is fine-tuned. They are kept in the new run's cache."""
    from drivewm.api.collect import collect
    from drivewm.sim.simulator import REVISION

    rig = start.config("tokenizer")["rig"] | {"rate_hz": 1 / settings.world.step_s}
    folder, episodes = run.folder / "cache" / f"simulated-{REVISION}", settings.fine_tune.episodes
    collect(
        folder, limit=episodes, config=config, overrides=[*overrides, f"rig={json.dumps(rig)}"], workers=workers
    )
    return open_corpus(folder, episodes)


def what_changed(trained: "Trained", start: Run, simulated: Corpus) -> dict[str, Any]:
    """The stages that the new run lacks, and each ability before and after on the held-out simulated logs."""
    from drivewm.training.abilities import compare_abilities

    changes: dict[str, Any] = {}
    if trained.outdated:
        changes["left_out"] = trained.outdated
        say(f"{', '.join(trained.outdated)}: left out, since a parent has changed; train them into the same --out")
    if simulated.held_out:
        # Two training logs are enough for the baselines, and the others would only have to be tokenised.
        job = replace(trained.job, corpus=Corpus(simulated.training[:2], simulated.held_out))
        changes["abilities"] = compare_abilities(
            list(trained.headers), job, start, job.run.folder / "cache" / "abilities"
        )
    return changes
