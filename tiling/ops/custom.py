"""`custom`: a flat split for the user's own kernel, by the one rule that the vendor's operators follow."""

import math
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import Any

from tiling.core import dtypes, limits
from tiling.core.attrs import Attr, choice_attr, count_attr, finite_number
from tiling.core.dtypes import DType
from tiling.core.errors import TilingError, show
from tiling.core.frozen import FrozenDict
from tiling.core.integers import INTS, Math, Number, ceil_div, round_up
from tiling.flat.convention import Convention
from tiling.flat.partition import Partition, split
from tiling.graph.sizes import product
from tiling.kernel.builder import Builder
from tiling.kernel.expr import Expr, field, minimum
from tiling.kernel.program import Program
from tiling.lower.walker import passes
from tiling.ops.flat import (
    SPLIT_STRUCT,
    FlatVariant,
    choose_tile,
    copy_through,
    elements_in,
    split_fields,
    whole_units,
)
from tiling.ops.operator import Operator, Tensors
from tiling.ops.traced import CORES, UB_BYTES, Candidate, Host
from tiling.plans import AnySize, Plan, Settings


def bytes_per_element(value: Any, argument: str) -> int | float:
    """A fraction is allowed, since a compare mask takes an eighth of a byte for each element."""
    number = finite_number(value, argument)
    if not 0.125 <= number <= limits.ELEMENTS:
        raise TilingError(argument, f"must be a positive number of bytes, from 0.125 up, not {show(value)}")
    return int(number) if number == int(number) else number


ATTRS = (
    Attr(
        "ub_bytes_per_element",
        "number",
        bytes_per_element,
        "the UB bytes that each element of a tile takes, over all buffers, double buffering included",
        required=True,
    ),
    count_attr("ub_fixed_bytes", "the UB bytes that do not grow with the tile", 0, 0),
    count_attr("align_bytes", "shares and tiles are multiples of this", 1, 32),
    choice_attr(
        "core_rule", "how many cores run", "one_if_fits", "all", "one_if_half_ub", "grain_up", "grain_down"
    ),
    count_attr("grain", "the elements that justify one more core, for grain_up and grain_down", 1),
    choice_attr("unused_big", "what the big fields hold when no core is big", "filled", "zero"),
    Attr(
        "ub_bytes_per_element_single",
        "number",
        bytes_per_element,
        "the same budget with single buffering, taken when the whole tensor then fits the cores' UB",
    ),
)


