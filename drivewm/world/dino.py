"""DINOv2, frozen: the image tokenizer's teacher, and the features in which pictures are compared."""

from torch import Tensor, nn
from torch.nn import functional as F

from drivewm.world.pretrained import frozen_pretrained

MEAN, DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # ImageNet's
EARLY_BLOCKS = 2


class Dino(nn.Module):
    def __init__(self, name: str, patches: tuple[int, int]) -> None:
        """Pictures are scaled to `patches` rows and columns of DINO's patches."""
        from transformers import Dinov2Model

        super().__init__()
        self.model = frozen_pretrained(Dinov2Model, name, "tokenizer.image.teacher")
        self.width, side = self.model.config.hidden_size, self.model.config.patch_size
        self.size = (patches[0] * side, patches[1] * side)

    def early(self, images: Tensor) -> Tensor:
        """(B, 3, H, W) in [-1, 1] to (B, 1 + patches, width) features of edges and texture."""
        mean, deviation = images.new_tensor([MEAN, DEVIATION])[..., None, None]
        scaled = F.interpolate((images + 1) / 2, self.size, mode="bilinear")
        return self._through(self.model.embeddings((scaled - mean) / deviation), slice(EARLY_BLOCKS))

    def late(self, early: Tensor) -> Tensor:
        """Features of meaning: the whole picture's, then each patch's."""
        return self.model.layernorm(self._through(early, slice(EARLY_BLOCKS, None)))

    def _through(self, states: Tensor, blocks: slice) -> Tensor:
        for block in self.model.encoder.layer[blocks]:
            states = block(states)
            states = states[0] if isinstance(states, tuple) else states  # a tuple before transformers 4.56
        return states
