"""Finds the fields at fault: the simplest change to several of them under which the tiling is sound."""

import math
from collections.abc import Iterator

from tiling.core import limits
from tiling.core.integers import INTS, ceil_div
from tiling.flat.convention import LARGEST_UNIT_BYTES, Convention
from tiling.flat.faults import buffer_role, field_faults
from tiling.flat.partition import roles, share, split
from tiling.structs.user_fields import KINDS, Tiling

Changes = dict[str, int]


def repair(tiling: Tiling, kernel: Convention) -> Changes:
    """Roles and their right values, the likeliest culprit first; none if no tiling can be sound.

    Every answer has been replayed. All that may be left is the author's habit of rounding the tensor up.
    """
    forced, slack = _forced(tiling, kernel), rounding_unit(tiling, kernel)
    most_cores = max(forced.get("block_dim", tiling.values["block_dim"]), kernel.platform.cores)
    tried = []
    for candidate in _candidates(tiling, kernel, forced):
        changes = _differing(tiling, candidate | {r: v for r, v in forced.items() if r not in candidate})
        if changes in tried or changes.get("block_dim", 1) > most_cores:
            continue
        tried.append(changes)
        reshared = tiling.changed(changes)
        changes = changes | _passes(reshared, "big") | _passes(reshared, "small")
        if changes and min(changes.values()) >= 0 and _is_sound(tiling.changed(changes), kernel, slack):
            return _differing(tiling, changes)
    return {}


def rounding_unit(tiling: Tiling, kernel: Convention) -> int:
    """The largest unit, in elements, that the author may have rounded the tensor up to."""
    common = math.gcd(*[tiling.values[f"{kind}_elements"] for kind in KINDS if tiling.cores(kind)])
    return max(min(common, LARGEST_UNIT_BYTES // kernel.itemsize), kernel.unit)


def _is_sound(tiling: Tiling, kernel: Convention, slack: int) -> bool:
    coverage = kernel.coverage(tiling)
    if coverage.gap or coverage.overlap or coverage.past_end >= slack:
        return False
    return all(fault.severity != "error" for fault in field_faults(tiling, kernel))


def _differing(tiling: Tiling, values: Changes) -> Changes:
    return {role: value for role, value in values.items() if tiling.values[role] != value}


def _passes(tiling: Tiling, kind: str) -> Changes:
    """The loops and tail that move exactly this kind's share, where they differ from those given."""
    values = tiling.values
    elements, tile = values[f"{kind}_elements"], values[tiling.tile_role(kind)]
    fits = values[f"{kind}_loops"] >= 0 and 0 <= values[f"{kind}_tail"] <= (tile or elements)
    if not tiling.cores(kind) or elements < 0 or (fits and tiling.moved(kind) == elements):
        return {}
    if tile > 0:
        loops, tail = divmod(elements, tile) if tiling.guide else share(INTS, elements, tile)[1:]
    else:
        loops, tail = int(not tiling.guide), elements
    return _differing(tiling, {f"{kind}_loops": loops, f"{kind}_tail": tail})


def usable_tile(tile: int, kernel: Convention) -> int:
    """The nearest tile of whole units that fits."""
    if tile <= 0 or tile > kernel.longest_copy or kernel.ub_bytes(tile) > kernel.platform.ub_bytes:
        return kernel.largest_tile()
    return tile - tile % kernel.unit or kernel.unit


def _forced(tiling: Tiling, kernel: Convention) -> Changes:
    """What has to change whatever the shares are: a launch out of range, and a tile that cannot work."""
    changes, values = {}, tiling.values
    if not 1 <= values["block_dim"] <= limits.BLOCK_DIM:
        changes["block_dim"] = 1 if values["block_dim"] < 1 else kernel.platform.cores
        if tiling.guide:
            changes["small_cores"] = changes["block_dim"] - tiling.cores("big")
    if values["big_cores"] < 0:
        changes["big_cores"] = 0
    for kind in filter(tiling.cores, KINDS):
        size, role = values[buffer_role(tiling, kind)], tiling.tile_role(kind)
        usable = usable_tile(size, kernel)
        unused = values[role] >= 0 and values[f"{kind}_loops"] <= (not tiling.guide)
        if usable != size and not (unused and size > 0 and abs(usable - size) < kernel.unit):
            changes[role] = usable
    return changes


def _candidates(tiling: Tiling, kernel: Convention, forced: Changes) -> Iterator[Changes]:
    """Changes to the shares and the launch, simplest first. Loops and tails follow from them."""
    values = tiling.values
    block_dim, big, small = values["block_dim"], values["big_elements"], values["small_elements"]
    big_cores, target = tiling.cores("big"), kernel.rounded_elements()

    def launch(block_dim: int, big_cores: int) -> Changes:
        cores = {"big_cores": big_cores, "block_dim": block_dim}
        return cores | ({"small_cores": block_dim - big_cores} if tiling.guide else {})

    recounts = []
    if big > small >= 0:
        needed = ceil_div(max(target - block_dim * small, 0), big - small)
        recounts.append(launch(block_dim, min(needed, block_dim)))

    yield {}
    if values["big_cores"] > block_dim:  # more big cores than there are cores is the likeliest slip
        yield from recounts
    for kind in KINDS:
        yield {f"{kind}_elements": tiling.moved(kind)}
    yield {"big_elements": small}
    yield from recounts
    if 0 < small <= target:
        yield launch(big_cores + ceil_div(max(target - big_cores * big, 0), small), big_cores)
    if block_dim == big_cores + 1 and big > 0:
        # The last core takes what is left; launch only those that anything is left for.
        full = min(max(target - 1, 0) // big, big_cores)
        yield {"small_elements": target - full * big} | launch(full + 1, full)

    unit = max(kernel.block, kernel.unit)
    tile = usable_tile(max(values[tiling.tile_role(kind)] for kind in KINDS), kernel)
    if tile > 0:
        cores = block_dim if "block_dim" not in forced else kernel.platform.cores
        fresh = split(INTS, target, unit, cores, tile, trim=True)
        blamed_first = ("small_elements", "big_elements", "big_cores", "block_dim")
        whole = dict.fromkeys(blamed_first, 0) | roles(fresh, tiling.guide)
        if not fresh.big_cores:
            yield {role: value for role, value in whole.items() if role[:4] != "big_" or role == "big_cores"}
        yield whole
