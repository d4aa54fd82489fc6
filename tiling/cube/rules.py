"""What is wrong with a `TCubeTiling`.

The rules are those of the vendor's page on the struct (asc-devkit 0da921b91), but for three in which its own
library departs from the page: a block may fill L0 exactly, a core's piece may be larger than the result, and
`baseK` of float32 may be any multiple of 8.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from platform_profiles import Platform
from tiling.core.findings import Severity, plural
from tiling.core.integers import ceil_div
from tiling.cube.product import (
    FRACTAL_ROWS,
    SUM_BYTES,
    Cut,
    Form,
    Memories,
    Product,
    buffers,
    grid,
    l1_blocks,
)

INT32_MAX = 2**31 - 1
LONGEST_ROW = 65535  # elements, on Atlas A2 and A3
RESERVED_L1 = {2201: 256}  # what the platform query keeps back
CHOICES = {"iterateOrder": (0, 1), "dbL0A": (1, 2), "dbL0B": (1, 2), "dbL0C": (1, 2)}
# For each operand: its depth in L1, and the two steps of a load.
LOADS = (("depthA1", "stepM", "stepKa"), ("depthB1", "stepN", "stepKb"))
# Each memory's name, and the fields that fill it.
_MEMORIES = {
    "l1": ("L1", "depthA1 depthB1 stepKa stepKb stepM stepN baseK baseN baseM"),
    "l0a": ("L0A", "baseK baseM dbL0A"),
    "l0b": ("L0B", "baseK baseN dbL0B"),
    "l0c": ("L0C", "dbL0C baseN baseM"),
    "bias_table": ("the bias table", "baseN"),
}


class Fault(NamedTuple):
    """`rule` tells it from the other faults of a tiling. The likeliest of the `suspects` comes first."""

    code: str
    rule: str
    text: str
    suspects: tuple[str, ...]
    severity: Severity = "error"
    bytes: int | None = None
    elements: int | None = None
    first: int | None = None  # of those elements, as a flat index


def is_usable(name: str, value: int) -> bool:
    return value in CHOICES[name] if name in CHOICES else 0 < value <= INT32_MAX


def is_well_formed(cut: Cut) -> bool:
    """Whether sizes and times can be worked out from it."""
    return all(map(is_usable, Cut._fields, cut))


def base_unit(form: Form, name: str) -> int:
    """What `baseM`, `baseN` or `baseK` must be a multiple of."""
    if name != "baseK":
        return FRACTAL_ROWS
    return form.c0 if form.trans_b and not form.trans_a else min(form.c0, FRACTAL_ROWS)


def dictated(product: Product) -> dict[str, int]:
    """The fields that follow from the inputs."""
    along_k = dict.fromkeys(("Ka", "Kb", "singleCoreK"), product.k)
    return {"M": product.m, "N": product.n, **along_k, "isBias": int(product.form.bias is not None)}


def input_faults(product: Product, fields: Mapping[str, int]) -> Iterator[Fault]:
    """Of the fields that are no part of the cut. Each has one right value: the dictated one, or else 0."""
    wanted = dictated(product)
    for name, value in fields.items():
        start = f"{name} is {value:,}"
        if name in Cut._fields or value == wanted.get(name):
            continue
        if not -INT32_MAX - 1 <= value <= INT32_MAX:
            yield Fault("int_overflow", name, f"{start}, which does not fit its int32_t", (name,))
        elif name == "isBias" and value in (0, 1):
            outcome = "but the inputs have no bias" if value else "so the bias is never added"
            yield Fault("mismatch", name, f"{start}, {outcome}", (name,))
        elif name == "isBias":
            yield Fault("instruction_limit", name, f"{start}, and must be 0 or 1", (name,))
        elif name in wanted:
            code = "bad_count" if value <= 0 else "gap" if value < wanted[name] else "past_end"
            text = f"{start}, but the inputs have {name if name in 'MN' else 'K'} = {wanted[name]:,}"
            yield Fault(
                code, name, text + ", and the cores do not split K" * (name == "singleCoreK"), (name,)
            )
        elif name.startswith("share") and value < 0:
            yield Fault("bad_count", name, f"{start}, and must not be negative", (name,))


def long_rows(product: Product, platform: Platform) -> Iterator[Fault]:
    """For a kernel whose configuration is not known."""
    m, n, k, form = product.m, product.n, product.k, product.form
    for name, size in (("M", m) if form.trans_a else ("Ka", k), ("Kb", k) if form.trans_b else ("N", n)):
        if size > LONGEST_ROW and platform.arch == 2201:
            text = f"{name} is {size:,}, and a load takes rows of at most {LONGEST_ROW:,} elements"
            text += "\nthe kernel's MatmulConfig must have intrinsicsCheck on"
            yield Fault("instruction_limit", name, text, (name,), "warning")


def cut_faults(product: Product, cut: Cut, platform: Platform, mdl: bool) -> list[Fault]:
    if unusable := list(_unusable(cut)):
        return unusable
    return [
        *_cores(product, cut, platform),
        *_blocks(product.form, cut),
        *_budgets(product.form, cut, platform),
        *(_mdl(product, cut) if mdl else ()),
    ]


def _unusable(cut: Cut) -> Iterator[Fault]:
    for name, value in zip(Cut._fields, cut, strict=True):
        if is_usable(name, value):
            continue
        if name in CHOICES:
            code, reason = "instruction_limit", "and must be {} or {}".format(*CHOICES[name])
        elif value > 0:
            code, reason = "int_overflow", "which does not fit its int32_t"
        else:
            code, reason = "block_dim" if name == "usedCoreNum" else "bad_count", "and must be at least 1"
        yield Fault(code, name, f"{name} is {value:,}, {reason}", (name,))


def _cores(p: Product, cut: Cut, platform: Platform) -> Iterator[Fault]:
    (down, across), used, cores = grid(p, cut), cut.usedCoreNum, platform.cube_cores or 1
    pieces = down * across
    cutting = f"pieces of {cut.singleCoreM:,} x {cut.singleCoreN:,} make a grid of {down:,} x {across:,}"
    # A piece that is a little too short leaves a thin last row or column of the grid.
    is_thinner = (p.m - 1) % cut.singleCoreM * cut.singleCoreN <= (
        p.n - 1
    ) % cut.singleCoreN * cut.singleCoreM
    suspects = "usedCoreNum", *("singleCoreM", "singleCoreN")[:: 1 if is_thinner else -1]
    if used > cores:
        text = f"usedCoreNum is {used:,}, and {platform.name} has {plural(cores, 'cube core')}"
        text += f"\n{cutting}" * (pieces > cores)
        if used <= platform.cores:
            text += "\na mixed kernel counts its vector cores here, and is not known to the checker"
        yield Fault("block_dim", "cores", text, suspects)
    elif used > pieces and (p.batches == 1 or used % pieces):
        spare = plural(used - pieces if p.batches == 1 else used % pieces, "core")
        text = f"usedCoreNum is {used:,}, but {cutting}, which leaves {spare} with no piece of the result"
        yield Fault("block_dim", "cores", text, suspects)
    if used < pieces:
        whole, part = divmod(used, down)
        column, row = whole * cut.singleCoreN, part * cut.singleCoreM
        missing = (p.m * (p.n - column) - row * min(cut.singleCoreN, p.n - column)) * p.batches
        text = f"{missing:,} of {plural(p.m * p.n * p.batches, 'element')} of the result are never computed"
        text += f"\n{cutting}, and usedCoreNum is {used:,}; a core takes one piece"
        first = row * p.n + column if whole + 1 == across else column + cut.singleCoreN * (part > 0)
        yield Fault("gap", "coverage", text, suspects, elements=missing, first=first)


def _blocks(form: Form, cut: Cut) -> Iterator[Fault]:
    fields = cut._asdict()
    for name in ("baseM", "baseN", "baseK"):
        if fields[name] % (unit := base_unit(form, name)):
            text = f"{name} is {fields[name]:,}, and must be a multiple of {unit}: a block is whole fractals"
            yield Fault("misaligned", name, text, (name,))
    for depth, outer, inner in LOADS:
        if fields[depth] not in (load := fields[outer] * fields[inner], 2 * load):
            text = f"{depth} is {fields[depth]:,}, and must be {outer} x {inner} = {load:,}, or twice that"
            yield Fault("bad_count", depth, text, (depth, inner, outer))


def _budgets(form: Form, cut: Cut, platform: Platform) -> Iterator[Fault]:
    taken = buffers(form, cut)
    for memory, capacity in Memories.of(platform)._asdict().items():
        held, (name, fields) = [each for each in taken if each.memory == memory], _MEMORIES[memory]
        if (excess := sum(each.count * each.bytes for each in held) - capacity) <= 0:
            continue
        text = f"the blocks take {capacity + excess:,} B of {name}, which has {capacity:,}\n"
        text += " + ".join(f"{each.count:,} x {each.bytes:,} B of {each.name}" for each in held)
        fault = Fault("l1_overflow" if memory == "l1" else "l0_overflow", memory, text, (*fields.split(),))
        if doubt := _doubt(memory, excess, form, cut, platform):
            fault = fault._replace(text=f"{text}\n{doubt}", severity="warning")
        yield fault._replace(bytes=excess)


def _doubt(memory: str, excess: int, form: Form, cut: Cut, platform: Platform) -> str | None:
    """Why an overflow is only a warning: by one of the vendor's own counts, the blocks fit."""
    if memory == "l1" and excess <= RESERVED_L1.get(platform.arch, 0):
        return "the rest is for the vector cores' messages, so this needs ASCENDC_CUBE_ONLY"
    if memory == "l1" and excess <= _l1_padding(form, cut):
        return "the object pads int8 rows to 32 B, though the vendor's library does not count that"
    if memory == "bias_table" and form.bias and excess <= cut.baseN * (SUM_BYTES - form.bias.itemsize):
        return (
            f"the object widens a {form.bias} bias to float32, though the vendor's page does not count that"
        )
    return None


