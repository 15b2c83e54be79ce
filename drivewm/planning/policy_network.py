"""The policy's network."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from drivewm.core.advice import AHEAD
from drivewm.core.checkpoint import Run
from drivewm.planning.config import PolicyConfig
from drivewm.planning.policy_inputs import ALONG, OBJECT_VALUES, OWN_VALUES, PolicyInputs

SPEEDS = 10  # classes, one for each whole m/s. Unlike a mean, they keep "go" and "wait" apart


def _block(width: int) -> nn.Module:
    return nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width))


class PolicyNetwork(nn.Module):
    """Each object is judged beside the ego's state, and the most pressing of them decide."""

    def __init__(self, config: PolicyConfig) -> None:
        super().__init__()
        self.config, width = config, config.width
        self.own = nn.Sequential(nn.Linear(OWN_VALUES, width), nn.ReLU(), nn.Linear(width, width))
        self.objects = nn.Sequential(nn.Linear(OBJECT_VALUES, width), nn.ReLU(), nn.Linear(width, width))
        self.judge = nn.Sequential(nn.ReLU(), nn.Linear(width, width), nn.ReLU())
        self.corridor = nn.Sequential(
            *(nn.Conv1d(2 * ALONG.shape[1], 32, 4, stride=2, padding=1), nn.ReLU()),
            *(
                nn.Conv1d(32, 16, 4, stride=2, padding=1),
                nn.ReLU(),
                nn.Flatten(),
                nn.Linear(4 * len(ALONG), width),
            ),
        )
        self.blocks = nn.ModuleList(_block(width) for _ in range(config.layers))
        self.out = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, SPEEDS + len(AHEAD)))

    def decide(self, inputs: PolicyInputs) -> tuple[Tensor, Tensor]:
        """Logits of the speed, and the offsets from the route."""
        own = self.own(inputs.own)
        judged = self.judge(self.objects(inputs.objects) + own[:, None]) * (inputs.objects[..., :1] > 0)
        x = own + judged.amax(1) + self.corridor(inputs.corridor.mT.flatten(1, 2))
        for block in self.blocks:
            x = x + block(x)
        logits, offsets = self.out(x).float().split([SPEEDS, len(AHEAD)], dim=1)
        return logits, 2 * offsets

    def forward(self, inputs: PolicyInputs, speed: Tensor, offsets: Tensor) -> dict[str, Tensor]:
        logits, guessed = self.decide(inputs)
        two_hot = (1 - (speed[:, None].clamp(max=SPEEDS - 1) - torch.arange(SPEEDS).to(speed)).abs()).clamp(min=0)
        terms = {
            "speed": F.cross_entropy(logits, two_hot),
            "offsets": 2 * F.smooth_l1_loss(guessed, offsets, beta=0.2),
        }
        return {"loss": terms["speed"] + terms["offsets"], **terms}


def chosen_speed(logits: Tensor, quantile: float) -> Tensor:
    """The speed that the expert would stay under only this often. A low one brakes in doubt."""
    chances = logits.softmax(-1)
    below = chances.cumsum(-1) - chances
    return (((quantile - below) / chances.clamp(min=1e-6)).clamp(0, 1).sum(-1) - 0.5).clamp(min=0) * (
        chances[:, 0] < quantile
    )


def load_policy(run: Run, device: str = "cpu") -> PolicyNetwork:
    network = PolicyNetwork(PolicyConfig.model_validate(run.config("policy")["model"]))
    run.load("policy", network)
    return network.to(device)
