"""`Real`: the real part of a complex tensor, in the struct and for the kernel of hicann/ops-math."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

from platform_profiles import Platform
from tiling.core.dtypes import COMPLEX32, COMPLEX64, COMPLEX128, FLOAT16, FLOAT32, DType
from tiling.core.errors import TilingError, Unsupported
from tiling.core.findings import Finding
from tiling.core.frozen import FrozenDict
from tiling.core.integers import INTS, Math, Number, round_up
from tiling.core.shapes import TensorSpec
from tiling.flat.convention import Convention
from tiling.flat.partition import Partition, Share, split
from tiling.graph.sizes import product
from tiling.kernel.builder import Builder
from tiling.kernel.expr import CORE, Expr, differ, equal, field, select
from tiling.kernel.instructions import INSTRUCTIONS
from tiling.kernel.program import Buffer, Program, Ref
from tiling.lower.walker import passes
from tiling.ops.flat import FlatVariant, choose_tile, copy_through, same_bits, whole_units
from tiling.ops.operator import Operator, Tensors
from tiling.ops.traced import CORES, UB_BYTES, Candidate, Host
from tiling.plans import AnySize, Plan, Settings, Verdict
from tiling.structs.reading import number
from tiling.structs.user_fields import KINDS, SPELLING_B, Tiling, int64_struct

KEYS = {COMPLEX32: 1, COMPLEX64: 2, FLOAT16: 4, FLOAT32: 5}
PARTS = {COMPLEX32: FLOAT16, COMPLEX64: FLOAT32}
FIELDS = (
    "totalUsedCoreNum",
    "tailBlockNum",
    "ubPartDataNum",
    "smallCoreDataNum",
    "smallCoreLoopNum",
    "smallCoreTailDataNum",
    "bigCoreDataNum",
    "bigCoreLoopNum",
    "bigCoreTailDataNum",
    "tilingKey",
    "useNonInplace",
)
STRUCT = int64_struct("RealTilingData", FIELDS)

VENDOR_BUFFERS = 2
VENDOR_RESERVED_BYTES = 256  # on top of what the platform query has already taken off
REPEAT_OUTPUT_BYTES = 128  # GatherMask in place turns each 256 B repeat into this much output


def _output_dtype(dtype: DType) -> DType:
    if dtype == COMPLEX128:
        raise Unsupported("dtype", "Real runs complex128 (tiling key 3) on the AI CPU, so it has no tiling")
    if dtype not in KEYS:
        raise Unsupported("dtype", f"real takes {', '.join(KEYS)}, not {dtype}")
    return PARTS.get(dtype, dtype)


@dataclass(frozen=True)
class RealConvention(Convention):
    in_place: bool = False
    buffer_itemsizes: tuple[int, ...] = ()

    @property
    def unit(self) -> int:
        return REPEAT_OUTPUT_BYTES // self.itemsize if self.in_place else super().unit

    @property
    def unit_rule(self) -> str:
        if self.in_place:
            return f"GatherMask in place drops what is left over from whole repeats of {self.unit} elements"
        return super().unit_rule

    def ub_bytes(self, tile: int) -> int:
        block = self.platform.block_bytes
        return sum([round_up(tile * size, block) for size in self.buffer_itemsizes])

    def capacity(self, tile: int) -> int:
        return min(
            int(round_up(tile * size, self.platform.block_bytes)) // size for size in self.buffer_itemsizes
        )

    def strides(self, tiling: Tiling) -> tuple[int, int]:
        # The kernel counts every earlier core as big, and corrects that only if the big share is not 0.
        big, small = super().strides(tiling)
        return (big, small) if big else (0, 0)


def _convention(platform: Platform, dtype: DType, elements: int, non_inplace: bool) -> RealConvention:
    size, is_complex = _output_dtype(dtype).itemsize, dtype in PARTS
    sizes = ((dtype.itemsize, size) if is_complex and non_inplace else (dtype.itemsize,)) * VENDOR_BUFFERS
    return RealConvention(
        elements,
        size,
        platform,
        platform.has_datacopypad,
        sum(sizes),
        wide_offsets=True,
        input_itemsize=dtype.itemsize,
        in_place=is_complex and not non_inplace,
        buffer_itemsizes=sizes,
    )


class Real(FlatVariant, AnySize):
    names = SPELLING_B
    workspace = 16 * 2**20

    def __init__(self, settings: Settings, dtype: DType, ragged: bool) -> None:
        """`ragged` says that a pinned tile must also fit the path with an output queue."""
        self.settings, self.dtype, self.output = settings, dtype, _output_dtype(dtype)
        self.key, self.buffering = KEYS[dtype], settings.buffering or VENDOR_BUFFERS
        self.exact, self.is_complex = settings.strategy != "cann", dtype in PARTS
        size, platform = self.output.itemsize, settings.platform
        self.grain = unit = (REPEAT_OUTPUT_BYTES if self.is_complex else 32) // size
        # Without DataCopyPad the best that a plan can do is whole blocks.
        self.block = platform.block_bytes // size if self.exact and not platform.has_datacopypad else 1

        usual, self.ragged_tile = self._tiles(INTS, platform.ub_bytes)
        largest = self._largest(INTS, platform.ub_bytes, ragged)
        least = (4 if self.is_complex else 2) * self.buffering * size * unit + VENDOR_RESERVED_BYTES
        self.tile = choose_tile(settings, usual, largest, unit, least)
        ragged_bytes = self.ragged_tile * VENDOR_BUFFERS * (dtype.itemsize + size)
        self.fits_ragged = not (self.is_complex and settings.tile) or ragged_bytes <= platform.ub_bytes

    def _tiles(self, m: Math, ub_bytes: Number) -> tuple[Number, Number]:
        """The usual tile, and that of the path with an output queue."""

        def vendor_tile(live: int) -> Number:
            each, copied = live * self.buffering * self.output.itemsize, self.dtype.itemsize * self.exact
            return whole_units(m, ub_bytes - VENDOR_RESERVED_BYTES, each, self.grain, copied)

        usual = vendor_tile(4 if self.is_complex else 2)
        repeats = INSTRUCTIONS["GatherMask"].max_repeats.get(self.settings.platform.arch)
        if self.exact and self.is_complex and repeats:
            usual = m.minimum(usual, repeats * self.grain)
        ragged = self.settings.tile or m.maximum(vendor_tile(6), self.grain)
        return m.named("usualTile", usual), m.named("raggedTile", ragged)

    def _largest(self, m: Math, ub_bytes: Number, ragged: bool) -> Number:
        """The vendor's budget counts double buffering twice, so a pinned tile can be larger than its own."""
        each = VENDOR_BUFFERS * (self.dtype.itemsize + self.output.itemsize * ragged)
        return whole_units(m, ub_bytes, each, self.grain, self.dtype.itemsize)

    def candidate(self, host: Host, elements: Number) -> Candidate:
        m, pinned = host.math, self.settings.tile
        usual, ragged_tile = self._tiles(m, UB_BYTES)
        ragged = self.is_complex & (elements % self.grain > 0)
        largest = m.select(ragged, *(self._largest(m, UB_BYTES, each) for each in (True, False)))
        partition, fields = self._solved(m, elements, CORES, pinned or usual, ragged_tile)
        return Candidate(self, partition, dict(fields), largest >= pinned if pinned else usual > 0)

    def solve(self, m: Math, elements: Number, cores: Number) -> tuple[Partition, FrozenDict]:
        return self._solved(m, elements, cores, self.tile, self.ragged_tile)

    def _solved(
        self, m: Math, elements: Number, cores: Number, usual_tile: Number, ragged_tile: Number
    ) -> tuple[Partition, FrozenDict]:
        elements = m.named("covered", round_up(elements, self.block))
        cores = m.named("wantedCores", m.select(elements <= usual_tile, 1, cores))
        trim = self.exact | (cores < 2)
        non_inplace = m.named("ragged", self.is_complex & trim & (elements % self.grain > 0))
        tile = m.named("tile", m.select(non_inplace, ragged_tile, usual_tile))
        block_dim, big_cores, _, big, small = split(m, elements, self.grain, cores, tile, trim, False)
        if self.exact:
            # With a big share of 0 the kernel would start every core at element 0.
            even = m.named("even", (big_cores < 1) & (block_dim > 1))
            big = Share(*[m.select(even, *pair) for pair in zip(small, big, strict=True)])
        else:
            alone = m.named("alone", block_dim < 2)
            small = Share(
                small.elements, m.select(alone, 1, small.loops), m.select(alone, elements, small.tail)
            )
        values = block_dim, big_cores, tile, *small, *big, self.key, m.select(non_inplace, 1, 0)
        return Partition(block_dim, big_cores, tile, big, small), FrozenDict(zip(FIELDS, values, strict=True))

    def serves(self, elements: Number) -> Number:
        whole_repeats = elements % self.grain < 1
        return (self.exact | (elements > 0)) & (self.fits_ragged | whole_repeats)

    def convention(self, plan: Plan) -> Convention:
        non_inplace = bool(plan.values["useNonInplace"])
        return _convention(plan.platform, self.dtype, plan.inputs[0].elements, non_inplace)

    def split_findings(self, plan: Plan) -> list[Finding]:
        if plan.plainly_sound:
            return []
        found, tiling = super().split_findings(plan), self.tiling(plan)
        for role in (f"{kind}_loops" for kind in KINDS if tiling.cores(kind)):
            if tiling.values[role] >= 2**32:
                text = f"{tiling.says(role)}, and the vendor's kernel counts its loops in a uint32_t"
                return [*found, Finding("int_overflow", "warning", text, tiling.names[role])]
        return found

    def verdicts(self, plan: Plan, inputs: Sequence[Any], outputs: Sequence[Any]) -> list[Verdict]:
        return same_bits(inputs[0][..., 0] if self.dtype == COMPLEX32 else inputs[0].real, outputs[0])

    @cached_property
    def program(self) -> Program:
        k = Builder(self.settings.platform)
        x, y = k.tensor("x", "input", self.output), k.tensor("y", "output", self.output)
        tile_bytes, separate = field("ubPartDataNum") * self.output.itemsize, field("useNonInplace")
        big, small, big_cores = field("bigCoreDataNum"), field("smallCoreDataNum"), field("tailBlockNum")
        start = CORE * big - select((big_cores <= CORE) & (big > 0), (big - small) * (CORE - big_cores), 0)
        share = select(big_cores > CORE, big, small)
        k.require(
            (big_cores >= 0) & (share >= 0), "bad_count", "the number of big cores or a share is negative"
        )
        if not self.is_complex:
            bound = k.queue("ioQueue", "BIND", self.buffering, tile_bytes)
            with passes(k, SPELLING_B, start) as (offset, count):
                copy_through(k, bound, y[offset], x[offset], count, self.output)
            return k.program("Real", STRUCT)

        bound = k.queue("ioQueue", "BIND", self.buffering, tile_bytes * 2, equal(separate, 0))
        source = k.queue("inQueue", "VECIN", self.buffering, tile_bytes * 2, differ(separate, 0))
        result = k.queue("outQueue", "VECOUT", self.buffering, tile_bytes, differ(separate, 0))
        with passes(k, SPELLING_B, start) as (offset, count):
            with k.when(differ(separate, 0)):
                self._extract(k, source, result, y[offset], x[offset * 2], count)
            with k.otherwise():
                self._extract(k, bound, bound, y[offset], x[offset * 2], count)
        return k.program("Real", STRUCT)

    def _extract(self, k: Builder, source: Buffer, result: Buffer, y: Ref, x: Ref, count: Expr) -> None:
        """In place, the bound queue orders the store after GatherMask, which the vendor's kernel omits."""
        in_place, dtype = source is result, self.output
        suffix = "InPlace" * in_place
        with k.stage(f"CopyIn{suffix}"):
            pairs = k.alloc(source, "xLocal", dtype)
            k.copy(pairs, x, count * 2)
            k.enque(pairs, ("MTE2", "V") if in_place else None)
        with k.stage(f"Compute{suffix}"):
            pairs = k.deque(source, "xLocal", dtype, ("MTE2", "V") if in_place else None)
            parts = pairs if in_place else k.alloc(result, "yLocal", dtype)
            k.call("GatherMask", parts, pairs, count=count, mode="normal" if in_place else "counter")
            k.enque(parts, ("V", "MTE3") if in_place else None)
            if not in_place:
                k.free(pairs)
        with k.stage(f"CopyOut{suffix}"):
            parts = k.deque(result, "yLocal", dtype, ("V", "MTE3") if in_place else None)
            k.copy(y, parts, count)
            k.free(parts)


