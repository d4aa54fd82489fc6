"""Finds the fields at fault: the simplest change to them under which the tensor is covered once."""

from collections.abc import Iterator

from tiling.checker.convention import Convention
from tiling.checker.vocabulary import KINDS, Tiling, roles
from tiling.core.partition import INTS, ceil_div, share, split

Changes = dict[str, int]

# The vendor's operators round a tensor up to units of 32 to 512 B.
LARGEST_UNIT_BYTES = 512


def passes_for_share(tiling: Tiling, kind: str) -> Changes:
    """The loops and tail that move exactly this kind's share, where they differ from those given."""
    elements, tile = tiling.values[f"{kind}_elements"], tiling.values[tiling.tile_role(kind)]
    if not tiling.cores(kind) or elements < 0 or moved(tiling, kind) == elements:
        return {}
    if tile > 0:
        loops, tail = divmod(elements, tile) if tiling.guide else share(INTS, elements, tile)[1:]
    else:
        loops, tail = int(not tiling.guide), elements
    return _differing(tiling, {f"{kind}_loops": loops, f"{kind}_tail": tail})


def moved(tiling: Tiling, kind: str) -> int:
    """The elements that one core of this kind is told to move."""
    loops, tail = tiling.values[f"{kind}_loops"], tiling.values[f"{kind}_tail"]
    tile = tiling.values[tiling.tile_role(kind)]
    if tiling.guide:
        return loops * tile + tail
    return (loops - 1) * tile + tail if loops > 0 else 0


def _differing(tiling: Tiling, values: Changes) -> Changes:
    return {role: value for role, value in values.items() if tiling.values[role] != value}


def _with_passes(tiling: Tiling, changes: Changes) -> Changes:
    changed = tiling.changed(changes)
    return changes | passes_for_share(changed, "big") | passes_for_share(changed, "small")


def _candidates(tiling: Tiling, kernel: Convention) -> Iterator[Changes]:
    values = tiling.values
    block_dim, big, small = values["block_dim"], values["big_elements"], values["small_elements"]
    big_cores, target = tiling.cores("big"), kernel.rounded_elements()

    yield _with_passes(tiling, {})
    for kind in KINDS:
        yield {f"{kind}_elements": moved(tiling, kind)}
    yield {"big_elements": small}
    if big > small:
        solved = ceil_div(max(target - block_dim * small, 0), big - small)
        yield {"big_cores": solved} | ({"small_cores": block_dim - solved} if tiling.guide else {})
    if small > 0:
        yield {"block_dim": big_cores + ceil_div(max(target - big_cores * big, 0), small)}
    if block_dim == big_cores + 1:
        yield _with_passes(tiling, {"small_elements": target - big_cores * big})
    for kind in KINDS:
        role = tiling.tile_role(kind)
        yield _with_passes(tiling, {role: values[role] - values[role] % kernel.unit})


def _fresh(tiling: Tiling, kernel: Convention) -> Changes:
    """A new split over as many cores and, as far as it is usable, the same tile."""
    unit = max(kernel.block, kernel.unit)
    tile = max(tiling.values[tiling.tile_role(kind)] for kind in KINDS) // unit * unit
    tile = tile if tile > 0 else max(kernel.largest_tile(), unit)
    fresh = split(INTS, kernel.rounded_elements(), unit, tiling.values["block_dim"], tile, trim=True)
    values = roles(fresh, tiling.guide)
    blamed_first = ("small_elements", "big_elements", "big_cores", "block_dim")
    return _differing(tiling, dict.fromkeys(blamed_first, 0) | values)


def repair(tiling: Tiling, kernel: Convention, allowed_past_end: int) -> Changes:
    """Roles and their right values, the likeliest culprit first. Every answer has been replayed."""
    for candidate in _candidates(tiling, kernel):
        changes = _differing(tiling, candidate)
        if changes and min(changes.values()) >= 0 and changes.get("block_dim", 1) in range(1, 65536):
            after = kernel.coverage(tiling.changed(changes))
            if not (after.gap or after.overlap) and after.past_end <= allowed_past_end:
                return changes
    return _fresh(tiling, kernel)
