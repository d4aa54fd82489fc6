"""Moves a graph's views to its loads and stores.

A slice or a transpose of a computed value becomes one of every input behind it. A concat cuts the value
into pieces, each with a formula of its own. What remains is loads, pointwise functions and reductions.
"""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from tiling.core.dtypes import DType
from tiling.core.errors import Unsupported
from tiling.core.frozen import FrozenDict
from tiling.core.integers import ceil_div
from tiling.graph.graph import Node, ordered
from tiling.graph.reductions import JOINS
from tiling.graph.repetition import MAX_PIECES, PADDED_AXES
from tiling.graph.sizes import Dims, Size, Sizes, product
from tiling.graph.views import Window
from tiling.kernel.expr import maximum, minimum

MAX_CELLS = 3**PADDED_AXES  # most of a pad's cells hold its constant, and are stored as a few pieces
_WHOLE_SCANS = "one kernel cannot cut a cumsum, or its operand, along its axis; write two expressions"
Cell = tuple[int, ...]


class Stride(NamedTuple):
    """`step` times the distance between neighbours in the tensor. A step of 0 broadcasts."""

    step: int
    unit: Size

    @property
    def elements(self) -> Size:
        return self.unit * self.step

    @property
    def distance(self) -> Size:
        return self.unit * abs(self.step)


BROADCAST = Stride(0, 0)


class View(NamedTuple):
    """The element at an index lies `start`, plus the index times the strides, into an input or an output."""

    tensor: int
    start: Size
    strides: tuple[Stride, ...]

    @staticmethod
    def dense(tensor: int, shape: Dims) -> "View":
        strides, unit = [], product(())
        for size in reversed(shape):
            strides.append(BROADCAST if size == 1 else Stride(1, unit))
            unit = unit * size
        return View(tensor, 0, tuple(reversed(strides)))

    def through(self, axis: int, window: Window) -> "View":
        strides, (step, unit) = list(self.strides), self.strides[axis]
        strides[axis] = BROADCAST if window.length == 1 or not step else Stride(step * window.step, unit)
        return View(self.tensor, self.start + window.start * self.strides[axis].elements, tuple(strides))


@dataclass(frozen=True, eq=False, repr=False)
class Formula:
    """A node without views. A "load" has a `view`; a reduction has `extents`, None along a kept axis."""

    op: str
    args: tuple["Formula", ...]
    dtype: DType
    attrs: FrozenDict
    view: View | None = None
    extents: tuple[Size | None, ...] = ()

    @property
    def starts_a_scan(self) -> bool:
        """A "cumsum" has two arguments: the terms, and this sum of the terms that other cores take before."""
        return bool(self.extents) and "reverse" in self.attrs


class Store(NamedTuple):
    """One piece of an output."""

    formula: Formula
    view: View
    sizes: Dims


class Formulas:
    """Makes formulas, and each only once."""

    def __init__(self) -> None:
        self._known: dict[object, Formula] = {}

    def make(
        self,
        op: str,
        args: Sequence[Formula],
        dtype: DType,
        attrs: Mapping[str, Any] = FrozenDict(),
        view: View | None = None,
        extents: tuple[Size | None, ...] = (),
    ) -> Formula:
        key = op, tuple(args), dtype, repr(attrs), view, extents
        if key not in self._known:
            self._known[key] = Formula(op, tuple(args), dtype, FrozenDict(attrs), view, extents)
        return self._known[key]

    def rewritten(
        self,
        roots: Sequence[Formula],
        view: Callable[[View], View],
        extents: Callable[[tuple[Size | None, ...]], tuple[Size | None, ...]] = lambda same: same,
        skips: Callable[[Formula], bool] = lambda formula: False,
    ) -> list[Formula]:
        """The roots with every view and all extents changed, except in the formulas that are skipped."""
        done: dict[Formula, Formula] = {}
        for old in ordered(roots, lambda formula: () if skips(formula) else formula.args):
            if skips(old):
                done[old] = old
            else:
                changed = old.view and view(old.view), old.extents and extents(old.extents)
                done[old] = self.make(old.op, [done[arg] for arg in old.args], old.dtype, old.attrs, *changed)
        return [done[root] for root in roots]


class Pieces(NamedTuple):
    """A value cut into a grid: the lengths of the cuts along each axis, and a formula for each cell."""

    cuts: tuple[Dims, ...]
    cells: dict[Cell, Formula]


def _replaced(items: tuple[Any, ...], place: int, item: Any) -> tuple[Any, ...]:
    changed = list(items)
    changed[place] = item
    return tuple(changed)


def _windows(lengths: Dims) -> list[Window]:
    return list(map(Window, itertools.accumulate(lengths, initial=0), lengths))


