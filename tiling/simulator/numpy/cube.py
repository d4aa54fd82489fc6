"""The vendor's `Matmul` object, with its MDL template: loads into L1, base blocks, and stores from L0C."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np
from numpy.typing import NDArray

from tiling.core.arrays import numpy_dtype
from tiling.core.integers import ceil_div
from tiling.cube.product import Cut
from tiling.cube.rules import is_well_formed
from tiling.kernel import program as ir
from tiling.kernel.evaluation import compiled, compiled_tuple
from tiling.simulator.launch import POISON
from tiling.simulator.numpy.machine import Core, Halt
from tiling.simulator.numpy.stores import Global, Log

Block = NDArray[np.generic]
FARTHEST = 2**60  # elements into a tensor


class _Matrix:
    """Rows of `pitch` elements in GM, from an address on. What lies outside its tensor reads as POISON."""

    def __init__(self, core: Core, log: Log, gm: Global, ref: ir.Ref, pitch: int) -> None:
        self.core, self.log, self.gm, self.pitch = core, log, gm, pitch
        self.start, self.elements = compiled(ref.offset)(core.scope), gm.data.view(numpy_dtype(ref.dtype))

    def _reach(self, rows: range, columns: range, writes: bool) -> tuple[int, bool]:
        """Logs a transfer. Returns its first element, and whether all of it lies in the tensor."""
        first, size = self.start + rows.start * self.pitch + columns.start, self.elements.itemsize
        end, name = first + (len(rows) - 1) * self.pitch + len(columns), self.gm.region.name
        if first >= len(self.elements) or first < 0 or end > FARTHEST:
            self.core.fault(
                "past_end", "Matmul", name, f"a block lies outside {name}, so the core is stopped"
            )
            raise Halt
        self.log.record(
            self.core, self.gm, writes, first * size, len(columns) * size, len(rows), self.pitch * size, 0
        )
        if self.core.trace is not None:
            block = f"{name}[{first}], {len(rows)} x {len(columns)}"
            self.core.trace.append(f"Fixpipe {block} <- L0C" if writes else f"DataCopy L1 <- {block}")
        return first, end <= len(self.elements)

    def _view(self, elements: Block, rows: range, columns: range) -> Block:
        strides = self.pitch * elements.itemsize, elements.itemsize
        return np.ndarray((len(rows), len(columns)), elements.dtype, elements.view(np.uint8), 0, strides)

    def _inside(self, first: int, rows: range, columns: range) -> Iterator[tuple[int, Block]]:
        for row in range(min(len(rows), ceil_div(len(self.elements) - first, self.pitch))):
            yield row, self.elements[first + row * self.pitch :][: len(columns)]

    def load(self, rows: range, columns: range) -> Block:
        first, is_inside = self._reach(rows, columns, False)
        if is_inside:
            return self._view(self.elements[first:], rows, columns)
        shape = len(rows), len(columns) * self.elements.itemsize
        block: Block = np.full(shape, POISON, np.uint8).view(self.elements.dtype)
        for row, part in self._inside(first, rows, columns):
            block[row, : len(part)] = part
        return block

    def store(self, rows: range, columns: range, block: Block) -> None:
        first, is_inside = self._reach(rows, columns, True)
        if is_inside:
            self._view(self.elements[first:], rows, columns)[...] = block
        for row, part in () if is_inside else self._inside(first, rows, columns):
            part[:] = block[row, : len(part)]


class _Operand:
    """A or B on its way through L1. Its lines are the rows of A, or the columns of B."""

    def __init__(
        self, matrix: _Matrix, along_k: bool, extent: tuple[int, int], load: tuple[int, int]
    ) -> None:
        self.matrix, self.along_k, self.extent, self.load = matrix, along_k, extent, load
        self.place, self.held = (-1, -1), np.empty((0, 0))

    def block(self, lines: range, ks: range) -> NDArray[np.float64]:
        """As lines by K, loaded first unless L1 has it."""
        tall, long = self.load
        (top, line), (left, k) = divmod(lines.start, tall), divmod(ks.start, long)
        if self.place != (top, left):
            spans = _span(top * tall, tall, self.extent[0]), _span(left * long, long, self.extent[1])
            loaded = self.matrix.load(*spans) if self.along_k else self.matrix.load(*spans[::-1]).T
            self.place, self.held = (top, left), loaded.astype(np.float64)
        return self.held[line : line + len(lines), k : k + len(ks)]


def _span(start: int, length: int, end: int) -> range:
    return range(start, min(start + length, end))


def _blocks(cut: Cut, rows: int, columns: int) -> Iterator[tuple[range, range]]:
    """In the order of `Iterate`: by the steps that L1 holds, and within those by base blocks."""
    down, across = (rows, cut.baseM, cut.stepM), (columns, cut.baseN, cut.stepN)
    (outer, outer_base, outer_step), (inner, inner_base, _) = (
        (down, across) if cut.iterateOrder else (across, down)
    )
    for start in range(0, outer, outer_base * outer_step):
        for i in range(0, inner, inner_base):
            for j in range(start, min(start + outer_base * outer_step, outer), outer_base):
                fast, slow = _span(i, inner_base, inner), _span(j, outer_base, outer)
                yield (slow, fast) if cut.iterateOrder else (fast, slow)


def compile_matmul(
    call: ir.MatMul, tensors: Mapping[ir.Tensor, list[Global]], log: Log, check_time: Callable[[], None]
) -> Callable[[Core], None]:
    """Sums are taken in float64, which is exact for int8. The order of the cube's own is not published."""
    extent_of = compiled_tuple((call.rows, call.columns))
    in_l0c = np.int64 if call.a.dtype.is_int else np.float32

    def run(core: Core) -> None:
        def matrix(ref: ir.Ref, pitch: str) -> _Matrix:
            assert isinstance(ref.base, ir.Tensor)
            return _Matrix(core, log, tensors[ref.base][0], ref, fields[pitch])

        fields, (rows, columns) = core.scope["tiling"], extent_of(core.scope)
        cut, k = Cut.of(fields), fields["singleCoreK"]
        # The launch's findings have said why the object cannot run such a tiling.
        if not is_well_formed(cut) or min(rows, columns, k, *(fields[n] for n in ("M", "N", "Ka", "Kb"))) < 1:
            raise Halt
        a = matrix(call.a, "M" if call.trans_a else "Ka")
        b = matrix(call.b, "Kb" if call.trans_b else "N")
        left = _Operand(a, not call.trans_a, (rows, k), (cut.stepM * cut.baseM, cut.stepKa * cut.baseK))
        right = _Operand(b, call.trans_b, (columns, k), (cut.stepN * cut.baseN, cut.stepKb * cut.baseK))
        if max(rows * k / max(a.elements.size, 1), columns * k / max(b.elements.size, 1)) > 4:
            core.fault("past_end", "Matmul", "piece", "the piece is far larger than its operands")
            raise Halt
        c, bias = matrix(call.c, "N"), matrix(call.bias, "N") if call.bias and fields["isBias"] else None
        for down, across in _blocks(cut, rows, columns):
            check_time()
            added = bias.load(range(1), across).astype(np.float64) if bias else 0
            lefts, rights = [], []
            for ks in (_span(start, cut.baseK, k) for start in range(0, k, cut.baseK)):
                lefts.append(left.block(down, ks))
                rights.append(right.block(across, ks))
                if core.trace is not None:
                    core.trace.append(f"Mmad {len(down)} x {len(across)} x {len(ks)}")
            sums = np.hstack(lefts) @ np.hstack(rights).T + added
            c.store(down, across, sums.astype(in_l0c).astype(c.elements.dtype))

    return run
