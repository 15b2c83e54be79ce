"""`drivewm generate`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from drivewm.api.config import check_at_least, choose_device, find_run, load_config
from drivewm.core.errors import InputError
from drivewm.core.frame import Frame
from drivewm.core.geometry import Array
from drivewm.core.progress import track
from drivewm.data.clips import Span
from drivewm.data.readers import open_data
from drivewm.report.pictures import panel, top_down
from drivewm.report.video import write_video
from drivewm.world.commands import CRUISING_SPEED, actions_for
from drivewm.world.config import WorldConfig

MAX_FRAMES, MAX_FUTURES = 2000, 64


def generate(
    out: str | Path,
    *,
    model: str | Path | None = None,
    data: str | Path | None = None,
    log: int = 0,
    start: int = 0,
    action: str = "straight",
    text: str = "",
    frames: int = 8,
    futures: int = 1,
    config: str | Path = "tiny",
    overrides: Sequence[str] = (),
    seed: int = 0,
    device: str = "auto",
) -> dict[str, Any]:
    """Imagine futures as MP4 files, from frame `start` on of a data set's log number `log`, or from nothing."""
    check_at_least(1, frames=frames, futures=futures)
    check_at_least(0, seed=seed, log=log, start=start)
    if frames > MAX_FRAMES or futures > MAX_FUTURES:
        raise InputError(f"--frames {frames} --futures {futures}: the limits are {MAX_FRAMES} and {MAX_FUTURES}")
    sampling, run = load_config(config, overrides).sampling, find_run(model)
    shape = WorldConfig.model_validate(run.config("world")["model"])
    run.header("decoder")
    context = _context(data, log, start, shape) if data else []
    actions = actions_for(action, _last_speed(context), frames, shape.step_s)

    from drivewm.world.loading import load_decoder, load_world_model  # after the checks, which need no torch
    from drivewm.world.tokenizers import to_pixels

    device = choose_device(device)
    world, decoder = load_world_model(run, device), load_decoder(run, device)
    state = world.empty_state()
    for frame in context:
        state = world.observe(frame, state)
    imagined = world.sample(state, np.tile(actions, (futures, 1, 1)), text, sampling, seed)
    seen = world.perception.read(context) if context else None

    def pictures(future: int) -> Iterator[Array]:
        grid = world.dynamics.grid
        for image, occupancy in zip(to_pixels(seen.images), seen.occupancy) if seen else ():
            yield panel(image.numpy(), top_down(occupancy.numpy(), grid), "observed")
        video = to_pixels(
            decoder.decode(world.preview(imagined.tokens[future]), sampling.decoder_steps, seed + future)
        )
        for step, (image, occupancy) in enumerate(
            zip(video.cpu().numpy(), imagined.occupancy[future].cpu().numpy()), 1
        ):
            caption = " | ".join(
                filter(None, [f"imagined +{step * shape.step_s:.1f} s", action, " ".join(text.split())])
            )
            yield panel(image, top_down(occupancy, grid), caption)

    videos = [Path(out) / f"future-{future}.mp4" for future in range(futures)]
    for future in track(range(futures), "decoding", futures):
        write_video(videos[future], pictures(future), 1 / shape.step_s)
    return {
        "videos": list(map(str, videos)),
        "context_frames": len(context),
        "frames": frames,
        "step_s": shape.step_s,
        "seed": seed,
    }


def _context(data: str | Path, number: int, start: int, shape: WorldConfig) -> list[Frame]:
    logs = open_data(data).logs
    if number >= len(logs):
        raise InputError(f"{data}: has {len(logs)} logs, so --log {number} is past the last")
    log, length = logs[number], shape.history + 1
    clips = Span(log, start, len(log)).clips(length, shape.step_s)
    if not len(clips):
        raise InputError(
            f"{data}: {log.name} has no {length} frames {shape.step_s:g} s apart from frame {start} on"
        )
    return [log[index] for index in clips[0].tolist()]


def _last_speed(context: Sequence[Frame]) -> float:
    if not context:
        return CRUISING_SPEED
    before, last = context[-2:]
    return float(np.linalg.norm((last.world_from_ego - before.world_from_ego)[:2, 3]) / (last.time - before.time))