def _boxes(value: Pieces) -> dict[tuple[range, ...], Formula]:
    """The cells, with neighbours joined that hold one and the same element, as the margins of a pad do."""
    boxes = {tuple(range(place, place + 1) for place in cell): each for cell, each in value.cells.items()}
    uniform = {
        root
        for root in set(boxes.values() if len(boxes) > 1 else ())
        if not any(f.view and any(s.step for s in f.view.strides) for f in ordered([root], lambda f: f.args))
    }
    for axis in reversed(range(len(value.cuts))) if uniform else ():
        for box in sorted(boxes, key=lambda box: box[axis].start):
            while boxes.get(box) in uniform:
                after = _replaced(box, axis, range(box[axis].stop, box[axis].stop + 1))
                if boxes.get(after) is not boxes[box]:
                    break
                del boxes[box]
                box = _replaced(box, axis, range(box[axis].start, after[axis].stop))
                boxes[box] = boxes.pop(after)
    return boxes


def stores_of(outputs: Sequence[Node], sizes: Sizes, formulas: Formulas) -> list[Store]:
    """Every piece of every output. All have one rank, the graph's largest."""
    # An output is stored in its own order, whatever shape it is given at the end.
    outputs = [node.args[0] if node.op == "reshape" else node for node in outputs]
    nodes = ordered(outputs, _operands)
    cutter = _Cutter(sizes, formulas, max(len(node.shape) for node in nodes))
    values: dict[Node, Pieces] = {}
    for node in nodes:
        values[node] = cutter.pieces(node, [values[operand] for operand in _operands(node)])
        cells = len(values[node].cells)
        if cells > MAX_PIECES and (cells > MAX_CELLS or len(_boxes(values[node])) > MAX_PIECES):
            reason = f"its concats cut it into more than the limit of {MAX_PIECES} pieces"
            raise Unsupported("attrs.expr", f"{reason}; use the operator concat for many parts")
    return [store for i, node in enumerate(outputs) for store in cutter.stores(i, node, values[node])]


def _operands(node: Node) -> Sequence[Node]:
    if node.op == "lookup":
        return node.args[1:]
    return (node.expansion,) if node.expansion else node.args


