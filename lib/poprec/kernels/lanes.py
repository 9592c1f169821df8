"""A whole row of factors as one value inside a kernel, held in vector registers.

LLVM does not vectorise a loop as short as 18 factors, so the kernels say so themselves. A row
is an array of LLVM's portable `<8 x float>`: an AVX register each on x86, two NEON ones on Arm.
(One `<24 x float>` would be taken apart into scalars between loops.) Rows have `+`, `-` and `*`,
and are scaled with `number * row`.
"""

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from llvmlite.binding import llvm_version_info
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, overload, register_model

from poprec.kernels.jit import INTERPRETED

intrinsic: Any = extending.intrinsic  # its declared type counts numba's hidden first argument

LANES = 8
_INDEX = ir.IntType(32)
_FUSED = ["contract"]  # a·b + c may become one instruction


class Row(types.Type):
    def __init__(self, width: int, lanes: int) -> None:
        self.width, self.lanes = width, lanes
        super().__init__(f"Row({width}, {lanes})")


@register_model(Row)
class _RowModel(models.PrimitiveModel):
    def __init__(self, manager: Any, row: Row) -> None:
        super().__init__(manager, row, ir.ArrayType(_vector(row), row.width // row.lanes))


def padded(values: np.ndarray) -> np.ndarray:
    """A float32 copy, with rows zero-filled to whole vectors, that starts on a cache line."""
    rows, columns = values.shape
    width = -(-columns // LANES) * LANES
    memory = np.zeros(rows * width + 16, dtype=np.float32)
    start = -memory.ctypes.data % 64 // 4
    copy = memory[start : start + rows * width].reshape(rows, width)
    copy[:, :columns] = values
    return copy


def _vector(row: Row) -> Any:
    return ir.VectorType(ir.FloatType(), row.lanes)


def _vectors(builder: Any, row: Any) -> list[Any]:
    return [builder.extract_value(row, k) for k in range(row.type.count)]


def _row(builder: Any, vectors: list[Any]) -> Any:
    row = ir.ArrayType(vectors[0].type, len(vectors))(None)
    for k, vector in enumerate(vectors):
        row = builder.insert_value(row, vector, k)
    return row


def _pick(builder: Any, vector: Any, lanes: Sequence[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INDEX, len(lanes))(list(lanes)))


def _addresses(context: Any, builder: Any, matrix: Any, args: Any, row: Row) -> list[Any]:
    data = context.make_array(matrix)(context, builder, args[0]).data
    first = builder.gep(data, [builder.mul(args[1], args[1].type(row.width))])
    floats = [builder.gep(first, [_INDEX(k)]) for k in range(0, row.width, row.lanes)]
    return [builder.bitcast(address, _vector(row).as_pointer()) for address in floats]


def _loader(most_lanes: int) -> Any:
    def load(_: Any, matrix: Any, index: Any, width: Any) -> Any:
        row = Row(width.literal_value, math.gcd(width.literal_value, most_lanes))

        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            addresses = _addresses(context, builder, matrix, args, row)
            return _row(builder, [builder.load(address, align=4) for address in addresses])

        return row(matrix, types.intp, width), generate

    return intrinsic(prefer_literal=True)(load)


load = _loader(LANES)
"""Row `index` of a padded matrix, taken as rows of `width`, which is a compile-time constant."""
load_wide = _loader(2 * LANES)
"""The same in vectors of 16 where the width allows: quicker with AVX-512, but `dot` then rounds
differently, which would change SVD++'s results."""


@intrinsic
def store(_: Any, matrix: Any, index: Any, row: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        addresses = _addresses(context, builder, matrix, args, row)
        for vector, address in zip(_vectors(builder, args[2]), addresses, strict=True):
            builder.store(vector, address, align=4)

    return types.none(matrix, types.intp, row), generate


@intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Ask for the cache line at a flat offset, without waiting. Any offset is safe."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        data = context.make_array(array)(context, builder, args[0]).data
        address = builder.bitcast(builder.gep(data, [args[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, _INDEX, _INDEX, _INDEX])
        name = "llvm.prefetch.p0" if llvm_version_info >= (15,) else "llvm.prefetch.p0i8"
        function = cgutils.get_or_insert_function(builder.module, kind, name)
        builder.call(function, [address, _INDEX(0), _INDEX(3), _INDEX(1)])  # read, keep, data

    return types.none(array, types.intp), generate


@intrinsic
def dot(_: Any, a: Any, b: Any) -> Any:
    """The inner product, added in a fixed order."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pairs = zip(*(_vectors(builder, row) for row in args), strict=True)
        sums, *products = (builder.fmul(*pair, flags=_FUSED) for pair in pairs)
        for product in products:
            sums = builder.fadd(sums, product, flags=_FUSED)
        for half in (8, 4, 2, 1) if a.lanes == 16 else (4, 2, 1):
            sums = builder.fadd(*(_pick(builder, sums, range(k, k + half)) for k in (0, half)))
        return builder.extract_element(sums, _INDEX(0))

    return types.float32(a, b), generate


def _lane_by_lane(instruction: str) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pairs = zip(*(_vectors(builder, row) for row in args), strict=True)
        return _row(builder, [getattr(builder, instruction)(*pair, flags=_FUSED) for pair in pairs])

    return intrinsic(lambda _, a, b: (a(a, b), generate))


_add, _subtract, _multiply = map(_lane_by_lane, ["fadd", "fsub", "fmul"])


@intrinsic
def _scale(_: Any, number: Any, row: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = builder.insert_element(_vector(row)(None), args[0], _INDEX(0))
        factor, vectors = _pick(builder, first, [0] * row.lanes), _vectors(builder, args[1])
        return _row(builder, [builder.fmul(factor, vector, flags=_FUSED) for vector in vectors])

    return row(types.float32, row), generate


@overload(operator.add, strict=False)
def _plus(a: Any, b: Any) -> Any:
    return (lambda a, b: _add(a, b)) if isinstance(b, Row) else None


@overload(operator.sub, strict=False)
def _minus(a: Any, b: Any) -> Any:
    return (lambda a, b: _subtract(a, b)) if isinstance(b, Row) else None


@overload(operator.mul, strict=False)
def _times(a: Any, b: Any) -> Any:
    if isinstance(a, Row):
        return lambda a, b: _multiply(a, b)
    return (lambda a, b: _scale(a, b)) if isinstance(b, Row) else None


if INTERPRETED:  # a row is then a NumPy array
    globals().update(
        load=lambda matrix, index, width: matrix.reshape(-1, width)[index].copy(),
        load_wide=lambda matrix, index, width: matrix.reshape(-1, width)[index].copy(),
        store=lambda matrix, index, row: np.copyto(
            matrix.ravel()[index * len(row) :][: len(row)], row
        ),
        prefetch=lambda array, offset: None,
        dot=np.dot,
    )
