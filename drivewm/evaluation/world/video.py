"""The diffusion decoder against the tokenizer's preview, on the tokens of real frames."""

import torch
from torch import Tensor
from torch.nn import functional as F

from drivewm.evaluation.world.subject import STEADY_WEATHER, Figures, Subject, Unmeasurable
from drivewm.training.metrics import psnr
from drivewm.world.dino import Dino

FRAMES = 4
FEWEST_FRAMES = 100  # different ones; with fewer, a Fréchet distance mostly measures their number
STILL = 4 / 255  # the most that a pixel's surroundings change, in [-1, 1] units, for it to be at rest


def frechet_distance(first: Tensor, second: Tensor) -> float:
    """Between Gaussians fitted to two sets of (N, D) features. It is biased upwards at small N."""
    first, second = first.double(), second.double()
    a, b = ((side - side.mean(0)) / (len(side) - 1) ** 0.5 for side in (first, second))
    shared = torch.linalg.svdvals(a @ b.T).sum()  # the trace of the root of the covariances' product
    return float(
        (first.mean(0) - second.mean(0)).square().sum() + a.square().sum() + b.square().sum() - 2 * shared
    )


def flicker(video: Tensor, real: Tensor) -> float:
    """Mean change from frame to frame, in levels of 255, where the real (B, T, 3, H, W) video is at rest."""
    at_rest = F.max_pool2d(real.diff(dim=1).abs().amax(2), 3, stride=1, padding=1) < STILL
    return float(127.5 * (video.diff(dim=1).abs().mean(2) * at_rest).sum() / at_rest.sum().clamp(min=1))


def measure_video(subject: Subject) -> Figures:
    perception, clips = subject.model.perception, []
    teacher, image = perception.config.image.teacher, perception.tokenizers.image
    if not (subject.decoder and image):
        raise Unmeasurable("needs the decoder stage, and sampling.decoder_steps above 0")
    shown = set()
    for seed, moment in enumerate(subject.moments("video", 2.5, FRAMES, STEADY_WEATHER), subject.seed):
        readings = perception.read(subject.frames(moment.log, moment.later))
        tokens = perception.perceive(readings).tokens
        decoded = subject.pictures(subject.context(moment), tokens, moment.recorded, seed)
        clips.append((readings.images[:, 0], decoded, perception.preview(tokens)[:, 0].cpu()))
        shown |= {(moment.log, frame) for frame in moment.later.tolist()}
    real, decoded, preview = map(torch.stack, zip(*clips))
    figures: Figures = {"clips": len(real), "frames": FRAMES * len(real)}
    videos = {"": decoded, "_of_preview": preview}
    for suffix, video in videos.items():
        figures[f"flicker{suffix}"] = round(flicker(video, real), 2)
        figures[f"psnr{suffix}"] = round(psnr(video, real), 2)
    if not teacher:
        return figures | {"skipped": "the Fréchet distance needs a model with a tokenizer.image.teacher"}
    if len(shown) < FEWEST_FRAMES:
        lack = f"too few frames for a Fréchet distance: {len(shown)} different ones, and it needs {FEWEST_FRAMES}"
        return figures | {"skipped": lack}
    dino = Dino(teacher, image.autoencoder.token_shape).to(perception.device)

    def features(video: Tensor) -> Tensor:
        return torch.cat([dino.late(dino.early(clip.to(perception.device)))[:, 0].cpu() for clip in video])

    wanted = features(real)
    for suffix, video in videos.items():
        figures[f"frechet_dino_distance{suffix}"] = round(frechet_distance(features(video), wanted), 1)
    return figures | {"frechet_dino_distance_between_real_halves": round(frechet_distance(*wanted.chunk(2)), 1)}
