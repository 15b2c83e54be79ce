"""`drivewm generate`."""

from collections.abc import Iterator, Sequence
from itertools import count, islice
from pathlib import Path
from typing import Any

import numpy as np

from drivewm.api.config import check_at_least, choose_device, find_run, load_config
from drivewm.core.checkpoint import Run
from drivewm.core.errors import InputError
from drivewm.core.geometry import Array
from drivewm.core.progress import track
from drivewm.core.rig import Rig
from drivewm.data.resampling import resampled_frame
from drivewm.report.pictures import panel, top_down
from drivewm.report.video import write_video
from drivewm.world.commands import CODE, MAX_STEPS, UNTOLD
from drivewm.world.config import WorldConfig
from drivewm.world.context import context_indices, find_log, last_speed, plan_for

MAX_FUTURES = 64


def generate(
    out: str | Path,
    *,
    model: str | Path | None = None,
    data: str | Path | None = None,
    log: int | str = 0,
    start: int = 0,
    action: str | Path = "straight",
    text: str = "",
    negative: str = "",
    frames: int | None = None,
    futures: int = 1,
    config: str | Path = "tiny",
    overrides: Sequence[str] = (),
    seed: int = 0,
    device: str = "auto",
) -> dict[str, Any]:
    """Imagine futures as MP4 files, from frame `start` on of a data set's `log`, or from nothing."""
    check_at_least(1, frames=frames, futures=futures)
    check_at_least(0, seed=seed, start=start)
    if (frames or 0) > MAX_STEPS or futures > MAX_FUTURES:
        raise InputError(f"--frames {frames} --futures {futures}: the limits are {MAX_STEPS} and {MAX_FUTURES}")
    sampling, run, action = load_config(config, overrides).sampling, find_run(model), str(action)
    shape, rig = (
        WorldConfig.model_validate(run.config("world")["model"]),
        Rig.model_validate(run.config("tokenizer")["rig"]),
    )
    decodes = bool(rig.cameras and sampling.decoder_steps)
    if decodes:
        run.header("decoder")
    elif sampling.upsample > 1:
        raise InputError("sampling.upsample needs a model with a camera, and sampling.decoder_steps above 0")
    source = find_log(data, log) if data else None
    indices = context_indices(source, start, shape, run) if source else []
    context = [resampled_frame(source, index, rig) for index in indices] if source else []
    codes = _latent_actions(run) if action.strip().lower().startswith(CODE) else None
    actions = plan_for(action, source, max(indices, default=0), last_speed(context), frames, shape.step_s, codes)

    from drivewm.world.film import Film, stack_tokens  # after the checks, which need no torch
    from drivewm.world.loading import load_decoder, load_world_model

    device = choose_device(device)
    world = load_world_model(run, device)
    prompt, steered = world.prompt([text] * futures, negative), action.strip().lower() != UNTOLD
    imagined = world.sample(
        world.observe_all(context), np.tile(actions, (futures, 1, 1)), sampling, seed, prompt, steered
    )
    tokens = stack_tokens(track(imagined, "imagining", len(actions)))
    film = Film(world, load_decoder(run, device) if decodes else None, sampling, context)
    told = " | ".join(filter(None, [Path(action).name, " ".join(text.split())]))

    def pictures(future: int) -> Iterator[Array]:
        for time, cameras, maps in film.stills(tokens[future], actions, seed + future, prompt.text[future]):
            caption = f"imagined +{time:.1f} s | {told}" if time > 0 else "observed"
            yield panel(cameras, [top_down(maps, world.perception.grid)] if rig.lidar else [], caption)

    names = (Path(out) / f"future-{number}.mp4" for number in count())
    videos = list(islice((path for path in names if not path.exists()), futures))  # earlier ones stay
    for future in track(range(futures), "decoding", futures):
        write_video(videos[future], pictures(future), film.upsample / shape.step_s)
    return {
        "videos": list(map(str, videos)),
        "context_frames": len(context),
        "frames": len(actions),
        "step_s": shape.step_s,
        "seed": seed,
    }


def _latent_actions(run: Run) -> Array:
    from drivewm.world.families.latent_actions import load_latent_actions

    return load_latent_actions(run).actions()
