"""Predicting one frame with the cache: all slots in one pass, or token by token."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from drivewm.world.config import SamplingConfig
from drivewm.world.dynamics import Context, Dynamics
from drivewm.world.transformer import Cache

Choose = Callable[[Tensor], Tensor]  # (..., vocabulary) logits to (...) tokens


def most_likely(logits: Tensor) -> Tensor:
    return logits.max(-1).indices


def _draw(logits: Tensor, config: SamplingConfig, generator: torch.Generator) -> Tensor:
    best, tokens = logits.topk(min(config.top_k, logits.shape[-1]))
    # The Gumbel trick, with noise from the CPU so that a seed means the same on every device.
    noise = torch.empty(best.shape).exponential_(generator=generator).log().to(best.device)
    return tokens.gather(-1, (best / config.temperature - noise).argmax(-1, keepdim=True))[..., 0]


def top_k_sampler(config: SamplingConfig, seed: int) -> Choose:
    return partial(_draw, config=config, generator=torch.Generator().manual_seed(seed))


def prefill(model: Dynamics, context: Context, tokens: Tensor, cache: Cache) -> None:
    """Put a frame whose (B, 1, N) tokens are known into the cache."""
    inputs = model.inputs(context, tokens, torch.zeros_like(tokens[..., 0], dtype=torch.bool))
    model.transformer.extend(inputs[:, 0], context.condition[:, 0], cache)


def decode_one_pass(model: Dynamics, context: Context, cache: Cache, choose: Choose) -> tuple[Tensor, Tensor]:
    """(B, N) tokens, and (B, rows, columns) occupancy probabilities from the hidden states."""
    inputs = torch.cat([context.prefix, context.slots + model.withheld], dim=2)
    hidden = model.transformer.extend(inputs[:, 0], context.condition[:, 0], cache)
    tokens = torch.cat([choose(logits) for logits in model.token_logits(hidden)], dim=1)
    return tokens, model.occupancy_logits(hidden[:, None], context)[:, 0].sigmoid()


def decode_token_by_token(model: Dynamics, context: Context, cache: Cache, choose: Choose) -> Tensor:
    """(B, N) tokens, each drawn knowing those before it."""
    condition, slots = context.condition[:, 0], context.slots[:, 0]
    model.transformer.extend(context.prefix[:, 0], condition, cache)
    tokens: list[Tensor] = []
    before: Tensor = model.withheld
    for stream in (model.image, model.bev):
        for _ in range(stream.count):
            hidden = model.transformer.extend(slots[:, len(tokens), None] + before, condition, cache)
            tokens.append(choose(stream.logits(hidden)))
            before = stream.embed(tokens[-1])
    return torch.cat(tokens, dim=1)
