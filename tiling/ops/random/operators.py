"""The attributes and plans of RandomUniform, RandomUniformLike and Dropout."""

import math
from collections.abc import Sequence
from typing import Any

from tiling.core import limits
from tiling.core.attrs import Attr, finite_number, number_attr
from tiling.core.axes import flag_attr
from tiling.core.dtypes import BFLOAT16, BOOL, FLOAT16, FLOAT32, FLOATS, DType, onnx_dtype
from tiling.core.errors import TilingError, show, whole
from tiling.core.integers import INTS
from tiling.core.shapes import shape_of
from tiling.flat.convention import Convention
from tiling.flat.partition import split
from tiling.graph.sizes import product
from tiling.kernel.arithmetic import rounded
from tiling.kernel.instructions import REPEAT_BYTES
from tiling.kernel.program import Program
from tiling.ops.flat import LINE_BYTES, FlatVariant, flat_tile, split_fields
from tiling.ops.operator import Operator
from tiling.ops.random import kernel, threefry
from tiling.ops.random.kernel import Form, Kind
from tiling.ops.refusals import check_chip, check_dtype
from tiling.ops.traced import CORES, UB_BYTES, Candidate, Derivation, Host, traced
from tiling.plans import Plan, Verdict
from tiling.schedule.fit import Fit
from tiling.schedule.grid import cores_for
from tiling.schedule.keys import step_key
from tiling.schedule.loops import Method

CORE_ELEMENTS = 1024  # drawing fewer does not pay for starting one more core
# Bits after the point, and the lowest and highest exponent of a normal number.
_FORMATS = {FLOAT16: (10, -14, 15), BFLOAT16: (7, -126, 127), FLOAT32: (23, -126, 127)}


class Random(FlatVariant):
    def __init__(self, host: Host, form: Form, buffering: int) -> None:
        self.form, self.buffering, platform = form, buffering, host.settings.platform
        self.key = step_key(Method.FLAT.value, 0, 10 * form.kind + form.mask, host.dtypes, form.dtype)
        self._program = kernel.program(form, platform, buffering)
        check_chip(self._program, platform, f"{host.settings.op} of {form.dtype}")
        self.narrowest = 1 if form.mask else form.dtype.itemsize
        # Compares takes whole repeats.
        unit = REPEAT_BYTES // 4 if form.kind == Kind.TRAINING else platform.block_bytes // self.narrowest
        self.fit = Fit(self._program, platform, {"tileDataNum": unit})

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


def _write_host(host: Host, form: Form, **own: float) -> None:
    m, settings = host.math, host.settings
    variant = Random(host, form, settings.buffering or 2)
    if not settings.buffering and not variant.fit.holds(INTS, settings.platform.ub_bytes, {"tileDataNum": 1}):
        variant = Random(host, form, 1)
    tile = flat_tile(m, settings, variant.fit, UB_BYTES, variant.narrowest, limits.COPY_BYTES // 4)
    elements = m.named("elements", product(host.outputs[0][0]))
    cores = cores_for(m, elements, CORE_ELEMENTS, CORES)
    partition = split(m, elements, LINE_BYTES // variant.narrowest, cores, tile, trim=True, fill_big=False)
    values = {
        **split_fields(partition),
        "firstCounter": settings.attrs["offset"],
        "roundKey": threefry.round_keys(settings.attrs["seed"]),
        **{name: rounded(value, FLOAT32) for name, value in own.items()},
    }
    fits = variant.fit.holds(m, UB_BYTES, {"tileDataNum": settings.tile or 1})
    host.candidates = [Candidate(variant, partition, values, fits)]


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


def _extremes_in_cpp(dtype: DType) -> Derivation:
    bits, lowest, highest = _FORMATS[dtype]
    lines = (
        f"// From one {dtype} value near x to the next.",
        f"const auto exponent = [](double x) {{ return std::max(std::ilogb(x), {lowest}); }};",
        f"const auto gap = [&](double x) {{ return std::ldexp(1.0, exponent(x) - {bits}); }};",
        "const auto atLeast = [&](double x) { return std::ceil(x / gap(x)) * gap(x) + 0.0; };",
        "const double least = atLeast(low);",
        "const double limit = std::min(high, std::nearbyint(high / gap(high)) * gap(high));",
        "const double greatest = std::max(-atLeast(std::nextafter(-limit, HUGE_VAL)), least);",
    )
    is_valid = f"least < high && std::max(-low, high) <= {math.ldexp(2 - 2.0**-bits, highest)!r}"
    fields = {"halfLow": "low / 2", "halfSpan": "(high - low) / 2", "least": "least", "greatest": "greatest"}
    return Derivation(lines, is_valid, fields)


@traced
def _uniform(host: Host) -> None:
    attrs, like = host.settings.attrs, host.dtypes[0] if host.dtypes else None
    shape, dtype = (
        (host.sizes.inputs[0], attrs["dtype"] or like) if like else (attrs["shape"], attrs["dtype"])
    )
    if like and not attrs["dtype"] and dtype not in FLOATS:
        reason = f"the input is {dtype}, so the output needs a dtype of its own: {', '.join(FLOATS)}"
        raise TilingError("attrs.dtype", reason)
    check_dtype(host.settings.op, dtype, FLOATS, "attrs.dtype")
    low, high = attrs["low"], attrs["high"]
    least, greatest = _extremes(low, high, dtype)
    own = {"halfLow": low / 2, "halfSpan": (high - low) / 2, "least": least, "greatest": greatest}
    host.outputs = [(shape, dtype)]
    host.attributes, host.derivation = {"low": float(low), "high": float(high)}, _extremes_in_cpp(dtype)
    _write_host(host, Form(Kind.UNIFORM, dtype, like=like), **own)


@traced
def _dropout(host: Host) -> None:
    (shape,), (dtype,), attrs = host.sizes.inputs, host.dtypes, host.settings.attrs
    ratio, mask, steps = (
        attrs["ratio"] * attrs["training_mode"],
        bool(attrs["mask"]),
        2**threefry.FRACTION_BITS,
    )
    check_dtype("dropout", dtype, FLOATS)
    host.outputs = [(shape, dtype), *[(shape, BOOL)] * mask]
    form = Form(Kind.TRAINING if ratio else Kind.INFERENCE, dtype, mask)
    if ratio:
        fields = {"threshold": f"std::ceil(ratio * {steps}) / {steps}", "scale": "1 / (1 - ratio)"}
        host.attributes, host.derivation = {"ratio": ratio}, Derivation((), "ratio >= 0 && ratio < 1", fields)
    _write_host(host, form, threshold=math.ceil(ratio * steps) / steps, scale=1 / (1 - ratio))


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
