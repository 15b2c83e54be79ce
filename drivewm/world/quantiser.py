"""Finite scalar quantisation (arXiv 2309.15505). With no codebook to learn, none can collapse."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn


class Quantiser(nn.Module):
    levels: Tensor
    place_values: Tensor

    def __init__(self, levels: Sequence[int]) -> None:
        super().__init__()
        self.level_counts = tuple(levels)
        self.vocabulary, self.dimensions = math.prod(levels), len(levels)
        self.register_buffer("levels", torch.tensor(levels), persistent=False)
        self.register_buffer("place_values", torch.tensor([1, *levels[:-1]]).cumprod(0), persistent=False)

    def forward(self, latents: Tensor) -> tuple[Tensor, Tensor]:
        """(..., dimensions) latents to codes in [-1, 1], with a straight-through gradient, and their tokens."""
        bounded = latents.float().tanh()
        digits = ((bounded + 1) / 2 * (self.levels - 1)).round().long()
        tokens = (digits * self.place_values).sum(-1)
        return self.codes(tokens) + (bounded - bounded.detach()), tokens

    def codes(self, tokens: Tensor) -> Tensor:
        return self.digits(tokens) * 2 / (self.levels - 1) - 1

    def digits(self, tokens: Tensor) -> Tensor:
        return tokens[..., None] // self.place_values % self.levels

    def digit_table(self) -> Tensor:
        """Every token's digits, as (vocabulary, dimensions) on the default device, where new layers are made."""
        return Quantiser(self.level_counts).digits(torch.arange(self.vocabulary))
