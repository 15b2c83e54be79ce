"""The pretend device refuses what CUDA refuses, and allows what it allows."""

import copy

import numpy as np
import pytest
import torch
from pretend_cuda import pretend_cuda
from torch import nn
from torch.nn import functional as F

REFUSED = {
    "arithmetic": lambda gpu, cpu: gpu + cpu,
    "comparison": lambda gpu, cpu: cpu == gpu,
    "a view of a result": lambda gpu, cpu: (2 * gpu).split(1)[0] * cpu,
    "a list": lambda gpu, cpu: torch.cat([gpu, cpu]),
    "a keyword": lambda gpu, cpu: F.linear(gpu, gpu[None], bias=cpu[:1]),
    "stacked scalars": lambda gpu, cpu: torch.stack([gpu[0], cpu[0]]),
    "a CPU scalar in place": lambda gpu, cpu: cpu[0].add_(gpu[0]),
    "a layer left behind": lambda gpu, cpu: nn.Linear(2, 2)(gpu),
    "an input left behind": lambda gpu, cpu: nn.Linear(2, 2).to("cuda")(cpu),
    "indices on the device": lambda gpu, cpu: cpu[gpu > 0],
    "index_select": lambda gpu, cpu: gpu.index_select(0, cpu.long()),
    "a scatter": lambda gpu, cpu: gpu.__setitem__([0, 1], cpu),
    "numpy": lambda gpu, cpu: gpu.numpy(),
    "asarray": lambda gpu, cpu: np.asarray(gpu),
    "a CPU generator": lambda gpu, cpu: torch.randn(2, device=gpu.device, generator=torch.Generator()),
    "a CPU generator in place": lambda gpu, cpu: gpu.normal_(generator=torch.Generator()),
}
ALLOWED = {
    "a CPU scalar": (lambda gpu, cpu: gpu * cpu[1], "cuda", [2, 4]),
    "indices on the CPU": (lambda gpu, cpu: gpu[cpu > 1], "cuda", [2]),
    "a slice copies": (lambda gpu, cpu: gpu.__setitem__(slice(1), cpu[1:]) or gpu, "cuda", [2, 2]),
    "copy_": (lambda gpu, cpu: cpu.copy_(3 * gpu), "cpu", [3, 6]),
    "coming back": (lambda gpu, cpu: gpu.cpu().add_(cpu), "cpu", [2, 4]),
    "to a tensor": (lambda gpu, cpu: cpu.to(gpu) + gpu, "cuda", [2, 4]),
    "a move is a copy": (lambda gpu, cpu: (cpu.cuda().zero_(), cpu)[1], "cpu", [1, 2]),
    "to a type": (lambda gpu, cpu: gpu.to(torch.int64), "cuda", [1, 2]),
    "new tensors": (lambda gpu, cpu: gpu.new_tensor([3, 4]) + torch.ones_like(gpu), "cuda", [4, 5]),
    "view_as": (lambda gpu, cpu: cpu.view_as(gpu), "cpu", [1, 2]),
    "deepcopy": (lambda gpu, cpu: copy.deepcopy(gpu), "cuda", [1, 2]),
}


@pytest.fixture
def pair():
    with pretend_cuda():
        yield torch.tensor([1.0, 2.0], device="cuda"), torch.tensor([1.0, 2.0])


@pytest.mark.parametrize("case", REFUSED)
def test_it_refuses(case, pair):
    with pytest.raises((RuntimeError, TypeError), match="device"):
        REFUSED[case](*pair)


@pytest.mark.parametrize("case", ALLOWED)
def test_it_allows(case, pair):
    operation, device, values = ALLOWED[case]
    result = operation(*pair)
    assert (result.device.type, result.is_cuda, result.tolist()) == (device, device == "cuda", values)


def test_a_network_learns_on_it(pair):
    layer = nn.Linear(2, 1, bias=False).to("cuda")
    nn.init.zeros_(layer.weight)
    layer(pair[0]).backward()
    torch.optim.SGD(layer.parameters(), lr=0.5).step()
    assert layer.weight.grad.is_cuda and layer.weight.is_cuda and layer.weight.tolist() == [[-0.5, -1]]
