"""The convolutional token autoencoder that both tokenizers are made of."""

from collections.abc import Sequence
from itertools import pairwise

from torch import Tensor, nn

from drivewm.world.quantiser import Quantiser


class ResidualBlock(nn.Sequential):
    """It starts as the identity, and so needs no norm, which would cost a CPU as much as the convolutions."""

    def __init__(self, width: int) -> None:
        last = nn.Conv2d(width, width, 3, padding=1)
        nn.init.zeros_(last.weight)
        super().__init__(nn.ReLU(), nn.Conv2d(width, width, 3, padding=1), nn.ReLU(inplace=True), last)

    def forward(self, features: Tensor) -> Tensor:
        return features + super().forward(features)


def expander(channels: Sequence[int]) -> nn.Sequential:
    """From the coarsest level's features to the finest's."""
    layers = nn.Sequential()
    for coarse, fine in pairwise(reversed(channels)):
        layers.extend([nn.Conv2d(coarse, 4 * fine, 1), nn.PixelShuffle(2), ResidualBlock(fine)])
    return layers


class TokenAutoencoder(nn.Module):
    """Maps (B, inputs, rows, columns) to a smaller grid of codes, and codes to features of the first level."""

    def __init__(
        self, inputs: int, shape: tuple[int, int], channels: Sequence[int], levels: Sequence[int]
    ) -> None:
        super().__init__()
        halvings, last = len(channels) - 1, channels[-1]
        self.token_shape = (shape[0] >> halvings, shape[1] >> halvings)
        self.tokens = self.token_shape[0] * self.token_shape[1]
        self.quantiser = Quantiser(levels)

        self.enter = nn.Sequential(nn.Conv2d(inputs, channels[0], 1), ResidualBlock(channels[0]))
        self.shrink = nn.Sequential()
        for fine, coarse in pairwise(channels):
            self.shrink.extend([nn.Conv2d(fine, coarse, 2, stride=2), ResidualBlock(coarse)])
        # Batch norm spreads the latents over the levels from the first step, and keeps tanh from saturating.
        self.to_latents = nn.Sequential(nn.Conv2d(last, len(levels), 1, bias=False), nn.BatchNorm2d(len(levels)))
        self.from_codes = nn.Sequential(
            nn.Conv2d(len(levels), last, 3, padding=1), ResidualBlock(last), ResidualBlock(last)
        )
        self.expand = expander(channels)

    def quantise(self, coarse: Tensor) -> tuple[Tensor, Tensor]:
        """The encoder's coarsest features to (B, tokens, dimensions) codes and (B, tokens) tokens, row by row."""
        return self.quantiser(self.to_latents(coarse).flatten(2).mT)

    def interpret(self, codes: Tensor) -> Tensor:
        """Codes to the decoder's coarsest features."""
        return self.from_codes(codes.mT.unflatten(2, self.token_shape))
