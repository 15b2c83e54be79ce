"""The next frame's tokens and occupancy, beside guesses that need no learning."""

from collections import defaultdict
from collections.abc import Iterable

import torch
from torch import Tensor
from torch.nn import functional as F

from drivewm.training.metrics import best_iou
from drivewm.world.clip import TokenClip
from drivewm.world.dynamics import Dynamics, Labels
from drivewm.world.hints import Hints


def measure_dynamics(
    model: Dynamics, seen: Tensor, batches: Iterable[tuple[TokenClip, Hints, Tensor, Labels]]
) -> dict[str, float]:
    """`seen` is (frames, N) training tokens, whose frequencies are the baseline."""
    frequencies = [
        (torch.bincount(tokens.flatten(), minlength=stream.vocabulary) + 0.5).log()
        for tokens, stream in zip(seen.split(model.counts, -1), model.streams.values())
    ]
    losses: dict[str, list[Tensor]] = defaultdict(list)
    grids = defaultdict(list)
    for clip, hints, _, labels in batches:
        context, tokens = model.context(clip, hints), clip.tokens[:, model.config.history :]
        truth, withheld = tokens[:, -1].split(model.counts, -1), torch.ones_like(tokens[..., 0], dtype=torch.bool)
        by_token, at_once = (model.hidden(context, tokens, mode)[:, -1] for mode in (~withheld, withheld))
        guesses = {
            "token_loss": model.token_logits(by_token, context.guess[:, -1]),
            "token_loss_in_one_pass": model.token_logits(at_once, context.guess[:, -1]),
            "token_loss_of_frequencies": [
                prior.expand(*true.shape, -1) for prior, true in zip(frequencies, truth)
            ],
        }
        for name, logits in guesses.items():
            losses[name] += [F.cross_entropy(a.mT, b, reduction="none").flatten() for a, b in zip(logits, truth)]
        if model.bev_stem:
            maps = hints.maps.unflatten(0, tokens.shape[:2])[:, -1]
            grids["occupancy_iou"].append(
                model.bev_stem.occupancy_logits(model.bev_states(at_once), maps).sigmoid()
            )
            grids["occupancy_iou_of_moved_frame"].append(maps[:, 0])
            grids["truth"].append(labels.occupancy[:, -1] > 0)
    occupied = grids.pop("truth", [])
    figures = {name: float(torch.cat(parts).mean()) for name, parts in losses.items()}
    return figures | {name: best_iou(torch.cat(parts), torch.cat(occupied)) for name, parts in grids.items()}
