"""Tokenised frames, with what led into each of them."""

from typing import NamedTuple

import torch
from torch import Tensor


class TokenClip(NamedTuple):
    """Every field is (B, T, ...). `action` and `motion` lead into their frame from the one before."""

    tokens: Tensor  # (B, T, N) int64: each camera's, then the BEV's
    occupancy: Tensor  # (B, T, rows, columns) in [0, 1]
    tracks: Tensor  # (B, T, tracks, TRACK_VALUES)
    action: Tensor  # (B, T, 2) speed and curvature
    motion: Tensor  # (B, T, 3, 3) before_from_after
    steered: Tensor  # (B, T) bool; false where the action is not told, and `motion` is only a guess
    text: Tensor  # (B, T, slots, text width)
    present: Tensor  # (B, T) bool; false for padding before the first frame

    def frames(self, start: int | None, stop: int | None = None) -> "TokenClip":
        return TokenClip(*(field[:, start:stop] for field in self))

    def repeated(self, copies: int) -> "TokenClip":
        return TokenClip(*(field.expand(copies, *field.shape[1:]) for field in self))


def join(*clips: TokenClip) -> TokenClip:
    """One after the other in time."""
    return TokenClip(*(torch.cat(fields, dim=1) for fields in zip(*clips)))
