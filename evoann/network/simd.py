"""A float32 vector type for numba, as wide as the CPU's registers. LLVM lowers it for whatever CPU it finds.

Arithmetic works between vectors and with plain numbers. Memory is reached through raw pointers, unchecked.

numba has no public vector type. Its extension interface (`intrinsic`, `register_model`) is public, but two things here
are not: `cgutils`, the helpers that its own manual uses to write intrinsics, and `get_host_cpu_features`, the only way
to learn which instructions it will compile for. tests/test_network.py checks the results against NumPy.
"""

import operator
from collections.abc import Callable
from functools import reduce
from itertools import chain
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, models, overload, register_model

CPU_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
LANES = 16 if "+avx512f" in CPU_FEATURES else 8

_INT, _INDEX = ir.IntType(32), ir.IntType(64)
_FLOATS, _INTS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(_INT, LANES)
_POINTER = types.CPointer(types.float32)


class Vector(types.Type):
    """numba's name for LANES float32 values."""


_VECTOR = Vector(f"float32x{LANES}")
register_model(Vector)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def _lanes(values: Any) -> ir.Constant:
    return ir.Constant(_INTS, list(values))


def _each(value: float, kind: ir.Type = _FLOATS) -> ir.Constant:
    return ir.Constant(kind, [value] * LANES)


def _splat(b: ir.IRBuilder, scalar: ir.Value) -> ir.Value:
    first = b.insert_element(ir.Constant(_FLOATS, None), scalar, _INT(0))
    return b.shuffle_vector(first, first, _each(0, _INTS))


def _load(b: ir.IRBuilder, pointer: ir.Value, index: ir.Value) -> ir.Value:
    return b.load(b.bitcast(b.gep(pointer, [index]), _FLOATS.as_pointer()), align=4)


def _store(b: ir.IRBuilder, pointer: ir.Value, index: ir.Value, value: ir.Value) -> None:
    b.store(value, b.bitcast(b.gep(pointer, [index]), _FLOATS.as_pointer()), align=4)


def _llvm(b: ir.IRBuilder, name: str, *vectors: ir.Value) -> ir.Value:
    kind = ir.FunctionType(_FLOATS, [_FLOATS] * len(vectors))
    return b.call(cgutils.get_or_insert_function(b.module, kind, f"llvm.{name}.v{LANES}f32"), vectors)


def _polynomial(b: ir.IRBuilder, x: ir.Value, *coefficients: float) -> ir.Value:
    value = _each(coefficients[0])
    for coefficient in coefficients[1:]:
        value = _llvm(b, "fmuladd", value, x, _each(coefficient))
    return value


def _operation(result: Any, *parameters: Any) -> Callable[[Callable[..., Any]], Any]:
    """Make a function that emits LLVM instructions callable from compiled code. Numbers widen to vectors."""

    def define(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, b: ir.IRBuilder, signature: Any, packed: Any) -> Any:
            values = []
            for value, given, wanted in zip(
                cgutils.unpack_tuple(b, packed[0]), signature.args[0], parameters, strict=True
            ):
                if wanted == _VECTOR and given != _VECTOR:
                    values.append(_splat(b, context.cast(b, value, given, types.float32)))
                else:
                    values.append(context.cast(b, value, given, wanted))
            value = emit(b, *values)
            return context.get_dummy_value() if value is None else value

        def signature_of(typing_context: Any, *given: Any) -> Any:
            return result(types.StarArgTuple.from_types(given)), generate

        signature_of.__name__ = emit.__name__
        return intrinsic(signature_of)

    return define


@intrinsic
def address(typing_context: Any, array: Any) -> Any:
    """A pointer to the array's first element."""
    return types.CPointer(array.dtype)(
        array
    ), lambda context, b, _, given: context.make_array(array)(context, b, given[0]).data


at = _operation(_POINTER, _POINTER, types.int64)(lambda b, pointer, index: b.gep(pointer, [index]))
load = _operation(_VECTOR, _POINTER, types.int64)(_load)
store = _operation(types.none, _POINTER, types.int64, _VECTOR)(_store)
splat = _operation(_VECTOR, _VECTOR)(lambda b, x: x)
sqrt = _operation(_VECTOR, _VECTOR)(lambda b, x: _llvm(b, "sqrt", x))
lane_numbers = _operation(_VECTOR)(lambda b: ir.Constant(_FLOATS, list(range(LANES))))


