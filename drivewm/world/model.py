"""The token world model as its users see it: observe, imagine, sample."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor

from drivewm.core.action import MAX_CURVATURE, MAX_SPEED, action_of, integrate
from drivewm.core.errors import InputError
from drivewm.core.forecast import Forecast, WorldModel
from drivewm.core.frame import Frame
from drivewm.core.geometry import Array, flatten
from drivewm.core.grid import BevGrid
from drivewm.data.clips import TIME_TOLERANCE
from drivewm.world.clip import join
from drivewm.world.compiling import should_compile
from drivewm.world.config import SamplingConfig
from drivewm.world.dynamics import Dynamics
from drivewm.world.edits import edited_occupancy
from drivewm.world.forecasting import forecast_paths, objects_of
from drivewm.world.hints import hints_for
from drivewm.world.paths import Paths
from drivewm.world.perception import NO_GRID, Perception
from drivewm.world.rollout import Imagined, Prompt, Rollout
from drivewm.world.sampling import prefill
from drivewm.world.signal_reader import SignalReader
from drivewm.world.state import TokenState, blank_frames
from drivewm.world.text import Captions
from drivewm.world.tokenizers import MAPS
from drivewm.world.tracks import as_values, follow

LIKELIEST = SamplingConfig(passes=1, top_k=1, temperature=0.01)


class TokenWorldModel(WorldModel[TokenState]):
    def __init__(
        self, perception: Perception, dynamics: Dynamics, captions: Captions, knows_objects: bool
    ) -> None:
        self.perception, self.dynamics, self.captions = perception, dynamics, captions
        self.knows_objects = knows_objects  # it was trained on labelled boxes
        self.signal_reader: SignalReader | None = None  # a stage of its own
        self.rig, self.step_s = perception.rig, dynamics.config.step_s

    def empty_state(self) -> TokenState:
        """The state of having seen nothing."""
        padding = blank_frames(self.perception, self.dynamics, np.zeros((1, self.dynamics.config.history, 2)))
        maps = padding.occupancy[:, :1].repeat(1, len(MAPS), 1, 1)
        return TokenState(
            padding._replace(present=~padding.present), self.dynamics.transformer.empty_cache(), maps, maps
        )

    @torch.inference_mode()
    def observe(self, frame: Frame, state: TokenState | None) -> TokenState:
        state, perception, model = state or self.empty_state(), self.perception, self.dynamics
        last = state.frame or Frame(frame.time - self.step_s, frame.world_from_ego)
        if abs((gap := frame.time - last.time) - self.step_s) > 2 * TIME_TOLERANCE * self.step_s:
            raise InputError(
                f"the frame at {frame.time:g} s comes {gap:g} s after the last; the model needs {self.step_s:g}"
            )
        motion = flatten(np.linalg.inv(last.world_from_ego) @ frame.world_from_ego)
        percept = perception.see([frame])
        tracks = follow(state.tracks[0], percept.objects[0], motion, self.step_s)
        seen = blank_frames(perception, model, action_of(motion[None, None], self.step_s))
        seen.tokens[:, 0], seen.occupancy[:, 0] = percept.tokens, percept.maps[:, 0]
        seen.motion[:], seen.tracks[:] = torch.from_numpy(motion), torch.from_numpy(as_values(tracks))

        clip, cache = join(state.past, seen), state.cache.fork(1)
        hints = hints_for(perception, clip, state.drawn, model.config.history)
        hidden = prefill(model, model.context(clip, hints), percept.tokens, cache)
        drawn = perception.decode(percept.tokens, objects=False).maps
        signal = self.signal_reader.of_frame(frame) if self.signal_reader else None
        return TokenState(clip.frames(1), cache, percept.maps, drawn, hidden, hints, frame, signal)

    def detect(self, frame: Frame) -> Array:
        """BOX records in the ego frame, best first, each labelled vehicle, cyclist, pedestrian or barrier."""
        return self.perception.detect(frame)

    def embed(self, frame: Frame) -> Array:
        """(channels, rows, columns) features of the scan: a unit vector for each cell of `embedding_grid`."""
        return self.perception.features(frame)[0][0].cpu().numpy()

    @property
    def embedding_grid(self) -> BevGrid:
        return self.perception.jepa.config.voxels.bev_grid() if self.perception.jepa else NO_GRID

    def observe_all(self, frames: Sequence[Frame]) -> TokenState:
        state = self.empty_state()
        for frame in frames:
            state = self.observe(frame, state)
        return state

    @torch.inference_mode()
    def paths(self, state: TokenState, actions: Array, told: bool = True) -> Paths:
        """Where the state's tracks go, under each of (B, T, 2) action sequences. Untold, they cannot react."""
        state = state.repeated(len(actions))
        return forecast_paths(self.dynamics, state, actions, torch.zeros_like(state.past.text[:, -1]), told)

    @torch.inference_mode()
    def imagine(self, state: TokenState, actions: Array, react: bool = True) -> Forecast:
        """Objects follow their paths through the standing scene. With no paths to go by, frames are rolled out."""
        grid, now_from_ego, steps = self.perception.grid, integrate(actions, self.step_s), actions.shape[1]
        if not self.rig.lidar:
            raise InputError("this model has no LiDAR, and so no occupancy to forecast")
        if not self.knows_objects:
            return Forecast(grid, now_from_ego, self.rolled_out_occupancy(state, actions))
        objects = objects_of(state.tracks[0], self.paths(state, actions, react), steps)
        signal, stop_line_m = self._signal(state)
        present, drivable, stop_lines = state.maps[0, :3].cpu().numpy()
        return Forecast(
            grid,
            now_from_ego,
            present=edited_occupancy(present, state, grid),
            objects=objects,
            drivable=drivable,
            stop_lines=stop_lines,
            signal=signal,
            stop_line_m=stop_line_m,
        )

    def _signal(self, state: TokenState) -> tuple[Array, float]:
        """The picture tells a light best. A sign's plate also shows in the scan, so there the tokens do better."""
        from_tokens = self.dynamics.signal(state.hidden)[0].cpu().numpy()
        if (from_picture := state.signal) is None:
            return softmax(from_tokens[:-1]), float(from_tokens[-1])
        chances = softmax(from_picture[:-1])
        missed = chances[0] * softmax(from_tokens[:-1])[1]
        chances[:2] += (-missed, missed)
        return chances, float((from_tokens if missed > 0.5 else from_picture)[-1])

    def rolled_out_occupancy(self, state: TokenState, actions: Array) -> Array:
        """(B, T, rows, columns) probabilities, at one pass a frame."""
        rollout, steps = self.rollout(state, len(actions), LIKELIEST, seed=0), []
        for step in range(actions.shape[1]):
            rollout.step(actions[:, step:])
            steps.append(rollout.expect_occupancy())
        return torch.stack(steps, dim=1).cpu().numpy()

    def rollout(self, state: TokenState, futures: int, config: SamplingConfig, seed: int) -> Rollout:
        if should_compile(config.compile, self.perception.device, "sampling.compile"):
            self.dynamics.transformer.compile_steps()
        return Rollout(self.perception, self.dynamics, state, futures, config, seed)

    def prompt(self, texts: Sequence[str], negative: str = "") -> Prompt:
        """One text for each future."""
        texts = [texts] if isinstance(texts, str) else texts
        return Prompt(self._embed(texts), self._embed([negative] * len(texts)))

    def _embed(self, texts: Sequence[str]) -> Tensor:
        model = self.dynamics
        embeddings = model.positions.new_zeros(len(texts), model.config.text_tokens, model.text.in_features)
        if told := [number for number, text in enumerate(texts) if text.strip()]:
            embeddings[told] = self.captions.embed([texts[number] for number in told]).to(embeddings)
        return embeddings

    def sample(
        self,
        state: TokenState,
        actions: Array,
        config: SamplingConfig,
        seed: int,
        prompt: Prompt | None = None,
        steered: bool = True,
    ) -> Iterator[Imagined]:
        """Draw one future for each of (B, T, 2) action sequences, a frame at a time."""
        if not (abs(actions) <= (MAX_SPEED, MAX_CURVATURE)).all():
            raise InputError(
                f"actions: speed must be within {MAX_SPEED:g} m/s, and curvature within {MAX_CURVATURE:g} /m"
            )
        rollout = self.rollout(state, len(actions), config, seed)
        if prompt:
            rollout.tell(prompt)
        return (rollout.step(actions[:, step:], steered) for step in range(actions.shape[1]))
