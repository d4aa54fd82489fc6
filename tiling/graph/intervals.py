"""The primitives of a function's meaning on NumPy arrays: once in float64, and once as intervals.

Floats are float64 arrays; integers and bools are int64 arrays. An interval holds every value that a
float32 kernel could rightly give: each primitive widens it by its own error.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np

from tiling.core.arrays import numpy_dtype
from tiling.core.dtypes import DType

Array = np.ndarray[Any, Any]
Axes = tuple[int, ...]
LARGEST = float(np.finfo(np.float32).max)
TINY = 2 * float(np.finfo(np.float32).tiny)
ULPS = 2.0**-21  # four units in the last place of a float32
EXACT_ANGLES = 2.0**24  # from here on, float32 angles are 2 or more apart
SUM_ERROR = 2.0**-16  # of a float32 sum, over the size of its terms, however they cancel


def widened(x: Any) -> Array:
    array: Array = np.asarray(x)
    return array.astype(np.int64 if array.dtype.kind in "biu" else np.float64, copy=False)


def narrowed(x: Array, dtype: DType) -> Array:
    """Rounded or wrapped to a type, and widened again."""
    return widened(np.asarray(x).astype(numpy_dtype(dtype)))


def _cast(x: Array, dtype: DType) -> Array:
    if not dtype.is_int or x.dtype.kind != "f":
        return narrowed(x, dtype)
    span, whole = dtype.values, np.trunc(np.nan_to_num(x))
    return np.where(whole >= span.stop, span.stop - 1, np.maximum(whole, span.start).astype(np.int64))


def _divide(a: Array, b: Array) -> Array:
    if np.result_type(a, b).kind == "f":
        return np.true_divide(a, b)
    divisor = np.where(b == 0, 1, b)
    return np.where(b == 0, 0, (a - np.fmod(a, divisor)) // divisor)


def _power(x: Array, exponent: float) -> Array:
    return np.sqrt(x) if exponent == 0.5 else np.power(x, exponent if x.dtype.kind == "f" else int(exponent))


def _tensor_power(x: Array, exponent: Array) -> Array:
    """A negative power of an integer is rounded toward zero."""
    if x.dtype.kind == "f":
        # The exponent is spread, since NumPy takes a lone 0.5 for a square root, which differs at -inf.
        return np.asarray(np.power(x, exponent * np.ones_like(x)))
    power = np.power(x, np.where(exponent < 0, exponent & 1, exponent))
    return np.where((exponent < 0) & (x != 1) & (x != -1), 0, power)


def _take(table: Array, indices: Array) -> Array:
    """An index out of range has a finding of its own, so here it is clamped."""
    rows = indices.reshape(indices.shape[: 1 - table.ndim]).astype(np.int64)
    return np.take(table, rows.clip(-len(table), len(table) - 1), 0)


def _whole(rounding: Callable[[Array], Array]) -> Callable[[Array], Array]:
    """An int64 would not survive the way through a float."""
    return lambda x: rounding(x) if x.dtype.kind == "f" else x


def _extreme(reduce: Callable[..., Array], sign: int, x: Array, axes: Axes) -> Array:
    """Over no element it is the far end of the range."""
    limits = np.iinfo(np.int32)
    far = -sign * np.inf if x.dtype.kind == "f" else limits.min if sign > 0 else limits.max
    return reduce(x, axes, keepdims=True, **({} if x.size else {"initial": far}))


def _cumsum(x: Array, axis: int, exclusive: int, reverse: int) -> Array:
    terms = np.moveaxis(x, axis, 0)[:: -1 if reverse else 1]
    if exclusive:
        terms = np.concatenate([np.zeros_like(terms[:1]), terms[:-1]])
    return np.moveaxis(np.cumsum(terms, 0)[:: -1 if reverse else 1], 0, axis)


# Each with the relative and absolute error of one step in float32.
_EXACT, _ROUNDED, _APPROXIMATED = (0.0, 0.0), (ULPS / 2, 0.0), (2 * ULPS, TINY)
_POINTWISE: dict[str, tuple[Callable[..., Array], tuple[float, float]]] = {
    "abs": (np.abs, _EXACT),
    "neg": (np.negative, _EXACT),
    "add": (np.add, _ROUNDED),
    "sub": (np.subtract, _ROUNDED),
    "mul": (np.multiply, _ROUNDED),
    "div": (_divide, _ROUNDED),
    "sqrt": (np.sqrt, _ROUNDED),
    "exp": (np.exp, _APPROXIMATED),
    "log": (np.log, _APPROXIMATED),
    "tanh": (np.tanh, _APPROXIMATED),
    "erf": (np.vectorize(math.erf, otypes=[np.float64]), _APPROXIMATED),
    "expm1": (np.expm1, _APPROXIMATED),
    "log1p": (np.log1p, _APPROXIMATED),
    "rint": (_whole(np.rint), _EXACT),
    "floor": (_whole(np.floor), _EXACT),
    "ceil": (_whole(np.ceil), _EXACT),
    "sign": (np.sign, _EXACT),
    "max": (np.maximum, _EXACT),
    "min": (np.minimum, _EXACT),
    "equal": (np.equal, _EXACT),
    "less": (np.less, _EXACT),
    "less_equal": (np.less_equal, _EXACT),
    "where": (np.where, _EXACT),
}

ARRAYS = SimpleNamespace(
    **{name: function for name, (function, _) in _POINTWISE.items()},
    cast=_cast,
    pow=_power,
    tensor_pow=lambda x, exponent, dtype: _tensor_power(x, exponent),
    take=_take,
    sin=np.sin,
    cos=np.cos,
    count=lambda x, axes: float(math.prod(x.shape[axis] for axis in axes)),
    reduce_sum=lambda x, axes: np.sum(x, axes, keepdims=True),
    cumsum=_cumsum,
    reduce_max=partial(_extreme, np.max, 1),
    reduce_min=partial(_extreme, np.min, -1),
    rearrange=lambda how, *xs: how(np, *xs),
)


def _operator(name: str, swapped: bool = False) -> Callable[["Interval", Any], "Interval"]:
    return lambda a, b: _primitive(name, *((b, a) if swapped else (a, b)))


@dataclass(frozen=True, eq=False)
class Interval:
    """`nan` is set where NaN is possible. Where nothing else is, `low` and `high` are NaN too."""

    low: Array
    high: Array
    nan: Array

    __add__, __radd__ = _operator("add"), _operator("add", True)
    __sub__, __rsub__ = _operator("sub"), _operator("sub", True)
    __mul__, __rmul__ = _operator("mul"), _operator("mul", True)
    __lt__, __gt__ = _operator("less"), _operator("less", True)
    __le__, __ge__ = _operator("less_equal"), _operator("less_equal", True)

    def __neg__(self) -> "Interval":
        return _primitive("neg", self)

    @staticmethod
    def of(x: Any) -> "Interval":
        return x if isinstance(x, Interval) else Interval(x := widened(x), x, x != x)

    def each(self, change: Callable[[Array], Array]) -> "Interval":
        return Interval(change(self.low), change(self.high), change(self.nan))

    def points(self, others: Sequence["Interval"]) -> Iterator[Array]:
        """Every primitive takes its extremes at the ends, at a turning point, or where two are equal."""
        yield self.low
        if self.low is self.high:
            return
        turns: list[Any] = [0]
        if self.low.dtype.kind == "f":
            turns = [0.0, -0.0, LARGEST, -LARGEST]
            if self.nan.any():
                yield np.where(self.nan, np.nan, self.low)
        for point in (self.high, *turns, *(other.low for other in others)):
            inside = (self.low <= point) & (point <= self.high) & (self.low != self.high)
            if inside.any():
                yield np.where(inside, point, self.low)

    def widened(self, relative: Any, absolute: Any) -> "Interval":
        """By an error, and then out to float32's own values, infinity included."""
        low, high = np.minimum(self.low, LARGEST * (1 + ULPS)), np.maximum(self.high, -LARGEST * (1 + ULPS))
        ends = low - (abs(low) * relative + absolute), high + (abs(high) * relative + absolute)
        return Interval(*(np.asarray(end).astype(np.float32).astype(np.float64) for end in ends), self.nan)  # type: ignore[call-arg]