variant = lru_cache(maxsize=256)(Real)


def _plan(settings: Settings, inputs: Tensors) -> Plan:
    shape, dtype = inputs[0]
    elements = inputs[0].elements
    ragged = dtype in PARTS and elements * dtype.itemsize % (2 * REPEAT_OUTPUT_BYTES) > 0
    real = variant(settings, dtype, ragged and settings.tile is not None)
    if not elements and not real.exact:
        raise TilingError("shape", 'the vendor\'s Real refuses an empty tensor; strategy "exact" plans one')
    partition, fields = real.solve(INTS, elements, settings.core_limit)
    return Plan(settings, inputs, (TensorSpec(shape, real.output),), real, partition, fields)


def _write_host(host: Host) -> None:
    (dims,), (dtype,) = host.sizes.inputs, host.dtypes
    real, elements = Real(host.settings, dtype, False), host.math.named("elements", product(dims))
    if not real.exact:
        host.sizes.holds(elements > 0)
    host.outputs, host.candidates = [(dims, real.output)], [real.candidate(host, elements)]


def _checked(settings: Settings, tensor: TensorSpec, fields: Mapping[str, Any]) -> Convention:
    if tensor.dtype in PARTS and "usenoninplace" not in fields:
        raise TilingError("fields", "missing useNonInplace, which chooses the buffers for complex input")
    non_inplace = number(fields.get("usenoninplace", 0), "useNonInplace") != 0
    return _convention(settings.platform, tensor.dtype, tensor.elements, non_inplace)


OPERATOR = Operator(
    "real",
    "The real part of a complex tensor, for the vendor's own kernel and struct",
    _plan,
    tuple(KEYS),
    strategies=("exact", "cann", "tuned"),
    convention=_checked,
    write_host=_write_host,
)
