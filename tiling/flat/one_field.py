"""Finds the one field whose change makes a tiling sound.

A sound tiling covers the tensor exactly, and that equation is solved for each field in turn, given the
others. Each solution is then replayed.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

from tiling.core.integers import ceil_div, round_up
from tiling.flat.convention import Convention
from tiling.flat.derived import spelled_out
from tiling.flat.faults import Fault
from tiling.flat.repair import Changes, rounding_unit, usable_tile
from tiling.flat.replay import faults, is_inevitable
from tiling.structs.user_fields import KINDS, Tiling
from tiling.structs.vocabularies import COURSE, EQUAL_SHARES

Candidates = Iterator[tuple[str, int]]


class OneField(NamedTuple):
    change: Changes
    is_clean: bool  # it leaves no warning either


def one_field(tiling: Tiling, kernel: Convention, found: list[Fault]) -> OneField | None:
    """The change that leaves least. At worst that is a warning, or the habit of rounding the tensor up."""
    if all(map(is_inevitable, found)):
        return None
    blamed = {fault.role for fault in found}
    before = kernel.coverage(spelled_out(tiling, kernel))
    # If running past the end is all that is wrong, a change has to lessen that.
    is_covered = all(fault.code == "past_end" or is_inevitable(fault) for fault in found)
    best: tuple[tuple[int, ...], Changes] | None = None
    for role, value in dict.fromkeys(_candidates(tiling, kernel)):
        if value < 0 or tiling.values.get(role, value) == value:
            continue
        changed = tiling.changed({role: value})
        split = spelled_out(changed, kernel)
        coverage = kernel.coverage(split)
        slack = kernel.unit if tiling.short else rounding_unit(split, kernel)
        if coverage.gap or coverage.overlap or coverage.past_end >= slack:
            continue
        left = [fault for fault in faults(changed, kernel) if not is_inevitable(fault)]
        if any(fault.severity == "error" and fault.code != "past_end" for fault in left):
            continue
        agrees = all(split.moved(k) == split.values[f"{k}_elements"] for k in KINDS if split.cores(k))
        # What is left must be a habit of the author's, not a warning about the new value.
        if left and (not agrees or any(fault.role == role for fault in left)):
            continue
        if left and is_covered and coverage.past_end >= before.past_end > 0:
            continue
        # On a tie, the author's likelier meaning: a guide's last pass is shorter than its tile.
        is_odd = split.guide and any(
            0 < split.values[f"{k}_tile"] <= split.values[f"{k}_tail"] for k in KINDS
        )
        is_chosen = role.endswith(("tile", "block_dim"))  # the other fields are computed from these
        rank = (len(left), coverage.past_end, not agrees, is_odd, role not in blamed, is_chosen)
        if best is None or rank < best[0]:
            best = rank, {role: value}
    return best and OneField(best[1], is_clean=not best[0][0])


def _candidates(tiling: Tiling, kernel: Convention) -> Candidates:
    if not tiling.short:
        yield from _spelled_out(tiling, kernel)
    elif tiling.short == EQUAL_SHARES.name:
        own = {"small_elements": "share", "small_loops": "loops", "small_tile": "tile", "small_tail": "tail"}
        for role, value in _spelled_out(spelled_out(tiling, kernel), kernel):
            yield own.get(role, role), value
    elif tiling.short == COURSE.name:
        yield from _course(tiling, kernel)
    else:
        yield from _last_core(tiling, kernel)


def _over(amount: int, each: int) -> int:
    """How many of `each` it takes to reach `amount`; 0 where there is no such count."""
    return ceil_div(amount, each) if amount > 0 < each else 0


def _spelled_out(tiling: Tiling, kernel: Convention) -> Candidates:
    values, total = tiling.values, kernel.rounded_elements()
    cores = {kind: tiling.cores(kind) for kind in KINDS}
    moved = {kind: tiling.moved(kind) for kind in KINDS}
    last_is_a_loop = not tiling.guide
    for kind, other in (KINDS, KINDS[::-1]):
        if not cores[kind]:
            continue
        loops, tail, tile_role = values[f"{kind}_loops"], values[f"{kind}_tail"], tiling.tile_role(kind)
        tiles, tile = loops - last_is_a_loop, values[tile_role]
        for share in (values[f"{kind}_elements"], _over(total - cores[other] * moved[other], cores[kind])):
            yield f"{kind}_loops", _over(share - tail, tile) + last_is_a_loop if share else 0
            yield f"{kind}_tail", share - tiles * tile
            yield tile_role, _over(share - tail, tiles) or usable_tile(tile, kernel)
        yield tile_role, round_up(max(tail, 0), kernel.unit)
    for kind in KINDS:
        yield f"{kind}_elements", moved[kind]
    yield "big_elements", values["small_elements"]  # for a kernel that takes every offset from it

    block_dim, big_cores, big, small = values["block_dim"], values["big_cores"], moved["big"], moved["small"]
    if tiling.launch_is_implied:
        yield "big_cores", _over(total - values["small_cores"] * small, big)
        yield "small_cores", _over(total - big_cores * big, small)
        yield "small_cores", 1
        return
    spare = total - block_dim * small
    yield "big_cores", _over(spare, big - small) if big > small else max(-spare, 0) // max(small - big, 1)
    yield "big_cores", block_dim
    yield "block_dim", big_cores + _over(total - big_cores * big, small)
    yield "block_dim", max(_over(total, big), 1)


def _course(tiling: Tiling, kernel: Convention) -> Candidates:
    block_dim, tiles = tiling.values["block_dim"], tiling.values["loops"]
    yield "total", kernel.elements
    yield "total", kernel.rounded_elements()
    share = tiling.values["total"] // max(block_dim, 1)
    yield "loops", course_tiles(share, tiles, tiling.buffering, kernel)
    for count in sorted(range(1, kernel.platform.cores + 1), key=lambda count: abs(count - block_dim)):
        if kernel.rounded_elements() % count == 0:
            yield "block_dim", count


def course_tiles(share: int, near: int, buffering: int, kernel: Convention) -> int:
    """The `tileNum` nearest to `near` that cuts a share into equal passes which fit; else 1."""
    units, rest = divmod(share, buffering * kernel.unit)
    if rest or units <= 0:
        return 1
    most = kernel.largest_tile() // kernel.unit
    low = [factor for factor in range(1, min(math.isqrt(units), most) + 1) if units % factor == 0]
    counts = [units // size for factor in low for size in (factor, units // factor) if size <= most]
    return min(counts, key=lambda count: (count * buffering >= 2**31, abs(count - near)), default=1)


def _last_core(tiling: Tiling, kernel: Convention) -> Candidates:
    values, total = tiling.values, kernel.rounded_elements()
    block_dim, share = values["block_dim"], values["share"]
    yield "total", total
    if "last" in values:
        yield "last", total - (block_dim - 1) * share
        yield "share", round_up(_over(total - values["last"], block_dim - 1), kernel.unit)
        yield "block_dim", _over(total - values["last"], share) + 1
    else:
        yield "share", round_up(_over(total, block_dim), kernel.unit)
        yield "block_dim", max(_over(total, share), 1)
    yield "tile", usable_tile(values.get("tile", 0), kernel)