def _l1_padding(form: Form, cut: Cut) -> int:
    a, b = l1_blocks(form, cut.baseM, cut.baseN, cut.baseK)
    line = cut.baseK * form.dtype.itemsize
    return int((a - cut.baseM * line) * cut.depthA1 + (b - cut.baseN * line) * cut.depthB1)


def _mdl(product: Product, cut: Cut) -> Iterator[Fault]:
    fields, deep = cut._asdict(), ceil_div(product.k, cut.baseK)
    for _, outer, inner in LOADS:
        if fields[outer] > 1 and fields[inner] < deep:
            text = f"{outer} is {fields[outer]:,}, but the MDL template needs 1 unless L1 holds all of K"
            text += f"\n{inner} is {fields[inner]:,}, and K has {plural(deep, 'block')}"
            yield Fault("instruction_limit", outer, text, (outer, inner))
    short, long = sorted((cut.stepKa, cut.stepKb))
    # The likelier suspect is a step that does not divide K's blocks.
    suspects = tuple(sorted(("stepKa", "stepKb"), key=lambda name: deep % fields[name] == 0))
    if ceil_div(deep, short) % ceil_div(deep, long):
        text = (
            f"A goes along K in {ceil_div(deep, cut.stepKa):,} loads and B in {ceil_div(deep, cut.stepKb):,}"
        )
        text += ", and the MDL template needs one count to be a multiple of the other"
        yield Fault("instruction_limit", "loads", text, suspects)
    elif long % short and long < deep:  # not on the page, but k_loop_mdl_base.h takes it for granted
        text = f"stepKa is {cut.stepKa:,} and stepKb {cut.stepKb:,}, so a load of one operand ends within a"
        text += " load of the other, which the K loop of the MDL template does not expect"
        yield Fault("instruction_limit", "loads", text, suspects, "warning")
