"""The token world model as its users see it: observe, imagine, sample."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from drivewm.core.action import action_of, integrate, motion_of
from drivewm.core.forecast import Forecast, WorldModel
from drivewm.core.frame import Frame
from drivewm.core.geometry import Array, flatten
from drivewm.core.rig import Rig
from drivewm.world.clip import TokenClip, join
from drivewm.world.config import SamplingConfig
from drivewm.world.dynamics import Dynamics
from drivewm.world.perception import Perception
from drivewm.world.sampling import (
    Choose,
    decode_one_pass,
    decode_token_by_token,
    most_likely,
    prefill,
    top_k_sampler,
)
from drivewm.world.text import embed_captions
from drivewm.world.transformer import Cache


@dataclass(frozen=True)
class TokenState:
    past: TokenClip  # the last `history` frames
    cache: Cache
    world_from_ego: Array | None


class TokenWorldModel(WorldModel[TokenState]):
    def __init__(self, perception: Perception, dynamics: Dynamics, rig: Rig) -> None:
        self.perception, self.dynamics, self.rig = perception, dynamics, rig
        self.step_s = dynamics.config.step_s

    def _blank(self, actions: Array) -> TokenClip:
        """Frames with no content and no text, reached by (B, T, 2) actions."""
        model, size = self.dynamics, actions.shape[:2]
        zeros = model.positions.new_zeros
        return TokenClip(
            tokens=zeros(*size, model.token_slots, dtype=torch.long),
            occupancy=zeros(*size, model.grid.rows, model.grid.columns),
            action=self._tensor(actions),
            motion=self._tensor(motion_of(actions, self.step_s)),
            text=zeros(*size, model.config.text_tokens, model.text.in_features),
            present=~zeros(*size, dtype=torch.bool),
        )

    def _tensor(self, values: Array) -> Tensor:
        return torch.tensor(values, dtype=torch.float32, device=self.perception.device)

    def empty_state(self) -> TokenState:
        """The state of having seen nothing."""
        padding = self._blank(np.zeros((1, self.dynamics.config.history, 2)))
        return TokenState(
            padding._replace(present=~padding.present), self.dynamics.transformer.empty_cache(), None
        )

    @torch.inference_mode()
    def observe(self, frame: Frame, state: TokenState | None) -> TokenState:
        state = state or self.empty_state()
        before = frame.world_from_ego if state.world_from_ego is None else state.world_from_ego
        motion = flatten(np.linalg.inv(before) @ frame.world_from_ego)[None, None]
        readings = self.perception.read([frame])
        seen = self._blank(action_of(motion, self.step_s))._replace(
            tokens=self.perception.tokenise(readings)[None],
            occupancy=self._tensor(readings.occupancy[None].numpy()),
            motion=self._tensor(motion),
        )
        clip, cache = join(state.past, seen), state.cache.fork(1)
        prefill(self.dynamics, self.dynamics.context(clip), seen.tokens, cache)
        return TokenState(clip.frames(1), cache, frame.world_from_ego)

    def imagine(self, state: TokenState, actions: Array) -> Forecast:
        future = self._roll_out(state, self._blank(actions), most_likely, one_pass=True)
        return Forecast(self.dynamics.grid, future.occupancy.cpu().numpy(), integrate(actions, self.step_s))

    def sample(self, state: TokenState, actions: Array, text: str, config: SamplingConfig, seed: int) -> TokenClip:
        """Draw one future for each of (B, T, 2) action sequences."""
        future, model = self._blank(actions), self.dynamics.config
        if text.strip():
            future.text.copy_(embed_captions([text], model.text_model, model.text_tokens))
        return self._roll_out(state, future, top_k_sampler(config, seed), config.one_pass)

    @torch.inference_mode()
    def _roll_out(self, state: TokenState, future: TokenClip, choose: Choose, one_pass: bool) -> TokenClip:
        copies, steps = future.present.shape
        history = self.dynamics.config.history
        clip, cache = join(state.past.repeated(copies), future), state.cache.fork(copies)
        for step in range(steps):
            context = self.dynamics.context(clip.frames(step, step + history + 1))
            if one_pass:
                tokens, occupancy = decode_one_pass(self.dynamics, context, cache, choose)
            else:
                tokens = decode_token_by_token(self.dynamics, context, cache, choose)
                occupancy = self.perception.tokenizers.bev.decode(self.perception.split(tokens)[1])
            clip.tokens[:, history + step], clip.occupancy[:, history + step] = tokens, occupancy
        return clip.frames(history)

    @torch.inference_mode()
    def preview(self, tokens: Tensor) -> Tensor:
        """(T, N) tokens as (T, 3, H, W) images, by the tokenizer's own decoder."""
        return self.perception.tokenizers.image.decode(self.perception.split(tokens)[0])
