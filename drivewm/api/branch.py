"""`drivewm scenarios branch`."""

from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from drivewm.api.config import check_at_least, choose_device, find_run, load_config
from drivewm.core.errors import InputError
from drivewm.core.files import fresh, replacing, write_json
from drivewm.core.forecast import KINDS
from drivewm.core.geometry import Array
from drivewm.core.progress import track
from drivewm.core.scenario_file import write_scenarios
from drivewm.data.resampling import resampled_frame
from drivewm.planning.futures import sample_futures
from drivewm.report.branches import above, as_seen
from drivewm.report.gallery import Clip, write_gallery
from drivewm.report.video import write_video
from drivewm.scenarios.sentence import hazards_named
from drivewm.scenarios.staging import staged
from drivewm.scenarios.template import weathers_named
from drivewm.world.commands import RECORDED
from drivewm.world.context import find_log, last_speed, plan_for, steps_from
from drivewm.world.edit_words import edited
from drivewm.world.film import Film
from drivewm.world.loading import load_decoder, load_world_model

FORMAT, VERSION = "drivewm-branches", 1
USUAL_ACTIONS = (RECORDED, "accelerate", "brake")
MOST_FUTURES, MOST_FRAMES, BATCH = 1000, 40, 16
ABOUT = (
    "Each clip has an imagined future above what happened. Risk is the chance that the ego hits something in it. "
    "scenarios.json has each future, under the same name, for a simulator to replay."
)


def branch_scenarios(
    out: str | Path,
    *,
    data: str | Path,
    frame: int,
    log: int | str = 0,
    actions: Sequence[str] = (),
    texts: Sequence[str] = (),
    edits: Sequence[str] = (),
    weather: str = "",
    futures: int = 4,
    frames: int = 6,
    model: str | Path | None = None,
    config: str | Path = "tiny",
    overrides: Sequence[str] = (),
    seed: int = 0,
    device: str = "auto",
) -> dict[str, Any]:
    """From one frame of a log, imagine `futures` for each action and text, and rank them by risk."""
    check_at_least(1, futures=futures, frames=frames)
    check_at_least(0, seed=seed)
    asked = list(product(map(str, actions or USUAL_ACTIONS), texts or [""], range(futures)))
    if len(asked) > MOST_FUTURES or frames > MOST_FRAMES:
        raise InputError(
            f"{len(asked)} futures of {frames} frames: the limits are {MOST_FUTURES} and {MOST_FRAMES}"
        )
    sky = weathers_named(weather, "--weather")[0] if weather else None
    sky_words = f"{sky.condition} at {sky.time_of_day}".replace("at day", "by day") if sky else ""
    sampling, run, source, out = (
        load_config(config, overrides).sampling,
        find_run(model),
        find_log(data, log),
        Path(out),
    )
    fresh(out)
    if not source.has_poses:
        raise InputError(f"{source.name}: has no poses, which this needs")
    world = load_world_model(run, device := choose_device(device))
    step_s, perception = world.step_s, world.perception
    before, later = (
        steps_from(source, frame, world.dynamics.config.history, -step_s),
        steps_from(source, frame, frames, step_s),
    )
    if not before:
        raise InputError(f"{source.name}: has no frame {step_s:g} s before frame {frame}, to tell what moves")
    real = [resampled_frame(source, index, world.rig) for index in (*before[::-1], frame, *later)]
    context = real[: len(before) + 1]
    seen, speed = world.observe_all(context), last_speed(context)
    start = edited(seen, edits, perception.grid)
    plans = {name: plan_for(name, source, frame, speed, frames, step_s) for name, _, _ in asked}

    film = Film(
        world,
        load_decoder(run, device) if world.rig.cameras and sampling.decoder_steps else None,
        sampling,
        context,
    )
    happened = [as_seen(perception, each, f"what happened {each.time - context[-1].time:+.1f} s") for each in real]
    situation, rows, clips, scenarios = source.situation(frame), list[dict[str, Any]](), [], []
    with replacing(out) as scratch:
        for number, (action, text, _) in track(enumerate(asked), "imagining", len(asked)):
            if number % BATCH == 0:
                batch = asked[number : number + BATCH]
                prompt = world.prompt([", ".join(filter(None, (sky_words, words))) for _, words, _ in batch])
                sequences = np.stack([plans[name] for name, _, _ in batch])
                drawn = sample_futures(world, seen, sequences, sampling, seed + number, prompt, start)
            (tokens, others, risk), name = drawn[number % BATCH], f"future-{number}"
            told, video = " | ".join(filter(None, (Path(action).name, sky_words, text))), f"clips/{name}.mp4"
            stills = film.stills(tokens, plans[action], seed + number, prompt.text[number % BATCH])
            pictures = above(stills, happened, perception, " ".join(told.split()), film.upsample)
            write_video(scratch / video, pictures, film.upsample / step_s)
            rows.append({"name": name, "action": action, "text": text, "risk": round(risk, 4), "video": video})
            hazards, shown = (
                hazards_named(text) or [situation.event],
                (sky.condition, sky.time_of_day) if sky else situation.weather,
            )
            clips.append(Clip(scratch / video, name, "; ".join([told, *edits]), hazards, " ".join(shown), risk))
            scenarios.append(staged(name, source, frame, speed, others, step_s, sky))
        order = sorted(range(len(rows)), key=lambda number: -rows[number]["risk"])
        result = {
            "log": source.name,
            "frame": frame,
            "objects": _objects(start.tracks[0]),
            "mean_risk": _mean_risks(rows, futures),
            "futures": [rows[number] for number in order],
        }
        write_json(
            scratch / "branches.json", {"format": FORMAT, "version": VERSION, "edits": list(edits), **result}
        )
        write_scenarios(scratch / "scenarios.json", [scenarios[number] for number in order])
        write_gallery(scratch, f"{source.name}, from frame {frame}", ABOUT, clips)
    return result | {"scenarios": str(out / "scenarios.json"), "gallery": str(out / "gallery.html")}


def _objects(tracks: Array) -> list[str]:
    """Nearest first, with the places that an edit can name."""
    found = sorted(tracks[tracks["score"] > 0], key=lambda track: np.hypot(*track["centre"][:2]))
    return [f"{KINDS[int(track['kind'])]} {track['centre'][0]:.0f},{track['centre'][1]:.0f}" for track in found]


def _mean_risks(rows: list[dict[str, Any]], futures: int) -> dict[str, float]:
    means = {
        " | ".join(filter(None, (row["action"], row["text"]))): round(float(risk), 3)
        for row, risk in zip(rows[::futures], np.reshape([row["risk"] for row in rows], (-1, futures)).mean(1))
    }
    return dict(sorted(means.items(), key=lambda pair: -pair[1]))
