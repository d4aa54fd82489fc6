"""A tensor cut into boxes along a few named axes: the cut, its fields, and the kernel's loop over it."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from tiling.core.dtypes import ALL, DType
from tiling.core.errors import TilingError
from tiling.core.integers import ceil_div, round_up
from tiling.flat.partition import owner
from tiling.kernel.builder import Builder
from tiling.kernel.expr import Expr, Scalar, field, minimum, select
from tiling.kernel.program import Program
from tiling.ops.flat import choose_tile, largest_tile
from tiling.ops.operator import Tensors
from tiling.ops.refusals import check_chip
from tiling.ops.shares import Shares, deal, fields_of
from tiling.plans import Plan, Settings, Variant

MOVABLE = tuple(dtype for dtype in ALL if dtype.itemsize <= 8)
BOXES = Shares("box")
TILE = field("tileDataNum")


def check_movable(op: str, dtype: DType, argument: str) -> None:
    if dtype not in MOVABLE:
        raise TilingError(argument, f"{op} takes dtypes of 1, 2, 4 or 8 bytes; {dtype} has {dtype.itemsize}")


def pitch_of(rows: Scalar, pitch: Scalar, count: Scalar) -> Any:
    """Rows too far apart for the gap field are copied singly, and then with no gap."""
    return select(rows > 1, pitch, count)


class Axis(NamedTuple):
    """`size` places, `extent` of them to a box. A balanced extent is a multiple of `unit`."""

    size: int
    extent: int
    unit: int = 1

    @property
    def boxes(self) -> int:
        return -(-self.size // self.extent)

    def cut_in(self, boxes: int) -> "Axis":
        return self._replace(extent=min(round_up(ceil_div(self.size, boxes), self.unit), self.extent))


def balanced(axes: Sequence[Axis], cores: int) -> list[Axis]:
    """Boxes no larger than these, about equal, and about as many for each core."""
    total = math.prod(axis.boxes for axis in axes)
    if not total:
        return list(axes)
    finest = max(range(len(axes)), key=lambda i: axes[i].boxes)
    wanted = round_up(total, cores) // (total // axes[finest].boxes)
    return [axis.cut_in(wanted if i == finest else axis.boxes) for i, axis in enumerate(axes)]


def _names(axis: str) -> tuple[str, str, str]:
    """The fields of an axis: its size, a box's extent, and the number of boxes."""
    return f"{axis}Num", f"box{axis.title()}Num", f"{axis}BoxNum"


def grid_fields(axes: Sequence[str]) -> dict[str, int]:
    """The start of a struct, for `struct_of`."""
    return dict.fromkeys((*BOXES.names, "tileDataNum", *(name for axis in axes for name in _names(axis))), 0)


@contextmanager
def boxes(k: Builder, axes: Sequence[str]) -> Iterator[list[tuple[Expr, Expr]]]:
    """The loop over a core's boxes, first axis fastest. Yields a box's start and length along each axis."""
    with BOXES.loop(k) as rest:
        spans = []
        for axis in axes:
            size, extent, count = map(field, _names(axis))
            start = k.let(f"{axis}Start", (rest if axis == axes[-1] else rest % count) * extent)
            spans.append((start, k.let(f"{axis}Count", minimum(extent, size - start))))
            rest //= count
        yield spans


class GridVariant(Variant):
    """The key is `100 * number + the dtype's place in MOVABLE, from 1`."""

    unit = "box"
    axes: tuple[str, ...]

    def __init__(self, settings: Settings, dtype: DType, number: int, program: Program) -> None:
        self.settings, self.dtype, self._program = settings, dtype, program
        self.key, self.buffering = 100 * number + MOVABLE.index(dtype) + 1, settings.buffering or 2
        check_chip(program, settings.platform, settings.op)

    @property
    def program(self) -> Program:
        return self._program

    def tile_within(self, unit: int, most: int) -> int:
        """The pinned tile, or the largest that the program's buffers allow."""
        largest, least_bytes = largest_tile(self.program, self.settings.platform, unit, most)
        return choose_tile(self.settings, largest, largest, unit, least_bytes)

    def plan(
        self,
        settings: Settings,
        inputs: Tensors,
        outputs: Tensors,
        axes: Sequence[Axis],
        cores: int,
        **rest: Any,
    ) -> Plan:
        dealt = deal(math.prod(axis.boxes for axis in axes), cores)
        values = BOXES.fields(dealt) | rest
        for name, axis in zip(self.axes, axes, strict=True):
            values |= zip(_names(name), (axis.size, axis.extent, axis.boxes), strict=True)
        return Plan(settings, inputs, outputs, self, dealt, fields_of(self.program.struct, values))

    def locate(self, plan: Plan, index: int) -> tuple[int, int, int] | None:
        values: Mapping[str, int] = plan.values
        box, offset, period = 0, 0, 1
        for axis in reversed(self.axes):
            size, extent, count = (values[name] for name in _names(axis))
            index, place = divmod(index, size)
            box = box * count + place // extent
            offset += place % extent * period
            period *= min(extent, size - place // extent * extent)
        return *owner(plan.split, box), offset
