"""What a graph should give, by its functions' meanings in float64. It knows nothing of instructions or tiles.

An element that differs is not yet wrong: a subtraction or a comparison can magnify one rounding without
bound. So those elements are evaluated again as intervals, and only a result outside its interval is wrong.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from tiling.core.arrays import numpy_dtype
from tiling.core.shapes import Shape
from tiling.graph.functions import FUNCTIONS
from tiling.graph.graph import Node, ordered
from tiling.graph.intervals import ARRAYS, INTERVALS, SUM_ERROR, Array, Interval, narrowed, widened, wrapped
from tiling.graph.reductions import REDUCTIONS
from tiling.graph.scans import CUMSUM, PARTS
from tiling.graph.sizes import Dims
from tiling.kernel.arithmetic import rounded

CHUNK = 2**16
LAST_PLACE = {"float16": 2.0**-10, "bfloat16": 2.0**-7, "float32": 2.0**-23}
_REDUCING = {function.name for function in (*REDUCTIONS, CUMSUM, *PARTS)}


def _is_pointwise(node: Node) -> bool:
    return node.op in FUNCTIONS and FUNCTIONS[node.op].pointwise


def _formula(root: Node) -> tuple[list[Node], list[Node]]:
    """The pointwise nodes that lead to `root`, operands first; and the nodes that those start from."""
    nodes = ordered([root], lambda node: node.args if _is_pointwise(node) else ())
    return list(filter(_is_pointwise, nodes)), [node for node in nodes if not _is_pointwise(node)]


def _apply(node: Node, args: Sequence[Any], f: Any) -> Any:
    attrs = {name: x.attrs["value"] if isinstance(x, Node) else x for name, x in node.attrs.items()}
    result = FUNCTIONS[node.op].meaning(f, *args, **attrs)
    if f is INTERVALS:
        return wrapped(Interval.of(result), node.dtype) if node.dtype.is_int else Interval.of(result)
    return narrowed(result, node.dtype) if node.dtype.is_int else widened(result)


def _evaluate(root: Node, steps: Sequence[Node], leaf: Callable[[Node], Any], f: Any) -> Any:
    """Drops each value after its last use, so that a long expression stays small."""
    last_use = {arg: step for step in steps for arg in step.args}
    values: dict[Node, Any] = {}
    for step in steps:
        values[step] = _apply(step, [values[arg] if arg in values else leaf(arg) for arg in step.args], f)
        for arg in step.args:
            if last_use[arg] is step:
                values.pop(arg, None)
    return values[root] if steps else leaf(root)


def _chunks(shape: Shape, most: int) -> Iterator[tuple[Any, ...]]:
    """Indices that cut an array into parts of at most `most` elements."""
    inner, axis = 1, len(shape)
    while axis and inner * shape[axis - 1] <= most:
        inner, axis = inner * shape[axis - 1], axis - 1
    if not axis:
        yield (...,)
        return
    step = most // inner
    for outer in np.ndindex(*shape[: axis - 1]):
        yield from ((*outer, slice(start, start + step)) for start in range(0, shape[axis - 1], step))


class Reference:
    def __init__(self, inputs: Sequence[Array], shape_of: Callable[[Dims], Shape]) -> None:
        self._inputs, self._shape_of = inputs, shape_of
        self._arrays: dict[Node, Array] = {}
        self._intervals: dict[Node, Interval] = {}

    def _array(self, node: Node) -> Array:
        """A node's whole value. Inputs, and views of them, keep their own type."""
        if node not in self._arrays:
            if node.op == "input":
                array = self._inputs[node.attrs["index"]].reshape(self._shape_of(node.shape))
            elif not node.args:
                value = node.attrs["value"]
                array = widened(
                    rounded(value, node.dtype) if node.op == "param" and node.dtype.is_float else value
                )
            elif _is_pointwise(node):
                array = np.empty(self._shape_of(node.shape), np.float64 if node.dtype.is_float else np.int64)
                for part, values in self._in_chunks(node):
                    array[part] = values
            elif node.op in _REDUCING:
                array = _apply(node, [widened(self._array(arg)) for arg in node.args], ARRAYS)
            else:
                array = FUNCTIONS[node.op].meaning(ARRAYS, *map(self._array, node.args), **node.attrs)
            self._arrays[node] = array
        return self._arrays[node]

    def _in_chunks(self, root: Node) -> Iterator[tuple[tuple[Any, ...], Array]]:
        (steps, leaves), shape = _formula(root), self._shape_of(root.shape)
        spread = {leaf: np.broadcast_to(self._array(leaf), shape) for leaf in leaves}
        for part in _chunks(shape, max(min(CHUNK, 2**24 // len(leaves)), 1)):
            yield part, _evaluate(root, steps, lambda leaf: widened(spread[leaf][part]), ARRAYS)  # noqa: B023

    def _interval(self, node: Node) -> Interval:
        if node not in self._intervals:
            if not node.args:
                interval = Interval.of(self._array(node))
            elif _is_pointwise(node):
                whole = _evaluate(node, _formula(node)[0], self._interval, INTERVALS)
                interval = whole.each(lambda end: np.broadcast_to(end, self._shape_of(node.shape)))
            else:
                interval = _apply(node, list(map(self._interval, node.args)), INTERVALS)
            self._intervals[node] = interval
        return self._intervals[node]

    def _outside(self, root: Node, pick: Callable[[Array], Array], got: Array) -> Array:
        """Of the elements that `pick` takes from a whole array, those that no rounding explains."""

        def leaf(node: Node) -> Interval:
            return self._interval(node).each(pick) if node.args else Interval.of(pick(self._array(node)))

        interval = _evaluate(root, _formula(root)[0], leaf, INTERVALS)
        low, high = interval.low, interval.high
        if root.dtype.is_float:
            low, high = narrowed(low, root.dtype), narrowed(high, root.dtype)
        inside: Array = ((low <= got) & (got <= high)) | (interval.nan & (got != got))
        return ~inside

    def moved(self, root: Node) -> Array:
        """For a graph of views alone, whose elements arrive bit for bit."""
        return self._array(root)

    def judge(self, root: Node, actual: Array) -> tuple[Array, Array]:
        """The expected output, and a mask of the elements of `actual` that are wrong."""
        shape = self._shape_of(root.shape)
        got = actual.reshape(shape).view(np.uint8 if actual.dtype.kind == "b" else actual.dtype)
        expected, wrong = np.empty(shape, numpy_dtype(root.dtype)), np.zeros(shape, bool)
        tolerance = _tolerance(root)
        for part, values in self._in_chunks(root):
            expected[part] = values
            found, wanted = widened(got[part]), widened(expected[part])
            differs = found != wanted
            if tolerance and differs.any():
                differs &= ~(abs(found - wanted) <= tolerance * np.where(np.isinf(wanted), 0, abs(wanted)))
            if differs.any() and (differs := differs & ((found == found) | (wanted == wanted))).any():

                def pick(whole: Array) -> Any:
                    return np.broadcast_to(whole, shape)[part][differs]  # noqa: B023

                wrong[part][differs] = self._outside(root, pick, found[differs])
        return expected.reshape(actual.shape), wrong.reshape(actual.shape)


def _tolerance(root: Node) -> float:
    """The relative difference that needs no closer look."""
    functions: Mapping[str, Any] = {
        n.op: FUNCTIONS[n.op] for n in ordered([root], lambda n: n.args) if n.args
    }
    rounding = {name for name, function in functions.items() if function.rounds != "never"}
    if not rounding or not root.dtype.is_float:
        return 0
    return max(LAST_PLACE[root.dtype], SUM_ERROR / 4 if rounding & _REDUCING else 0)