class _Cutter:
    def __init__(self, sizes: Sizes, formulas: Formulas, rank: int) -> None:
        self.sizes, self.formulas, self.rank = sizes, formulas, rank

    def _shape(self, node: Node) -> Dims:
        return (1,) * (self.rank - len(node.shape)) + tuple(map(self.sizes.canonical, node.shape))

    def stores(self, index: int, node: Node, value: Pieces) -> Iterator[Store]:
        shape = self._shape(node)
        for box, formula in _boxes(value).items():
            view, sizes = View.dense(index, shape), []
            for axis, (cut, places) in enumerate(zip(value.cuts, box, strict=True)):
                whole = len(places) == len(cut) > 1
                sizes.append(shape[axis] if whole else sum(cut[places.start : places.stop]))
                view = view.through(axis, Window(sum(cut[: places.start]), sizes[-1]))
            yield Store(formula, view, tuple(sizes))

    def pieces(self, node: Node, args: Sequence[Pieces]) -> Pieces:
        shape = self._shape(node)
        if node.expansion:
            return args[0]
        if not args:
            view = View.dense(node.attrs["index"], shape) if node.op == "input" else None
            leaf = self.formulas.make(
                "load" if view else node.op, (), node.dtype, {} if view else node.attrs, view
            )
            return Pieces(tuple((size,) for size in shape), {(0,) * self.rank: leaf})
        if "window" in node.attrs:
            start, length, step = node.attrs["window"]
            window = Window(self.sizes.canonical(start), self.sizes.canonical(length), step)
            return self._sliced(args[0], node.attrs["axis"], window)
        if node.op == "transpose":
            lead = self.rank - len(node.shape)
            return self._transposed(args[0], (*range(lead), *(lead + axis for axis in node.attrs["perm"])))
        if node.op == "lookup":
            return self._looked_up(node, *args[0].cells.values())
        if node.op == "reshape":
            return self._reshaped(args[0], self._shape(node.args[0]), shape)
        if node.op == "concat":
            return self._joined(args, node.attrs["axis"] % self.rank, shape)
        if node.op == "cumsum":
            return self._scanned(node, args[0])
        if node.op in JOINS:
            return self._reduced(node, args[0])
        cuts = tuple(self._common([arg.cuts[axis] for arg in args], size) for axis, size in enumerate(shape))
        aligned = [self._recut(arg, cuts) for arg in args]
        if node.op == "expand":
            return aligned[0]
        return Pieces(
            cuts,
            {
                cell: self.formulas.make(
                    node.op, [arg.cells[cell] for arg in aligned], node.dtype, node.attrs
                )
                for cell in aligned[0].cells
            },
        )

    def _looked_up(self, node: Node, indices: Formula) -> Pieces:
        """A load of the table's first row, which the indices move to another."""
        (rows, *row), index = map(self.sizes.canonical, node.args[0].shape), node.args[0].attrs["index"]
        view = View.dense(index, (*[1] * (self.rank - len(row)), *row))
        formula = self.formulas.make(
            "lookup", [indices], node.dtype, {"rows": rows, "pitch": product(row)}, view
        )
        return Pieces(tuple((size,) for size in self._shape(node)), {(0,) * self.rank: formula})

    def _taken(self, value: Pieces, axis: int, parts: Sequence[tuple[int, Window]]) -> Pieces:
        """A new cut along an axis. Each of its parts is a window into one of the old cells."""
        cells: dict[Cell, Formula] = {}
        for place, (old, window) in enumerate(parts):
            chosen = {cell: formula for cell, formula in value.cells.items() if cell[axis] == old}
            scans = (each for each in ordered(chosen.values(), lambda each: each.args) if each.starts_a_scan)
            if any(each.extents[axis] is not None for each in scans):
                raise Unsupported("attrs.expr", _WHOLE_SCANS)
            formulas = self.formulas.rewritten(
                list(chosen.values()),
                lambda view: view.through(axis, window),  # noqa: B023
                skips=lambda formula: bool(formula.extents) and formula.extents[axis] is not None,
            )
            cells |= {_replaced(cell, axis, place): each for cell, each in zip(chosen, formulas, strict=True)}
        return Pieces(_replaced(value.cuts, axis, tuple(window.length for _, window in parts)), cells)

    def _sliced(self, value: Pieces, axis: int, window: Window) -> Pieces:
        parts, (start, length, step) = [], window
        for cell, (first, size, _) in enumerate(
            _windows(value.cuts[axis]) if len(value.cuts[axis]) > 1 else ()
        ):
            # How far the window has come when it enters the cell, and when it leaves.
            ends = (
                (first - start, first + size - start)
                if step > 0
                else (start + 1 - first - size, start + 1 - first)
            )
            low, high = (minimum(ceil_div(maximum(end, 0), abs(step)), length) for end in ends)
            if self.sizes.holds(high > low):
                taken = (
                    size
                    if step == 1 and self.sizes.equate(high - low, size)
                    else self.sizes.derived(high - low)
                )
                parts.append((cell, Window(start + low * step - first, taken, step)))
        return self._taken(value, axis, parts[:: 1 if step > 0 else -1] or [(0, window)])

    def _transposed(self, value: Pieces, perm: Sequence[int]) -> Pieces:
        def turned(items: tuple[Any, ...]) -> tuple[Any, ...]:
            return tuple(items[axis] for axis in perm)

        formulas = self.formulas.rewritten(
            list(value.cells.values()), lambda view: view._replace(strides=turned(view.strides)), turned
        )
        return Pieces(turned(value.cuts), dict(zip(map(turned, value.cells), formulas, strict=True)))

    def _runs(self, old: Dims, new: Dims) -> Iterator[tuple[list[int], list[int]]]:
        """The shortest runs of axes that hold the same elements in both shapes, without axes of size 1."""
        value = self.sizes.value
        left, right = ([axis for axis, size in enumerate(shape) if value(size) != 1] for shape in (old, new))
        while left:
            before, after = [left.pop(0)], [right.pop(0)]
            while excess := value(product([old[a] for a in before]) - product([new[a] for a in after])):
                (after if excess > 0 else before).append((right if excess > 0 else left).pop(0))
            self.sizes.equate(product([old[a] for a in before]), product([new[a] for a in after]))
            yield before, after

    def _reshaped(self, value: Pieces, old: Dims, new: Dims) -> Pieces:
        """An axis can always be cut in two. Axes can be joined only if every load goes on across them."""

        def require(condition: bool, obstacle: str) -> None:
            if not condition:
                shapes = f"{self.sizes.shape(old)} to {self.sizes.shape(new)}"
                reason = f"one kernel cannot reshape this value from {shapes}, since {obstacle}"
                raise Unsupported("attrs.expr", f"{reason}; make it an output, and go on in another")

        require(self.sizes.holds(product(old) > 0), "it is empty")
        runs = list(self._runs(old, new))

        def view(seen: View) -> View:
            strides = [BROADCAST] * self.rank
            for before, after in runs:
                for outer, inner in itertools.pairwise(before):
                    ends = seen.strides[outer].elements, seen.strides[inner].elements * old[inner]
                    require(self.sizes.equate(*ends), "the axes to join are not adjacent in an input")
                step, unit = seen.strides[before[-1]]
                for axis in reversed(after):
                    strides[axis], unit = Stride(step, unit), unit * new[axis]
            return seen._replace(strides=tuple(strides))

        def extents(own: tuple[Size | None, ...]) -> tuple[Size | None, ...]:
            reduced = {axis: size for axis, size in enumerate(own) if size is not None}
            touched = [(before, after) for before, after in runs if reduced.keys() & before]
            require(
                list(reduced) == [axis for before, _ in touched for axis in before]
                and all(self.sizes.equate(size, old[axis]) for axis, size in reduced.items()),
                "that would mix or drop the axes of a reduction",
            )
            moved = {axis for _, after in touched for axis in after}
            return tuple(size if axis in moved else None for axis, size in enumerate(new))

        same = {after[0]: before[0] for before, after in runs if len(before) == len(after) == 1}
        joins = (axis for axis, cut in enumerate(value.cuts) if len(cut) > 1)
        require(all(axis in same.values() for axis in joins), "a concat cuts an axis that changes")
        cuts = tuple(value.cuts[same[axis]] if axis in same else (size,) for axis, size in enumerate(new))
        cells = (tuple(cell[same[a]] if a in same else 0 for a in range(self.rank)) for cell in value.cells)
        formulas = self.formulas.rewritten(list(value.cells.values()), view, extents)
        return Pieces(cuts, dict(zip(cells, formulas, strict=True)))

    def _common(self, cuts: Sequence[Dims], size: Size) -> Dims:
        """A cut of an axis that has the edges of all these."""
        several = list(dict.fromkeys(cut for cut in cuts if len(cut) > 1))
        if len(several) < 2:
            return several[0] if several else (size,)
        edges: dict[int, Size] = {}
        for edge in (edge for cut in several for edge in itertools.accumulate(cut[:-1])):
            self.sizes.equate(edges.setdefault(self.sizes.value(edge), edge), edge)
        ends = [*(edges[place] for place in sorted(edges)), size]
        lengths = [end - start for start, end in zip([0, *ends], ends, strict=False)]
        return tuple(self.sizes.derived(length) for length in lengths if self.sizes.holds(length > 0)) or (
            size,
        )

    def _recut(self, value: Pieces, cuts: Sequence[Dims]) -> Pieces:
        for axis, (own, wanted) in enumerate(zip(value.cuts, cuts, strict=True)):
            if len(own) == len(wanted) == 1 or own == wanted:
                value = value._replace(cuts=_replaced(value.cuts, axis, wanted))
                continue
            old, parts = _windows(own), []
            for start, length, _ in _windows(wanted):
                cell = sum(self.sizes.value(later.start) <= self.sizes.value(start) for later in old[1:])
                parts.append((cell, Window(start - old[cell].start, length)))
            value = self._taken(value, axis, parts)
        return value

    def _joined(self, parts: Sequence[Pieces], along: int, shape: Dims) -> Pieces:
        common = tuple(
            () if axis == along else self._common([part.cuts[axis] for part in parts], size)
            for axis, size in enumerate(shape)
        )
        lengths: Dims = ()
        cells: dict[Cell, Formula] = {}
        for part in parts:
            part = self._recut(part, _replaced(common, along, part.cuts[along]))
            cells |= {_replaced(cell, along, len(lengths) + cell[along]): f for cell, f in part.cells.items()}
            lengths += part.cuts[along]
        return Pieces(_replaced(common, along, lengths), cells)

    def _scanned(self, node: Node, value: Pieces) -> Pieces:
        along, make = node.attrs["axis"] % self.rank, self.formulas.make
        if len(value.cuts[along]) > 1:
            raise Unsupported("attrs.expr", _WHOLE_SCANS)
        extents = tuple(cut[0] if axis == along else None for axis, cut in enumerate(value.cuts))
        cells: dict[Cell, Formula] = {}
        for cell, terms in value.cells.items():
            start = make(
                "reduce_sum", [terms], node.dtype, {"reverse": node.attrs["reverse"]}, extents=extents
            )
            cells[cell] = make("cumsum", [terms, start], node.dtype, {"exclusive": node.attrs["exclusive"]})
        return value._replace(cells=cells)

    def _reduced(self, node: Node, value: Pieces) -> Pieces:
        """Each piece is reduced by itself, and the results are joined."""
        axes, cells = [axis % self.rank for axis in node.attrs["axes"]], dict[Cell, Formula]()
        for cell, formula in value.cells.items():
            lengths = [cut[place] for cut, place in zip(value.cuts, cell, strict=True)]
            extents = tuple(size if axis in axes and size != 1 else None for axis, size in enumerate(lengths))
            if any(extent is not None for extent in extents):
                formula = self.formulas.make(node.op, [formula], node.dtype, extents=extents)
            kept = tuple(0 if axis in axes else place for axis, place in enumerate(cell))
            cells[kept] = (
                self.formulas.make(JOINS[node.op], [cells[kept], formula], node.dtype)
                if kept in cells
                else formula
            )
        return Pieces(tuple((1,) if axis in axes else cut for axis, cut in enumerate(value.cuts)), cells)