class Custom(FlatVariant, AnySize):
    key = 0

    def __init__(self, settings: Settings, dtype: DType, single: bool) -> None:
        attrs, platform = settings.attrs, settings.platform
        self.settings, self.dtype, self.buffering = settings, dtype, 1 if single else 2
        self.exact = settings.strategy != "cann"
        self.per_element = (single and attrs["ub_bytes_per_element_single"]) or attrs["ub_bytes_per_element"]

        step = dtype.itemsize if platform.has_datacopypad else platform.block_bytes
        if attrs["align_bytes"] % step:
            why = (
                f"one {dtype} element" if platform.has_datacopypad else f"{platform.name} moves whole blocks"
            )
            raise TilingError(
                "attrs.align_bytes", f"must be a multiple of {step} ({why}), not {attrs['align_bytes']}"
            )
        if attrs["core_rule"].startswith("grain") and attrs["grain"] is None:
            raise TilingError(
                "attrs.grain", f"core_rule {attrs['core_rule']} needs it: the elements for each core"
            )
        self.grain = unit = attrs["align_bytes"] // dtype.itemsize
        self.block = step // dtype.itemsize if self.exact else 1

        largest = _largest(INTS, self, self.per_element, platform.ub_bytes)
        least = math.ceil(self.per_element * unit) + attrs["ub_fixed_bytes"]
        self.tile = choose_tile(settings, largest, largest, unit, least)

    def solve(self, m: Math, elements: Number, cores: Number) -> tuple[Partition, FrozenDict]:
        return self.solved(m, elements, cores, self.settings.platform.ub_bytes, self.tile)

    def solved(
        self, m: Math, elements: Number, cores: Number, ub_bytes: Number, tile: Number
    ) -> tuple[Partition, FrozenDict]:
        attrs = self.settings.attrs
        rule, grain = attrs["core_rule"], attrs["grain"]
        if rule == "one_if_fits":
            cores = m.select(elements <= tile, 1, cores)
        elif rule == "one_if_half_ub":
            cores = m.select(
                2 * elements * self.dtype.itemsize <= ub_bytes - attrs["ub_fixed_bytes"], 1, cores
            )
        elif rule != "all":
            cores = m.minimum(cores, ceil_div(elements, grain) if rule == "grain_up" else elements // grain)
        filled = attrs["unused_big"] == "filled"
        covered = m.named("covered", round_up(elements, self.block))
        partition = split(m, covered, self.grain, cores, tile, self.exact, filled)
        return partition, split_fields(partition)

    def serves(self, elements: Number) -> Number:
        single = fits_single(self.settings, self.dtype, elements)
        return single if self.buffering == 1 else single < 1

    def convention(self, plan: Plan) -> Convention:
        platform, fixed = plan.platform, plan.attrs["ub_fixed_bytes"]
        elements = plan.inputs[0].elements
        return Convention(
            elements, self.dtype.itemsize, platform, platform.has_datacopypad, self.per_element, fixed
        )

    def ub(self, plan: Plan) -> list[dict[str, Any]]:
        """The user's own budget, not that of the copy kernel that stands in for theirs."""
        total, fixed = math.ceil(plan.split.tile * self.per_element), plan.attrs["ub_fixed_bytes"]
        count = 1 if total % self.buffering else self.buffering
        tiles = {"name": "tile", "count": count, "bytes": total // count}
        return [tiles, {"name": "fixed", "count": 1, "bytes": fixed}] if fixed else [tiles]

    @cached_property
    def program(self) -> Program:
        k, dtype = Builder(self.settings.platform), self.dtype
        x, y = k.tensor("x", "input", dtype), k.tensor("y", "output", dtype)
        buffers = self.buffering if self.per_element >= 2 * dtype.itemsize else 1
        # A budget below the size of an element cannot hold a tile, so then a pass is copied in parts.
        in_parts, block = self.per_element < dtype.itemsize, k.platform.block_bytes
        held = k.platform.ub_bytes // block * block // dtype.itemsize
        elements = minimum(field("tileDataNum"), held) if in_parts else field("tileDataNum")
        queue = k.queue("ioQueue", "BIND", buffers, elements * dtype.itemsize)
        with passes(k) as (offset, count):
            if in_parts:
                with k.loop("part", ceil_div(count, held)) as part:
                    at = k.let("at", offset + part * held)
                    copy_through(k, queue, y[at], x[at], minimum(count - part * held, held), dtype)
            else:
                copy_through(k, queue, y[offset], x[offset], count, dtype)
        return k.program("Custom", SPLIT_STRUCT)


variant = lru_cache(maxsize=256)(Custom)


def _largest(m: Math, custom: Custom, per_element: float, ub_bytes: Number) -> Number:
    room = ub_bytes - custom.settings.attrs["ub_fixed_bytes"]
    return whole_units(m, room, per_element, custom.grain, custom.dtype.itemsize * custom.exact)


def fits_single(
    settings: Settings, dtype: DType, elements: Number, chip: tuple[Number, Number] | None = None
) -> Number:
    """Whether single buffering is pinned, or lets every core take its share in about one pass.

    `chip` has the cores and the UB, if they are not those of the settings.
    """
    attrs = settings.attrs
    if settings.buffering or attrs["ub_bytes_per_element_single"] is None:
        return settings.buffering == 1
    cores, ub_bytes = chip or (settings.core_limit, settings.platform.ub_bytes)
    room, unit = cores * (ub_bytes - attrs["ub_fixed_bytes"]), max(attrs["align_bytes"] // dtype.itemsize, 1)
    return round_up(elements, unit) <= elements_in(room, attrs["ub_bytes_per_element_single"])


def _write_host(host: Host) -> None:
    """Both budgets have one key, so they share the kernel of the smaller, whose buffers fit either tile."""
    (dims,), (dtype,), m, settings = host.sizes.inputs, host.dtypes, host.math, host.settings
    elements, kinds = m.named("elements", product(dims)), {}
    single = m.named("singleBuffer", fits_single(settings, dtype, elements, (CORES, UB_BYTES)))
    for is_single in (True, False) if isinstance(single, Expr) else (single,):
        with suppress(TilingError):
            kinds[is_single] = Custom(settings, dtype, is_single)
    custom = min(kinds.values(), key=lambda kind: kind.per_element)
    budgets = settings.attrs["ub_bytes_per_element_single"], settings.attrs["ub_bytes_per_element"]
    largest = m.select(single, *(_largest(m, custom, each or budgets[1], UB_BYTES) for each in budgets))
    tile = m.named("tile", settings.tile or largest)
    fits = largest >= (settings.tile or 1)
    if custom.per_element < dtype.itemsize:  # the kernel copies in parts that fill the planned UB
        fits &= settings.platform.ub_bytes <= UB_BYTES
    partition, fields = custom.solved(m, elements, CORES, UB_BYTES, tile)
    host.outputs, host.candidates = [(dims, dtype)], [Candidate(custom, partition, dict(fields), fits)]


def _plan(settings: Settings, inputs: Tensors) -> Plan:
    elements, dtype = inputs[0].elements, inputs[0].dtype
    custom = variant(settings, dtype, fits_single(settings, dtype, elements))
    return Plan(settings, inputs, inputs, custom, *custom.solve(INTS, elements, settings.core_limit))


OPERATOR = Operator(
    "custom",
    "A flat split for your own kernel, from its UB budget",
    _plan,
    dtypes.ALL,
    attrs=ATTRS,
    strategies=("exact", "cann", "tuned"),
    write_host=_write_host,
)
