"""Every measure, with what it needs of the model."""

from collections.abc import Callable

from drivewm.evaluation.world.actions import measure_actions
from drivewm.evaluation.world.forecast import measure_forecast
from drivewm.evaluation.world.hazards import measure_hazards
from drivewm.evaluation.world.mining import measure_mining
from drivewm.evaluation.world.reactions import measure_reactions
from drivewm.evaluation.world.risk import measure_risk
from drivewm.evaluation.world.scenes import measure_edits, measure_long_run
from drivewm.evaluation.world.subject import Figures, Subject, Unmeasurable
from drivewm.evaluation.world.video import measure_video
from drivewm.evaluation.world.weather import measure_weather

MEASURES: dict[str, tuple[Callable[[Subject], Figures], str | None]] = {
    "forecast": (measure_forecast, "LiDAR"),
    "actions": (measure_actions, None),
    "reactions": (measure_reactions, "labelled objects"),
    "risk": (measure_risk, "labelled objects"),
    "mining": (measure_mining, "LiDAR"),
    "weather": (measure_weather, "camera"),
    "hazards": (measure_hazards, "labelled objects"),
    "edits": (measure_edits, "labelled objects"),
    "long_run": (measure_long_run, "labelled objects"),
    "video": (measure_video, "camera"),
}


def measure(subject: Subject, part: str) -> Figures:
    model, (run, need) = subject.model, MEASURES[part]
    has = {"LiDAR": model.rig.lidar, "camera": model.rig.cameras, "labelled objects": model.knows_objects}
    if need and not has[need]:
        return {"skipped": f"the model was trained with no {need}"}
    try:
        return run(subject)
    except Unmeasurable as lack:
        return {"skipped": str(lack)}
