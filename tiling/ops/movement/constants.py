"""Shape and ConstantOfShape: kernels that write what their tiling struct holds."""

import math
import struct
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from numbers import Complex
from typing import Any

from tiling.core import limits
from tiling.core.attrs import Attr, dtype_attr
from tiling.core.axes import integer_attr
from tiling.core.dtypes import BFLOAT16, FLOAT32, INT32, INT64, UINT16, DType, dtype_of
from tiling.core.errors import TilingError, show
from tiling.core.frozen import FrozenDict
from tiling.core.integers import ceil_div
from tiling.core.shapes import TensorSpec, shape_of
from tiling.kernel.arithmetic import rounded
from tiling.kernel.builder import Builder
from tiling.kernel.expr import field, minimum
from tiling.kernel.program import Buffer, Ref
from tiling.ops.flat import same_bits
from tiling.ops.movement.grid import (
    MOVABLE,
    TILE,
    Axis,
    GridVariant,
    balanced,
    boxes,
    check_movable,
    grid_fields,
)
from tiling.ops.operator import Operator, Tensors
from tiling.ops.shares import struct_of
from tiling.ops.sizing import cores_for
from tiling.plans import Plan, Settings, Verdict

AXES = ("element",)
FILL_BYTES = 32768  # bandwidth peaks well below this, and a longer tile only takes longer to fill
_FLOAT_CODES = {2: "<e", 4: "<f", 8: "<d"}


