"""What a run's GM accesses add up to: gaps, overlaps, overruns, races between cores, and the statistics."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from platform_profiles import Platform
from tiling.core.findings import Finding, Severity, plural
from tiling.flat.extent import PADDING_NOTE
from tiling.kernel.instructions import BLOCK_BYTES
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


# The C++ engine adds the line that makes the access, as an index into its list of sites.
PLACED_ACCESS = np.dtype([*ACCESS.descr, ("site", np.int64)])
ACCUMULATES = 2  # in the `writes` column: a store under SetAtomicAdd and its like
CACHE_LINE = 64  # bytes, of the scalar unit's data cache

Sites = Sequence[tuple[str, int]]


class Region(NamedTuple):
    """A kernel argument in GM."""

    name: str
    role: str  # one of tiling.simulator.arguments.Role
    nbytes: int
    itemsize: int
    is_rewritten: bool = True  # false if no store has changed what an earlier one wrote
    was_spoiled: bool = True  # false if no store has brought unwritten bytes, even ones that were replaced


def as_log(rows: Any, kind: Any = ACCESS) -> Any:
    """An array of accesses from rows of their numbers, without those that move nothing."""
    log = np.asarray(rows, np.int64).reshape(-1, len(kind.names)).view(kind).reshape(-1)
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


def findings(log: Any, regions: Sequence[Region], platform: Platform, sites: Sites = ()) -> list[Finding]:
    """A log with `sites` comes from the C++ engine, which has checked the order of each core's own stores."""
    found: list[Finding] = []
    input_itemsizes = {region.itemsize for region in regions if region.role == "input"}
    order = np.argsort(log["tensor"], kind="stable")
    bounds = np.searchsorted(log["tensor"][order], np.arange(len(regions) + 1))
    for region, low, high in zip(regions, bounds, bounds[1:], strict=False):
        own = log[order[low:high]]
        if region.role == "output":
            found += _gaps(own[own["writes"] > 0], region, sites)
        if region.role in ("output", "partial", "inout"):
            found += _overlaps(own, region, sites, BLOCK_BYTES // min([region.itemsize, *input_itemsizes]))
        if region.role not in ("input", "tiling"):
            found += _races(own, region, sites) or _shared_lines(own, region, sites)
    for writes in (True, False):
        found += _overruns(log[(log["writes"] > 0) == writes], regions, platform, sites)
    return found


def last_store(log: Any, tensor: int, at: int, sites: Sites) -> dict[str, Any] | None:
    """Where the byte `at` of a tensor was last written."""
    stores = log[(log["tensor"] == tensor) & (log["writes"] > 0)]
    offsets = at - stores["start"]
    rows = np.minimum(offsets // np.maximum(stores["pitch"], 1), stores["rows"] - 1)
    covering = stores[(offsets >= 0) & (offsets - rows * stores["pitch"] < stores["length"])]
    return _where(covering[-1], sites) if len(covering) else None


def _where(access: Any, sites: Sites) -> dict[str, Any]:
    loop = int(access["loop"])
    instruction = INSTRUCTIONS[access["instruction"]]
    site = dict(zip(("file", "line"), sites[access["site"]], strict=True)) if sites else {}
    return {
        "instruction": instruction,
        "core": int(access["core"]),
        "loop": loop if loop >= 0 else None,
        **site,
    }


def _pieces(log: Any) -> tuple[Any, Any, Any]:
    """The start and end of every contiguous piece, and the row of the log that it came from."""
    joined = log["pitch"] == log["length"]
    rows, lengths = np.where(joined, 1, log["rows"]), np.where(joined, log["rows"], 1) * log["length"]
    source = np.repeat(np.arange(len(log)), rows)
    row = np.arange(len(source)) - (np.cumsum(rows) - rows)[source]
    starts = log["start"][source] + row * log["pitch"][source]
    return starts, starts + lengths[source], source


def _edges(starts: Any, ends: Any, size: int) -> tuple[Any, Any]:
    """Sorted apart, the n-th end says where fewer than two (or no) pieces are open at the next start."""
    return np.append(np.sort(starts).clip(0, size), size), np.append(0, np.sort(ends).clip(0, size))


def _total(region: Region) -> str:
    return f"of {plural(region.nbytes // region.itemsize, 'element')} of {region.name}"


def _gaps(writes: Any, region: Region, sites: Sites) -> Iterator[Finding]:
    starts, ends, source = _pieces(writes)
    opens, closes = _edges(starts, ends, region.nbytes)
    holes, itemsize = (opens - closes).clip(0), region.itemsize
    if missing := int(holes.sum()):
        at, count = int(closes[np.flatnonzero(holes)[0]]), -(-missing // itemsize)
        text = f"{count:,} {_total(region)} are never written, first at index {at // itemsize:,}"
        before = np.flatnonzero(ends == at)
        where = _where(writes[source[before[0]]], sites) if len(before) else {}
        text += f"\nthe last write before that is {place(**where)}" if where else ""
        yield Finding("gap", "error", text, bytes=missing, elements=count, index=at // itemsize, **where)


def _by_phase(log: Any) -> list[Any]:
    log = log[np.argsort(log["phase"], kind="stable")]
    return np.split(log, np.flatnonzero(np.diff(log["phase"])) + 1) if len(log) else []


def _overlaps(log: Any, region: Region, sites: Sites, block_elements: int) -> Iterator[Finding]:
    """With `sites`, only two cores in one phase overlap. A plan's program writes each element once."""
    writes, accumulates = log[log["writes"] == 1], (log["writes"] == ACCUMULATES).any()
    for own in _by_phase(writes) if sites else [writes]:
        starts, ends, source = _pieces(own)
        cores = own["core"][source]
        if sites:  # each core's pieces are cut down to the bytes that its earlier ones leave
            order = np.lexsort((starts, cores))
            starts, ends, source, cores = (
                starts[order],
                ends[order].clip(0, region.nbytes),
                source[order],
                cores[order],
            )
            shift = cores * (region.nbytes + 1)
            starts = np.maximum(starts, np.append(0, np.maximum.accumulate(ends + shift)[:-1]) - shift)
            starts, ends, source = starts[starts < ends], ends[starts < ends], source[starts < ends]
        opens, closes = _edges(starts, ends, region.nbytes)
        low, high, itemsize = opens[1:-1], closes[1:-1], region.itemsize
        doubled = (high - np.maximum(low, np.append(0, high[:-1])[: len(low)])).clip(0)
        if twice := int(doubled.sum()):
            at, count = int(low[np.flatnonzero(doubled)[0]]), -(-twice // itemsize)
            first, second = (_where(own[row], sites) for row in source[(starts <= at) & (at < ends)][:2])
            text = f"{count:,} {_total(region)} are written more than once, first at index {at // itemsize:,}"
            text += f"\n{place(**first)}, and again {place(**second)}"
            # Kernels that clear an output for atomic adds round each core's part up to whole blocks.
            is_harmless = not region.is_rewritten and (
                accumulates
                or _all_store_alike(own)
                or _is_moved_back(own, region, at, doubled, block_elements)
            )
            severity: Severity = "warning" if is_harmless else "error"
            yield Finding(
                "overlap", severity, text, bytes=twice, elements=count, index=at // itemsize, **second
            )
            return


def _all_store_alike(writes: Any) -> bool:
    """Kernels that ignore their block index have every core store the whole result."""
    by_core = (writes[writes["core"] == core] for core in np.unique(writes["core"]))
    return len({tuple(each[["start", "length", "rows"]].tolist()) for each in by_core}) == 1


def _is_moved_back(writes: Any, region: Region, at: int, doubled: Any, block_elements: int) -> bool:
    """DataCopy moves whole blocks, so the last share of a ragged tensor may start less than a block early.

    `doubled` has the length of each piece that is written twice, and the first of them starts at `at`.
    A block has `block_elements` in the narrowest dtype among this tensor and the inputs.
    """
    block = block_elements * region.itemsize
    is_one_short_piece = np.count_nonzero(doubled) == 1 and doubled.max() < block
    if not is_one_short_piece or region.nbytes % block == 0 or region.was_spoiled:
        return False
    starts, ends, source = _pieces(writes)
    share = writes["core"][source] == writes["core"][source[ends.argmax()]]
    in_blocks = writes["instruction"][source[share]] == INSTRUCTIONS.index("DataCopy")
    return bool(starts[share].min() == at and in_blocks.all())


def _overruns(log: Any, regions: Sequence[Region], platform: Platform, sites: Sites) -> Iterator[Finding]:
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
    where, elements = _where(first, sites), -(-excess // region.itemsize)
    verb = "written" if first["writes"] else "read"
    lines = [
        f"{plural(elements, 'element')} ({excess:,} B) are {verb} {side} of {region.name}",
        place(**where),
    ]
    severity: Severity = "error" if fatal.any() else "warning"
    lines += [PADDING_NOTE] * (severity == "warning" and verb == "written")
    count = int(beyond.sum())
    yield Finding(
        "past_end", severity, "\n".join(lines), bytes=excess, elements=elements, count=count, **where
    )


def _clash(exposed: Any, writes: Any, region: Region, sites: Sites) -> dict[str, Any] | None:
    """Where an exposed access first meets a write of another core in its phase, and how often."""
    if not len(exposed) or not len(writes):
        return None
    low, high, source = _apart_by_phase(exposed, region)
    starts, ends, writer = _apart_by_phase(writes, region)
    order = np.argsort(starts)
    starts, ends = starts[order], ends[order]
    cores, writers = exposed["core"][source], writes["core"][writer[order]]
    bits = int(max(exposed["core"].max(), writes["core"].max())).bit_length()
    before, meets = np.searchsorted(starts, high), np.zeros(len(low), bool)
    # Two cores differ in some bit of their numbers, so a pass for each bit and value covers every pair.
    for bit, value in itertools.product(range(bits), (0, 1)):
        reach = np.append(0, np.maximum.accumulate(np.where(writers >> bit & 1 == value, ends, 0)))
        meets |= (cores >> bit & 1 != value) & (reach[before] > low)
    if not len(met := exposed[source[meets]]):
        return None
    first = met[np.lexsort((met["core"], met["phase"]))[0]]
    count = (met["phase"] == first["phase"]) & (met["core"] == first["core"])
    return _where(first, sites) | {"count": int(count.sum())}


def _apart_by_phase(log: Any, region: Region) -> tuple[Any, Any, Any]:
    """The pieces that lie inside the tensor, as if each phase had a copy of it after the last one's."""
    starts, ends, source = _pieces(log)
    starts, ends = (
        each.clip(0, region.nbytes) + log["phase"][source] * region.nbytes for each in (starts, ends)
    )
    return starts[starts < ends], ends[starts < ends], source[starts < ends]


def _race(severity: Severity, text: str, count: int, **where: Any) -> list[Finding]:
    return [Finding("race", severity, f"{text}\n{place(**where)}", count=count, **where)]


def _races(log: Any, region: Region, sites: Sites) -> list[Finding]:
    """Within a phase nothing orders two cores. Atomic stores are meant to meet, and two plain stores to an
    output are an `overlap` already."""
    pairs = [(0, (1, ACCUMULATES)), (ACCUMULATES, (1,))] + [(1, (1,))] * (region.role == "workspace")
    for kind, others in pairs:
        if found := _clash(log[log["writes"] == kind], log[np.isin(log["writes"], others)], region, sites):
            text = f"another core writes this part of {region.name}, with no SyncAll between the two"
            return _race("error", text, **found)
    return []


def _shared_lines(log: Any, region: Region, sites: Sites) -> list[Finding]:
    """A scalar store is written back with its whole cache line, which may undo another core's copy."""
    is_scalar = log["instruction"] == INSTRUCTIONS.index("SetValue")
    lines = log[is_scalar & (log["writes"] == 1)]
    ends = -(-(lines["start"] + lines["length"]) // CACHE_LINE) * CACHE_LINE
    lines["start"] -= lines["start"] % CACHE_LINE
    lines["pitch"] = lines["length"] = ends - lines["start"]
    found = _clash(lines, log[~is_scalar & (log["writes"] > 0)], region, sites) if sites else None
    text = f"this store writes back a whole cache line of {region.name}, into which another core copies"
    return _race("warning", text, **found) if found else []


def written_inputs(log: Any, regions: Sequence[Region], sites: Sites) -> Iterator[Finding]:
    """Such a tensor is not returned and its stores are not checked, so the arguments are probably wrong."""
    stores = log[log["writes"] > 0]
    for tensor, first in zip(*np.unique(stores["tensor"], return_index=True), strict=True):
        if regions[tensor].role == "input":
            where = _where(stores[first], sites)
            text = f"the kernel writes {regions[tensor].name}, which is given as an input"
            yield Finding("ambiguous", "warning", f"{text}\n{place(**where)}", **where)
