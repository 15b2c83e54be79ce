"""Settings of the tokenizers, the transformer, sampling and the decoder."""

from typing import Annotated

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from drivewm.core.settings import Settings

Levels = Annotated[tuple[Annotated[int, Field(ge=3, le=64)], ...], Field(min_length=1, max_length=8)]
# Multiples of 8, for group norm.
Widths = Annotated[tuple[Annotated[int, Field(gt=0, multiple_of=8)], ...], Field(min_length=1)]
Chance = Annotated[float, Field(ge=0, le=1)]


class ImageTokenizerConfig(Settings):
    height: PositiveInt = 64
    width: PositiveInt = 128
    patch: PositiveInt = 4  # pixels along each side of a cell of the first level
    channels: Widths = (48, 96)  # each further level halves the resolution
    levels: Levels = (8, 5, 5, 5)

    @model_validator(mode="after")
    def _check_size(self) -> "ImageTokenizerConfig":
        if self.height % self.stride or self.width % self.stride:
            raise ValueError(f"height and width must be multiples of {self.stride}")
        return self

    @property
    def stride(self) -> int:
        return self.patch << (len(self.channels) - 1)


class BevTokenizerConfig(Settings):
    channels: Widths = (48, 96)  # the first level has the encoder's resolution; each further one halves it
    levels: Levels = (8, 5, 5, 5)
    occupancy_stride: Annotated[int, Field(ge=1, le=8)] = 2  # voxels along each side of an occupancy cell
    feature_weight: float = Field(0.1, ge=0)

    @model_validator(mode="after")
    def _check_stride(self) -> "BevTokenizerConfig":
        if 8 % self.occupancy_stride:
            raise ValueError("occupancy_stride must be 1, 2, 4 or 8")
        return self


class TokenizerConfig(Settings):
    image: ImageTokenizerConfig = ImageTokenizerConfig()
    bev: BevTokenizerConfig = BevTokenizerConfig()


class WorldConfig(Settings):
    step_s: PositiveFloat = 0.5
    history: PositiveInt = 2  # past frames that are moved into each predicted frame
    window: PositiveInt = 2  # frames that attention spans
    width: PositiveInt = 128
    layers: PositiveInt = 3
    heads: PositiveInt = 4
    text_model: str = "google-t5/t5-small"
    text_tokens: PositiveInt = 2
    text_dropout: Chance = 0.4
    one_pass_share: Chance = 0.5
    occupancy_weight: float = Field(10.0, ge=0)

    @model_validator(mode="after")
    def _check_heads(self) -> "WorldConfig":
        if self.width % (8 * self.heads):
            raise ValueError("width must be a multiple of 8 times heads")
        return self


class SamplingConfig(Settings):
    one_pass: bool = False  # draw all of a frame's tokens at once, each on its own
    top_k: PositiveInt = 20
    temperature: PositiveFloat = 0.8
    decoder_steps: Annotated[int, Field(ge=1, le=1000)] = 10


class DecoderConfig(Settings):
    frames: PositiveInt = 3
    patch: PositiveInt = 2
    # Multiples of 32, as diffusers' blocks require.
    channels: Annotated[tuple[Annotated[int, Field(gt=0, multiple_of=32)], ...], Field(min_length=1)] = (
        32,
        64,
        64,
    )
    preview_error: PositiveFloat = 0.1  # typical distance from the preview to the picture, in [-1, 1] units

    @property
    def stride(self) -> int:
        return self.patch << (len(self.channels) - 1)
