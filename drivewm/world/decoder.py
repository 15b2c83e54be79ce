"""Video diffusion from image tokens, which enter as the tokenizer's preview of them."""

import torch
from diffusers import DDIMScheduler
from torch import Tensor, nn

from drivewm.world.config import DecoderConfig
from drivewm.world.unet import VideoUNet

NOISE_LEVELS = 1000


class VideoDecoder(nn.Module):
    def __init__(self, config: DecoderConfig) -> None:
        super().__init__()
        self.config = config
        self.unet = VideoUNet(config, inputs=6)
        self.scheduler = DDIMScheduler(
            NOISE_LEVELS,
            beta_schedule="squaredcos_cap_v2",
            prediction_type="v_prediction",
            timestep_spacing="trailing",
        )

    def velocity(self, noisy: Tensor, timesteps: Tensor, preview: Tensor) -> Tensor:
        """Predict v for (B, T, 3, H, W) clips.

        The U-Net corrects the exact answer for a picture that is the preview plus white noise. An untrained
        decoder therefore already draws the scene, and training goes into the detail.
        """
        power = self.scheduler.alphas_cumprod.to(noisy.device)[timesteps].view(-1, 1, 1, 1, 1)
        signal, noise, error = power.sqrt(), (1 - power).sqrt(), self.config.preview_error
        spread = (power * error**2 + 1 - power).sqrt()
        surprise = (noisy - signal * preview) / spread
        correction = self.unet(torch.cat([surprise, preview], dim=2), timesteps)
        return (signal * noise * (1 - error**2) * surprise + error * correction) / spread - noise * preview

    def forward(self, video: Tensor, preview: Tensor, noise: Tensor, timesteps: Tensor) -> dict[str, Tensor]:
        noisy = self.scheduler.add_noise(video, noise, timesteps)
        error = self.velocity(noisy, timesteps, preview) - self.scheduler.get_velocity(video, noise, timesteps)
        return {"loss": 0.1 * error.abs().mean() + error.square().mean()}  # GAIA-1's weights

    @torch.inference_mode()
    def decode(self, preview: Tensor, steps: int, seed: int) -> Tensor:
        """Run DDIM on a (T, 3, H, W) preview, `frames` at a time."""
        generator = torch.Generator().manual_seed(seed)
        self.scheduler.set_timesteps(steps, preview.device)
        chunks = []
        for chunk in preview[None].split(self.config.frames, dim=1):
            video = torch.randn(chunk.shape, generator=generator).to(chunk.device)
            for timestep in self.scheduler.timesteps:
                velocity = self.velocity(video, timestep[None], chunk)
                video = self.scheduler.step(velocity, timestep, video).prev_sample
            chunks.append(video[0])
        return torch.cat(chunks).clamp(-1, 1)
