"""What an expression should give, by NumPy in float64. It knows nothing of instructions or tiles.

An element that differs is not yet wrong: a subtraction or a comparison can magnify one rounding without
bound. So those elements are evaluated again as intervals, each step widened by its own error, and only a
result outside its interval is wrong.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from tiling.core.arrays import numpy_dtype
from tiling.core.dtypes import DType
from tiling.ops.elementwise.graph import EXACT, Node, Nodes
from tiling.plans import Verdict

CHUNK = 2**16
LARGEST = float(np.finfo(np.float32).max)
TINY = 2 * float(np.finfo(np.float32).tiny)
LAST_PLACE = {"float16": 2.0**-10, "bfloat16": 2.0**-7, "float32": 2.0**-23}
ULPS = 2.0**-21  # four units in the last place of a float32


def _erf(x: Any) -> Any:
    return np.fromiter(map(math.erf, x.tolist()), np.float64, len(x))


def _gelu(x: Any, form: str) -> Any:
    inner = (
        np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)) if form == "tanh" else _erf(x / math.sqrt(2))
    )
    return x * (1 + inner) / 2


def _narrow(x: Any, dtype: DType) -> Any:
    """Rounds or wraps to a type, and widens again."""
    return x.astype(numpy_dtype(dtype)).astype(np.float64 if dtype.is_float else np.int64)


def _saturate(x: Any, dtype: DType) -> Any:
    span = dtype.values
    whole = np.trunc(np.nan_to_num(x))
    return np.where(whole >= span.stop, span.stop - 1, np.maximum(whole, span.start).astype(np.int64))


def _divide(a: Any, b: Any) -> Any:
    return a / b if a.dtype.kind == "f" else np.sign(a) * np.sign(b) * (abs(a) // np.maximum(abs(b), 1))


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "abs": np.abs,
    "neg": np.negative,
    "exp": np.exp,
    "log": np.log,
    "sqrt": np.sqrt,
    "relu": lambda x: np.maximum(x, 0),
    "leaky_relu": lambda x, alpha: np.where(x < 0, x * alpha, x),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "tanh": np.tanh,
    "erf": _erf,
    "gelu": _gelu,
    "pow": lambda x, c: np.sqrt(x) if c == 0.5 else np.power(x, c if x.dtype.kind == "f" else int(c)),
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": _divide,
    "max": np.maximum,
    "min": np.minimum,
    "equal": np.equal,
    "less": np.less,
    "less_or_equal": np.less_equal,
    "greater": np.greater,
    "greater_or_equal": np.greater_equal,
    "where": np.where,
    "not": np.logical_not,
    "and": np.logical_and,
    "or": np.logical_or,
    "xor": np.logical_xor,
}


def _apply(node: Node, args: Sequence[Any], nodes: Nodes) -> Any:
    """Floats are float64 arrays, with float32's range; integers and bools are int64 arrays."""
    if node.op == "quantize":
        x, scale, zero = args
        quotient = np.rint(_narrow(x / scale, nodes[node.args[0]].dtype))
        return _saturate(np.where(np.isnan(quotient), 0, quotient) + zero, node.dtype)
    if node.op == "cast":
        saturates = node.dtype.is_int and args[0].dtype.kind == "f"
        return _saturate(args[0], node.dtype) if saturates else _narrow(args[0], node.dtype)
    result = _FUNCTIONS[node.op](*args, *([] if node.value is None else [node.value]))
    return (
        result.astype(np.float32).astype(np.float64) if node.dtype.is_float else _narrow(result, node.dtype)
    )


def _evaluate(
    nodes: Nodes, inputs: dict[int, Any], leaf: Callable[[Any], Any], step: Callable[..., Any]
) -> Any:
    """Drops each value after its last use, so that a sum of thousands of inputs stays small."""
    size = len(next(iter(inputs.values())))
    last_use = {arg: index for index, node in enumerate(nodes) for arg in node.args}
    values: dict[int, Any] = {}

    def value(index: int) -> Any:
        node = nodes[index]
        if node.args:
            return values[index]
        data = inputs[node.value] if node.op == "input" else np.full(size, node.value)
        return leaf(data.astype(np.float64 if node.dtype.is_float else np.int64))

    for index, node in enumerate(nodes):
        if node.args:
            values[index] = step(node, [value(arg) for arg in node.args], nodes)
            for arg in node.args:
                if last_use[arg] == index:
                    values.pop(arg, None)
    return value(len(nodes) - 1)


