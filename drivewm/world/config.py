"""Settings of the tokenizers, the transformer, sampling and the decoder."""

from typing import Annotated, Literal

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from drivewm.core.settings import Settings

Levels = Annotated[tuple[Annotated[int, Field(ge=3, le=64)], ...], Field(min_length=1, max_length=8)]
# Multiples of 8, for group norm.
Widths = Annotated[tuple[Annotated[int, Field(gt=0, multiple_of=8)], ...], Field(min_length=1)]
Chance = Annotated[float, Field(ge=0, le=1)]
Weight = Annotated[float, Field(ge=0)]


class ImageTokenizerConfig(Settings):
    height: PositiveInt = 64
    width: PositiveInt = 128
    patch: PositiveInt = 4  # pixels along each side of a cell of the first level
    channels: Widths = (48, 96)  # each further level halves the resolution
    levels: Levels = (8, 5, 5, 5)
    frames_per_sample: PositiveInt = 3  # pictures cost far less than scans, so each sample brings more of them
    teacher: str | None = "facebook/dinov2-small"  # for the perceptual and the distillation loss
    teacher_share: Chance = 0.04  # of each batch; the teacher costs several times what the tokenizer does
    perceptual_weight: Weight = 0.01
    dino_weight: Weight = 0.01
    adversarial_weight: Weight = 0.004
    adversarial_from: Chance = 0.7  # share of the steps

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
    feature_weight: Weight = 0.1

    @model_validator(mode="after")
    def _check_stride(self) -> "BevTokenizerConfig":
        if 8 % self.occupancy_stride:
            raise ValueError("occupancy_stride must be 1, 2, 4 or 8")
        return self


class TokenizerConfig(Settings):
    image: ImageTokenizerConfig = ImageTokenizerConfig()
    bev: BevTokenizerConfig = BevTokenizerConfig()
    cameras: Annotated[int, Field(ge=0, le=16)] = 1  # how many of the rig's to use, from its first on
    lidar: bool = True
    balance: Chance = 0.5  # 0 draws all frames alike; 1 draws every speed, turn, weather and event alike

    @model_validator(mode="after")
    def _check_sensors(self) -> "TokenizerConfig":
        if not (self.cameras or self.lidar):
            raise ValueError("the model needs a camera or the LiDAR")
        return self


class Conditioning(Settings):
    """How often training tells the model each combination. The shares are relative."""

    neither: Weight = 0.02
    text: Weight = 0.02
    action: Weight = 0.36
    both: PositiveFloat = 0.6


class WorldConfig(Settings):
    step_s: PositiveFloat = 0.5
    history: PositiveInt = 2  # past occupancies that are moved into each predicted frame
    window: PositiveInt = 2  # frames that attention spans
    horizon: PositiveInt = 6  # steps of each object's forecast path
    tracks: PositiveInt = 24  # objects that are followed, nearest first
    width: PositiveInt = 128
    layers: PositiveInt = 4
    heads: PositiveInt = 2
    text_model: str = "google-t5/t5-small"
    text_tokens: Annotated[int, Field(ge=2)] = 2
    conditioning: Conditioning = Conditioning()
    one_pass_share: Chance = 0.4
    own_rollout_share: Chance = 0.2  # of the clips, whose history is the model's own work
    balance: Chance = 0.5
    occupancy_weight: Weight = 5.0

    @model_validator(mode="after")
    def _check_heads(self) -> "WorldConfig":
        if self.width % (8 * self.heads):
            raise ValueError("width must be a multiple of 8 times heads")
        return self


class PathsConfig(Settings):
    clips: PositiveInt = 1000  # to train on. They are held in memory, at about 40 kB each
    context_dropout: Chance = 0.3


class SignalsConfig(Settings):
    channels: Widths = (16, 32, 48)  # each level halves the resolution
    balance: Chance = 0.5


class CastingConfig(Settings):
    text_dropout: Chance = 0.1


class SamplingConfig(Settings):
    passes: Annotated[int, Field(ge=0, le=4096)] = 0  # over all of a frame's tokens at once; 0 draws one by one
    top_k: PositiveInt = 50
    temperature: PositiveFloat = 0.9
    guidance: Annotated[float, Field(ge=0, le=100)] = 1.0  # on a frame's first token; 0 is none
    guidance_floor: Chance = 0.3  # the share of it that is left at a frame's last token
    guidance_plateau: Annotated[int, Field(ge=0)] = 2  # frames before it starts to fall
    guidance_frames: PositiveInt = 6  # over which it then falls to nothing
    compile: bool | None = None  # torch.compile, and CUDA graphs; default: on a GPU that has the tools
    decoder_steps: Annotated[int, Field(ge=0, le=1000)] = 4  # 0 shows the tokenizer's preview
    decoder_noise: Chance = 0.0  # 1 samples; a briefly trained decoder then makes speckle, and not detail
    backward: bool = False  # decode from the end, as GAIA-1 does; it then holds the whole video in memory
    upsample: Literal[1, 2, 4] = 1  # of the frame rate


class DecoderConfig(Settings):
    frames: Annotated[int, Field(ge=3)] = 3  # in a chunk
    overlap: PositiveInt = 1  # of them, that the chunk before has decided
    backward_share: Chance = 0.2  # of the autoregressive task's clips
    token_dropout: Chance = 0.01
    patch: PositiveInt = 2
    # Multiples of 32, as diffusers' blocks require.
    channels: Annotated[tuple[Annotated[int, Field(gt=0, multiple_of=32)], ...], Field(min_length=1)] = (
        32,
        64,
        64,
    )
    preview_error: PositiveFloat = 0.1  # typical distance from the preview to the picture, in [-1, 1] units

    @model_validator(mode="after")
    def _check_chunks(self) -> "DecoderConfig":
        if self.frames % 2 == 0 or self.overlap >= self.frames:
            raise ValueError("frames must be odd, and more than overlap")
        return self

    @property
    def stride(self) -> int:
        return self.patch << (len(self.channels) - 1)
