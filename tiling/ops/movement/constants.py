"""Shape and ConstantOfShape: kernels that write what their tiling struct holds."""

import math
import struct
from collections.abc import Callable, Sequence
from contextlib import suppress
from numbers import Complex
from typing import Any

from tiling.core import limits
from tiling.core.attrs import Attr, dtype_attr
from tiling.core.axes import integer_attr
from tiling.core.dtypes import BFLOAT16, FLOAT32, INT32, INT64, UINT16, DType, dtype_of
from tiling.core.errors import TilingError, show
from tiling.core.frozen import FrozenDict
from tiling.core.integers import ceil_div
from tiling.core.shapes import shape_of
from tiling.graph.sizes import Dims, product
from tiling.kernel.arithmetic import rounded
from tiling.kernel.builder import Builder
from tiling.kernel.expr import Scalar, field, minimum
from tiling.kernel.program import Ref
from tiling.lower import walker
from tiling.lower.queues import Queue
from tiling.ops.flat import same_bits
from tiling.ops.operator import Operator, Tensors
from tiling.ops.refusals import MOVABLE, check_movable
from tiling.ops.steps import TILE, Stepped, axis_named
from tiling.ops.traced import CORES, UB_BYTES, Host, traced
from tiling.plans import Plan, Settings, Verdict
from tiling.schedule.grid import CORE_BYTES, Grid, cores_for, evened, nearest_tile
from tiling.schedule.keys import step_key
from tiling.schedule.loops import Method

ELEMENTS = axis_named("element")
FILL_BYTES = 32768  # bandwidth peaks well below this, and a longer tile only takes longer to fill
_FLOAT_CODES = {2: "<e", 4: "<f", 8: "<d"}

Fill = Callable[[Ref, Scalar, Scalar], None]  # writes so many elements, from this one of the output on


class Constant(Stepped):
    grid, axes = Grid((ELEMENTS,)), (ELEMENTS,)

    def __init__(self, host: Host, shape: Dims, dtype: DType) -> None:
        super().__init__(host, host.settings.buffering or 2)
        self.dtype, host.outputs = dtype, [(shape, dtype)]

    def write(self, host: Host, fill: Fill, usual_tile: int) -> None:
        k, m, dtype = self.k, host.math, self.dtype
        for each in host.dtypes:
            k.tensor("x", "input", each)
        y = k.tensor("y", "output", dtype)
        queue = Queue(
            k, k.queue("outQueueY", "VECOUT", self.buffering, TILE * dtype.itemsize), "yLocal", dtype
        )
        with walker.tiles(k, self.grid) as spans:
            start, count = spans[ELEMENTS.name]
            with k.stage("Compute"), queue.filled() as local:
                fill(local, start, count)
            with k.stage("CopyOut"):
                queue.store(lambda local: k.copy(y[start], local, count))
        block = k.platform.block_bytes // dtype.itemsize
        self.finish(
            step_key(Method.TILES.value, self.buffering, 0, host.dtypes, dtype), {"tileDataNum": block}
        )

        elements, room = product(host.outputs[0][0]), self.fit.largest(m, UB_BYTES, "tileDataNum")
        largest = m.minimum(room, limits.COPY_BYTES // dtype.itemsize // block * block)
        tile = nearest_tile(m, self.settings.tile or usual_tile, largest, block)
        cores = cores_for(m, elements, CORE_BYTES // dtype.itemsize, CORES)
        length = evened(m, m.maximum(elements, 1), tile, block, 1, cores)
        values = {"tileDataNum": tile, "elementNum": elements, "tileElementNum": length}
        host.candidates = [self.candidate(m, cores, room > 0, **values)]

    def verdicts(self, plan: Plan, inputs: Sequence[Any], outputs: Sequence[Any]) -> list[Verdict]:
        import numpy as np

        attrs, (y,) = plan.attrs, outputs
        if inputs:
            dims = inputs[0].shape[: len(plan.inputs[0].shape)]
            return same_bits(np.array(dims[attrs["start"] : attrs["end"]], np.int64), y)
        value = _number(attrs["value"])
        if self.dtype.kind == "c":
            value = complex(value) if y.dtype.kind == "c" else [value.real, value.imag]
        return same_bits(np.broadcast_to(np.array(value).astype(y.dtype), y.shape), y)


def _shape(host: Host) -> None:
    check_movable("shape", host.dtypes[0], "inputs")
    dims = host.sizes.inputs[0][host.settings.attrs["start"] : host.settings.attrs["end"]]
    variant = Constant(host, (len(dims),), INT64)
    variant.fields.given("dims", dims + (0,) * (limits.RANK - len(dims)))

    def fill(local: Ref, start: Scalar, count: Scalar) -> None:
        with variant.k.loop("i", count) as i:
            variant.k.set_value(local[i], field("dims", start + i))

    variant.write(host, fill, limits.RANK)


def _pattern(k: Builder) -> Ref:
    """A tile of 8-byte values. Duplicate has no such type, so one block is written and then doubled."""
    pattern, block = k.buffer("pattern", TILE * 8, UINT16), k.platform.block_bytes
    with k.stage("BuildPattern"):
        with k.loop("word", block // 4) as word:
            k.set_value(pattern.view(INT32)[word], field("valueWords", word % 2))
        done, total = k.let("filled", block // 2), k.let("wanted", ELEMENTS.tile * 4)
        with k.loop("doubling", (limits.COPY_BYTES // block).bit_length()), k.when(done < total):
            k.call("Or", pattern[done], pattern, pattern, count=minimum(done, total - done))
            k.assign(done, done * 2)
    return pattern


@traced
def _filled(host: Host) -> None:
    attrs = host.settings.attrs
    dtype, (_, data) = attrs["dtype"], _element(_number(attrs["value"]), attrs["dtype"])
    variant = Constant(host, attrs["shape"], dtype)
    variant.fields.given("valueWords", struct.unpack("<2i", data * (8 // len(data))))
    k = variant.k
    pattern = _pattern(k) if dtype.itemsize == 8 else None

    def fill(local: Ref, start: Scalar, count: Scalar) -> None:
        if pattern:
            k.call("Or", local.view(UINT16), pattern, pattern, count=count * 4)
        else:
            words = ceil_div(count, 4 // dtype.itemsize)
            k.call("Duplicate", local.view(INT32), field("valueWords", 0), count=words)

    variant.write(host, fill, FILL_BYTES // dtype.itemsize)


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
    value, _ = _element(number, dtype)
    return _filled(settings._replace(attrs=FrozenDict(attrs, dtype=dtype, value=value)), inputs)


OPERATORS = (
    Operator(
        "shape",
        "The dimensions of a tensor, as int64",
        traced(_shape),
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
