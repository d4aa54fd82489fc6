"""A coverage as data to draw: where each kind of core runs, and where the faults lie along the tensor."""

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

from tiling.core.integers import ceil_div
from tiling.flat.coverage import Coverage, Run
from tiling.flat.partition import Partition
from tiling.structs.user_fields import KINDS

MOST_MARKS = 128  # of one code; beyond that, neighbours are joined


class Mark(NamedTuple):
    """`elements` of the indices in [start, end) have this fault: all of them, unless they are scattered."""

    code: str
    start: int
    end: int
    elements: int


def end_to_end(split: Partition) -> Coverage:
    """The coverage of a kernel that moves just what its partition assigns."""
    runs = []
    first_core = start = 0
    counts = split.big_cores, split.block_dim - split.big_cores
    for kind, cores, (elements, loops, tail) in zip(KINDS, counts, (split.big, split.small), strict=True):
        runs.append(Run(kind, first_core, cores, start, elements, max(loops - 1, 0), split.tile, tail, 0))
        first_core, start = cores, start + cores * elements
    return Coverage(runs[0], runs[1], start)


def chart(coverage: Coverage) -> dict[str, Any]:
    """The `coverage` key of a plan and of a report."""
    runs = [run for run in (coverage.big, coverage.small) if run.cores]
    marks: list[Mark] = []
    if coverage.gap or coverage.overlap:
        cores = [run._replace(start=run.start + nth * run.stride) for run in runs for nth in range(run.cores)]
        found = list(_miscovered(cores, coverage.elements))
        if not coverage.overlap:  # as in `Coverage`: where cores overlap, one may fill another's holes
            found += _holes(cores, coverage.elements)
        for code in ("gap", "overlap"):
            marks += _joined(sorted(mark for mark in found if mark.code == code))
    if coverage.past_end:
        marks.append(Mark("past_end", coverage.elements, coverage.end, coverage.past_end))
    return {
        "elements": coverage.elements,
        "end": coverage.end,
        "runs": [run._asdict() | {"span": run.span} for run in runs],
        "marks": [mark._asdict() for mark in marks],
    }


def plain_chart(split: Partition) -> dict[str, Any]:
    """The chart of a split that is `plainly_sound`, with no search for faults."""
    block_dim, big_cores, tile, big, small = split
    runs = []
    first_core = start = 0
    for kind, cores, (elements, loops, tail) in (
        ("big", big_cores, big),
        ("small", block_dim - big_cores, small),
    ):
        if cores:
            runs.append(
                {
                    "kind": kind,
                    "first_core": first_core,
                    "cores": cores,
                    "start": start,
                    "stride": elements,
                    "tiles": loops - 1,
                    "tile": tile,
                    "tail": tail,
                    "dropped": 0,
                    "span": elements,
                }
            )
        first_core, start = cores, start + cores * elements
    return {"elements": start, "end": start, "runs": runs, "marks": []}


def _miscovered(cores: list[Run], elements: int) -> Iterator[Mark]:
    """The stretches of the tensor that lie in no core's span, or in several."""
    steps = Counter({0: 0, elements: 0})
    for core in cores:
        steps[min(core.start, elements)] += 1
        steps[min(core.start + core.span, elements)] -= 1
    depth = 0
    for start, end in pairwise(sorted(steps)):
        depth += steps[start]
        if depth != 1:
            yield Mark("overlap" if depth else "gap", start, end, end - start)


def _holes(cores: list[Run], elements: int) -> Iterator[Mark]:
    """What DataCopy drops from the end of each tile, as one mark for a core."""
    for core in cores:
        if count := core._replace(cores=1, stride=0).holes_below(elements):
            end = min(core.start + min(core.tiles * core.tile, core.span), elements)
            yield Mark("gap", core.start + core.tile - core.dropped, end, count)


def _joined(marks: list[Mark]) -> Iterator[Mark]:
    groups: list[list[Mark]] = []
    for mark in marks:
        if groups and groups[-1][-1].end == mark.start:
            groups[-1].append(mark)
        else:
            groups.append([mark])
    step = max(ceil_div(len(groups), MOST_MARKS), 1)
    for at in range(0, len(groups), step):
        parts = [mark for group in groups[at : at + step] for mark in group]
        yield parts[0]._replace(end=parts[-1].end, elements=sum(mark.elements for mark in parts))
