"""The network that predicts each frame's tokens from the frames before it, the action and the text.

A frame's slots are text, action, each camera, BEV. Each camera or BEV slot predicts its own token. It is given
the hints at its place, and the tokens before and above it. In one-pass mode those two are withheld, so that all
slots can be computed together.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from drivewm.world.alignment import recent
from drivewm.world.bev_stem import BevStem
from drivewm.world.casting import Casting
from drivewm.world.clip import TokenClip
from drivewm.world.config import WorldConfig
from drivewm.world.hints import Hints, image_channels
from drivewm.world.paths import PathHead, PathLabels, Paths, Plan, path_loss
from drivewm.world.perception import Perception
from drivewm.world.signal import SignalHead, signal_loss
from drivewm.world.stream import Stream
from drivewm.world.transformer import Transformer

ACTION_SCALE = (3.6, 1000.0)  # GAIA-2's, applied before a signed logarithm
SIGNAL_WEIGHT, PATH_WEIGHT = 0.3, 0.5


class Context(NamedTuple):
    """All that is known of T frames before their tokens are."""

    prefix: Tensor  # (B, T, text and action slots, width)
    condition: Tensor  # (B, T, width)
    slots: Tensor  # (B, T, N, width)
    guess: Tensor  # (B, T, N, the most dimensions of any stream)


class Labels(NamedTuple):
    """For (B, T) frames: what the heads are taught."""

    occupancy: Tensor
    signal: Tensor
    plan: Plan
    paths: PathLabels


class Dynamics(nn.Module):
    action_scale: Tensor
    first_rows: Tensor
    above: Tensor

    def __init__(self, config: WorldConfig, perception: Perception, text_width: int) -> None:
        super().__init__()
        self.config, width = config, config.width
        image, bev = perception.tokenizers.image, perception.tokenizers.bev
        self.streams: dict[str, Stream] = nn.ModuleDict()  # type: ignore[assignment]
        if image:
            channels = image_channels(image.autoencoder.quantiser.dimensions)
            self.streams["image"] = Stream(image.autoencoder, len(perception.rig.cameras), channels, width)
        if bev:
            self.streams["bev"] = Stream(bev.autoencoder, 1, bev.autoencoder.quantiser.dimensions + 1, width)
        self.counts = [stream.count for stream in self.streams.values()]
        self.prefix_slots, self.token_slots = config.text_tokens + 2, sum(self.counts)
        self._lay_out_slots()

        self.text = nn.Linear(text_width, width)
        self.register_buffer("action_scale", torch.tensor(ACTION_SCALE), persistent=False)
        self.action, self.no_action = nn.Parameter(torch.randn(2, width)), nn.Parameter(torch.randn(2, width))
        self.condition = nn.Sequential(nn.Linear(3 * width, width), nn.SiLU())
        self.positions = nn.Parameter(0.1 * torch.randn(self.prefix_slots + self.token_slots, width))
        self.withheld = nn.Parameter(0.1 * torch.randn(width))
        self.transformer = Transformer(config, self.prefix_slots + self.token_slots)

        self.signal = SignalHead(self.token_slots, width)
        self.bev_stem = BevStem(config, bev) if bev else None
        self.paths = PathHead(config, bev.grid, text_width) if bev else None
        self.casting: Casting | None = None  # a stage of its own

    def _lay_out_slots(self) -> None:
        """Each slot's first row in the joint tables of all streams, and the slot above it, or -1."""
        first_rows, above, row, start = [], [], 0, 0
        for stream in self.streams.values():
            place, (rows, columns) = torch.arange(stream.count), stream.shape
            first_rows.append(torch.full_like(place, row))
            above.append(torch.where(place % (rows * columns) >= columns, start + place - columns, -1))
            row, start = row + stream.vocabulary, start + stream.count
        self.register_buffer("first_rows", torch.cat(first_rows), persistent=False)
        self.register_buffer("above", torch.cat(above), persistent=False)

    def neighbour_tables(self) -> tuple[Tensor, Tensor]:
        before, above = zip(*(stream.neighbour_tables() for stream in self.streams.values()))
        return torch.cat(before), torch.cat(above)

    def context(self, clip: TokenClip, hints: Hints) -> Context:
        """For each frame after the clip's first `history`. It reads only the tokens of frames before that one."""
        future = clip.frames(self.config.history)
        size, most = future.present.shape, max(stream.dimensions for stream in self.streams.values())
        slots, guesses = [], []
        for name, stream in self.streams.items():
            inputs, guess = stream.read(getattr(hints, name), size.numel())
            slots.append(inputs + self.bev_stem(hints.maps) if name == "bev" and self.bev_stem else inputs)
            guesses.append(F.pad(guess, (0, most - stream.dimensions)))
        inputs = torch.cat(slots, dim=1).unflatten(0, size) + self.positions[self.prefix_slots :]
        return Context(*self.conditioning(clip, future.text), inputs, torch.cat(guesses, dim=1).unflatten(0, size))

    def conditioning(self, clip: TokenClip, text: Tensor) -> tuple[Tensor, Tensor]:
        """A context's prefix and condition, under (B, T, slots, text width) text."""
        history = self.config.history
        steered = (
            clip.steered[:, history:] & recent(clip.present, history)[0]
        )  # no action leads into a first frame
        scaled = clip.action[:, history:] * self.action_scale
        action = (scaled.sign() * scaled.abs().log1p() / 4)[..., None] * self.action
        action, text = torch.where(steered[..., None, None], action, self.no_action), self.text(text).float()
        condition = self.condition(torch.cat([text[:, :, 0], text[:, :, 1:].mean(2), action.sum(2)], dim=-1))
        return torch.cat([text, action], dim=2) + self.positions[: self.prefix_slots], condition

    def inputs(self, context: Context, tokens: Tensor, one_pass: Tensor) -> Tensor:
        """(B, T, slots, width), given (B, T, N) tokens and, for each frame, whether to withhold them."""
        (before, above), rows = self.neighbour_tables(), tokens + self.first_rows
        neighbours = F.pad(F.embedding(rows[..., :-1], before), (0, 0, 1, 0))
        neighbours = neighbours + F.embedding(rows[..., self.above], above) * (self.above >= 0)[:, None]
        neighbours = torch.where(one_pass[..., None, None], self.withheld, neighbours)
        return torch.cat([context.prefix, context.slots + neighbours], dim=2)

    def hidden(self, context: Context, tokens: Tensor, one_pass: Tensor) -> Tensor:
        """(B, T, N, width) states of the token slots, without a cache."""
        return self.transformer(self.inputs(context, tokens, one_pass), context.condition)[
            :, :, self.prefix_slots :
        ]

    def token_logits(self, hidden: Tensor, guess: Tensor) -> list[Tensor]:
        """Each stream's logits, from (..., N, width) states and the context's guess."""
        parts = zip(self.streams.values(), hidden.split(self.counts, -2), guess.split(self.counts, -2))
        return [
            stream.logits(states, codes[..., : stream.dimensions], stream.output_weights())
            for stream, states, codes in parts
        ]

    def bev_states(self, hidden: Tensor) -> Tensor:
        """(B, N, width) to (B, width, rows, columns)."""
        return hidden[:, -self.counts[-1] :].mT.unflatten(-1, self.streams["bev"].shape)

    def surroundings(self, hidden: Tensor, hints: Hints, tracks: Tensor) -> tuple[Tensor, Tensor]:
        """What the path head takes from B frames' own states and hints."""
        assert self.paths, "tracks need the LiDAR"
        road = hints.maps[:, self.config.history : self.config.history + 2]
        return self.paths.surroundings(tracks, self.bev_states(hidden), road)

    def forecast_paths(self, hidden: Tensor, hints: Hints, tracks: Tensor, text: Tensor, plan: Plan) -> Paths:
        assert self.paths
        return self.paths(tracks, *self.surroundings(hidden, hints, tracks), text, plan)

    def forward(self, clip: TokenClip, hints: Hints, one_pass: Tensor, labels: Labels) -> dict[str, Tensor]:
        context, future = self.context(clip, hints), clip.frames(self.config.history)
        hidden = self.hidden(context, future.tokens, one_pass)
        streams = zip(self.streams, self.token_logits(hidden, context.guess), future.tokens.split(self.counts, -1))
        terms = {
            name: F.cross_entropy(logits.flatten(0, 2).float(), tokens.flatten())
            for name, logits, tokens in streams
        }
        terms["signal"] = SIGNAL_WEIGHT * signal_loss(self.signal(hidden), labels.signal)
        if self.bev_stem:
            hidden, tracks, text = hidden.flatten(0, 1), future.tracks.flatten(0, 1), future.text.flatten(0, 1)
            logits = self.bev_stem.occupancy_logits(self.bev_states(hidden), hints.maps)
            occupancy = F.binary_cross_entropy_with_logits(logits, labels.occupancy.flatten(0, 1))
            paths = self.forecast_paths(
                hidden, hints, tracks, text, Plan(*(part.flatten(0, 1) for part in labels.plan))
            )
            terms["occupancy"] = self.config.occupancy_weight * occupancy
            terms["paths"] = PATH_WEIGHT * path_loss(
                paths, PathLabels(*(part.flatten(0, 1) for part in labels.paths))
            )
        return {"loss": torch.stack(list(terms.values())).sum(), **terms}
