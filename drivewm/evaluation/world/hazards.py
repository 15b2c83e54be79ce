"""Whether a hazard that a text asks for appears, by fixed rules on the objects that the tokens decode to."""

from collections.abc import Callable

import numpy as np

from drivewm.core.forecast import BARRIER, CYCLIST, PEDESTRIAN, VEHICLE
from drivewm.core.geometry import Array
from drivewm.core.progress import track
from drivewm.evaluation.world.subject import Figures, Subject, share
from drivewm.world.commands import actions_for
from drivewm.world.film import stack_tokens
from drivewm.world.tracks import new_tracks

FRAMES, SPEED = 4, 5.0
BATCH = 32


def _ahead(objects: Array, kinds: tuple[int, ...], far: float, wide: float) -> Array:
    x, y, _ = objects["centre"].T
    return np.isin(objects["kind"], kinds) & (x > 4) & (x < far) & (abs(y) < wide)


def _slant(objects: Array) -> Array:
    return abs(np.sin(objects["yaw"]))


# Each picks out the objects that make a single frame look like the hazard.
RULES: dict[str, Callable[[Array], Array]] = {
    "hidden_pedestrian": lambda objects: _ahead(objects, (PEDESTRIAN,), 25, 3.5),
    "crossing_cyclist": lambda objects: _ahead(objects, (CYCLIST,), 25, 7) & (_slant(objects) > 0.7),
    "obstacle": lambda objects: _ahead(objects, (VEHICLE, BARRIER), 38, 1.5),
    "lead_brake": lambda objects: _ahead(objects, (VEHICLE,), 18, 1.5),
    "cut_in": lambda objects: (
        _ahead(objects, (VEHICLE,), 25, 3) & (objects["centre"][:, 1] ** 2 > 0.5) & (_slant(objects) < 0.5)
    ),
}


def _sightings(subject: Subject, texts: list[str], seed: int) -> dict[str, list[bool]]:
    """For each rule, whether each future from nothing meets it in any frame."""
    model, futures = subject.model, []
    for start in range(0, len(texts), BATCH):
        batch = texts[start : start + BATCH]
        actions = np.tile(actions_for("straight", SPEED, FRAMES, model.step_s), (len(batch), 1, 1))
        imagined = model.sample(model.empty_state(), actions, subject.sampling, seed + start, model.prompt(batch))
        futures += [new_tracks(np.concatenate(model.perception.decode(f).objects)) for f in stack_tokens(imagined)]
    return {kind: [bool(rule(objects).any()) for objects in futures] for kind, rule in RULES.items()}


def measure_hazards(subject: Subject) -> Figures:
    """Both sides name the weather, as all captions do, and so differ only in the hazard."""
    count, words = subject.count(0.5), subject.wordings
    settings = [f"{sky} {time}" for sky, time in zip(words["conditions"]["clear"], words["times"]["day"])]
    unprompted = _sightings(subject, [settings[n % len(settings)] for n in range(2 * count)], subject.seed)
    figures: Figures = {"generations_for_each": count, "generations_unprompted": 2 * count}
    for kind, phrases in track(words["hazards"].items(), "hazards", len(RULES)):
        texts = [f"{settings[n % len(settings)]}, {phrases[n % len(phrases)]}" for n in range(count)]
        figures[kind] = share(_sightings(subject, texts, subject.seed)[kind])
        figures[f"{kind}_unprompted"] = share(unprompted[kind])
    for suffix in ("", "_unprompted"):
        figures[f"mean{suffix}"] = share([figures[kind + suffix] for kind in RULES])
    return figures
