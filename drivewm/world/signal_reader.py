"""Reading the ego's light or sign straight from the camera."""

import torch
from torch import Tensor, nn

from drivewm.core.checkpoint import Run
from drivewm.core.frame import Frame
from drivewm.core.geometry import Array
from drivewm.core.rig import Camera, Rig
from drivewm.world.autoencoder import ResidualBlock
from drivewm.world.config import SignalsConfig
from drivewm.world.signal import SignalHead, signal_loss
from drivewm.world.tokenizers import channels_last, from_pixels


class SignalReader(nn.Module):
    """A lamp is three pixels. Tokens can lose its colour, above all against a sunset."""

    def __init__(self, config: SignalsConfig, camera: Camera) -> None:
        super().__init__()
        self.camera = camera
        self.layers, width, (rows, columns) = nn.Sequential(), 3, (camera.height, camera.width)
        for level, channels in enumerate(config.channels):
            self.layers.extend([nn.Conv2d(width, channels, 4, 2, 1, bias=False), nn.BatchNorm2d(channels)])
            self.layers.append(ResidualBlock(channels) if level else nn.ReLU())
            width, rows, columns = channels, rows // 2, columns // 2
        self.places = nn.Parameter(0.1 * torch.randn(width, rows, columns))
        self.mix, self.head = ResidualBlock(width), SignalHead(rows * columns, width)

    def read(self, images: Tensor) -> Tensor:
        """(B, 3, H, W) in [-1, 1] to the outputs of a signal head."""
        return self.head(self.mix(self.layers(channels_last(images)) + self.places).flatten(2).mT)

    @torch.no_grad()
    def of_frame(self, frame: Frame) -> Array:
        pixels = torch.tensor(frame.images[self.camera.name], device=self.places.device)
        return self.read(from_pixels(pixels[None]))[0].cpu().numpy()

    def forward(self, images: Tensor, labels: Tensor) -> dict[str, Tensor]:
        return {"loss": signal_loss(self.read(images), labels)}


def load_signal_reader(run: Run) -> SignalReader:
    camera = Rig.model_validate(run.config("tokenizer")["rig"]).cameras[0]
    reader = SignalReader(SignalsConfig.model_validate(run.config("signals")["model"]), camera)
    run.load("signals", reader)
    return reader
