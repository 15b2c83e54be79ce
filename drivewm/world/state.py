"""What the model remembers of the frames so far."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from drivewm.core.action import motion_of
from drivewm.core.frame import Frame
from drivewm.core.geometry import Array
from drivewm.world.clip import TokenClip
from drivewm.world.dynamics import Dynamics
from drivewm.world.hints import Hints
from drivewm.world.perception import Perception
from drivewm.world.tracks import TRACK_VALUES, as_tracks, as_values, padded
from drivewm.world.transformer import Cache


@dataclass(frozen=True)
class TokenState:
    """Of B futures. An observed state has B = 1, and nothing ever changes it."""

    past: TokenClip  # the last `history` frames
    cache: Cache
    maps: Tensor  # (B, MAPS, rows, columns) of the last frame, as exactly as they are known
    drawn: Tensor  # the same, as its tokens decode
    hidden: Tensor | None = None  # (B, N, width) of the last frame
    hints: Hints | None = None  # that it was given
    frame: Frame | None = None  # that was last observed
    signal: Array | None = None  # what the signal reader made of that
    unedited: Array | None = None  # the TRACK records that were perceived, where they have been edited

    @property
    def tracks(self) -> Array:
        """(B, places) TRACK records of the last frame."""
        return as_tracks(self.past.tracks[:, -1].cpu().numpy())

    def with_tracks(self, tracks: Array) -> "TokenState":
        """An observed state with other objects."""
        values = self.past.tracks.clone()
        values[0, -1] = torch.from_numpy(as_values(padded(tracks, values.shape[2])))
        unedited = self.tracks[0] if self.unedited is None else self.unedited
        return replace(self, past=self.past._replace(tracks=values), unedited=unedited)

    def repeated(self, copies: int) -> "TokenState":
        """For several futures of one past. They share its cache, until they fork it."""

        def expanded(values: Tensor) -> Tensor:
            return values.expand(copies, *values.shape[1:])

        hidden = None if self.hidden is None else expanded(self.hidden)
        hints = self.hints and self.hints._replace(
            maps=expanded(self.hints.maps) if self.maps.numel() else self.maps
        )
        return TokenState(
            self.past.repeated(copies), self.cache, expanded(self.maps), expanded(self.drawn), hidden, hints
        )


def blank_frames(perception: Perception, dynamics: Dynamics, actions: Array) -> TokenClip:
    """Frames with no content and no text, reached by (B, T, 2) actions."""
    size, config, zeros = actions.shape[:2], dynamics.config, dynamics.positions.new_zeros
    action, motion = (
        torch.from_numpy(values.astype(np.float32)).to(perception.device)
        for values in (actions, motion_of(actions, config.step_s))
    )
    return TokenClip(
        tokens=zeros(*size, dynamics.token_slots, dtype=torch.long),
        occupancy=zeros(*size, perception.grid.rows, perception.grid.columns),
        tracks=zeros(*size, config.tracks, TRACK_VALUES),
        action=action,
        motion=motion,
        steered=~zeros(*size, dtype=torch.bool),
        text=zeros(*size, config.text_tokens, dynamics.text.in_features),
        present=~zeros(*size, dtype=torch.bool),
    )
