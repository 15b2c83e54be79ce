"""VoxelBackBone8x against spconv, from real voxels to the dense BEV map, neighbour tables included.

On the CPU spconv is correct with one thread only, so that is what both of our figures are set against.
"""

from collections.abc import Callable
from typing import Any

import torch
from accelerate.utils import send_to_device

from benchmarks.real_data import real_sweeps
from benchmarks.spconv_backbone import SpconvBackbone
from benchmarks.timing import best_times
from drivewm.lidar.backbone import VoxelBackBone8x
from drivewm.lidar.config import VoxelConfig
from drivewm.lidar.sparse import SparseTensor
from drivewm.lidar.spconv_tensor import spconv_has_cuda
from drivewm.lidar.voxels import Voxels, voxelise

GRIDS = {
    "kitti_tracking": VoxelConfig(
        lower=(0, -40, -1.3), upper=(70.4, 40, 2.7), size=(0.05, 0.05, 0.1), max_voxels=10**6
    ),
    "av2": VoxelConfig(lower=(-75.2, -75.2, -2), upper=(75.2, 75.2, 4), size=(0.1, 0.1, 0.15), max_voxels=10**6),
}


def _measure(grid: VoxelConfig, scans: list[Voxels], device: str) -> dict[str, float]:
    ours, theirs = VoxelBackBone8x(grid.shape).to(device), SpconvBackbone(grid.shape).to(device).eval()
    ours.kind = SparseTensor
    for _ in range(3):  # batch norm gets statistics that keep the features at a usual size
        for module in ours.modules():
            module.momentum = 0.9  # type: ignore[assignment]
        ours(scans[0])
    theirs.load_state_dict(ours.state_dict())

    def contender(work: Callable[[Voxels], Any], threads: int, training: bool = False) -> Callable[[], None]:
        def run_all() -> None:
            torch.set_num_threads(threads)
            ours.train(training)
            with torch.set_grad_enabled(training):
                for scan in scans:
                    work(scan)
            torch.get_device_module(device).synchronize()

        return run_all

    peer = contender(lambda scan: theirs(*scan), 1)
    learning = contender(ours, 2, True), contender(lambda scan: ours(scan).sum().backward(), 2, True)
    times = best_times(peer, contender(ours, 2), contender(ours, 1), *learning, rounds=5)
    peer_s, two_s, one_s, forward_s, step_s = (seconds / len(scans) for seconds in times)
    torch.set_num_threads(1)
    theirs.load_state_dict(ours.state_dict())  # training has moved the running statistics
    with torch.no_grad():
        difference = (ours.eval()(scans[0]) - theirs(*scans[0])).abs().max().item()
    return {
        "ratio": peer_s / two_s,
        "ratio_on_one_core": peer_s / one_s,
        "training_step_in_training_forward_passes": step_s / forward_s,
        "training_step_in_inference_passes": step_s / two_s,
        "spconv_ms": 1000 * peer_s,
        "drivewm_ms": 1000 * two_s,
        "voxels": sum(len(scan.features) for scan in scans) // len(scans),
        "largest_difference_in_millionths": 1e6 * difference,
    }


def run() -> dict[str, Any]:
    device = "cuda" if torch.cuda.is_available() and spconv_has_cuda() else "cpu"
    cases = {
        name: _measure(
            grid, [send_to_device(voxelise(points, grid), device) for points in real_sweeps(name, 2)], device
        )
        for name, grid in GRIDS.items()
    }
    worst = {key: min(case[key] for case in cases.values()) for key in ("ratio", "ratio_on_one_core")}
    return {**worst, "peer": "spconv", "device": device, "note": "the worst of the cases", "cases": cases}
