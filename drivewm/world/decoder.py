"""Video diffusion from image tokens, which enter as the tokenizer's preview of them."""

import numpy as np
import torch
from diffusers import DDIMScheduler
from torch import Tensor, nn

from drivewm.core.batch import divisor
from drivewm.world.config import DecoderConfig, SamplingConfig
from drivewm.world.decoder_conditions import CHANNELS, Conditions
from drivewm.world.unet import VideoUNet

NOISE_LEVELS = 1000
SAMPLED_LEVELS = (500, 30)  # more noise than this hides all that the sketch gets wrong


class VideoDecoder(nn.Module):
    def __init__(self, config: DecoderConfig, text_model: str, text_width: int) -> None:
        super().__init__()
        self.config, self.text_model, self.text_width = config, text_model, text_width
        self.unet = VideoUNet(config, 3 + CHANNELS, text_width)
        self._power = DDIMScheduler(NOISE_LEVELS, beta_schedule="squaredcos_cap_v2").alphas_cumprod

    def _levels(self, timesteps: Tensor) -> tuple[Tensor, Tensor]:
        """The shares of signal and of noise."""
        power = self._power.to(timesteps.device)[timesteps].view(-1, 1, 1, 1, 1)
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
        return {"loss": (frames * ~given.known).sum() / divisor((~given.known).sum())}

    @torch.inference_mode()
    def draw(self, given: Conditions, config: SamplingConfig, generator: torch.Generator) -> Tensor:
        """DDIM, from the sketch with noise added. Known frames come back as they were."""
        video, device = given.sketch, given.sketch.device
        noise = config.decoder_noise * torch.randn(video.shape, generator=generator).to(device)
        for level in np.geomspace(*SAMPLED_LEVELS, config.decoder_steps).round().astype(int).tolist():
            timesteps = torch.full((len(video),), level, device=device)
            signal_share, noise_share = self._levels(timesteps)
            noisy = signal_share * video + noise_share * noise
            velocity = self.velocity(noisy, timesteps, given)
            video, noise = (
                signal_share * noisy - noise_share * velocity,
                signal_share * velocity + noise_share * noisy,
            )
        return torch.where(given.known[..., None, None, None], given.sketch, video.clamp(-1, 1))
