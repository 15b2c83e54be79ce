"""A CUDA device for machines that have none. Its tensors are CPU tensors whose storage carries a mark.

Values are real, so whole commands run on it, and it raises where CUDA would refuse a mix of devices. It does not
see into backward passes, other threads or other processes, and it says nothing of kernels, memory or speed.
"""

from contextlib import ExitStack, contextmanager
from unittest.mock import patch

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

CUDA = torch.device("cuda", 0)
# These take only a shape, a type or a storage from their other arguments, or copy between devices.
FIRST_DECIDES = {"copy_", "new_tensor", "view_as", "expand_as", "reshape_as", "__set__", "__deepcopy__"}
UNCHECKED = {"_parse_to", "_has_compatible_shallow_copy_type", "backward"}
# Arithmetic takes a CPU tensor with no dimensions as a number. These do not.
NO_CPU_SCALARS = {"stack", "cat", "equal"}


def on_cuda(tensor):
    return getattr(tensor.untyped_storage(), "on_pretend_cuda", False)


def _tensors(*values):
    found = []
    for value in values:
        if isinstance(value, Tensor):
            found.append(value)
        elif isinstance(value, (list, tuple)):
            found += _tensors(*value)
    return found


def _marked(result):
    """The mark is on the storage, so that views and parameters share it."""
    for tensor in _tensors(result):
        tensor.untyped_storage().on_pretend_cuda = True
    return result


def _refuse_mix(name):
    raise RuntimeError(f"{name}: Expected all tensors to be on the same device, but found cuda:0 and cpu")


def _check_operands(name, tensors):
    in_place = name.endswith("_") and not name.endswith("__")
    for place, tensor in enumerate(tensors):
        is_number = not tensor.dim() and name not in NO_CPU_SCALARS and not (in_place and place == 0)
        if not (on_cuda(tensor) or is_number):
            _refuse_mix(name)


def _check_indexing(tensor, index, value=None):
    """Indices may be on the CPU. A plain slice copies from any device, but a scatter does not."""
    if not on_cuda(tensor) and any(on_cuda(part) and part.dim() for part in _tensors(index)):
        raise RuntimeError("indices should be either on cpu or on the same device as the indexed tensor (cpu)")
    parts = index if isinstance(index, tuple) else (index,)
    scatters = any(isinstance(part, list) or getattr(part, "ndim", 0) for part in parts)
    if scatters and isinstance(value, Tensor) and value.dim() and on_cuda(value) != on_cuda(tensor):
        _refuse_mix("index_put_")


def _moved(tensor, device, dtype=None, copy=False, memory_format=None):
    wanted = on_cuda(tensor) if device is None else device.type == "cuda"
    result = tensor.to(
        dtype=dtype or tensor.dtype,
        copy=copy or wanted != on_cuda(tensor),
        memory_format=memory_format or torch.preserve_format,
    )
    return _marked(result) if wanted else result


def _to(tensor, *args, copy=False, **kwargs):
    device, dtype, _, memory_format = torch._C._nn._parse_to(*args, **kwargs)
    if args and isinstance(args[0], Tensor) and on_cuda(args[0]):
        device = CUDA
    return _moved(tensor, device, dtype, copy, memory_format)


MOVES = {
    "to": _to,
    "type_as": _to,
    "cpu": lambda tensor: _to(tensor, "cpu"),
    "cuda": lambda tensor, *_: _to(tensor, CUDA),
}
PROPERTIES = {"device": CUDA, "is_cuda": True, "is_cpu": False}


class PretendCuda(TorchFunctionMode):
    operations = 0  # that have run on the device

    def __torch_function__(self, func, types, args=(), kwargs=None):
        name, kwargs = func.__name__, kwargs or {}
        if name in UNCHECKED:
            return func(*args, **kwargs)
        if name in MOVES:
            return MOVES[name](*args, **kwargs)
        if kwargs.get("device") is not None:
            return self._made(func, args, kwargs)
        if name in ("__getitem__", "__setitem__"):
            _check_indexing(*args)
        first_decides = name in FIRST_DECIDES or name in ("__getitem__", "__setitem__")
        operands = _tensors(args[0]) if first_decides else _tensors(*args, *kwargs.values())
        if name in ("tensor", "as_tensor") and not isinstance(args[0], Tensor):
            operands = []  # a list is read as numbers
        if not any(map(on_cuda, operands)):
            return func(*args, **kwargs)
        if name == "__get__" and func.__self__.__name__ in PROPERTIES:
            return PROPERTIES[func.__self__.__name__]
        if name in ("numpy", "__array__"):
            raise TypeError("can't convert cuda:0 device type tensor to numpy. Use Tensor.cpu() first.")
        _check_operands(name, operands)
        return self._run(func, args, kwargs)

    def _made(self, func, args, kwargs):
        """Run a function that is told its result's device."""
        device = torch.device(kwargs["device"])
        if func.__name__ in ("as_tensor", "asarray"):  # which may share their input's memory
            return _moved(func(*args, **kwargs | {"device": None}), device)
        return (
            self._run(func, args, kwargs | {"device": "cpu"}) if device.type == "cuda" else func(*args, **kwargs)
        )

    def _run(self, func, args, kwargs):
        if kwargs.get("generator") is not None:
            raise RuntimeError("Expected a 'cuda' device type for generator but found 'cpu'")
        self.operations += 1
        return _marked(func(*args, **kwargs))


class _Autocast(torch.autocast):
    def __init__(self, device_type, *args, **kwargs):
        super().__init__("cpu", *args, **kwargs)


@contextmanager
def pretend_cuda():
    """Inside, torch finds a CUDA device. The CPU's autocast stands in for its own, and nothing is compiled."""
    enabled, dtype = torch.is_autocast_enabled, torch.get_autocast_dtype
    stand_ins = {
        "torch.cuda.is_available": lambda: True,
        "torch.cuda.is_current_stream_capturing": lambda: False,
        "torch.accelerator.current_accelerator": lambda *_, **__: None,  # or libraries would call the driver
        "torch.autocast": _Autocast,
        "torch.is_autocast_enabled": lambda *_: enabled("cpu"),
        "torch.get_autocast_dtype": lambda _: dtype("cpu"),
        "torch.compile": lambda function, **_: function,
        "drivewm.lidar.backbone.spconv_has_cuda": lambda: False,
    }
    with ExitStack() as stack:
        for target, stand_in in stand_ins.items():
            stack.enter_context(patch(target, stand_in))
        yield stack.enter_context(PretendCuda())