@_operation(_VECTOR, _VECTOR, _VECTOR, _VECTOR, _VECTOR)
def if_above(b: ir.IRBuilder, x: ir.Value, threshold: ir.Value, then: ir.Value, otherwise: ir.Value) -> ir.Value:
    return b.select(b.fcmp_ordered(">", x, threshold), then, otherwise)


@_operation(types.float32, _VECTOR)
def total(b: ir.IRBuilder, x: ir.Value) -> ir.Value:
    for bit in range(LANES.bit_length() - 1):
        x = b.fadd(x, b.shuffle_vector(x, x, _lanes(lane ^ (1 << bit) for lane in range(LANES))))
    return b.extract_element(x, _INT(0))


@_operation(_VECTOR, _VECTOR)
def exp(b: ir.IRBuilder, x: ir.Value) -> ir.Value:
    """2^n · 2^f for x / ln 2 = n + f. Held within e^±25, so that squares of it stay clear of denormals."""
    for comparison, limit in ((">", 25.0), ("<", -25.0)):
        x = b.select(b.fcmp_ordered(comparison, x, _each(limit)), _each(limit), x)
    x = b.fmul(x, _each(1.4426950409))
    rounder = _each(1.5 * 2**23)  # adding it leaves round(x) in the low bits
    rounded = b.fadd(x, rounder)
    fraction = b.fsub(x, b.fsub(rounded, rounder))
    power = b.shl(b.add(b.bitcast(rounded, _INTS), _each(127, _INTS)), _each(23, _INTS))
    series = _polynomial(b, fraction, 1.3400432e-3, 9.6760367e-3, 5.5503272e-2, 0.24022107, 0.69314719, 1.0)
    return b.fmul(series, b.bitcast(power, _FLOATS))


@_operation(_VECTOR, _VECTOR)
def log(b: ir.IRBuilder, x: ir.Value) -> ir.Value:
    """n · ln 2 + 2 · atanh((m - 1) / (m + 1)) for x = 2^n · m."""
    bits = b.bitcast(x, _INTS)
    power = b.ashr(b.sub(bits, _each(0x3F3504F3, _INTS)), _each(23, _INTS))  # centres m on 1
    mantissa = b.bitcast(b.sub(bits, b.shl(power, _each(23, _INTS))), _FLOATS)
    z = b.fdiv(b.fsub(mantissa, _each(1.0)), b.fadd(mantissa, _each(1.0)))
    series = b.fmul(z, _polynomial(b, b.fmul(z, z), 2 / 7, 2 / 5, 2 / 3, 2.0))
    return _llvm(b, "fmuladd", b.sitofp(power, _FLOATS), _each(0.69314718056), series)


@_operation(_VECTOR, _VECTOR)
def rough_inverse_root(b: ir.IRBuilder, x: ir.Value) -> ir.Value:
    """1 / √x within 0.2%, several times sooner than exactly: halve the exponent, then take one step of Newton's."""
    halved = b.lshr(b.bitcast(x, _INTS), _each(1, _INTS))
    guess = b.bitcast(b.sub(_each(0x5F3759DF, _INTS), halved), _FLOATS)
    return b.fmul(guess, _llvm(b, "fmuladd", b.fmul(b.fmul(x, guess), guess), _each(-0.5), _each(1.5)))


@_operation(_VECTOR, _VECTOR)
def advance(b: ir.IRBuilder, state: ir.Value) -> ir.Value:
    """One step of Marsaglia's xorshift32 in each lane; the vector only carries the bits."""
    bits = b.bitcast(state, _INTS)
    for shift, count in ((b.shl, 13), (b.lshr, 17), (b.shl, 5)):
        bits = b.xor(bits, shift(bits, _each(count, _INTS)))
    return b.bitcast(bits, _FLOATS)


@_operation(_VECTOR, _VECTOR)
def uniform(b: ir.IRBuilder, state: ir.Value) -> ir.Value:
    """The generator's state as numbers in [-1, 1]."""
    return b.fmul(b.sitofp(b.bitcast(state, _INTS), _FLOATS), _each(2.0**-31))


@_operation(types.none, _POINTER, types.int64, _POINTER, types.int64)
def transpose_block(b: ir.IRBuilder, source: ir.Value, source_step: ir.Value, target: ir.Value, step: ir.Value) -> None:
    rows = [_load(b, source, b.mul(source_step, _INDEX(row))) for row in range(LANES)]
    for bit in (1 << power for power in range(LANES.bit_length() - 1)):
        low = _lanes(LANES + (lane ^ bit) if lane & bit else lane for lane in range(LANES))
        high = _lanes(LANES + lane if lane & bit else lane ^ bit for lane in range(LANES))
        rows = [b.shuffle_vector(rows[r & ~bit], rows[r | bit], high if r & bit else low) for r in range(LANES)]
    for row, value in enumerate(rows):
        _store(b, target, b.mul(step, _INDEX(row)), value)


