"""Training clips for the transformer, with all their random omissions."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import default_collate

from drivewm.core.action import action_of
from drivewm.core.geometry import Array
from drivewm.core.log import Log
from drivewm.data.clips import motions
from drivewm.training.path_labels import frames_after, path_labels, poses_from
from drivewm.training.scene_labels import signal_label
from drivewm.training.token_cache import TokenCache
from drivewm.world.clip import TokenClip
from drivewm.world.config import WorldConfig
from drivewm.world.dynamics import Labels
from drivewm.world.paths import Plan
from drivewm.world.text import Captions
from drivewm.world.tracks import TRACK, as_values, follow

OWN_FRAMES = 2  # that the model may imagine, to stand as the end of a clip's history
NO_HISTORY, SHORT_HISTORY = 0.15, 0.05  # of the clips, so that the model can start from nothing or little
DECODED_OCCUPANCY = 0.3  # of the frames, as in a rollout
NEWCOMERS_LISTED = 0.3  # of the frames, so that it learns to draw an object that was inserted
PLAN_TOLD = 0.6


class Sample(NamedTuple):
    clip: TokenClip  # OWN_FRAMES + history + window frames
    labels: Labels  # of the window
    one_pass: Tensor  # (window,) bool
    decoded: Tensor  # (window,) bool: the frame before gives its tokens' occupancy, and not its scan's
    imagines: bool
    chances: Tensor  # (OWN_FRAMES, N), to imagine with


def draw_sample(
    log: Log,
    frames: Sequence[int],
    last: int,
    config: WorldConfig,
    cache: TokenCache,
    captions: Captions,
    plan_told: float,
    rng: np.random.Generator | None,
) -> Sample:
    """No label comes from beyond frame `last`. Without `rng` the text is left out, and nothing else."""
    earlier = frames_after(log, frames[0], np.arange(-OWN_FRAMES, 0), config.step_s)
    first = OWN_FRAMES * bool((earlier < 0).any())
    indices = np.concatenate([np.where(first, frames[0], earlier), frames])
    window, steered, captioned, imagines = len(indices) - config.window, True, False, False
    if rng:
        chance = rng.random()
        first = window if chance < NO_HISTORY else window - 1 if chance < NO_HISTORY + SHORT_HISTORY else first
        shares = np.array(list(dict(config.conditioning).values()))
        steered, captioned = map(bool, divmod(rng.choice(len(shares), p=shares / shares.sum()), 2))
        # Nothing but the text could announce a sudden change of weather.
        captioned |= len({log.situation(index).weather for index in indices[OWN_FRAMES:].tolist()}) > 1
        imagines = first == 0 and rng.random() < config.own_rollout_share

    def happens(chance: float, *size: int) -> Array:
        return rng.random(size) < chance if rng else np.zeros(size, bool)

    tokens, occupancy, objects = cache.read(log, indices.tolist())
    motion = motions(log.world_from_ego[[indices[0], *indices]])
    tracks = np.zeros((len(indices), config.tracks), TRACK)
    for step in range(first, len(indices)):
        tracks[step] = follow(tracks[step - 1], objects[step], motion[step], config.step_s)
    tracks["listed"][happens(NEWCOMERS_LISTED, len(indices), 1) & (tracks["score"] > 0) & (tracks["age"] == 0)] = 1
    if not steered:  # the past is then moved as if the ego had carried on
        motion[window:] = motion[window - 1 : -1].copy()
    action = action_of(motion, config.step_s) * (np.arange(len(indices)) > first)[:, None]
    clip = TokenClip(
        tokens=torch.from_numpy(tokens),
        occupancy=torch.from_numpy(occupancy),
        tracks=torch.from_numpy(as_values(tracks)),
        action=torch.from_numpy(action).float(),
        motion=torch.from_numpy(motion).float(),
        steered=torch.from_numpy(steered | (np.arange(len(indices)) < window)),
        text=captions.embed([log.caption(index) if captioned else "" for index in indices.tolist()]),
        present=torch.arange(len(indices)) >= first,
    )
    told = steered & ~happens(1 - plan_told, config.window)
    labels = [
        _labels(log, int(indices[step]), last, clip, step, tracks[step], bool(told[step - window]), config)
        for step in range(window, len(indices))
    ]
    return Sample(
        clip,
        default_collate(labels),
        torch.from_numpy(happens(config.one_pass_share, config.window)),
        torch.from_numpy(happens(DECODED_OCCUPANCY, config.window)),
        imagines,
        torch.from_numpy((rng or np.random.default_rng(0)).random((OWN_FRAMES, tokens.shape[1]), np.float32)),
    )


def _labels(
    log: Log, index: int, last: int, clip: TokenClip, step: int, tracks: Array, told: bool, config: WorldConfig
) -> Labels:
    later = frames_after(log, index, np.arange(1, config.horizon + 1), config.step_s)
    later[later > last] = -1
    places = torch.from_numpy(poses_from(log, index, later)[:, :2, 2]).float()
    plan = Plan(clip.action[step, 0], places, torch.tensor(told and bool((later >= 0).all())))
    return Labels(
        clip.occupancy[step], signal_label(log.road(index)), plan, path_labels(log, index, tracks, later)
    )
