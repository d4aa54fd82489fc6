"""What a run's GM accesses add up to: gaps, overlaps, overruns, races between cores, and the statistics."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from platform_profiles import Platform
from tiling.core.findings import Finding, plural
from tiling.flat.extent import PADDING_NOTE
from tiling.simulator.faults import place

INSTRUCTIONS = ("DataCopy", "DataCopyPad", "GetValue", "SetValue")
# One row of the log. Lengths are bytes, `pitch` runs from start to start, and `loop` is -1 outside any.
ACCESS = np.dtype(
    [
        (name, np.int64)
        for name in (
            "tensor",
            "writes",
            "start",
            "length",
            "rows",
            "pitch",
            "core",
            "loop",
            "phase",
            "instruction",
        )
    ]
)


class Region(NamedTuple):
    """A kernel argument in GM."""

    name: str
    role: str  # input, output or workspace
    nbytes: int
    itemsize: int


def as_log(rows: Any) -> Any:
    """An array of ACCESS from rows of its ten numbers, without those that move nothing."""
    log = np.array(rows, np.int64).reshape(-1, len(ACCESS.names or ())).view(ACCESS).reshape(-1)
    return log[(log["length"] > 0) & (log["rows"] > 0)]


def statistics(log: Any) -> dict[str, int]:
    copies = log[log["instruction"] < 2]
    moved, writes = copies["length"] * copies["rows"], copies["writes"] > 0
    return {
        "cores": len(np.unique(log["core"])),
        "copies": len(copies),
        "bursts": int(np.where(copies["pitch"] == copies["length"], 1, copies["rows"]).sum()),
        "bytes_in": int(moved[~writes].sum()),
        "bytes_out": int(moved[writes].sum()),
    }


def findings(log: Any, regions: Sequence[Region], platform: Platform) -> list[Finding]:
    found: list[Finding] = []
    order = np.argsort(log["tensor"], kind="stable")
    bounds = np.searchsorted(log["tensor"][order], np.arange(len(regions) + 1))
    for region, low, high in zip(regions, bounds, bounds[1:], strict=False):
        own = log[order[low:high]]
        if region.role == "output":
            found += _coverage(own[own["writes"] > 0], region)
        if region.role != "input":
            found += _races(own, region)
    for writes in (1, 0):
        found += _overruns(log[log["writes"] == writes], regions, platform)
    return found


def _where(access: Any) -> dict[str, Any]:
    loop = int(access["loop"])
    instruction = INSTRUCTIONS[access["instruction"]]
    return {"instruction": instruction, "core": int(access["core"]), "loop": loop if loop >= 0 else None}


def _pieces(log: Any) -> tuple[Any, Any, Any]:
    """The start and end of every contiguous piece, and the row of the log that it came from."""
    source = np.repeat(np.arange(len(log)), log["rows"])
    row = np.arange(len(source)) - (np.cumsum(log["rows"]) - log["rows"])[source]
    starts = log["start"][source] + row * log["pitch"][source]
    return starts, starts + log["length"][source], source


def _coverage(writes: Any, region: Region) -> Iterator[Finding]:
    starts, ends, source = _pieces(writes)
    size, itemsize = region.nbytes, region.itemsize
    # Sorted apart, the n-th end says where fewer than two (or no) pieces remain open before the next start.
    opens = np.append(np.sort(starts).clip(0, size), size)
    closes = np.append(0, np.sort(ends).clip(0, size))
    total = f"of {plural(size // itemsize, 'element')} of {region.name}"

    holes = (opens - closes).clip(0)
    if missing := int(holes.sum()):
        at, count = int(closes[np.flatnonzero(holes)[0]]), -(-missing // itemsize)
        text = f"{count:,} {total} are never written, first at index {at // itemsize:,}"
        before = np.flatnonzero(ends == at)
        where = _where(writes[source[before[0]]]) if len(before) else {}
        text += f"\nthe last write before that is {place(**where)}" if where else ""
        yield Finding("gap", "error", text, bytes=missing, elements=count, index=at // itemsize, **where)

    low, high = opens[1:-1], closes[1:-1]
    doubled = (high - np.maximum(low, np.append(0, high[:-1])[: len(low)])).clip(0)
    if twice := int(doubled.sum()):
        at, count = int(low[np.flatnonzero(doubled)[0]]), -(-twice // itemsize)
        first, second = (_where(writes[row]) for row in source[(starts <= at) & (at < ends)][:2])
        text = f"{count:,} {total} are written more than once, first at index {at // itemsize:,}"
        text += f"\n{place(**first)}, and again {place(**second)}"
        yield Finding("overlap", "error", text, bytes=twice, elements=count, index=at // itemsize, **second)


def _overruns(log: Any, regions: Sequence[Region], platform: Platform) -> Iterator[Finding]:
    """One finding for all the reads, or all the writes: the worst tensor's."""
    sizes = np.array([region.nbytes for region in regions], np.int64)[log["tensor"]]
    allowed = np.array([platform.allocated_bytes(region.nbytes) for region in regions], np.int64)[
        log["tensor"]
    ]
    ends = log["start"] + (log["rows"] - 1) * log["pitch"] + log["length"]
    beyond = (ends > sizes) | (log["start"] < 0)
    if not beyond.any():
        return
    fatal = (ends > allowed) | (log["start"] < 0)
    tensor = log["tensor"][(fatal if fatal.any() else beyond).argmax()]
    own, region = beyond & (log["tensor"] == tensor), regions[tensor]
    first = log[own.argmax()]
    excess, side = int(ends[own].max()) - region.nbytes, "past the end"
    if first["start"] < 0:
        excess, side = -int(first["start"]), "before the start"
    where, elements = _where(first), -(-excess // region.itemsize)
    verb = "written" if first["writes"] else "read"
    lines = [
        f"{plural(elements, 'element')} ({excess:,} B) are {verb} {side} of {region.name}",
        place(**where),
    ]
    severity: Any = "error" if fatal.any() else "warning"
    lines += [PADDING_NOTE] * (severity == "warning" and verb == "written")
    count = int(beyond.sum())
    yield Finding(
        "past_end", severity, "\n".join(lines), bytes=excess, elements=elements, count=count, **where
    )


def _races(log: Any, region: Region) -> Iterator[Finding]:
    """Within a phase nothing orders two cores. Two writes to an output are an `overlap` already."""
    for phase in np.unique(log["phase"]):
        own = log[log["phase"] == phase]
        writes = own[own["writes"] > 0]
        exposed = own if region.role == "workspace" else own[own["writes"] == 0]
        for core in np.unique(exposed["core"]) if len(writes) else ():
            starts, ends, _ = _pieces(writes[writes["core"] != core])
            order = np.argsort(starts)
            reach = np.append(0, np.maximum.accumulate(ends[order]))
            mine = exposed[exposed["core"] == core]
            low, high, source = _pieces(mine)
            clash = reach[np.searchsorted(starts[order], high)] > low.clip(0)
            if clash.any():
                where = _where(mine[source[clash.argmax()]])
                text = f"another core writes this part of {region.name}, with no SyncAll between the two"
                yield Finding("race", "error", f"{text}\n{place(**where)}", count=int(clash.sum()), **where)
                return