def _enclose(function: Callable[..., Array], operands: Sequence[Any], error: tuple[float, float]) -> Interval:
    args = list(map(Interval.of, operands))
    grids = [arg.points(args if function is np.equal else ()) for arg in args]
    results = (widened(function(*point)) for point in itertools.product(*grids))
    low = high = next(results)
    nan = low != low
    for result in results:
        low, high, nan = np.fmin(low, result), np.fmax(high, result), nan | (result != result)
    enclosed = Interval(low, high, nan)
    return enclosed.widened(*error) if low.dtype.kind == "f" and any(error) else enclosed


def _primitive(name: str, *operands: Any) -> Interval:
    function, error = _POINTWISE[name]
    return _enclose(function, operands, error)


def _quotient(a: Any, b: Any) -> Interval:
    """An integer quotient is undefined for a divisor of 0, and for the least value over -1."""
    a, b, quotient = Interval.of(a), Interval.of(b), _primitive("div", a, b)
    if quotient.low.dtype.kind == "f":
        return quotient
    least = np.isin(a.low, [-(2 ** (bits - 1)) for bits in (8, 16, 32, 64)])
    undefined, limits = ((b.low <= 0) & (b.high >= 0)) | (least & (b.low == -1)), np.iinfo(np.int64)
    low, high = np.where(undefined, limits.min, quotient.low), np.where(undefined, limits.max, quotient.high)
    return Interval(low, high, quotient.nan)


