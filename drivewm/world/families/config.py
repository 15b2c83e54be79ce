"""Settings of the families."""

from typing import Annotated

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from drivewm.core.settings import Settings
from drivewm.world.config import Chance, Weight

Length = Annotated[int, Field(ge=4, le=256)]
Width = Annotated[int, Field(gt=0, multiple_of=32)]


class RewardConfig(Settings):
    """A step at top speed gains one. An infraction ends all gain, and costs `penalty` besides."""

    discount: float = Field(0.93, gt=0, lt=1)
    penalty: float = Field(15.0, ge=0, le=50)
    width: PositiveInt = 192


class MdnRnnConfig(RewardConfig):
    width: PositiveInt = 128
    latent: PositiveInt = 24
    components: PositiveInt = 5
    length: Length = 12  # steps of a training sequence
    vae_share: float = Field(0.3, gt=0, lt=1)  # of the steps; the RNN takes the rest
    sharpness: PositiveFloat = 60.0  # the weight of the squared error of a view, against the KL term
    temperature: PositiveFloat = 1.0  # of the dream
    generations: PositiveInt = 200
    population: int = Field(32, ge=4)
    dreams: PositiveInt = 96  # that score each controller
    horizon: PositiveInt = 20


class DreamerConfig(RewardConfig):
    groups: PositiveInt = 16  # categorical variables in the latent
    classes: int = Field(16, ge=2)
    length: Length = 12
    sharpness: PositiveFloat = 15.0
    free_nats: Weight = 1.0
    horizon: PositiveInt = 10
    trace: Chance = 0.9  # the lambda of the returns
    entropy_weight: Weight = 3e-3
    acting: bool = False  # as in DayDreamer: another process drives meanwhile, and its episodes are learned from
    own_share: Chance = 0.5  # the most of a batch that those take


class MuZeroConfig(RewardConfig):
    unroll: PositiveInt = 3
    simulations: int = Field(24, ge=10, le=10_000)
    consistency_weight: Weight = 2.0  # EfficientZero's pull of each predicted state towards the observed one


class VideoJepaConfig(Settings):
    frames: PositiveInt = 2  # one makes it I-JEPA
    step_s: PositiveFloat = 0.5
    height: PositiveInt = 64
    width: PositiveInt = 128
    patch: PositiveInt = 16
    channels: Width = 128
    layers: PositiveInt = 3
    mask_ratio: float = Field(0.6, gt=0, lt=1)
    ema_momentum: Chance = 0.99
    variance_weight: Weight = 1.0

    @model_validator(mode="after")
    def _check_patches(self) -> "VideoJepaConfig":
        if self.height % self.patch or self.width % self.patch or self.height * self.width < 4 * self.patch**2:
            raise ValueError("height and width must be multiples of patch, and hold at least four patches")
        return self


class JepaAcConfig(Settings):
    encoder: str | None = None  # a V-JEPA 2 model's hub name or folder; default: the run's video-jepa stage
    step_s: PositiveFloat = 0.5
    width: Width = 128
    layers: PositiveInt = 3
    rollout: int = Field(2, ge=1, le=16)  # steps that it is trained to take on its own predictions


class LatentActionsConfig(Settings):
    codes: int = Field(12, ge=2, le=256)
    step_s: PositiveFloat = 0.5
    height: int = Field(32, ge=16, multiple_of=8)
    width: int = Field(64, ge=16, multiple_of=8)
