"""A causal transformer over frames of equally many slots, with a sliding window and a key-value cache."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from drivewm.world.attention import attend
from drivewm.world.config import WorldConfig

type Modulation = Sequence[Tensor]  # a scale and a shift for the attention, then for the MLP


@dataclass
class Cache:
    """Preallocated keys and values of the frames in the window, oldest first."""

    entries: Tensor  # (layers, 2, B, heads, window * slots, head width)
    length: int = 0

    def fork(self, copies: int) -> "Cache":
        """An independent cache for each of `copies` futures of one past."""
        return Cache(self.entries.repeat(1, 1, copies, 1, 1, 1), self.length)

    def with_batch(self, size: int) -> "Cache":
        """Cut down to its first `size` rows, or repeated up to them."""
        have = self.entries.shape[2]
        if size < have:
            return Cache(self.entries[:, :, :size].clone(), self.length)
        return self if size == have else self.fork(size // have)


def _rotate(heads: Tensor, angles: Tensor) -> Tensor:
    """Rotary embedding of the frame number. Only differences matter, so the window can slide."""
    (first, second), cos, sin = heads.chunk(2, dim=-1), angles.cos(), angles.sin()
    return torch.cat([first * cos - second * sin, first * sin + second * cos], dim=-1).type_as(heads)


class Block(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.modulation = nn.Linear(width, 4 * width)
        nn.init.zeros_(self.modulation.weight)
        nn.init.zeros_(self.modulation.bias)
        self.qkv, self.mix = nn.Linear(width, 3 * width, bias=False), nn.Linear(width, width, bias=False)
        self.up, self.down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

    def modulate(self, condition: Tensor) -> Modulation:
        scale, shift, mlp_scale, mlp_shift = self.modulation(condition)[..., None, :].chunk(4, dim=-1)
        return 1 + scale, shift, 1 + mlp_scale, mlp_shift

    def project(self, x: Tensor, modulation: Modulation) -> Tensor:
        """(B, ..., width) to queries, keys and values: (3, B, heads, slots, head width)."""
        width = x.shape[-1]
        qkv = F.linear(torch.addcmul(modulation[1], F.layer_norm(x, (width,)), modulation[0]), self.qkv.weight)
        return qkv.view(len(x), -1, 3, self.heads, width // self.heads).permute(2, 0, 3, 1, 4)

    def finish(self, x: Tensor, attended: Tensor, modulation: Modulation) -> Tensor:
        x = x + F.linear(attended.transpose(1, 2).reshape(x.shape), self.mix.weight)
        normed = torch.addcmul(modulation[3], F.layer_norm(x, x.shape[-1:]), modulation[2])
        return x + self.down(self.up(normed).relu_())

    def forward(self, x: Tensor, condition: Tensor, angles: Tensor | None, mask: Tensor | None) -> Tensor:
        """Without `angles` there is one frame, and all its slots see each other."""
        modulation = self.modulate(condition)
        query, key, value = self.project(x, modulation)
        if angles is None:
            return self.finish(x, F.scaled_dot_product_attention(query, key, value), modulation)
        return self.finish(x, attend(_rotate(query, angles), _rotate(key, angles), value, mask), modulation)


class Transformer(nn.Module):
    frequencies: Tensor
    places: Tensor

    def __init__(self, config: WorldConfig, slots: int) -> None:
        super().__init__()
        self.config, self.slots = config, slots
        self.blocks: Sequence[Block] = nn.ModuleList(  # type: ignore[assignment]
            Block(config.width, config.heads) for _ in range(config.layers)
        )
        self.norm = nn.LayerNorm(config.width)
        pairs = config.width // config.heads // 2
        self.register_buffer("frequencies", 100.0 ** -(torch.arange(pairs) / pairs), persistent=False)
        self.register_buffer("places", torch.arange(config.window * slots), persistent=False)
        self._static_step: Callable[..., Tensor] | None = None

    def forward(self, x: Tensor, condition: Tensor) -> Tensor:
        """Whole frames: (B, T, slots, width) inputs under (B, T, width) conditions."""
        frame = torch.arange(x.shape[1], device=x.device).repeat_interleave(self.slots)
        mask = frame[:, None] - frame < self.config.window if x.shape[1] > self.config.window else None
        for block in self.blocks:
            x = block(x, condition, frame[:, None] * self.frequencies, mask)
        return self.norm(x)

    def empty_cache(self) -> Cache:
        config = self.config
        shape = (config.layers, 2, 1, config.heads, len(self.places), config.width // config.heads)
        return Cache(self.norm.weight.new_zeros(shape))

    def begin_frame(self, condition: Tensor, cache: Cache) -> list[Modulation]:
        """Slide the window on. The new frame is always number zero, so that its own slots need no rotation."""
        kept = min(cache.length, len(self.places) - self.slots)
        keys, values = cache.entries[..., cache.length - kept : cache.length, :].unbind(1)
        cache.entries[:, 0, ..., :kept, :] = _rotate(keys, -self.frequencies)
        cache.entries[:, 1, ..., :kept, :] = values.clone()
        cache.length = kept
        return [block.modulate(condition) for block in self.blocks]

    def compile_steps(self, backend: str | Callable = "inductor") -> None:
        """From now on a single slot runs as one graph of fixed shapes: on a GPU, a CUDA graph."""
        if self._static_step:
            return
        mode = "reduce-overhead" if self.places.is_cuda else None
        self._static_step = torch.compile(self._step, backend=backend, mode=mode, dynamic=False)

    def extend(self, x: Tensor, modulations: list[Modulation], cache: Cache) -> Tensor:
        """The next (B, n, width) slots of the frame that was begun. Advances `cache`."""
        start, count = cache.length, x.shape[1]
        cache.length += count
        places = self.places[start : cache.length]
        if self._static_step and count == 1:
            torch._dynamo.mark_static_address(cache.entries, guard=False)
            mask = self.places <= places[:, None]
            return self._static_step(x, modulations, cache.entries, places.clone(), mask).clone()
        return self._step(x, modulations, cache.entries[..., : cache.length, :], places, None)

    def _step(
        self, x: Tensor, modulations: list[Modulation], entries: Tensor, places: Tensor, mask: Tensor | None
    ) -> Tensor:
        for layer, (block, modulation) in enumerate(zip(self.blocks, modulations)):
            qkv, cached = block.project(x, modulation), entries[layer]
            cached.index_copy_(3, places, qkv[1:])
            x = block.finish(x, attend(qkv[0], cached[0], cached[1], mask), modulation)
        return self.norm(x)
