"""A causal transformer over frames of equally many slots, with a sliding window and a key-value cache."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from drivewm.world.config import WorldConfig


@dataclass
class Cache:
    """Preallocated keys and values of the frames in the window, oldest first."""

    entries: Tensor  # (layers, 2, B, heads, window * slots, head width)
    length: int = 0
    position: int = 0  # slots seen since the start

    def fork(self, copies: int) -> "Cache":
        """An independent cache for each of `copies` futures of one past."""
        layers, _, _, *rest = self.entries.shape
        entries = self.entries.new_empty(layers, 2, copies, *rest)
        entries[..., : self.length, :] = self.entries[..., : self.length, :]
        return Cache(entries, self.length, self.position)

    def make_room(self, slots: int) -> None:
        """Drop the oldest frame if the window is full."""
        if self.length == self.entries.shape[-2]:
            self.length -= slots
            self.entries[..., : self.length, :] = self.entries[..., slots:, :].clone()


def _rotate(heads: Tensor, turns: Tensor) -> Tensor:
    """Rotary embedding of the frame number. Only differences matter, so the window can slide."""
    pairs = torch.view_as_complex(heads.float().unflatten(-1, (-1, 2)))
    return torch.view_as_real(pairs * turns).flatten(-2).type_as(heads)


class Block(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.modulation = nn.Linear(width, 4 * width)
        nn.init.zeros_(self.modulation.weight)
        nn.init.zeros_(self.modulation.bias)
        self.qkv = nn.Linear(width, 3 * width, bias=False)
        self.mix = nn.Linear(width, width, bias=False)
        self.mlp = nn.Sequential(nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width))

    def forward(
        self, x: Tensor, condition: Tensor, turns: Tensor, mask: Tensor | None, cached: Tensor | None
    ) -> Tensor:
        """`x` is (B, T, slots, width). This call fills the end of `cached`, and attends to all of it."""
        scale, shift, mlp_scale, mlp_shift = self.modulation(condition)[:, :, None].chunk(4, dim=-1)
        normed = torch.addcmul(shift, F.layer_norm(x, x.shape[-1:]), 1 + scale)
        qkv = self.qkv(normed).flatten(1, 2).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        (query, key), value = _rotate(qkv[:2], turns), qkv[2]
        if cached is not None:
            cached[0, :, :, -key.shape[2] :], cached[1, :, :, -key.shape[2] :] = key, value
            key, value = cached
        causal = mask is None and query.shape[2] > 1
        attended = F.scaled_dot_product_attention(query, key, value, mask, is_causal=causal)
        x = x + self.mix(attended.transpose(1, 2).reshape(x.shape))
        return x + self.mlp(torch.addcmul(mlp_shift, F.layer_norm(x, x.shape[-1:]), 1 + mlp_scale))


class Transformer(nn.Module):
    def __init__(self, config: WorldConfig, slots: int) -> None:
        super().__init__()
        self.config, self.slots = config, slots
        self.blocks = nn.ModuleList(Block(config.width, config.heads) for _ in range(config.layers))
        self.norm = nn.LayerNorm(config.width)
        pairs = config.width // config.heads // 2
        self._frequencies = 100.0 ** -(torch.arange(pairs, dtype=torch.float64) / pairs)

    def empty_cache(self) -> Cache:
        config = self.config
        shape = (config.layers, 2, 1, config.heads, config.window * self.slots, config.width // config.heads)
        return Cache(self.norm.weight.new_empty(shape))

    def _turns(self, frames: Tensor) -> Tensor:
        angles = frames[:, None] * self._frequencies
        return torch.polar(torch.ones_like(angles), angles).to(self.norm.weight.device, torch.complex64)

    def forward(self, x: Tensor, condition: Tensor) -> Tensor:
        """Whole frames: (B, T, slots, width) inputs under (B, T, width) conditions."""
        frame = torch.arange(x.shape[1]).repeat_interleave(self.slots)
        mask = None
        if x.shape[1] > self.config.window:
            mask = (frame[:, None] - frame < self.config.window).tril().to(x.device)
        turns = self._turns(frame)
        for block in self.blocks:
            x = block(x, condition, turns, mask, None)
        return self.norm(x)

    def extend(self, x: Tensor, condition: Tensor, cache: Cache) -> Tensor:
        """The next (B, n, width) slots of one frame, under its (B, width) condition. Advances `cache`."""
        cache.make_room(self.slots)
        count, start = x.shape[1], cache.length
        mask = None
        if count > 1 and start:
            mask = x.new_full((count, start + count), -torch.inf).triu(start + 1)
        turns = self._turns(torch.tensor([cache.position // self.slots]))
        x, condition = x[:, None], condition[:, None]
        for block, cached in zip(self.blocks, cache.entries[..., : start + count, :]):
            x = block(x, condition, turns, mask, cached)
        cache.length += count
        cache.position += count
        return self.norm(x[:, 0])
