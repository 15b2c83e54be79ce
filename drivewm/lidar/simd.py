"""Explicit SIMD for numba, which will not keep a block of sums in registers by itself.

A vector is one element of an array from `as_vectors`. LLVM splits it over as many registers as the CPU needs.
"""

from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba.core import cgutils, types
from numba.extending import intrinsic, models, register_model

from drivewm.core.geometry import Array

# Six vectors of sums and one of weights have to fit in the registers.
WIDEST = 64 if binding.get_host_cpu_features().get("avx512f") else 16


def as_vectors(array: Array) -> Array:
    """View the last axis of a contiguous float32 array as the widest vectors that divide it."""
    channels = array.shape[-1]
    return array.view([("lanes", "f4", min(channels & -channels, WIDEST))])


class Vector(types.Type):
    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        super().__init__(f"Vector{lanes}")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(ir.FloatType(), vector.lanes))


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind = signature.args[0]
    array = context.make_array(kind)(context, builder, arguments[0])
    indices = [
        context.cast(builder, value, of, types.intp) for value, of in zip(arguments[1:3], signature.args[1:3])
    ]
    pointer = cgutils.get_item_pointer(context, builder, kind, array, indices)
    return builder.bitcast(
        pointer, ir.VectorType(ir.FloatType(), kind.dtype.size // np.float32().itemsize).as_pointer()
    )


@intrinsic
def load(_: Any, array: Any, row: Any, column: Any) -> Any:
    """`array[row, column]`, unchecked."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=4)

    return Vector(array.dtype.size // np.float32().itemsize)(array, row, column), generate


@intrinsic
def store(_: Any, array: Any, row: Any, column: Any, vector: Any) -> Any:
    """`array[row, column] = vector`, unchecked."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[3], _address(context, builder, signature, arguments), align=4)

    return types.void(array, row, column, vector), generate


@intrinsic
def add_scaled(_: Any, total: Any, scale: Any, vector: Any) -> Any:
    """`total + scale * vector`, as one fused instruction for each register."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        total, scale, vector = arguments
        first = builder.insert_element(ir.Constant(vector.type, None), scale, ir.IntType(32)(0))
        everywhere = builder.shuffle_vector(
            first, first, ir.Constant(ir.VectorType(ir.IntType(32), vector.type.count), None)
        )
        return builder.fadd(total, builder.fmul(everywhere, vector, flags=["contract"]), flags=["contract"])

    return total(total, types.float32, vector), generate
