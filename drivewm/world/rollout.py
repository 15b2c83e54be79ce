"""Futures of one past, drawn a frame at a time. Only the window is kept, so any length takes the same memory."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from drivewm.core.action import motion_of
from drivewm.core.forecast import MARGIN
from drivewm.core.geometry import Array
from drivewm.core.raster import paint, rectangles
from drivewm.world.clip import TokenClip, join
from drivewm.world.config import SamplingConfig
from drivewm.world.dynamics import Context, Dynamics
from drivewm.world.forecasting import forecast_paths
from drivewm.world.hints import hints_for
from drivewm.world.paths import MODES
from drivewm.world.perception import Perception
from drivewm.world.sampling import Draw, decode_in_passes, decode_token_by_token, guidance_scales
from drivewm.world.state import TokenState, blank_frames
from drivewm.world.tracks import apart_from, as_values, new_tracks, padded, seen_from, stepped

DOUBTED = 0.3  # a track that the model gives less chance of being real is dropped
KEPT_BEYOND = 10.0  # metres outside the grid


class Imagined(NamedTuple):
    """One frame of B futures. Everything else about it decodes from the tokens."""

    tokens: Tensor  # (B, N)
    tracks: Array  # (B, places) TRACK records


class Prompt(NamedTuple):
    """(B, slots, width) embeddings. Guidance pushes away from the negative text, or else from having no text."""

    text: Tensor
    negative: Tensor


class Rollout:
    def __init__(
        self,
        perception: Perception,
        dynamics: Dynamics,
        state: TokenState,
        futures: int,
        config: SamplingConfig,
        seed: int,
    ) -> None:
        self.perception, self.dynamics, self.config = perception, dynamics, config
        self.state, self._futures = replace(state.repeated(futures), cache=state.cache.fork(futures)), futures
        self._rng = np.random.default_rng(seed)  # on the CPU, so that a seed means the same on every device
        self._scanned = state.maps[0, 0].cpu().numpy()  # the occupancy where the futures begin
        self._start_from_ego = np.tile(np.eye(3), (futures, 1, 1))
        empty = torch.zeros_like(self.state.past.text[:, -1])
        self.tell(Prompt(empty, empty))

    def tell(self, prompt: Prompt) -> None:
        """Use this text from the next frame on. Guidance starts its schedule again."""
        self._prompt, self._frames_told = prompt, 0

    @torch.inference_mode()
    def step(self, actions: Array, steered: bool = True) -> Imagined:
        """Take the first of (B, T, 2) actions. The others tell the objects around what the ego is going to do."""
        perception, model, state = self.perception, self.dynamics, self.state
        tracks = self._advanced_tracks(actions, steered)
        if model.casting and not self._frames_told:
            tracks = model.casting.cast(self._prompt.text, tracks, self._rng)
        frame = blank_frames(perception, model, actions[:, :1])._replace(text=self._prompt.text[:, None])
        frame.tracks[:, 0], frame.steered[:] = torch.from_numpy(as_values(tracks)), steered
        clip = join(state.past, frame)
        hints = hints_for(perception, clip, state.drawn, model.config.history)
        tokens, hidden = self._decode(clip, model.context(clip, hints))

        percept = perception.decode(tokens)
        self._start_from_ego = self._start_from_ego @ motion_of(actions[:, 0], model.config.step_s)
        for row, boxes, start_from_ego in zip(tracks, percept.objects, self._start_from_ego):
            born = self._on_free_ground(apart_from(new_tracks(boxes), row), start_from_ego)
            row[:] = padded(np.concatenate([row, born]), len(row))
        clip.tokens[:, -1], clip.occupancy[:, -1] = tokens, percept.maps[:, 0]
        clip.tracks[:, -1] = torch.from_numpy(as_values(tracks))
        self.state = replace(
            self.state, past=clip.frames(1), maps=percept.maps, drawn=percept.maps, hidden=hidden, hints=hints
        )
        return Imagined(tokens, tracks)

    @torch.inference_mode()
    def expect_occupancy(self) -> Tensor:
        """(B, rows, columns) probabilities for the last frame, from its states. They replace its sample's."""
        state, model = self.state, self.dynamics
        assert model.bev_stem and state.hidden is not None and state.hints is not None
        state.past.occupancy[:, -1] = model.bev_stem.occupancy_logits(
            model.bev_states(state.hidden), state.hints.maps
        ).sigmoid()
        return state.past.occupancy[:, -1].clone()

    def _on_free_ground(self, born: Array, start_from_ego: Array) -> Array:
        """What the tokens show where the scan already had something is that thing, misread, and no new object."""
        if not len(born):
            return born
        born_then, grid = seen_from(born, np.linalg.inv(start_from_ego)), self.perception.grid
        sizes, numbers = born["size"][:, :2] + 2 * MARGIN, np.arange(len(born))
        outlines = paint(rectangles(born_then["centre"], born_then["yaw"], sizes, numbers), grid, len(born))
        return born[(outlines * self._scanned).max((1, 2)) < 0.5]

    def _advanced_tracks(self, actions: Array, steered: bool) -> Array:
        """Each object one step along one of its paths, in the next frame."""
        tracks, step_s, grid = self.state.tracks.copy(), self.dynamics.config.step_s, self.perception.grid
        noise = self._rng.gumbel(size=(*tracks.shape, MODES))
        if not (tracks["score"] > 0).any():
            return tracks
        paths = forecast_paths(self.dynamics, self.state, actions, self._prompt.text, steered)
        modes = paths.modes.cpu().numpy() / self.config.temperature
        chosen = (modes + noise).argmax(-1)
        poses = np.take_along_axis(paths.poses[..., 0, :].cpu().numpy(), chosen[..., None, None], axis=2)[:, :, 0]
        tracks = seen_from(
            stepped(tracks, poses[..., :2], poses[..., 2], step_s), motion_of(actions[:, 0], step_s)
        )
        xs, ys = grid.cell_centres()
        centres = tracks["centre"][..., :2]
        near = (abs(centres - centres.clip((xs[0], ys[0]), (xs[-1], ys[-1]))) < KEPT_BEYOND).all(-1)
        tracks["missed"] = 0
        tracks[~(near & (tracks["score"] > 0) & (paths.real.sigmoid().cpu().numpy() > DOUBTED))] = 0
        return tracks

    def _decode(self, clip: TokenClip, context: Context) -> tuple[Tensor, Tensor]:
        model, config, futures, device = self.dynamics, self.config, self._futures, self.perception.device
        scales = guidance_scales(config, self._frames_told, model.counts).to(device)
        guided = bool(scales.max() > 1e-6) and not torch.equal(*self._prompt)
        self._frames_told += 1
        cache = self.state.cache.with_batch(futures * (1 + guided))
        self.state = replace(self.state, cache=cache)
        if guided:
            prefix, condition = model.conditioning(clip, self._prompt.negative[:, None])
            negative = context._replace(prefix=prefix, condition=condition)
            context = Context(*(torch.cat(pair) for pair in zip(context, negative)))
        chances = torch.from_numpy(self._rng.random((futures, model.token_slots), np.float32)).to(device)
        draw = Draw(config.top_k, config.temperature, chances, scales if guided else None)
        if config.passes:
            tokens, hidden = decode_in_passes(model, context, cache, draw, config.passes)
        else:
            tokens, hidden = decode_token_by_token(model, context, cache, draw)
        return tokens, hidden[:futures]
