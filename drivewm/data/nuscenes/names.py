"""nuScenes' names: its official splits, and its categories as our labels."""

# First and last number of each run of scenes in the official validation split.
_VAL_RUNS = (
    *((3, 3), (12, 18), (35, 36), (38, 39), (92, 110), (221, 221), (268, 278), (329, 332)),
    *((344, 346), (519, 524), (552, 565), (625, 627), (629, 630), (632, 638), (770, 771), (775, 775)),
    *((777, 778), (780, 784), (794, 800), (802, 802), (904, 917), (919, 931), (962, 963), (966, 969)),
    *((971, 972), (1059, 1073)),
)
_VAL = {f"scene-{number:04d}" for first, last in _VAL_RUNS for number in range(first, last + 1)}
_MINI_VAL = {"scene-0103", "scene-0916"}

# The ten classes of the detection task. Other categories keep the last part of their name.
CATEGORIES = {
    "car": ("vehicle.car",),
    "truck": ("vehicle.truck",),
    "bus": ("vehicle.bus.rigid", "vehicle.bus.bendy"),
    "trailer": ("vehicle.trailer",),
    "construction_vehicle": ("vehicle.construction",),
    "pedestrian": tuple(
        f"human.pedestrian.{kind}" for kind in ("adult", "child", "construction_worker", "police_officer")
    ),
    "motorcycle": ("vehicle.motorcycle",),
    "bicycle": ("vehicle.bicycle",),
    "traffic_cone": ("movable_object.trafficcone",),
    "barrier": ("movable_object.barrier",),
}
_LABELS = {category: label for label, categories in CATEGORIES.items() for category in categories}
_SYNONYMS = {"cyclist": "bicycle", "van": "car", "person_sitting": "pedestrian"}


def label_of(category: str) -> str:
    return _LABELS.get(category, category.rpartition(".")[2])


def detection_name(label: str) -> str | None:
    name = _SYNONYMS.get(label, label)
    return name if name in CATEGORIES else None


def official_split(version: str, scene: str) -> str | None:
    if version.endswith("test"):
        return "test"
    if version.endswith(("mini", "trainval")):
        return "val" if scene in (_MINI_VAL if version.endswith("mini") else _VAL) else "train"
    return None
