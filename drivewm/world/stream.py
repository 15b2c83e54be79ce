"""Embedding and predicting one kind of sensor's tokens."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from drivewm.world.autoencoder import TokenAutoencoder


class Stream(nn.Module):
    """Near codes mean near things. A table alone would have to learn that for every token."""

    digits: Tensor
    digit_axes: Tensor
    digit_values: Tensor

    def __init__(self, autoencoder: TokenAutoencoder, views: int, hint_channels: int, width: int) -> None:
        super().__init__()
        quantiser = autoencoder.quantiser
        self.shape, self.count, self.dimensions = (
            autoencoder.token_shape,
            views * autoencoder.tokens,
            quantiser.dimensions,
        )
        self.vocabulary, counts = quantiser.vocabulary, quantiser.level_counts
        # One column for each level of each dimension, and for each token a one in those that it has.
        axes = [axis for axis, count in enumerate(counts) for _ in range(count)]
        levels = torch.cat([torch.arange(count) for count in counts])
        digits = quantiser.digit_table()[:, axes] == levels
        self.register_buffer("digit_axes", torch.tensor(axes), persistent=False)
        self.register_buffer(
            "digit_values", torch.cat([torch.linspace(-1, 1, n) for n in counts]), persistent=False
        )
        self.register_buffer("digits", digits.float(), persistent=False)

        self.stem = nn.Sequential(
            nn.Conv2d(hint_channels, width, 3, padding=1), nn.ReLU(), nn.Conv2d(width, width, 1)
        )
        self.from_guess = nn.Linear(self.dimensions, width)
        self.from_digits = nn.Linear(len(axes), 2 * width, bias=False)
        self.table = nn.Parameter(0.02 * torch.randn(quantiser.vocabulary, width))
        self.to_bump = nn.Linear(width, 3 * self.dimensions)
        self.head = nn.Parameter(0.02 * torch.randn(quantiser.vocabulary, width))

    def neighbour_tables(self) -> tuple[Tensor, Tensor]:
        """(vocabulary, width) embeddings of each token as the one before a slot, and as the one above it."""
        before, above = self.from_digits(self.digits).float().chunk(2, dim=1)
        return before + self.table, above

    def read(self, hints: Tensor, frames: int) -> tuple[Tensor, Tensor]:
        """The (frames, count, width) inputs that the hints give, and their guess at each code."""
        guess, slots = (maps.flatten(2).mT.reshape(frames, self.count, -1) for maps in (hints, self.stem(hints)))
        guess = guess[..., : self.dimensions]
        return slots + self.from_guess(guess), guess

    def output_weights(self) -> Tensor:
        return torch.cat([self.head, self.digits], dim=1)

    def logits(self, hidden: Tensor, guess: Tensor, output_weights: Tensor) -> Tensor:
        """Free logits, plus a bump round a code that is predicted as a change to the guess."""
        shift, trust, sharpness = self.to_bump(hidden).float().chunk(3, dim=-1)
        peak, sharpness = torch.addcmul(shift / 4, guess, (trust + 2).sigmoid()), sharpness.clamp(max=4).exp()
        distance = peak.index_select(-1, self.digit_axes) - self.digit_values
        bump = -2 * sharpness.index_select(-1, self.digit_axes) * distance.square()
        return F.linear(torch.cat([hidden, bump], dim=-1), output_weights)
