"""Faults in where the passes land: `gap`, `overlap` and `past_end`."""

from collections.abc import Iterator

from tiling.core.findings import Severity, plural
from tiling.flat.convention import LARGEST_UNIT_BYTES, Convention
from tiling.flat.coverage import Coverage
from tiling.flat.faults import Fault
from tiling.structs.user_fields import KINDS, Tiling

PADDING_NOTE = (
    "that lands in the allocator's padding, so results look right\n"
    "it bites when the tensor is a view, a slice or an out= region, whose neighbours it overwrites"
)


def extent_faults(tiling: Tiling, kernel: Convention) -> Iterator[Fault]:
    coverage = kernel.coverage(tiling)

    def fault(
        code: str, text: str, count: int, index: int, at: tuple[int, int, int], severity: Severity = "error"
    ) -> Fault:
        return Fault(code, text, None, at[0], at[1], count * kernel.itemsize, count, index, severity)

    def share(count: int) -> str:
        return f"{count:,} of {plural(kernel.elements, 'element')} {'is' if count == 1 else 'are'}"

    if coverage.gap:
        index = coverage.first_gap()
        text = f"{share(coverage.gap)} never written, first at index {index:,}"
        yield fault("gap", text, coverage.gap, index, _rightful(tiling, coverage, index))
        yield from _wrapped_length(tiling, kernel)
    if coverage.overlap:
        index = coverage.first_overlap()
        text = f"{share(coverage.overlap)} written more than once, first at index {index:,}"
        yield fault("overlap", text, coverage.overlap, index, _intruder(tiling, coverage, index))
    if count := coverage.past_end:
        at = _first_past(coverage, kernel.elements)
        amount = f"{plural(count, 'element')} ({count * kernel.itemsize:,} B)"
        text = f"the kernel runs {amount} past the end of the tensor, from loop {at[1]:,} of core {at[0]:,}"
        if kernel.within_padding(coverage.end):
            yield fault("past_end", f"{text}\n{PADDING_NOTE}", count, kernel.elements, at, "warning")
        else:
            yield fault("past_end", text, count, kernel.elements, at)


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
    run = coverage.big if first[0] + 1 < coverage.big.cores else coverage.small
    return run.position(first[0] + 1 - run.first_core, index)


def _wrapped_length(tiling: Tiling, kernel: Convention) -> Iterator[Fault]:
    """Shares short by a multiple of 2^32 bytes are the mark of a length that wrapped on the host."""
    shared = sum(tiling.cores(kind) * tiling.values[f"{kind}_elements"] for kind in KINDS)
    missing = (kernel.elements - shared) * kernel.itemsize
    if missing > 2**31 and (missing + LARGEST_UNIT_BYTES) % 2**32 <= LARGEST_UNIT_BYTES:
        text = (
            f"a length seems to have been kept in 32 bits: the split ends {missing:,} B early"
            "\nkeep element counts and byte lengths in 64 bits on the host, and in the struct"
        )
        role = "small_elements" if tiling.cores("small") else "big_elements"
        yield Fault("int_overflow", text, role, 0, 0, missing, missing // kernel.itemsize)
