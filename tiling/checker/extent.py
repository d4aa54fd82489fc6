"""Findings about where the passes land: `gap`, `overlap` and `past_end`."""

from collections.abc import Iterator
from typing import Any

from tiling.checker.convention import Convention
from tiling.checker.coverage import Coverage, Run
from tiling.checker.repair import LARGEST_UNIT_BYTES, Changes, moved, repair
from tiling.checker.vocabulary import KINDS, Tiling
from tiling.core.findings import Finding, plural
from tiling.core.frozen import FrozenDict
from tiling.core.partition import round_up

PADDING_NOTE = (
    "that lands in the allocator's padding, so results look right; it bites when the tensor is a view, "
    "a slice or an out= region, whose neighbours it overwrites"
)


def extent_findings(tiling: Tiling, kernel: Convention) -> Iterator[Finding]:
    coverage = kernel.coverage(tiling)
    if not (coverage.gap or coverage.overlap or coverage.past_end):
        return
    # Rounding up is a habit of its own, apart from whatever else is wrong with the fields.
    usual = round_up(kernel.elements, max(LARGEST_UNIT_BYTES // kernel.itemsize, 1)) - kernel.elements
    consistent = all(moved(tiling, k) == tiling.values[f"{k}_elements"] for k in KINDS if tiling.cores(k))
    rounded = consistent and coverage.past_end <= usual
    broken = coverage.gap or coverage.overlap or not rounded
    fix = repair(tiling, kernel, usual) if broken else {}

    def finding(code: str, text: str, count: int, index: int, at: tuple[int, int, int]) -> Finding:
        warning = code == "past_end" and kernel.within_padding(coverage.end)
        if code == "past_end" and (rounded or not fix):
            advice, blame = _round_up_advice(tiling, coverage)
        else:
            advice, blame = _repair_advice(tiling, kernel, fix, at[0])
        return Finding(
            code,
            "warning" if warning else "error",
            "\n".join([text, *[PADDING_NOTE] * warning, advice]),
            core=at[0],
            loop=at[1],
            bytes=count * kernel.itemsize,
            elements=count,
            index=index,
            **blame,
        )

    total = f"of {plural(kernel.elements, 'element')}"
    if coverage.gap:
        index = coverage.first_gap()
        text = f"{coverage.gap:,} {total} are never written, first at index {index:,}"
        yield finding("gap", text, coverage.gap, index, _rightful(tiling, coverage, index))
        yield from _wrapped_length(tiling, kernel, coverage)
    if coverage.overlap:
        index = coverage.first_overlap()
        text = f"{coverage.overlap:,} {total} are written more than once, first at index {index:,}"
        yield finding("overlap", text, coverage.overlap, index, _intruder(tiling, coverage, index))
    if coverage.past_end:
        at = _first_past(coverage, kernel.elements)
        amount = f"{plural(coverage.past_end, 'element')} ({coverage.past_end * kernel.itemsize:,} B)"
        text = f"the kernel runs {amount} past the end of the tensor, from loop {at[1]:,} of core {at[0]:,}"
        yield finding("past_end", text, coverage.past_end, kernel.elements, at)


def _first_past(coverage: Coverage, index: int) -> tuple[int, int, int]:
    run = coverage.big if coverage.big.end > index else coverage.small
    return run.position(run.first_past(index) or 0, index)


def _rightful(tiling: Tiling, coverage: Coverage, index: int) -> tuple[int, int, int]:
    """The core whose share holds `index` when shares lie end to end; the last core if none does."""
    start = 0
    runs = [run for run in (coverage.big, coverage.small) if run.cores]
    for run in runs:
        elements = max(tiling.values[f"{run.kind}_elements"], 0)
        if index < start + run.cores * elements or run is runs[-1]:
            break
        start += run.cores * elements
    nth = min((index - start) // elements, run.cores - 1) if elements else run.cores - 1
    return run._replace(start=start, stride=elements).position(nth, index)


def _intruder(tiling: Tiling, coverage: Coverage, index: int) -> tuple[int, int, int]:
    """The first core that moves `index` without it being in its share."""
    first = _first_past(coverage, index)
    if first[0] != _rightful(tiling, coverage, index)[0]:
        return first
    return first[0] + 1, 0, 0


def _round_up_advice(tiling: Tiling, coverage: Coverage) -> tuple[str, dict[str, Any]]:
    run: Run = coverage.small if coverage.small.end == coverage.end else coverage.big
    role = f"{run.kind}_tail" if run.tail or not run.tiles else tiling.tile_role(run.kind)
    remaining = max(tiling.values[role] - coverage.past_end, 0)
    text = f"{tiling.says(role)}, but only {remaining:,} remain for the last core's last pass"
    fix = "move exactly that many with DataCopyPad, or allocate the tensors with that much padding"
    return f"{text}\n{fix}", {"field": tiling.names[role], "expected": remaining}


def _repair_advice(tiling: Tiling, kernel: Convention, fix: Changes, core: int) -> tuple[str, dict[str, Any]]:
    # When the passes of both kinds are wrong, blame those of the core in the finding.
    kind = "big" if core < tiling.cores("big") else "small"
    role = next(iter(fix))
    if role.endswith(("_loops", "_tail")):
        role = next((other for other in fix if other.startswith(kind)), role)
    named = FrozenDict({tiling.names[changed]: value for changed, value in fix.items()})
    settings = ", ".join(f"{name} to {value:,}" for name, value in named.items())
    text = f"{tiling.says(role)}, {_consequence(tiling, kernel, role)}\nset {settings}"
    return text, {"field": tiling.names[role], "expected": fix[role], "fix": named}


def _consequence(tiling: Tiling, kernel: Convention, role: str) -> str:
    shares = {kind: tiling.values[f"{kind}_elements"] for kind in KINDS}
    if kernel.strides(tiling) == (0, 0) and tiling.values["block_dim"] > 1:
        return f"so all {tiling.values['block_dim']:,} cores start at element 0"
    kind = role.partition("_")[0]
    if kind in KINDS and role != "big_cores" and moved(tiling, kind) != shares[kind]:
        return f"so a {kind} core moves {plural(moved(tiling, kind), 'element')} where its share is {shares[kind]:,}"
    if role.endswith(("tile", "_tail")) and tiling.values[role] % kernel.unit:
        return f"and {kernel.unit_rule}"
    total = sum(tiling.cores(kind) * shares[kind] for kind in KINDS)
    counts = " + ".join(f"{tiling.cores(kind):,} x {shares[kind]:,}" for kind in KINDS if tiling.cores(kind))
    return f"and the shares add up to {counts} = {total:,} for a tensor of {kernel.elements:,}"


def _wrapped_length(tiling: Tiling, kernel: Convention, coverage: Coverage) -> Iterator[Finding]:
    """A gap of a multiple of 2^32 bytes is the mark of a length that wrapped on the host."""
    missing = (kernel.elements - coverage.end) * kernel.itemsize
    if missing > 2**31 and (missing + LARGEST_UNIT_BYTES) % 2**32 <= LARGEST_UNIT_BYTES:
        text = (
            f"a length seems to have been kept in 32 bits: the split ends {missing:,} B early, a multiple of 2^32"
            "\nkeep element counts and byte lengths in 64 bits on the host, and in the struct"
        )
        yield Finding("int_overflow", "error", text, field=tiling.names["small_elements"], bytes=missing)
