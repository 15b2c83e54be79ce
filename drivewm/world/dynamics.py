"""The network that predicts each frame's tokens from the frames before it, the action and the text.

A frame's slots are text, action, image, BEV. Each image or BEV slot predicts its own token. It is given the
past at its place, through a convolutional stem, and the token before it. In one-pass mode that token is
withheld, so that all slots can be computed together.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from drivewm.world.alignment import aligned_history, recent
from drivewm.world.autoencoder import ResidualBlock, TokenAutoencoder
from drivewm.world.clip import TokenClip
from drivewm.world.config import WorldConfig
from drivewm.world.tokenizers import EMPTY_LOGIT, Tokenizers, occupancy_loss
from drivewm.world.transformer import Transformer

ACTION_SCALE = (3.6, 1000.0)  # GAIA-2's, applied before a signed logarithm


class Stream(nn.Module):
    """Embeds and predicts one sensor's tokens."""

    codes: Tensor

    def __init__(self, autoencoder: TokenAutoencoder, config: WorldConfig) -> None:
        super().__init__()
        quantiser, width = autoencoder.quantiser, config.width
        self.shape = autoencoder.token_shape
        self.count = self.shape[0] * self.shape[1]
        self.register_buffer("codes", quantiser.codes(torch.arange(quantiser.vocabulary)), persistent=False)
        # Near codes mean near things, which a table alone would have to learn for every token.
        self.from_code = nn.Linear(quantiser.dimensions, width)
        self.table = nn.Parameter(0.02 * torch.randn(quantiser.vocabulary, width))
        self.stem = nn.Conv2d(config.history * (quantiser.dimensions + 1), width, 3, padding=1)
        self.head = nn.Linear(width, quantiser.vocabulary)
        self.to_code = nn.Linear(width, quantiser.dimensions + 1)

    def embed(self, tokens: Tensor) -> Tensor:
        return self.from_code(self.codes[tokens]) + F.embedding(tokens, self.table)

    def maps(self, tokens: Tensor, present: Tensor) -> Tensor:
        """(B, T, dimensions + 1, rows, columns): the codes, and a channel that says they are known."""
        maps = F.pad(self.codes[tokens], (0, 1), value=1.0) * present[..., None, None]
        return maps.mT.unflatten(-1, self.shape)

    def logits(self, hidden: Tensor) -> Tensor:
        """Free logits, plus a bump around a predicted code."""
        code, sharpness = self.to_code(hidden).float().split(self.codes.shape[1], dim=-1)
        shape = torch.cat([self.codes, -self.codes.square().sum(-1, keepdim=True) / 2], dim=-1)
        return self.head(hidden).float() + 4 * torch.cat([code, F.softplus(sharpness)], dim=-1) @ shape.T


class Context(NamedTuple):
    """All that is known of T frames before their tokens are."""

    prefix: Tensor  # (B, T, text and action slots, width)
    slots: Tensor  # (B, T, N, width)
    condition: Tensor  # (B, T, width)
    moved_occupancy: Tensor  # (B * T, history, rows, columns)