class Constant(GridVariant):
    axes = AXES

    def __init__(self, settings: Settings, dtype: DType) -> None:
        k, self.is_shape = Builder(settings.platform), settings.op == "shape"
        if self.is_shape:
            k.tensor("x", "input", dtype)
        self.output = INT64 if self.is_shape else dtype
        y = k.tensor("y", "output", self.output)
        queue = k.queue("outQueueY", "VECOUT", settings.buffering or 2, TILE * self.output.itemsize)
        (self._write_dims if self.is_shape else self._write_value)(k, queue, y)
        name, own = (
            ("Shape", {"dims": limits.RANK}) if self.is_shape else ("ConstantOfShape", {"valueWords": 2})
        )
        program = k.program(name, struct_of(f"{name}TilingData", grid_fields(AXES) | own))
        super().__init__(settings, dtype, 10, program)
        self.block = settings.platform.block_bytes // self.output.itemsize

    @cached_property
    def tile(self) -> int:
        tile = self.tile_within(self.block, limits.COPY_BYTES // self.output.itemsize)
        usual = limits.RANK if self.is_shape else FILL_BYTES // self.output.itemsize
        return self.settings.tile or min(tile, usual)

    def _write_dims(self, k: Builder, queue: Buffer, y: Ref) -> None:
        with boxes(k, AXES) as ((start, count),):
            with k.stage("Compute"):
                local = k.alloc(queue, "yLocal", INT64)
                with k.loop("i", count) as i:
                    k.set_value(local[i], field("dims", start + i))
                k.enque(local)
            _copy_out(k, queue, y[start], count)

    def _write_value(self, k: Builder, queue: Buffer, y: Ref) -> None:
        pattern = _pattern(k) if y.dtype.itemsize == 8 else None
        with boxes(k, AXES) as ((start, count),):
            with k.stage("Compute"):
                local = k.alloc(queue, "yLocal", y.dtype)
                if pattern:
                    k.call("Or", local.view(UINT16), pattern, pattern, count=count * 4)
                else:
                    words = ceil_div(count, 4 // y.dtype.itemsize)
                    k.call("Duplicate", local.view(INT32), field("valueWords", 0), count=words)
                k.enque(local)
            _copy_out(k, queue, y[start], count)

    def verdicts(self, plan: Plan, inputs: Sequence[Any], outputs: Sequence[Any]) -> list[Verdict]:
        import numpy as np

        attrs, (y,) = plan.attrs, outputs
        if self.is_shape:
            dims = inputs[0].shape[: len(plan.inputs[0].shape)]
            return same_bits(np.array(dims[attrs["start"] : attrs["end"]], np.int64), y)
        value = _number(attrs["value"])
        if self.dtype.kind == "c":
            value = complex(value) if y.dtype.kind == "c" else [value.real, value.imag]
        return same_bits(np.broadcast_to(np.array(value).astype(y.dtype), y.shape), y)


_variant = lru_cache(maxsize=256)(Constant)


def _copy_out(k: Builder, queue: Buffer, y: Ref, count: Any) -> None:
    with k.stage("CopyOut"):
        local = k.deque(queue, "yLocal", y.dtype)
        k.copy(y, local, count)
        k.free(local)


def _pattern(k: Builder) -> Ref:
    """A tile of 8-byte values. Duplicate has no such type, so one block is written and then doubled."""
    pattern, block = k.buffer("pattern", TILE * 8, UINT16), k.platform.block_bytes
    with k.stage("BuildPattern"):
        with k.loop("word", block // 4) as word:
            k.set_value(pattern.view(INT32)[word], field("valueWords", word % 2))
        done, total = k.let("filled", block // 2), k.let("wanted", field("boxElementNum") * 4)
        with k.loop("doubling", (limits.COPY_BYTES // block).bit_length()), k.when(done < total):
            k.call("Or", pattern[done], pattern, pattern, count=minimum(done, total - done))
            k.assign(done, done * 2)
    return pattern


def _plan(settings: Settings, inputs: Tensors, y: TensorSpec, dtype: DType, **values: Any) -> Plan:
    variant = _variant(settings._replace(attrs=FrozenDict(), cores=None), dtype)
    cores = cores_for(settings, y.nbytes)
    axes = balanced([Axis(y.elements, variant.tile, variant.block)], cores)
    return variant.plan(settings, inputs, (y,), axes, cores, tileDataNum=variant.tile, **values)


def _shape(settings: Settings, inputs: Tensors) -> Plan:
    (x,), attrs = inputs, settings.attrs
    check_movable("shape", x.dtype, "inputs")
    dims = x.shape[attrs["start"] : attrs["end"]]
    padded = dims + (0,) * (limits.RANK - len(dims))
    return _plan(settings, inputs, TensorSpec((len(dims),), INT64), x.dtype, dims=padded)


def _number(value: Any) -> Any:
    """Text stands for the numbers that JSON lacks."""
    if not isinstance(value, str):
        return value
    with suppress(ValueError):
        return int(value) or float(value)  # float would round a long integer, and int lose the sign of "-0"
    return complex(value) if "j" in value else float(value)


def _typed_value(value: Any, argument: str) -> tuple[Any, DType | None]:
    """The number, and its dtype if it came in an array."""
    dtype = None
    if getattr(value, "size", None) == 1:
        value, dtype = value.item(), dtype_of(value.dtype, argument)
    elif isinstance(value, list | tuple) and len(value) == 1:
        value = value[0]
    try:
        number = _number(value)
    except ValueError:
        number = None
    if not isinstance(number, Complex):
        raise TilingError(argument, f'must be one number, or "inf", "-inf" or "nan", not {show(value)}')
    return number, dtype


def _float_bytes(number: float, dtype: DType, size: int) -> bytes:
    """Raises OverflowError where a finite number would become infinite."""
    if dtype != BFLOAT16:
        return struct.pack(_FLOAT_CODES[size], float(number))
    nearest = rounded(float(number), BFLOAT16)
    if math.isinf(nearest) and math.isfinite(number):
        raise OverflowError
    return struct.pack("<f", nearest)[2:]


def _element(number: Any, dtype: DType) -> tuple[Any, bytes]:
    """The number as plain data, and the bytes of an element that holds it."""
    try:
        if dtype.kind == "c":
            number = complex(number)
            halves = (_float_bytes(half, dtype, dtype.itemsize // 2) for half in (number.real, number.imag))
            return str(number), b"".join(halves)
        if dtype.is_float and not number.imag:
            number = float(number.real)
            plain = number if math.isfinite(number) else str(number)
            return plain, _float_bytes(number, dtype, dtype.itemsize)
        if not dtype.is_float and (whole := int(number.real)) == number and whole in dtype.values:
            return whole, whole.to_bytes(dtype.itemsize, "little", signed=dtype.kind == "i")
    except (OverflowError, ValueError):
        pass
    span = "" if dtype.kind in "fc" else f", which holds {dtype.values[0]:,} to {dtype.values[-1]:,}"
    raise TilingError("attrs.value", f"{show(number)} is no value of {dtype}{span}")


def _constant_of_shape(settings: Settings, inputs: Tensors) -> Plan:
    attrs = settings.attrs
    number, own = attrs["value"] or (0, None)
    dtype = attrs["dtype"] or own or FLOAT32
    check_movable("constant_of_shape", dtype, "dtype")
    value, data = _element(number, dtype)
    settings = settings._replace(attrs=FrozenDict(attrs, dtype=dtype, value=value))
    words = struct.unpack("<2i", data * (8 // len(data)))
    return _plan(settings, inputs, TensorSpec(attrs["shape"], dtype), dtype, valueWords=words)


OPERATORS = (
    Operator(
        "shape",
        "The dimensions of a tensor, as int64",
        _shape,
        MOVABLE,
        attrs=(
            integer_attr("start", "the first axis; clamped to the rank", 0),
            integer_attr("end", "the axis after the last; clamped to the rank, which is the default", None),
        ),
    ),
    Operator(
        "constant_of_shape",
        "A tensor filled with one value",
        _constant_of_shape,
        MOVABLE,
        inputs=(0, 0),
        attrs=(
            Attr("shape", "shape", shape_of, "the output's shape", required=True, aliases=("dims",)),
            dtype_attr("dtype", "the output's dtype; by default that of an array `value`, else float32"),
            Attr("value", "number", _typed_value, "the value of every element; 0 by default"),
        ),
        aliases=("Fill", "FillD"),
    ),
)
