"""Tilings whose kernels work part of the split out: each as the whole split that the kernel arrives at."""

from typing import NamedTuple

from tiling.core import limits
from tiling.core.findings import plural
from tiling.core.integers import ceil_div
from tiling.flat.convention import Convention
from tiling.flat.faults import Fault, negative_count
from tiling.structs.user_fields import KINDS, Tiling
from tiling.structs.vocabularies import COURSE, EQUAL_SHARES, LAST_CORE


class Derived(NamedTuple):
    split: Tiling
    sources: dict[str, str]  # for each role of the split, that of the field which decides it
    faults: list[Fault]  # of the kernel's own arithmetic


class _Term(NamedTuple):
    value: int
    name: str  # the field, or how the kernel computes the value
    source: str


def spelled_out(tiling: Tiling, kernel: Convention) -> Tiling:
    return derive(tiling, kernel).split if tiling.short else tiling


def derive(tiling: Tiling, kernel: Convention) -> Derived:
    own = {role: _Term(value, tiling.names[role], role) for role, value in tiling.values.items()}
    faults = []
    if tiling.short == EQUAL_SHARES.name:
        terms = _on_all_cores(own["block_dim"], own["share"], own["loops"], own["tile"], own["tail"])
    else:
        for role in [role for role in own if role != "block_dim"]:
            if text := negative_count(tiling, role, kernel.elements):
                faults.append(Fault("bad_count", text, role, 0))
                own[role] = own[role]._replace(value=0)
            elif role in ("loops", "tile") and not own[role].value:
                faults.append(
                    Fault("bad_count", f"{tiling.says(role)}, and the kernel divides by it", role, 0)
                )
        if tiling.short == COURSE.name:
            terms = _course(own, tiling.buffering)
        else:
            if tiling.short != LAST_CORE.name:
                faults += _take_remainder(own)
            terms = _with_last_core(own, kernel)
    values = {role: term.value for role, term in terms.items()}
    split = Tiling(values, {role: term.name for role, term in terms.items()}, guide=True, derived=True)
    return Derived(split, {role: term.source for role, term in terms.items()}, faults)


def _terms(launch: _Term, big_cores: int, big: list[_Term], small: list[_Term]) -> dict[str, _Term]:
    terms = {"block_dim": launch, "big_cores": launch._replace(value=big_cores)}
    for kind, share in zip(KINDS, (big, small), strict=True):
        terms |= zip([f"{kind}_{part}" for part in ("elements", "loops", "tile", "tail")], share, strict=True)
    return terms


def _on_all_cores(launch: _Term, *share: _Term) -> dict[str, _Term]:
    return _terms(launch, 0, list(share), list(share))


def _course(own: dict[str, _Term], buffering: int) -> dict[str, _Term]:
    launch, total, tiles = own["block_dim"], own["total"], own["loops"]
    share = _Term(total.value // max(launch.value, 1), f"{total.name} / {launch.name}", "total")
    loops = _Term(tiles.value * buffering, f"{tiles.name} x {buffering}", "loops")
    length = share.value // loops.value if loops.value else 0
    tile = _Term(length, f"{share.name} / {tiles.name} / {buffering}", "loops")
    return _on_all_cores(launch, share, loops, tile, tiles._replace(value=0))


def _take_remainder(own: dict[str, _Term]) -> list[Fault]:
    """Adds the last busy core's length to `own`, and leaves out the cores after it."""
    launch, total, share = own["block_dim"], own["total"], own["share"]
    faults = []
    if share.value and launch.value <= limits.BLOCK_DIM:
        busy = max(ceil_div(total.value, share.value), 1)
        if (launch.value - 1) * share.value > total.value:
            text = f"{launch.name} is {launch.value:,}, but the tensor ends after {plural(busy, 'core')}"
            text += "\nwhat is left for the last core is negative, which only a signed type makes harmless"
            faults.append(Fault("bad_count", text, "block_dim", busy, severity="warning"))
        own["block_dim"] = launch = launch._replace(value=min(launch.value, busy))
    left = total.value - max(launch.value - 1, 0) * share.value
    own["last"] = share if left >= share.value else _Term(max(left, 0), f"the rest of {total.name}", "total")
    return faults


def _with_last_core(own: dict[str, _Term], kernel: Convention) -> dict[str, _Term]:
    # A kernel that keeps its tile to itself is taken to have one that works.
    tile = own.get("tile") or _Term(kernel.largest_tile(), "the kernel's tile", "share")

    def passes(share: _Term) -> list[_Term]:
        loops, tail = divmod(share.value, tile.value) if tile.value else (1, 0)
        count = _Term(loops, f"{share.name} / {tile.name}", share.source)
        return [share, count, tile, _Term(tail, f"the last pass of {share.name}", share.source)]

    launch = own["block_dim"]
    return _terms(launch, max(launch.value - 1, 0), passes(own["share"]), passes(own["last"]))
