"""Predicting one frame with the cache: token by token, or all tokens together in a few passes."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from drivewm.world.config import SamplingConfig
from drivewm.world.dynamics import Context, Dynamics
from drivewm.world.transformer import Cache


class Draw(NamedTuple):
    """Turns the logits of some of a frame's slots into tokens. The same logits always give the same tokens."""

    top_k: int
    temperature: float
    chances: Tensor  # (B, N) in [0, 1)
    guidance: Tensor | None = None  # (N,); the logits are then 2 B: with the text, and with the negative text

    def __call__(self, logits: Tensor, slots: slice) -> Tensor:
        """(B, n) tokens from (B or 2 B, n, vocabulary) logits."""
        if self.guidance is not None:
            wanted, unwanted = logits.float().chunk(2)
            logits = torch.lerp(wanted, unwanted, -self.guidance[slots, None])
        best, tokens = logits.topk(min(self.top_k, logits.shape[-1]))
        below = (best.float() / self.temperature).softmax(-1).cumsum(-1)[..., :-1] < self.chances[:, slots, None]
        return tokens.gather(-1, below.sum(-1, keepdim=True))[..., 0]


def guidance_scales(config: SamplingConfig, frame: int, counts: list[int]) -> Tensor:
    """GAIA-1's schedule: down a line across each stream's tokens, and down a cosine across the frames."""
    progress = min(max(frame + 1 - config.guidance_plateau, 0) / config.guidance_frames, 1.0)
    across = torch.cat([torch.linspace(1, config.guidance_floor, count) for count in counts])
    return config.guidance * (1 + math.cos(math.pi * progress)) / 2 * across


def _run_frame(
    model: Dynamics, context: Context, tokens: Tensor | None, cache: Cache, modulations: list
) -> Tensor:
    """Without tokens, they are withheld."""
    if tokens is None:
        inputs = torch.cat([context.prefix, context.slots + model.withheld], dim=2)
    else:
        tokens = tokens.repeat(len(context.slots) // len(tokens), 1)[:, None]
        inputs = model.inputs(context, tokens, torch.zeros_like(tokens[..., 0], dtype=torch.bool))
    return model.transformer.extend(inputs[:, 0], modulations, cache)[:, model.prefix_slots :]


def prefill(model: Dynamics, context: Context, tokens: Tensor, cache: Cache) -> Tensor:
    """Put a frame whose (B, N) tokens are known into the cache, and return its (B, N, width) states."""
    return _run_frame(model, context, tokens, cache, model.transformer.begin_frame(context.condition[:, 0], cache))


def draw_frame(model: Dynamics, hidden: Tensor, guess: Tensor, draw: Draw) -> Tensor:
    tokens, start = [], 0
    for logits in model.token_logits(hidden, guess):
        tokens.append(draw(logits, slice(start, start + logits.shape[1])))
        start += logits.shape[1]
    return torch.cat(tokens, dim=1)


def decode_in_passes(
    model: Dynamics, context: Context, cache: Cache, draw: Draw, passes: int
) -> tuple[Tensor, Tensor]:
    """Tokens and states. Each pass is told the last one's tokens, so enough passes equal token by token."""
    modulations = model.transformer.begin_frame(context.condition[:, 0], cache)
    start, tokens = cache.length, None
    for _ in range(passes):
        cache.length = start
        hidden = _run_frame(model, context, tokens, cache, modulations)
        tokens = draw_frame(model, hidden, context.guess[:, 0], draw)
    assert tokens is not None
    return tokens, hidden


def decode_token_by_token(model: Dynamics, context: Context, cache: Cache, draw: Draw) -> tuple[Tensor, Tensor]:
    """Tokens and states, each token drawn knowing those before it."""
    transformer, (before, above) = model.transformer, model.neighbour_tables()
    modulations = transformer.begin_frame(context.condition[:, 0], cache)
    transformer.extend(context.prefix[:, 0], modulations, cache)
    inputs, branches = context.slots[:, 0].clone(), len(context.slots) // len(draw.chances)
    below = {upper: slot for slot, upper in enumerate(model.above.tolist())}
    tokens: list[Tensor] = []
    states, first_row = [], 0
    for stream in model.streams.values():
        weights, guess = stream.output_weights(), context.guess[:, 0, :, : stream.dimensions]
        tables = before[first_row:], above[first_row:]
        for slot in range(len(tokens), len(tokens) + stream.count):
            here = slice(slot, slot + 1)
            states.append(transformer.extend(inputs[:, here], modulations, cache))
            tokens.append(draw(stream.logits(states[-1], guess[:, here], weights), here))
            token = tokens[-1][:, 0].repeat(branches)
            for later, table in zip((slot + 1, below.get(slot)), tables):
                if later is not None and later < model.token_slots:
                    inputs[:, later] += F.embedding(token, table)
        first_row += stream.vocabulary
    return torch.cat(tokens, dim=1), torch.cat(states, dim=1)
