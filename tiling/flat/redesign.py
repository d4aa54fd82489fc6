"""New values for a short tiling that no change to one field makes sound."""

from collections.abc import Iterator

from tiling.core.integers import ceil_div, round_up
from tiling.flat.convention import Convention
from tiling.flat.one_field import course_tiles
from tiling.flat.repair import Changes, usable_tile
from tiling.flat.replay import faults
from tiling.structs.user_fields import Tiling
from tiling.structs.vocabularies import COURSE, EQUAL_SHARES


def redesign(tiling: Tiling, kernel: Convention) -> Changes:
    """The first replayed answer with no error; none if these fields cannot describe the tensor."""
    for values in _designs(tiling, kernel):
        changes = {role: value for role, value in values.items() if tiling.values.get(role, value) != value}
        if all(fault.severity != "error" for fault in faults(tiling.changed(changes), kernel)):
            return changes
    return {}


def _designs(tiling: Tiling, kernel: Convention) -> Iterator[Changes]:
    values, total, most = tiling.values, kernel.rounded_elements(), kernel.platform.cores
    wanted = values["block_dim"] if 1 <= values["block_dim"] <= most else most
    tile = usable_tile(values.get("tile", 0), kernel)
    if tile <= 0:
        return
    if tiling.short not in (COURSE.name, EQUAL_SHARES.name):
        share = round_up(ceil_div(max(total, 1), wanted), max(kernel.block, kernel.unit))
        cores = max(ceil_div(total, share), 1)
        last = total - (cores - 1) * share
        yield {"share": share, "last": last, "total": total, "tile": tile, "block_dim": cores}
        return
    # Equal shares need a number of cores that divides the tensor.
    grain = kernel.unit * (tiling.buffering if tiling.short == COURSE.name else 1)
    counts = [count for count in range(most, 0, -1) if total % (count * grain) == 0]
    for cores in [wanted] if wanted in counts else counts[:1]:
        share = total // cores
        if tiling.short == COURSE.name:
            loops = course_tiles(share, values["loops"], tiling.buffering, kernel)
            yield {"total": total, "loops": loops, "block_dim": cores}
        else:
            loops, tail = divmod(share, tile)
            tile = tile if loops or values["tile"] else 0
            yield {"share": share, "loops": loops, "tile": tile, "tail": tail, "block_dim": cores}
