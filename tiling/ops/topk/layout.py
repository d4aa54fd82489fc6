"""Chooses the box, the slot width and the chunk of a TopK that fit UB."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from platform_profiles import Platform
from tiling.core.dtypes import INT64, DType
from tiling.core.integers import ceil_div, round_up
from tiling.kernel import hardware
from tiling.kernel.instructions import MAX_REPEATS, MAX_RUN, SORT_RUN
from tiling.kernel.program import Program
from tiling.ops.sizing import CORE_ELEMENTS, SHORT_BURST_BYTES, cores_for, last, most_rows
from tiling.ops.topk.kernel import WIDTHS, Form, Reach, Writer
from tiling.plans import Settings

MAX_LANES = MAX_REPEATS * SORT_RUN


@lru_cache(maxsize=256)
def program(form: Form, platform: Platform, buffering: int) -> Program:
    return Writer(form, platform, buffering).program()


class Task(NamedTuple):
    """The input as outer x length x inner. An empty one is laid out as if those were at least 1."""

    settings: Settings
    dtype: DType
    outer: int
    length: int
    inner: int
    k: int

    @property
    def cores(self) -> int:
        return cores_for(self.settings, self.outer * self.length * self.inner, CORE_ELEMENTS)

    def most_rows(self, itemsize: int) -> int:
        return most_rows(self.settings.platform, self.inner * itemsize)


class Layout(NamedTuple):
    task: Task
    buffering: int
    width: int
    chunk: int
    box_outer: int
    box_inner: int

    @property
    def form(self) -> Form:
        task = self.task
        reach = Reach.WHOLE if self.chunk == task.length else Reach.CHUNKED
        return Form(
            task.dtype, bool(task.settings.attrs["largest"]), reach, self.width, self.box_inner < task.inner
        )

    @property
    def lanes(self) -> int:
        return self.box_outer * self.box_inner * self.width

    def fields(self) -> dict[str, int]:
        task, pitch, ranks = self.task, self.box_inner, self.task.k
        if self.form.strided:
            pitch = round_up(pitch, task.settings.platform.block_bytes // task.dtype.itemsize)
            ranks = min(ranks, task.most_rows(INT64.itemsize))
        return {
            "tileDataNum": task.settings.tile or self.lanes,
            "outerNum": task.outer,
            "axisLength": task.length,
            "innerNum": task.inner,
            "topNum": task.k,
            "boxOuter": self.box_outer,
            "boxInner": self.box_inner,
            "innerBoxNum": ceil_div(task.inner, self.box_inner),
            "chunkLength": self.chunk,
            # The table of output offsets is worked out in the buffers of records.
            "outRanks": min(ranks, self.lanes // (self.box_outer * pitch)),
            "pitch": pitch,
        }

    def fits(self) -> bool:
        platform = self.task.settings.platform
        own = program(self.form, platform, self.buffering)
        sized = hardware.allocations(own, self.fields(), platform.block_bytes)
        return sum(buffer.count * size for buffer, size in sized) <= platform.ub_bytes

    def merit(self) -> tuple[int, ...]:
        """First a chunk that is not tiny beside the k records it is merged with; then bursts; then length."""
        run = self.box_inner if self.form.strided else self.box_outer * self.chunk * self.box_inner
        burst = min(run * self.task.dtype.itemsize, SHORT_BURST_BYTES)
        return min(4 * self.chunk, self.task.k), burst, self.chunk


def _roomiest(task: Task, buffering: int, width: int) -> Layout | None:
    """The box with the most slots of this width that fits, and leaves every core something to do."""
    slots, chunk = min(task.settings.tile or MAX_LANES, MAX_LANES) // width, min(width, task.length)
    itemsize = task.dtype.itemsize

    whole = Layout(task, buffering, width, chunk, 1, task.inner)
    most = min(slots // task.inner, max(task.outer // task.cores, 1) if chunk == task.length else 1)
    if outers := last(range(1, most + 1), lambda size: whole._replace(box_outer=size).fits()):
        return whole._replace(box_outer=outers)

    strided, block = whole._replace(chunk=min(chunk, task.most_rows(itemsize))), 32 // itemsize
    most = min(
        slots, task.inner - 1, max(task.outer * task.inner // task.cores, SHORT_BURST_BYTES // itemsize)
    )
    sizes = [size for size in range(1, most + 1) if size < block or size % block == 0]
    inners = last(sizes, lambda size: strided._replace(box_inner=size).fits())
    return strided._replace(box_inner=inners) if inners else None


def _candidates(task: Task, buffering: int) -> Iterator[Layout]:
    for width in WIDTHS:
        if layout := _roomiest(task, buffering, width):
            yield layout
        if width >= task.length:
            return


def _cramped(task: Task, buffering: int) -> Layout | None:
    """One line at a time, in chunks that do not fill the narrowest slot."""
    line = Layout(task, buffering, SORT_RUN, 1, 1, 1)
    most = min(SORT_RUN, task.length, task.most_rows(task.dtype.itemsize))
    chunk = last(range(1, most + 1), lambda size: line._replace(chunk=size).fits())
    return line._replace(chunk=chunk) if chunk else None


@lru_cache(maxsize=256)
def choose(task: Task) -> Layout | None:
    """Two buffers to a queue and full chunks where there is room for both; the second buffer goes first."""
    pinned = task.settings.buffering
    counts = () if task.k > MAX_RUN else (pinned,) if pinned else (2, 1)
    for buffering in counts:
        if layout := max(_candidates(task, buffering), key=Layout.merit, default=None):
            return layout
    return _cramped(task, counts[-1]) if counts else None
