"""A video U-Net of diffusers' blocks, with separate spatial and temporal layers."""

import math
from itertools import pairwise

import torch
from diffusers.models.attention import BasicTransformerBlock
from diffusers.models.attention_processor import Attention
from diffusers.models.embeddings import TimestepEmbedding, Timesteps
from diffusers.models.resnet import Downsample2D, SpatioTemporalResBlock, Upsample2D
from torch import Tensor, nn
from torch.nn import functional as F

from drivewm.world.config import DecoderConfig

HEAD_WIDTH = 32


class AcrossTime(nn.Module):
    """diffusers' TransformerTemporalModel, whose package takes seconds to import."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm, self.proj_in = nn.GroupNorm(8, width, eps=1e-6), nn.Linear(width, width)
        block = BasicTransformerBlock(width, width // HEAD_WIDTH, HEAD_WIDTH, double_self_attention=True)
        self.transformer_blocks, self.proj_out = nn.Sequential(block), nn.Linear(width, width)

    def forward(self, x: Tensor, frames: int) -> Tensor:
        pixels = self.norm(x.unflatten(0, (-1, frames)).transpose(1, 2)).permute(0, 3, 4, 2, 1)
        change = self.proj_out(self.transformer_blocks(self.proj_in(pixels.flatten(0, 2))))
        return x + change.view(pixels.shape).permute(0, 3, 4, 1, 2).flatten(0, 1)


class VideoUNet(nn.Module):
    def __init__(self, config: DecoderConfig, inputs: int, text_width: int) -> None:
        super().__init__()
        self.patch, channels = config.patch, config.channels
        first, last, time_width = channels[0], channels[-1], 4 * channels[0]
        self.time = nn.Sequential(Timesteps(first, True, 0), TimestepEmbedding(first, time_width))
        self.text = nn.Sequential(nn.Linear(text_width, 24, bias=False), nn.Tanh(), nn.Linear(24, time_width))
        self.enter = nn.Conv2d(inputs * self.patch**2, first, 3, padding=1)
        levels = list(pairwise(channels))
        self.down = nn.ModuleList(SpatioTemporalResBlock(fine, fine, time_width) for fine, _ in levels)
        self.shrink = nn.ModuleList(Downsample2D(fine, True, coarse, name="op") for fine, coarse in levels)
        self.middle = SpatioTemporalResBlock(last, last, time_width)
        heads = last // HEAD_WIDTH
        self.across_space = Attention(
            last, heads=heads, dim_head=HEAD_WIDTH, norm_num_groups=8, residual_connection=True
        )
        self.across_time = AcrossTime(last)
        self.grow = nn.ModuleList(Upsample2D(coarse, True, out_channels=fine) for fine, coarse in levels[::-1])
        self.up = nn.ModuleList(SpatioTemporalResBlock(fine, fine, time_width) for fine, _ in levels[::-1])
        self.leave = nn.Conv2d(first, 3 * self.patch**2, 3, padding=1)
        nn.init.zeros_(self.leave.weight)
        for (
            norm
        ) in self.modules():  # diffusers' 32 groups leave a narrow level one channel each, which is very slow
            if isinstance(norm, nn.GroupNorm):
                norm.num_groups = math.gcd(norm.num_groups, norm.num_channels // 8)

    def forward(self, video: Tensor, timesteps: Tensor, text: Tensor, stills: Tensor) -> Tensor:
        """(B, T, inputs, H, W) at (B,) noise levels to (B, T, 3, H, W). `stills` turns the temporal layers off."""
        clips, frames = video.shape[:2]
        time = (self.time(timesteps) + self.text(text)).repeat_interleave(frames, dim=0)
        image_only = stills[:, None].expand(clips, frames)
        x = self.enter(F.pixel_unshuffle(video.flatten(0, 1), self.patch))
        skips = []
        for block, shrink in zip(self.down, self.shrink):
            skips.append(block(x, time, image_only))
            x = shrink(skips[-1])
        x = self.across_space(self.middle(x, time, image_only))
        x = torch.where(image_only.reshape(-1, 1, 1, 1), x, self.across_time(x, frames))
        for grow, block in zip(self.grow, self.up):
            x = block(grow(x) + skips.pop(), time, image_only)
        return F.pixel_shuffle(self.leave(x), self.patch).unflatten(0, (clips, frames))
