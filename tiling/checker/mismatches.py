"""Where in a split the wrong elements of an output lie. This loads NumPy, so import it on first use."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tiling.checker.checking import Report
from tiling.checker.cube import CubeReport
from tiling.checker.locating import Location, locate, output_of
from tiling.core.dtypes import COMPLEX32
from tiling.core.errors import TilingError, show
from tiling.core.findings import plural
from tiling.flat.coverage import Coverage
from tiling.ops.flat import FlatVariant
from tiling.plans import Plan

Indices = NDArray[np.int64]

# Relative and absolute, by default. Integers and bool must be equal.
TOLERANCES = {"float16": 1e-3, "complex32": 1e-3, "bfloat16": 8e-3, "float32": 1e-5, "complex64": 1e-5}
TOLERANCES |= {"float64": 1e-9, "complex128": 1e-9}
SAMPLE = 20_000  # a plan that is not flat is asked about this many wrong elements at most
CHUNK = 2**20


class Cluster(NamedTuple):
    """The wrong elements that one core writes."""

    core: int
    wrong: int
    in_last_loop: int
    first_loop: int
    last_loop: int


@dataclass(frozen=True)
class Clusters:
    elements: int
    wrong: int
    rtol: float
    atol: float
    first: Location | None
    located: int  # fewer than `wrong` if the rest is of an even sample
    never_written: int
    cores: list[Cluster]
    summary: str

    @property
    def ok(self) -> bool:
        return not self.wrong

    def to_dict(self) -> dict[str, Any]:
        first = self.first and self.first.to_dict()
        return {**vars(self), "first": first, "cores": [core._asdict() for core in self.cores], "ok": self.ok}


def cluster(
    plan: Plan | Report,
    expected: NDArray[Any],
    actual: NDArray[Any],
    rtol: float | None = None,
    atol: float | None = None,
) -> Clusters:
    """Compares two arrays of the output's shape. NaN equals NaN."""
    spec = output_of(plan)
    rtol, atol = (TOLERANCES.get(spec.dtype, 0.0) if given is None else given for given in (rtol, atol))
    for name, tolerance in (("rtol", rtol), ("atol", atol)):
        if not 0 <= tolerance < np.inf:
            raise TilingError(name, f"must be a finite number of 0 or more, not {show(tolerance)}")
    wrong = _differing(expected.reshape(-1), actual.reshape(-1), rtol, atol)
    if spec.dtype == COMPLEX32:
        wrong = wrong[::2] | wrong[1::2]
    indices = np.flatnonzero(wrong)
    if not indices.size:
        return Clusters(spec.elements, 0, rtol, atol, None, 0, 0, [], "no element is wrong")

    located, cores = _by_core(plan, indices)
    never = located - sum(core.wrong for core in cores)
    summary = _summary(never, cores, plan.block_dim)
    if located < indices.size:
        summary += f", in an even sample of {located:,}"
    if indices.size == spec.elements > 1 and not never:
        summary += "; with every element wrong, suspect the inputs, the dtype or the compute step first"
    first = locate(plan, int(indices[0]))
    return Clusters(spec.elements, indices.size, rtol, atol, first, located, never, cores, summary)


def _differing(expected: NDArray[Any], actual: NDArray[Any], rtol: float, atol: float) -> NDArray[np.bool_]:
    kinds = {expected.dtype.kind, actual.dtype.kind}
    if kinds <= set("biu") and not (rtol or atol):
        return np.asarray(expected != actual)  # float64 would lose the low bits of an int64
    wide = np.complex128 if "c" in kinds else np.float64
    wrong = np.empty(expected.size, np.bool_)
    with np.errstate(all="ignore"):
        for start in range(0, expected.size, CHUNK):
            part = slice(start, start + CHUNK)
            wrong[part] = ~np.isclose(
                actual[part].astype(wide), expected[part].astype(wide), rtol, atol, True
            )
    return wrong


