"""The convolutional token autoencoder that both tokenizers are made of."""

from collections.abc import Sequence
from itertools import pairwise

from torch import Tensor, nn

from drivewm.world.quantiser import Quantiser


class ResidualBlock(nn.Sequential):
    def __init__(self, width: int) -> None:
        super().__init__()
        for _ in range(2):
            self.extend([nn.GroupNorm(4, width), nn.SiLU(), nn.Conv2d(width, width, 3, padding=1)])

    def forward(self, features: Tensor) -> Tensor:
        return features + super().forward(features)


class TokenAutoencoder(nn.Module):
    """Maps (B, inputs, rows, columns) to a smaller grid of tokens, and tokens to `outputs` channels."""

    def __init__(
        self, inputs: int, outputs: int, shape: tuple[int, int], channels: Sequence[int], levels: Sequence[int]
    ) -> None:
        super().__init__()
        halvings = len(channels) - 1
        self.token_shape = (shape[0] >> halvings, shape[1] >> halvings)
        self.quantiser = Quantiser(levels)

        self.encoder = nn.Sequential(nn.Conv2d(inputs, channels[0], 3, padding=1), ResidualBlock(channels[0]))
        for fine, coarse in pairwise(channels):
            self.encoder.extend([nn.Conv2d(fine, coarse, 2, stride=2), ResidualBlock(coarse)])
        # Batch norm spreads the latents over the levels from the first step, and keeps tanh from saturating.
        self.encoder.extend([nn.Conv2d(channels[-1], len(levels), 1, bias=False), nn.BatchNorm2d(len(levels))])

        self.decoder = nn.Sequential(
            nn.Conv2d(len(levels), channels[-1], 3, padding=1), ResidualBlock(channels[-1])
        )
        for coarse, fine in pairwise(reversed(channels)):
            self.decoder.extend([nn.ConvTranspose2d(coarse, fine, 2, stride=2), ResidualBlock(fine)])
        self.decoder.append(nn.Conv2d(channels[0], outputs, 3, padding=1))

    def _quantise(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        return self.quantiser(self.encoder(inputs).flatten(2).mT)

    def _expand(self, codes: Tensor) -> Tensor:
        return self.decoder(codes.mT.unflatten(2, self.token_shape))

    def encode(self, inputs: Tensor) -> Tensor:
        """(B, tokens), row by row."""
        return self._quantise(inputs)[1]

    def decode(self, tokens: Tensor) -> Tensor:
        return self._expand(self.quantiser.codes(tokens))

    def forward(self, inputs: Tensor) -> Tensor:
        return self._expand(self._quantise(inputs)[0])
