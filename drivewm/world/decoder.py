"""Video diffusion from image tokens, which enter as the tokenizer's preview of them."""

import torch
from diffusers import DDIMScheduler
from torch import Tensor, nn

from drivewm.world.config import DecoderConfig
from drivewm.world.decoder_conditions import CHANNELS, Conditions
from drivewm.world.unet import VideoUNet

NOISE_LEVELS = 1000


class VideoDecoder(nn.Module):
    def __init__(self, config: DecoderConfig, text_model: str, text_width: int) -> None:
        super().__init__()
        self.config, self.text_model, self.text_width = config, text_model, text_width
        self.unet = VideoUNet(config, 3 + CHANNELS, text_width)
        self.scheduler = DDIMScheduler(
            NOISE_LEVELS,
            beta_schedule="squaredcos_cap_v2",
            prediction_type="v_prediction",
            timestep_spacing="trailing",
        )

    def _levels(self, timesteps: Tensor) -> tuple[Tensor, Tensor]:
        """The shares of signal and of noise."""
        power = self.scheduler.alphas_cumprod.to(timesteps.device)[timesteps].view(-1, 1, 1, 1, 1)
        return power.sqrt(), (1 - power).sqrt()

    def velocity(self, noisy: Tensor, timesteps: Tensor, given: Conditions) -> Tensor:
        """Predict v for (B, T, 3, H, W) clips.

        The U-Net corrects the exact answer for a picture that is the sketch plus white noise. An untrained
        decoder therefore already draws the scene, and training goes into the detail.
        """
        (signal, noise), error, sketch = self._levels(timesteps), self.config.preview_error, given.sketch
        spread = (signal.square() * error**2 + noise.square()).sqrt()
        surprise = (noisy - signal * sketch) / spread * ~given.known[..., None, None, None]
        correction = self.unet(
            torch.cat([surprise, given.channels()], dim=2), timesteps, given.text, given.stills
        ).float()
        return (signal * noise * (1 - error**2) * surprise + error * correction) / spread - noise * sketch

    def forward(self, video: Tensor, given: Conditions, noise: Tensor, timesteps: Tensor) -> dict[str, Tensor]:
        signal_share, noise_share = self._levels(timesteps)
        velocity = self.velocity(signal_share * video + noise_share * noise, timesteps, given)
        error = velocity - (signal_share * noise - noise_share * video)
        frames = (0.1 * error.abs() + error.square()).mean((2, 3, 4))  # GAIA-1's weights
        return {"loss": (frames * ~given.known).sum() / (~given.known).sum()}

    @torch.inference_mode()
    def draw(self, given: Conditions, steps: int, generator: torch.Generator) -> Tensor:
        """DDIM. Known frames come back as they were."""
        self.scheduler.set_timesteps(steps, given.sketch.device)
        video = torch.randn(given.sketch.shape, generator=generator).to(given.sketch.device)
        for timestep in self.scheduler.timesteps:
            velocity = self.velocity(video, timestep.expand(len(video)), given)
            video = self.scheduler.step(velocity, timestep, video).prev_sample
        return torch.where(given.known[..., None, None, None], given.sketch, video.clamp(-1, 1))