def _by_core(plan: Plan | Report, indices: Indices) -> tuple[int, list[Cluster]]:
    """How many of the indices were located, and those that are written, by core."""
    if isinstance(plan, Report) and not isinstance(plan, CubeReport):
        passes = _flat_passes(plan._coverage(), indices)
    elif isinstance(plan, Plan) and isinstance(plan.variant, FlatVariant):
        passes = _flat_passes(plan.variant.convention(plan).coverage(plan.variant.tiling(plan)), indices)
    else:
        if indices.size > SAMPLE:
            # One at random from each equal stretch, since a fixed stride could fall in step with a tile.
            edges = np.linspace(0, indices.size, SAMPLE + 1, dtype=np.int64)
            indices = indices[np.random.default_rng(0).integers(edges[:-1], edges[1:])]
        passes = _asked_passes(plan, indices)

    found: dict[int, Cluster] = {}
    for cores, loops, is_last in passes:
        starts = np.flatnonzero(np.diff(cores, prepend=-1))
        columns = (
            cores[starts],
            np.diff(starts, append=cores.size),
            np.add.reduceat(is_last.astype(np.int64), starts),
            np.minimum.reduceat(loops, starts),
            np.maximum.reduceat(loops, starts),
        )
        for core, wrong, in_last, low, high in zip(*(column.tolist() for column in columns), strict=True):
            _, before, last_before, lowest, highest = found.get(core, (core, 0, 0, low, high))
            found[core] = Cluster(
                core, before + wrong, last_before + in_last, min(low, lowest), max(high, highest)
            )
    return indices.size, sorted(found.values())


# For some elements that are written: the core, the loop, and whether that is the core's last.
Passes = Iterator[tuple[Indices, Indices, NDArray[np.bool_]]]


def _flat_passes(coverage: Coverage, indices: Indices) -> Passes:
    """`Coverage.writer` on arrays. Beyond the tensor all values act alike, so they are cut to fit 64 bits."""
    for chunk in range(0, indices.size, CHUNK):
        left = indices[chunk : chunk + CHUNK]
        for run in (coverage.big, coverage.small):
            if not run.end:
                continue
            figures = run.start, run.stride, run.span, run.tile, run.tile - run.dropped, run.tiles
            start, stride, span, tile, kept, tiles = (min(value, coverage.elements) for value in figures)
            nth = np.maximum((left - start - span) // stride + 1, 0) if stride else np.zeros_like(left)
            offset = left - start - nth * stride
            loops = np.minimum(offset // tile, tiles) if tile else np.full_like(left, tiles)
            written = (nth < run.cores) & (offset >= 0) & (offset < span)
            written &= (loops == tiles) | (offset - loops * tile < kept)
            if written.any():
                last = min(run.tiles - (not run.tail), coverage.elements)
                yield run.first_core + nth[written], loops[written], loops[written] >= last
            left = left[~written]


def _asked_passes(plan: Plan | CubeReport, indices: Indices) -> Passes:
    places = (locate(plan, index) for index in indices.tolist())
    if found := [(at.core, at.loop) for at in places if at.core is not None]:
        cores, loops = np.array(found).T
        split = (plan if isinstance(plan, Plan) else plan.ours).split
        counts = np.where(cores < split.big_cores, int(split.big.loops), int(split.small.loops))
        yield cores, loops, loops == counts - 1


def _summary(never: int, cores: list[Cluster], block_dim: int) -> str:
    if not cores:
        return "all never written: no pass of any core reaches them"
    first, last = cores[0].core, cores[-1].core
    if len(cores) == 1:
        who = f"core {first:,}"
    elif len(cores) == block_dim:
        who = "every core"
    elif last - first + 1 == len(cores):
        who = f"cores {first:,} to {last:,}"
    else:
        who = f"{len(cores):,} of the {plural(block_dim, 'core')}"

    low, high = min(core.first_loop for core in cores), max(core.last_loop for core in cores)
    if all(core.in_last_loop == core.wrong for core in cores):
        where = f"{who}'s last loop" if len(cores) == 1 else f"the last loop of {who}"
    else:
        where = f"loop {low:,} of {who}" if low == high else f"loops {low:,} to {high:,} of {who}"
    return f"{never:,} never written, and the rest in {where}" if never else f"all in {where}"
