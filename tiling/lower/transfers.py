"""The copies that move a tile's part of a tensor between GM and UB."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from operator import mul
from typing import NamedTuple

from tiling.graph.sizes import Dims, product
from tiling.kernel.builder import Builder
from tiling.kernel.expr import Expr, Scalar, select, var
from tiling.kernel.instructions import BLOCK_BYTES
from tiling.kernel.lanes import Layout
from tiling.kernel.program import Ref
from tiling.lower.tile import TileShape
from tiling.schedule.fields import Fields
from tiling.schedule.loops import COLUMN, PLANE, ROLES, ROW, Loops
from tiling.schedule.pieces import Stride, View


class Digit(NamedTuple):
    """One of the axes that planes, or layers, are numbered over. The outermost needs no `size`."""

    period: Scalar
    size: Scalar | None
    stride: Scalar


@dataclass(frozen=True)
class Access:
    """A view in the kernel's own terms. It has a stride for each role along which it moves evenly."""

    base: Ref
    strides: Mapping[str, Stride]
    digits: Mapping[str, Sequence[Digit]]  # for planes and layers along which it moves unevenly
    rows_go_on: bool = False  # whether a plane's first row follows the last one of the plane before

    @property
    def roles(self) -> frozenset[str]:
        return frozenset(self.strides) | frozenset(self.digits)

    def offset(self, role: str, index: Scalar) -> Scalar:
        if role in self.strides:
            return index * self.strides[role].elements
        places = ((index // period, size, stride) for period, size, stride in self.digits.get(role, ()))
        return sum((place if size is None else place % size) * stride for place, size, stride in places)


def access_of(base: Ref, view: View, sizes: Dims, loops: Loops, fields: Fields, tile: TileShape) -> Access:
    """Asks for the fields that it needs, and notes how far apart the pieces of its copies may lie."""
    name, strides, digits = base.base.name, {}, {}
    for role in ROLES:
        axes = [axis for axis in loops.axes(role) if sizes[axis] != 1 or view.strides[axis].step]
        own = [view.strides[axis] for axis in axes]
        if not any(stride.step for stride in own):
            continue
        pairs = zip(own, own[1:], axes[1:], strict=False)
        if all(outer == (inner.step, inner.unit * sizes[axis]) for outer, inner, axis in pairs):
            strides[role] = Stride(own[-1].step, fields.holding(f"{name}{role.title()}Stride", own[-1].unit))  # type: ignore[arg-type]
            if role in tile.axes and own[-1].distance != 1:
                tile.limits.pitches[role].add(own[-1].distance * base.dtype.itemsize)
            continue
        digits[role] = [
            Digit(
                fields.holding(f"{role}Period", product([sizes[inner] for inner in axes[place + 1 :]])),
                fields.holding(f"{role}Size", sizes[axis]) if place else None,
                fields.holding(f"{name}{role.title()}Stride", own[place].unit) * own[place].step,
            )
            for place, axis in enumerate(axes)
            if own[place].step
        ]
    rows_go_on = False
    if PLANE in strides and ROW in strides:
        plane = view.strides[[axis for axis in loops.axes(PLANE) if sizes[axis] != 1][-1]]
        (row,) = loops.axes(ROW)
        rows_go_on = plane == (view.strides[row].step, view.strides[row].unit * sizes[row])
    return Access(base[fields.holding(f"{name}Start", view.start)], strides, digits, rows_go_on)


def inner_axis(axes: frozenset[str]) -> str | None:
    """The axis along which a value's lanes run."""
    return next((role for role in (COLUMN, ROW, PLANE) if role in axes), None)


def layout_for(access: Access, tile: TileShape, loads: bool, transposes: bool = False) -> Layout:
    """How a tensor's part lies in UB when copies alone move it."""
    axes, itemsize = access.roles & tile.axes, access.base.dtype.itemsize
    inner = inner_axis(axes)
    if inner is None:
        return Layout()
    stride = access.strides.get(inner)
    if stride and stride.elements == 1 and (inner == COLUMN or PLANE not in axes or access.rows_go_on):
        return Layout(axes)
    if not loads:
        return Layout(axes, "blocks")
    if transposes and inner == COLUMN and ROW in axes and access.strides[ROW].elements == 1:
        return Layout(axes, "transposed")
    # A short step is read with the elements in between; after a long one, each element takes a block.
    in_block = max(BLOCK_BYTES // itemsize, 1)
    near = stride and isinstance(stride.distance, int) and stride.distance < in_block
    return Layout(axes, step=stride.distance if stride and near else in_block)  # type: ignore[arg-type]


class _Level(NamedTuple):
    """One axis of a copy. With a `pitch` in GM, one instruction can take all its pieces."""

    name: str
    length: Scalar
    offset: Callable[[Scalar], Scalar]
    ub_pitch: Scalar
    pitch: Scalar | None


# From the places in the tile that one copy starts at, by role, to a further offset in GM.
Shift = Callable[[Mapping[str, Scalar]], Scalar]


def transfer(
    k: Builder,
    access: Access,
    layout: Layout,
    tile: TileShape,
    local: Ref,
    loads: bool,
    shift: Shift = lambda places: 0,
) -> None:
    """Loads the tile's part of a tensor into `local`, or stores it from there."""
    gm, itemsize = access.base, access.base.dtype.itemsize
    pitches, inner = tile.pitches(layout, itemsize), inner_axis(layout.axes)
    singly = layout.form == "blocks" or (layout.step > 1 and layout.step * itemsize >= BLOCK_BYTES)
    along = None if singly else ROW if layout.form == "transposed" else inner

    levels: list[_Level] = []
    run: Scalar = 1
    for role in ROLES:
        if role in access.roles and role not in layout.axes:
            gm = gm[access.offset(role, var(f"{role}Start"))]
    for role, ub_pitch in pitches.items():
        stride, count = access.strides.get(role), tile.count(role)
        start = var("offset" if tile.flat else f"{role}Start")
        if stride is None:
            levels.append(_Level(role, count, _from(access, role, start), ub_pitch, None))
            continue
        # The lanes of a row keep their order in GM, and are reversed afterwards.
        backwards = stride.step < 0 and role == inner and layout.form != "transposed"
        gm = gm[(start + (count - 1 if backwards else 0)) * stride.elements]
        if role == ROW and access.rows_go_on and PLANE in pitches and layout.form != "transposed":
            count = levels.pop().length * count
        if role == along:
            run = count if layout.step == 1 else (count - 1) * layout.step + 1
        else:
            step = stride.distance if backwards else stride.elements
            even = backwards or stride.step > 0
            levels.append(_Level(role, count, partial(mul, step), ub_pitch, step if even else None))
    _copy(k, gm, local, run, levels, loads, tile.limits.in_order, shift)


def _from(access: Access, role: str, start: Expr) -> Callable[[Scalar], Scalar]:
    return lambda index: access.offset(role, start + index)


def _copy(
    k: Builder,
    gm: Ref,
    local: Ref,
    run: Scalar,
    levels: list[_Level],
    loads: bool,
    in_order: bool,
    shift: Shift,
) -> None:
    """Without DataCopyPad each row is a copy of whole blocks, and the next store overwrites the excess."""
    padded = k.platform.has_datacopypad
    pieces = levels.pop() if levels and levels[-1].pitch is not None and padded else None
    with ExitStack() as loops:
        places = {}
        for level in levels:
            places[level.name] = index = loops.enter_context(k.loop(level.name, level.length))
            gm, local = gm[level.offset(index)], local[index * level.ub_pitch]
        gm = gm[shift(places)]
        sides = (local, gm) if loads else (gm, local)
        if pieces:
            # Pieces too far apart for the gap's field are copied singly, and then with no gap.
            gm_pitch = select(pieces.length > 1, pieces.pitch, run)  # type: ignore[arg-type]
            k.copy(*sides, run, pieces.length, gm_pitch, pieces.ub_pitch)
        else:
            k.copy(*sides, run, whole_blocks=True)
        if in_order and not loads:
            k.sync("MTE3", "MTE3")