class Dynamics(nn.Module):
    action_scale: Tensor

    def __init__(self, config: WorldConfig, tokenizers: Tokenizers, text_width: int) -> None:
        super().__init__()
        self.config, self.grid, width = config, tokenizers.bev.grid, config.width
        self.image = Stream(tokenizers.image.autoencoder, config)
        self.bev = Stream(tokenizers.bev.autoencoder, config)
        self.prefix_slots, self.token_slots = config.text_tokens + 2, self.image.count + self.bev.count
        self.patch = self.grid.rows // self.bev.shape[0]  # occupancy cells along each side of a token

        self.text = nn.Linear(text_width, width)
        self.register_buffer("action_scale", torch.tensor(ACTION_SCALE), persistent=False)
        self.action = nn.Parameter(torch.randn(2, width))
        self.condition = nn.Sequential(nn.Linear(width, width), nn.SiLU())
        self.occupancy_stem = nn.Sequential(
            nn.Conv2d(config.history, width // 2, self.patch, stride=self.patch),
            ResidualBlock(width // 2),
            nn.Conv2d(width // 2, width, 1),
        )
        self.positions = nn.Parameter(0.1 * torch.randn(self.prefix_slots + self.token_slots, width))
        self.withheld = nn.Parameter(0.1 * torch.randn(width))
        self.transformer = Transformer(config, self.prefix_slots + self.token_slots)
        # Most of a scene stands still, so the head starts from the moved past and learns what changes.
        self.occupancy_head = nn.Linear(width, 2 * self.patch**2)
        self.persistence = nn.Conv2d(config.history, 1, 5, padding=2)
        with torch.no_grad():
            self.persistence.weight.mul_(0.1)[0, 0, 2, 2] = -1.5 * EMPTY_LOGIT

    def _split(self, values: Tensor, dim: int) -> tuple[Tensor, ...]:
        return values.split([self.image.count, self.bev.count], dim)

    def context(self, clip: TokenClip) -> Context:
        """For each frame after the clip's first `history`. It reads only the tokens of frames before that one."""
        history = self.config.history
        image, bev = self._split(clip.tokens, -1)
        past_image = torch.cat(recent(self.image.maps(image, clip.present), history), dim=2).flatten(0, 1)
        past_bev = aligned_history(self.bev.maps(bev, clip.present), clip.motion, history, self.grid)
        occupancy = (clip.occupancy * clip.present[..., None, None])[:, :, None]
        moved = aligned_history(occupancy, clip.motion, history, self.grid)
        stems = (self.image.stem(past_image), self.bev.stem(past_bev) + self.occupancy_stem(moved))
        slots = torch.cat([stem.flatten(2).mT for stem in stems], dim=1).unflatten(0, (len(image), -1))

        # No action leads into a first frame.
        scaled = clip.action[:, history:] * self.action_scale * recent(clip.present, history)[0][..., None]
        action = (scaled.sign() * scaled.abs().log1p() / 4)[..., None] * self.action
        text = self.text(clip.text[:, history:])
        prefix = torch.cat([text, action], dim=2) + self.positions[: self.prefix_slots]
        condition = self.condition(text.mean(2) + action.sum(2))
        return Context(prefix, slots + self.positions[self.prefix_slots :], condition, moved)

    def inputs(self, context: Context, tokens: Tensor, one_pass: Tensor) -> Tensor:
        """(B, T, slots, width), given (B, T, N) tokens and, for each frame, whether to withhold them."""
        image, bev = self._split(tokens, -1)
        first = self.withheld.expand(*tokens.shape[:2], 1, -1)
        before = torch.cat([first, self.image.embed(image), self.bev.embed(bev[..., :-1])], dim=2)
        before = torch.where(one_pass[..., None, None], self.withheld, before)
        return torch.cat([context.prefix, context.slots + before], dim=2)

    def token_logits(self, hidden: Tensor) -> tuple[Tensor, Tensor]:
        """The image's and the BEV's logits, from whole frames of (..., slots, width) hidden states."""
        image, bev = self._split(hidden[..., self.prefix_slots :, :], -2)
        return self.image.logits(image), self.bev.logits(bev)

    def occupancy_logits(self, hidden: Tensor, context: Context) -> Tensor:
        """(B, T, rows, columns) from (B, T, slots, width) hidden states."""
        patches = (
            self.occupancy_head(hidden[:, :, -self.bev.count :]).flatten(0, 1).mT.unflatten(-1, self.bev.shape)
        )
        change, keep = F.pixel_shuffle(patches, self.patch).unbind(1)
        logits = EMPTY_LOGIT + change + 2 * keep.sigmoid() * self.persistence(context.moved_occupancy)[:, 0]
        return logits.unflatten(0, hidden.shape[:2])

    def predict(self, clip: TokenClip, one_pass: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Image, BEV and occupancy logits of each frame after the first `history`, without a cache."""
        context = self.context(clip)
        inputs = self.inputs(context, clip.tokens[:, self.config.history :], one_pass)
        hidden = self.transformer(inputs, context.condition)
        return *self.token_logits(hidden), self.occupancy_logits(hidden, context)

    def forward(self, clip: TokenClip, one_pass: Tensor) -> dict[str, Tensor]:
        *logits, occupancy_logits = self.predict(clip, one_pass)
        future = clip.frames(self.config.history)
        image, bev = (
            F.cross_entropy(scores.flatten(0, 2), tokens.flatten())
            for scores, tokens in zip(logits, self._split(future.tokens, -1))
        )
        occupancy = occupancy_loss(occupancy_logits, future.occupancy)
        loss = image + bev + self.config.occupancy_weight * occupancy
        return {"loss": loss, "image": image, "bev": bev, "occupancy": occupancy}
