"""V-JEPA 2-AC (arXiv 2506.09985): predict a frozen encoder's embedding of the next frame, given the action."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from drivewm.core.action import integrate
from drivewm.core.batch import divisor
from drivewm.core.checkpoint import Run
from drivewm.core.forecast import Forecast, WorldModel
from drivewm.core.frame import Frame
from drivewm.core.geometry import Array
from drivewm.core.grid import BevGrid
from drivewm.core.rig import Rig
from drivewm.world.families.config import JepaAcConfig
from drivewm.world.families.frame_encoders import FrameEncoder, load_frame_encoder
from drivewm.world.tokenizers import EMPTY_LOGIT, from_pixels
from drivewm.world.transformer import Block

GRID = BevGrid(0, -8, 1, 1, 16, 32)  # of the probe
HEAD_WIDTH = 32


def energy(predicted: Tensor, observed: Tensor) -> Tensor:
    return (predicted - observed).abs().mean((-2, -1))


class Predictor(nn.Module):
    """It sees one frame. With two it could tell the speed without heeding the action."""

    def __init__(self, config: JepaAcConfig, encoder: FrameEncoder) -> None:
        super().__init__()
        self.config, width, tokens = config, config.width, encoder.tokens
        self.enter, self.places = nn.Linear(encoder.width, width), nn.Parameter(0.3 * torch.randn(tokens, width))
        self.condition = nn.Sequential(nn.Linear(2, width), nn.SiLU(), nn.Linear(width, width))
        self.blocks = nn.ModuleList(Block(width, width // HEAD_WIDTH) for _ in range(config.layers))
        self.leave = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, encoder.width))
        # For the planner, which needs occupancy. It teaches the rest nothing.
        self.probe = nn.Sequential(
            nn.Linear(encoder.width, 16),
            nn.SiLU(),
            nn.Flatten(-2),
            nn.Linear(16 * tokens, 2 * width),
            nn.SiLU(),
            nn.Linear(2 * width, GRID.rows * GRID.columns),
            nn.Unflatten(-1, (GRID.rows, GRID.columns)),
        )

    def step(self, embedding: Tensor, action: Tensor) -> Tensor:
        speed, curvature = action.unbind(-1)
        condition = self.condition(torch.stack([speed / 4, 4 * speed * curvature], dim=-1))
        x = self.enter(embedding) + self.places + condition[:, None]
        for block in self.blocks:
            x = block(x, condition, None, None)
        return F.layer_norm(embedding + self.leave(x).float() / 2, embedding.shape[-1:])

    def roll_out(self, embedding: Tensor, actions: Tensor) -> Tensor:
        """(B, T, tokens, width), from (B or 1, tokens, width) and (B, T, 2)."""
        embedding = embedding.expand(len(actions), -1, -1)
        return torch.stack([embedding := self.step(embedding, action) for action in actions.unbind(1)], dim=1)

    def occupancy_logits(self, embeddings: Tensor) -> Tensor:
        return self.probe(embeddings.detach()).float() + EMPTY_LOGIT

    def forward(self, embeddings: Tensor, actions: Tensor, objects: Tensor, labelled: Tensor) -> dict[str, Tensor]:
        """Of (B, T) frames, with the actions between them, and the objects on `GRID` where they are labelled."""
        predicted = self.roll_out(embeddings[:, 0], actions)
        logits = self.occupancy_logits(torch.cat([embeddings[:, :1], predicted], dim=1))
        missed = F.binary_cross_entropy_with_logits(logits, objects, reduction="none").mean((-2, -1))
        terms = {
            "energy": energy(predicted, embeddings[:, 1:]).mean(),
            "probe": (missed * labelled).sum() / divisor(labelled.sum()),
        }
        return {"loss": terms["energy"] + terms["probe"], **terms}


class JepaAc(WorldModel[Tensor]):
    """A state is a frame's (1, tokens, width) embedding."""

    def __init__(self, encoder: FrameEncoder, predictor: Predictor, rig: Rig) -> None:
        self.encoder, self.predictor, self.rig, self.step_s = encoder, predictor, rig, predictor.config.step_s

    @torch.inference_mode()
    def observe(self, frame: Frame, state: Tensor | None) -> Tensor:
        pixels = torch.tensor(frame.images[self.rig.cameras[0].name], device=self.predictor.places.device)
        return self.encoder(from_pixels(pixels[None]))

    @torch.inference_mode()
    def imagine(self, state: Tensor, actions: Array, react: bool = True) -> Forecast:
        chances = self.predictor.occupancy_logits(self._roll_out(state, actions)).sigmoid()
        return Forecast(GRID, integrate(actions, self.step_s), chances.cpu().numpy())

    @torch.inference_mode()
    def energies(self, state: Tensor, actions: Array, goal: Tensor) -> Array:
        """How far from the `goal` embedding each of (B, T, 2) action sequences ends."""
        return energy(self._roll_out(state, actions)[:, -1], goal).cpu().numpy()

    def _roll_out(self, state: Tensor, actions: Array) -> Tensor:
        return self.predictor.roll_out(state, state.new_tensor(np.asarray(actions)))


def load_jepa_ac(run: Run, device: str = "cpu") -> JepaAc:
    stored = run.config("jepa-ac")
    config = JepaAcConfig.model_validate(stored["model"])
    encoder = load_frame_encoder(run, config.encoder, device)
    predictor = Predictor(config, encoder)
    run.load("jepa-ac", predictor)
    return JepaAc(encoder, predictor.to(device), Rig.model_validate(stored["rig"]))
