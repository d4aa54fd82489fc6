"""The attributes and plans of RandomUniform, RandomUniformLike and Dropout."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from platform_profiles import Platform
from tiling.core import limits
from tiling.core.attrs import Attr, finite_number, number_attr
from tiling.core.axes import flag_attr
from tiling.core.dtypes import ALL, BFLOAT16, BOOL, FLOAT16, FLOAT32, FLOATS, DType, onnx_dtype
from tiling.core.errors import TilingError, show, whole
from tiling.core.frozen import FrozenDict
from tiling.core.integers import INTS
from tiling.core.shapes import TensorSpec, shape_of
from tiling.flat.convention import Convention
from tiling.flat.partition import split
from tiling.kernel.arithmetic import rounded
from tiling.kernel.instructions import REPEAT_BYTES
from tiling.kernel.program import Program
from tiling.ops.flat import LINE_BYTES, FlatVariant, choose_tile, largest_tile, split_fields
from tiling.ops.operator import Operator, Tensors
from tiling.ops.random import kernel, threefry
from tiling.ops.random.kernel import Form, Kind
from tiling.ops.refusals import check_chip, check_dtype
from tiling.ops.sizing import CORE_ELEMENTS, cores_for
from tiling.plans import Plan, Settings, Verdict

# Bits after the point, and the lowest and highest exponent of a normal number.
_FORMATS = {FLOAT16: (10, -14, 15), BFLOAT16: (7, -126, 127), FLOAT32: (23, -126, 127)}


class Random(FlatVariant):
    def __init__(self, op: str, form: Form, platform: Platform, buffering: int) -> None:
        self.form, self.buffering = form, buffering
        like = ALL.index(form.like) + 1 if form.like else 0
        self.key = 1000 * like + 100 * form.kind + 10 * form.mask + FLOATS.index(form.dtype) + 1
        self._program = kernel.program(form, platform, buffering)
        check_chip(self._program, platform, f"{op} of {form.dtype}")
        self.narrowest = 1 if form.mask else form.dtype.itemsize
        # Compares takes whole repeats.
        self.step = (
            REPEAT_BYTES // 4 if form.kind == Kind.TRAINING else platform.block_bytes // self.narrowest
        )
        self.largest, self.least_bytes = largest_tile(
            self._program, platform, self.step, limits.COPY_BYTES // 4
        )

    @property
    def program(self) -> Program:
        return self._program

    def convention(self, plan: Plan) -> Convention:
        elements = plan.outputs[0].elements
        return Convention(elements, self.form.dtype.itemsize, plan.platform, True, None, wide_offsets=True)

    def verdicts(self, plan: Plan, inputs: Sequence[Any], outputs: Sequence[Any]) -> list[Verdict]:
        from tiling.ops.random import reference

        if self.form.kind == Kind.UNIFORM:
            return reference.uniform(plan, outputs[0])
        return reference.dropout(plan, inputs[0], outputs)


_variant = lru_cache(maxsize=256)(Random)


def _plan(settings: Settings, inputs: Tensors, outputs: Tensors, form: Form, **own: float) -> Plan:
    platform, elements = settings.platform, outputs[0].elements
    variant = _variant(settings.op, form, platform, settings.buffering or 2)
    if not variant.largest and settings.buffering is None:
        variant = _variant(settings.op, form, platform, 1)
    line, largest = LINE_BYTES // variant.narrowest, variant.largest
    tile = choose_tile(
        settings, largest // line * line or largest, largest, variant.step, variant.least_bytes
    )
    cores = cores_for(settings, elements, CORE_ELEMENTS)
    partition = split(INTS, elements, line, cores, tile, trim=True, fill_big=False)
    stream = {
        "firstCounter": settings.attrs["offset"],
        "roundKey": threefry.round_keys(settings.attrs["seed"]),
    }
    floats = {name: rounded(value, FLOAT32) for name, value in own.items()}
    return Plan(
        settings,
        inputs,
        outputs,
        variant,
        partition,
        FrozenDict({**split_fields(partition), **stream, **floats}),
    )


def _at_least(number: float, dtype: DType) -> float:
    """The smallest value of `dtype` that is not below `number`."""
    bits, lowest, _ = _FORMATS[dtype]
    gap = math.ldexp(1, max(math.frexp(number)[1] - 1, lowest) - bits)
    return math.ceil(number / gap) * gap


def _extremes(low: float, high: float, dtype: DType) -> tuple[float, float]:
    """The least and the greatest value of `dtype` in [low, high)."""
    bits, _, highest = _FORMATS[dtype]
    largest = math.ldexp(2 - 2.0**-bits, highest)
    for name, bound in (("low", low), ("high", high)):
        if abs(bound) > largest:
            raise TilingError(f"attrs.{name}", f"{show(bound)} is beyond {dtype}, which ends at {largest!r}")
    if low >= high:
        raise TilingError("attrs.high", f"must be above low, which is {low}, not {high}")
    least = _at_least(low, dtype)
    if least >= high:
        raise TilingError("attrs.high", f"no {dtype} value lies in [{low}, {high}); the next one is {least}")
    # Users compare with `high` as their dtype holds it, which may be less.
    limit = min(high, rounded(high, dtype))
    return least, max(-_at_least(math.nextafter(-limit, math.inf), dtype), least)


def _uniform(settings: Settings, inputs: Tensors) -> Plan:
    attrs, like = settings.attrs, inputs[0] if inputs else None
    shape, dtype = (like.shape, attrs["dtype"] or like.dtype) if like else (attrs["shape"], attrs["dtype"])
    if like and not attrs["dtype"] and dtype not in FLOATS:
        reason = f"the input is {dtype}, so the output needs a dtype of its own: {', '.join(FLOATS)}"
        raise TilingError("attrs.dtype", reason)
    check_dtype(settings.op, dtype, FLOATS, "attrs.dtype")
    form = Form(Kind.UNIFORM, dtype, like=like.dtype if like else None)
    low, high = attrs["low"], attrs["high"]
    least, greatest = _extremes(low, high, dtype)
    own = {"halfLow": low / 2, "halfSpan": (high - low) / 2, "least": least, "greatest": greatest}
    return _plan(settings, inputs, (TensorSpec(shape, dtype),), form, **own)


def _dropout(settings: Settings, inputs: Tensors) -> Plan:
    (x,), attrs, steps = inputs, settings.attrs, 2**threefry.FRACTION_BITS
    ratio, mask = attrs["ratio"] * attrs["training_mode"], bool(attrs["mask"])
    check_dtype(settings.op, x.dtype, FLOATS)
    form = Form(Kind.TRAINING if ratio else Kind.INFERENCE, x.dtype, mask)
    outputs = (x, TensorSpec(x.shape, BOOL)) if mask else (x,)
    return _plan(
        settings, inputs, outputs, form, threshold=math.ceil(ratio * steps) / steps, scale=1 / (1 - ratio)
    )


def _dtype_attr(doc: str, default: DType | None) -> Attr:
    def parse(value: Any, argument: str) -> DType:
        return onnx_dtype(value.item() if getattr(value, "size", None) == 1 else value, argument)

    return Attr("dtype", "dtype", parse, doc, default)


def _ratio(value: Any, argument: str) -> float:
    if not 0 <= (ratio := finite_number(value, argument)) < 1:
        raise TilingError(argument, f"must be at least 0 and below 1, not {show(ratio)}")
    return ratio


_STREAM = (
    number_attr("seed", "one seed gives one result, on any chip and under any tiling", 0),
    Attr("offset", "integer", lambda value, at: whole(value, at, 0, 2**62), "the counter of element 0", 0),
)
_RANGE = (number_attr("low", "the lower bound", 0.0), number_attr("high", "the upper bound, left out", 1.0))

OPERATORS = (
    Operator(
        "random_uniform",
        "Uniform random numbers in [low, high)",
        _uniform,
        FLOATS,
        inputs=(0, 0),
        attrs=(
            Attr("shape", "integers", shape_of, "the output's shape", required=True),
            _dtype_attr("the output's dtype", FLOAT32),
            *_RANGE,
            *_STREAM,
        ),
    ),
    Operator(
        "random_uniform_like",
        "Uniform random numbers in [low, high), in the input's shape",
        _uniform,
        FLOATS,
        attrs=(_dtype_attr("the output's dtype, if not the input's", None), *_RANGE, *_STREAM),
    ),
    Operator(
        "dropout",
        "In training, zeroes elements at random and scales the rest; else a copy",
        _dropout,
        FLOATS,
        attrs=(
            Attr("ratio", "number", _ratio, "the chance that an element is dropped", 0.5),
            flag_attr("training_mode", "without it nothing is dropped", 0),
            flag_attr("mask", "adds a bool output that is true where an element is kept", 0, "return_mask"),
            *_STREAM,
        ),
    ),
)
