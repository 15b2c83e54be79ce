"""What differs on a GPU, a cluster or Windows, against the libraries' own checks."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from accelerate import PartialState
from pretend_cuda import pretend_cuda

from drivewm import InputError
from drivewm.training.spreading import join_processes
from drivewm.world import compiling
from drivewm.world.autoencoder import TokenAutoencoder
from drivewm.world.dino import Dino
from drivewm.world.stream import Stream


def test_a_stream_is_built_beside_a_tokenizer_on_another_device():
    autoencoder = TokenAutoencoder(3, (4, 4), [8], [3, 4])
    wanted = Stream(autoencoder, 1, 3, 8).digits
    assert wanted[5].tolist() == [0, 0, 1, 0, 1, 0, 0]
    assert torch.equal(Stream(autoencoder.to("meta"), 1, 3, 8).digits, wanted)


def test_a_teacher_asks_the_hub_for_no_kernel(tmp_path, monkeypatch):
    from transformers import Dinov2Config, Dinov2Model

    Dinov2Model(Dinov2Config(hidden_size=16, num_hidden_layers=1, num_attention_heads=2)).save_pretrained(tmp_path)
    asked = []
    monkeypatch.setattr(
        "transformers.integrations.hub_kernels._kernels_kernelize", lambda _, **how: asked.append(how)
    )
    with pretend_cuda():
        Dino(str(tmp_path), (2, 2)).to("cuda").train().eval()
    assert asked == []


@pytest.mark.parametrize(("driver", "switched_off"), [("535.104.05", "1"), ("560.35.03", None)])
def test_rtx_40_cards_need_no_special_launcher(driver, switched_off, monkeypatch):
    monkeypatch.setattr("accelerate.utils.environment.get_gpu_info", lambda: (["NVIDIA GeForce RTX 4090"] * 2, 2))
    monkeypatch.setattr("accelerate.utils.environment.get_driver_version", lambda: driver)
    monkeypatch.setattr(PartialState, "_shared_state", {})
    monkeypatch.setattr(os, "environ", {"ACCELERATE_TORCH_DEVICE": "cuda"})
    assert join_processes("cuda")[1].type == "cuda"
    assert os.environ.get("NCCL_P2P_DISABLE") == os.environ.get("NCCL_IB_DISABLE") == switched_off


def test_one_process_trains_on_each_device_that_it_is_asked_for():
    assert [join_processes(name)[1].type for name in ("cpu", "cuda", "cpu")] == ["cpu", "cuda", "cpu"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs bash")
@pytest.mark.parametrize(("requeues", "passed"), [("0", "all --restart --out a b"), ("1", "all --out a b")])
def test_the_slurm_script_lets_a_job_save_and_carry_on(requeues, passed):
    script = (Path(__file__).parents[2] / "tools" / "slurm.sbatch").read_text()
    slurm = 'scontrol() { echo node; }; srun() { printenv TORCH_ELASTIC_SHUTDOWN_TIMEOUT; echo "${@:5}"; }\n'
    command = ["bash", "-c", slurm + script, "sbatch", "all", "--restart", "--out", "a b"]
    printed = subprocess.check_output(command, env=os.environ | {"SLURM_RESTART_COUNT": requeues}, text=True)
    patience, arguments = printed.splitlines()
    assert f"--signal=TERM@{patience}\n" in script and int(patience) >= 300 and arguments == passed


def test_without_a_compiler_the_default_is_not_to_compile(monkeypatch):
    def no_compiler(function):
        raise RuntimeError("Cannot find a working triton installation.\nMore advice")

    gpu = torch.device("cuda")
    monkeypatch.setattr(compiling, "_obstacle", compiling._obstacle.__wrapped__)
    with pretend_cuda(), monkeypatch.context() as patch:
        assert compiling.should_compile(None, gpu, "") and not compiling.should_compile(
            None, torch.device("cpu"), ""
        )
        patch.setattr(torch, "compile", no_compiler)
        assert not compiling.should_compile(None, gpu, "")
        with pytest.raises(
            InputError, match=r"^sampling.compile: .* cuda device \(Cannot find .* installation.\)$"
        ):
            compiling.should_compile(True, gpu, "sampling.compile")