def wrapped(x: Interval, dtype: DType) -> Interval:
    """An integer that is uncertain, and may leave its type, can become any."""
    least, most = dtype.values[0], dtype.values[-1]
    any_value = (x.low != x.high) & ((x.low < least) | (x.high > most))
    low, high = narrowed(x.low, dtype), narrowed(x.high, dtype)
    return Interval(np.where(any_value, least, low), np.where(any_value, most, high), x.nan)


def _cast_interval(x: Any, dtype: DType) -> Interval:
    x = Interval.of(x)
    if dtype.is_int and x.low.dtype.kind == "i":
        return wrapped(x, dtype)
    return _enclose(partial(_cast, dtype=dtype), [x], _EXACT)


def _power_interval(x: Any, exponent: float) -> Interval:
    error = ULPS * (abs(exponent) + (100 if exponent % 1 else 1)), TINY
    return _enclose(partial(_power, exponent=exponent), [x], error)


def _tensor_power_interval(x: Any, exponent: Any, dtype: DType) -> Interval:
    """The error of exp(exponent * log(x)) grows with the logarithm of the result."""
    x, exponent = Interval.of(x), Interval.of(exponent)
    power = _enclose(_tensor_power, [x, exponent], _EXACT)
    if x.low.dtype.kind != "f":
        limits = np.iinfo(np.int64)
        undefined = (x.low != x.high) | (exponent.low != exponent.high)
        if dtype.itemsize == 8:
            undefined = undefined | ((exponent.low > 63) & (x.low != -1) & (x.low != 0) & (x.low != 1))
        return Interval(
            np.where(undefined, limits.min, power.low), np.where(undefined, limits.max, power.high), power.nan
        )
    logs = (np.nan_to_num(abs(np.log(abs(end))), posinf=0) for end in (power.low, power.high))
    power = power.widened(ULPS * (2 + np.minimum(np.maximum(*logs), 104)), TINY)
    # Of a negative base, the least change in the exponent can change the sign or give NaN.
    wild = (x.low < 0) & (exponent.low < exponent.high)
    return Interval(np.where(wild, -np.inf, power.low), np.where(wild, np.inf, power.high), power.nan | wild)


def _sine_interval(function: Callable[[Array], Array], x: Any) -> Interval:
    """A sine changes no faster than its angle, whose reduction is off by a small part of that angle."""
    x = Interval.of(x)
    size, middle = np.maximum(abs(x.low), abs(x.high)), function(x.low)
    error = np.where(size > EXACT_ANGLES, 2, x.high - x.low + size * 2.0**-46 + abs(middle) * ULPS + TINY)
    low, high = np.fmax(middle - error, -1), np.fmin(middle + error, 1)
    never = ~np.isfinite(x.low) & ~(x.low < x.high)
    return Interval(np.where(never, np.nan, low), np.where(never, np.nan, high), x.nan | np.isinf(size))


def _sum_interval(x: Interval, summed: Callable[[Array], Array]) -> Interval:
    total = x.each(summed)
    if x.low.dtype.kind == "i":
        return Interval(total.low, total.high, total.nan > 0)
    sizes = np.fmax(abs(x.low), abs(x.high))
    size = summed(np.where(np.isfinite(sizes), sizes, 0))
    nan = (total.nan > 0) | np.isnan(total.low) | np.isnan(total.high)
    # Whether a sum this large overflows on its way depends on the order of its terms.
    overflows = size > LARGEST
    low = np.where(overflows | (np.isnan(total.low) & ~np.isnan(total.high)), -np.inf, total.low)
    high = np.where(overflows | (np.isnan(total.high) & ~np.isnan(total.low)), np.inf, total.high)
    opposed = np.isneginf(total.low) & np.isposinf(total.high)
    return Interval(low, high, nan | overflows | opposed).widened(0.0, SUM_ERROR * size)


def _extreme_interval(reduce: Callable[..., Array], x: Interval, axes: Axes) -> Interval:
    return Interval(reduce(x.low, axes), reduce(x.high, axes), np.any(x.nan, axes, keepdims=True))


INTERVALS = SimpleNamespace(
    **{name: partial(_primitive, name) for name in _POINTWISE if name != "div"},
    div=_quotient,
    cast=_cast_interval,
    pow=_power_interval,
    tensor_pow=_tensor_power_interval,
    take=lambda table, indices: table.each(lambda end: _take(end, indices.low)),
    sin=partial(_sine_interval, np.sin),
    cos=partial(_sine_interval, np.cos),
    count=lambda x, axes: ARRAYS.count(x.low, axes),
    reduce_sum=lambda x, axes: _sum_interval(x, partial(ARRAYS.reduce_sum, axes=axes)),
    cumsum=lambda x, **attrs: _sum_interval(x, partial(_cumsum, **attrs)),
    reduce_max=partial(_extreme_interval, ARRAYS.reduce_max),
    reduce_min=partial(_extreme_interval, ARRAYS.reduce_min),
    rearrange=lambda how, *xs: Interval(
        *(how(np, *ends) for ends in zip(*((x.low, x.high, x.nan) for x in xs), strict=True))
    ),
)