# For each width in vectors, the heights of the blocks that fit the registers: 32 of them with 16 lanes, 16 with 8.
_BLOCKS = (
    {4: (6, 4, 2, 1), 3: (8, 2, 1), 2: (8, 2, 1), 1: (8, 2, 1)} if LANES == 16 else {2: (6, 4, 2, 1), 1: (8, 2, 1)}
)
_BUSY_SUMS = 8  # independent ones keep two multipliers busy, since each takes four cycles


@_operation(types.none, _POINTER, _POINTER, *[types.int64] * 2, _POINTER, *[types.int64] * 3, types.boolean)
def product(b: ir.IRBuilder, *arguments: ir.Value) -> None:
    """out[rows, width] (+)= left[rows, depth] · right[depth, width], in register blocks.

    `left` has any strides, so this one product serves the forward pass and both gradients.
    """
    out, left, row_step, depth_step, right, rows, depth, width, accumulate = arguments
    sums = [cgutils.alloca_once(b, _FLOATS) for _ in range(24)]

    def cover(start: ir.Value, stop: ir.Value, step: int) -> tuple[Any, ir.Value]:
        end = b.sub(stop, b.urem(b.sub(stop, start), _INDEX(step)))
        return cgutils.for_range_slice(b, start, end, _INDEX(step)), end

    def block(first_row: ir.Value, column: ir.Value, height: int, vectors: int) -> None:
        """A small block splits its depth among several sets of sums."""
        row_numbers = [b.add(first_row, _INDEX(row)) for row in range(height)]
        columns = [b.add(column, _INDEX(vector * LANES)) for vector in range(vectors)]
        cells = [b.add(b.mul(row, width), start) for row in row_numbers for start in columns]
        sets = [sums[start : start + len(cells)] for start in range(0, min(_BUSY_SUMS, 4 * len(cells)), len(cells))]

        def add_level(level: ir.Value, slots: list[ir.Value]) -> None:
            factors = [_load(b, right, b.add(b.mul(level, width), start)) for start in columns]
            for number, row in enumerate(row_numbers):
                scalar = _splat(b, b.load(b.gep(left, [b.add(b.mul(row, row_step), b.mul(level, depth_step))])))
                for slot, factor in zip(slots[number * vectors :], factors, strict=False):
                    b.store(_llvm(b, "fmuladd", scalar, factor, b.load(slot)), slot)

        for slot in chain.from_iterable(sets):
            b.store(_each(0.0), slot)
        next_level = _INDEX(0)
        for step in dict.fromkeys((len(sets), 1)):
            level_loop, next_level = cover(next_level, depth, step)
            with level_loop as (level, _):
                for offset, slots in enumerate(sets[:step]):
                    add_level(b.add(level, _INDEX(offset)), slots)
        totals = [reduce(b.fadd, map(b.load, slots)) for slots in zip(*sets, strict=True)]
        with b.if_else(accumulate) as (adding, replacing):
            with adding:
                for cell, value in zip(cells, totals, strict=True):
                    _store(b, out, cell, b.fadd(_load(b, out, cell), value))
            with replacing:
                for cell, value in zip(cells, totals, strict=True):
                    _store(b, out, cell, value)

    next_column = _INDEX(0)
    for vectors, heights in _BLOCKS.items():
        column_loop, next_column = cover(next_column, width, vectors * LANES)
        with column_loop as (column, _):
            next_row = _INDEX(0)
            for height in heights:
                row_loop, next_row = cover(next_row, rows, height)
                with row_loop as (row, _):
                    block(row, column, height, vectors)


def _overload_arithmetic(instruction: str, *functions: Any) -> None:
    apply = _operation(_VECTOR, _VECTOR, _VECTOR)(lambda b, x, y: getattr(b, instruction)(x, y, flags=["contract"]))
    for function in functions:
        overload(function)(lambda x, y: (lambda x, y: apply(x, y)) if _VECTOR in (x, y) else None)


_overload_arithmetic("fadd", operator.add, operator.iadd)
_overload_arithmetic("fsub", operator.sub, operator.isub)
_overload_arithmetic("fmul", operator.mul, operator.imul)
_overload_arithmetic("fdiv", operator.truediv)
