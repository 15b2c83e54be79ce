"""Finding each frame's files in KITTI's layouts, under the names that converters give them too."""

from collections.abc import Sequence
from pathlib import Path

from drivewm.core.errors import InputError
from drivewm.data.folders import files_in

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".webp")
# In order of preference, with the number of each camera. KITTI's left colour camera is 2; Waymo's front one is 0.
IMAGE_FOLDERS = {
    **dict.fromkeys(("image_2", "image_02", "image", "images"), 2),
    **{f"image_{zero}{camera}": camera for camera in (0, 3, 1) for zero in ("", "0")},
}
LABEL_FOLDERS = ("label_2", "label_02", "label", "labels", "label_all", "label_0")


def frame_name(stem: str) -> str:
    """What a frame's files have in common. Leading zeros make no difference."""
    return stem.lstrip("0") or "0" if stem.isdecimal() else stem


def by_frame(folder: Path, suffixes: Sequence[str]) -> dict[str, Path]:
    """A folder's files in order, by the names of their frames."""
    return {frame_name(path.stem): path for path in files_in(folder, suffixes)}


def find_folder(parent: Path, names: Sequence[str], suffixes: Sequence[str], inner: str = "") -> Path | None:
    """The first folder of these names that has such files, in its subfolder `inner` if one is given.

    If none has, a folder with a name of the same kind is refused, since it would be passed over in silence.
    """
    kind = names[0].partition("_")[0]
    present = {path.name.lower(): path for path in sorted(parent.iterdir()) if kind in path.name.lower()}
    for name in [*(name for name in names if name in present), *present]:
        if files_in(present[name] / inner, suffixes):
            if name not in names:
                raise InputError(f"{present[name]}: which camera this belongs to is unknown; call it {names[0]}")
            return present[name]
    return None