class Interval(NamedTuple):
    """`low` and `high` are NaN where nothing else is possible."""

    low: Any
    high: Any
    nan: Any

    def points(self, others: Sequence["Interval"]) -> Iterator[Any]:
        """Every function here takes its extremes at the ends, at a turning point, or where two are equal."""
        yield self.low
        turns: list[Any] = [0]
        if self.low.dtype.kind == "f":
            turns = [0.0, -0.0, -0.7518, LARGEST, -LARGEST]
            if self.nan.any():
                yield np.where(self.nan, np.nan, self.low)
        for point in (self.high, *turns, *(other.low for other in others)):
            inside = (self.low <= point) & (point <= self.high)
            if inside.any():
                yield np.where(inside, point, self.low)


def _slack(node: Node, args: Sequence[Interval]) -> tuple[Any, Any]:
    """The relative and absolute error of one step in float32."""
    if node.op == "pow":
        return ULPS * (abs(node.value) + (100 if node.value % 1 else 1)), TINY
    if node.op == "gelu":
        # The error is absolute: in ONNX's own formula, 1 + erf cancels for negative x.
        return 2 * ULPS, ULPS * np.fmin(np.fmax(abs(args[0].low), abs(args[0].high)), 8) + TINY
    return (2 * ULPS, TINY) if node.op in ("exp", "log", "sigmoid", "tanh", "erf") else (ULPS / 2, 0)


def _enclose(node: Node, args: Sequence[Interval], nodes: Nodes) -> Interval:
    grids = [arg.points(args if node.op == "equal" else ()) for arg in args]
    results = (_apply(node, point, nodes) for point in itertools.product(*grids))
    low = high = next(results)
    nan = low != low
    for result in results:
        low, high, nan = np.fmin(low, result), np.fmax(high, result), nan | (result != result)
    if node.dtype.is_float and node.op not in (*EXACT, "cast"):
        relative, absolute = _slack(node, args)
        near_low, near_high = np.minimum(low, LARGEST * (1 + ULPS)), np.maximum(high, -LARGEST * (1 + ULPS))
        low = (near_low - (abs(near_low) * relative + absolute)).astype(np.float32).astype(np.float64)
        high = (near_high + (abs(near_high) * relative + absolute)).astype(np.float32).astype(np.float64)
    elif (
        node.dtype.is_int and node.op not in ("max", "min", "relu", "where") and args[0].low.dtype.kind == "i"
    ):
        # Integers wrap, so one that is uncertain can become any; and some quotients are undefined.
        open_ended = np.any([arg.low != arg.high for arg in args], axis=0)
        open_ended |= (node.op == "div") & (
            (args[-1].low == 0) | ((args[-1].low == -1) & (args[0].low == node.dtype.values[0]))
        )
        low, high = (
            np.where(open_ended, node.dtype.values[0], low),
            np.where(open_ended, node.dtype.values[-1], high),
        )
    return Interval(low, high, nan)


def _outside(nodes: Nodes, inputs: dict[int, Any], actual: Any) -> Any:
    low, high, nan = _evaluate(nodes, inputs, lambda x: Interval(x, x, x != x), _enclose)
    if nodes[-1].dtype.is_float:
        low, high, actual = (
            _narrow(low, nodes[-1].dtype),
            _narrow(high, nodes[-1].dtype),
            actual.astype(np.float64),
        )
    return ~(((low <= actual) & (actual <= high)) | (nan & (actual != actual)))


def verdict(nodes: Nodes, inputs: Sequence[Any], actual: Any) -> Verdict:
    """`inputs` already have shapes that broadcast to the output's."""
    root = nodes[-1]
    used = {
        node.value: np.broadcast_to(inputs[node.value], actual.shape) for node in nodes if node.op == "input"
    }
    flat = {
        index: array.reshape(-1) if array.flags.c_contiguous else array.flat for index, array in used.items()
    }
    got = actual.reshape(-1)
    expected, wrong = np.empty_like(got), np.zeros(got.size, bool)
    rounds = root.dtype.is_float and root.op not in (*EXACT, "cast", "input")
    tolerance = LAST_PLACE[root.dtype] if rounds else 0
    chunk = max(min(CHUNK, 2**24 // len(used)), 1)
    for start in range(0, got.size, chunk):
        part = slice(start, start + chunk)
        values = {index: array[part] for index, array in flat.items()}
        expected[part] = _evaluate(nodes, values, lambda x: x, _apply)
        if root.dtype.is_float:
            differs = ~np.isclose(
                got[part].astype(np.float64), expected[part].astype(np.float64), tolerance, 0, True
            )
        else:
            differs = got[part].view(f"u{got.itemsize}") != expected[part].view(f"u{got.itemsize}")
        if differs.any():
            suspects = got[part][differs].view(np.uint8) if root.dtype.kind == "b" else got[part][differs]
            wrong[part][differs] = _outside(
                nodes, {i: array[differs] for i, array in values.items()}, suspects
            )
    return Verdict(expected.reshape(actual.shape), wrong.reshape(actual.shape))
