"""`check(op="matmul")`: judges a `TCubeTiling`, and holds it against the planner's own."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from platform_profiles import PlatformLike
from tiling.checker.checking import Comparison, Report
from tiling.core.dtypes import dtype_of
from tiling.core.errors import TilingError, choice, mapping, show, whole
from tiling.core.findings import Finding
from tiling.core.integers import INTS
from tiling.core.shapes import TensorSpec
from tiling.cost.estimating import Estimate, estimate, estimate_cut
from tiling.cube import repair
from tiling.cube.cycles import Traffic, Work, busiest
from tiling.cube.drawing import Drawing, drawing, writer
from tiling.cube.product import Cut, Memories, Product, bias_types
from tiling.cube.rates import BURST_BYTES
from tiling.cube.rules import is_well_formed, long_rows
from tiling.flat.convention import Convention
from tiling.graph.sizes import Sizes
from tiling.ops import matmul
from tiling.planner import plan, resolve
from tiling.plans import Plan
from tiling.structs.cube import CUBE_FIELDS, CUBE_TILING
from tiling.structs.layout import Struct
from tiling.structs.reading import number, pairs_of
from tiling.structs.user_fields import Tiling, fold

TEMPLATES = ("mdl", "norm")
NOTICEABLE = 1.02  # a ratio of two times
_KNOWN = {fold(name): name for name in CUBE_FIELDS}


@dataclass(frozen=True)
class CubeReport(Report):
    """The verdict on a `TCubeTiling`. `tensor` is the result, and `ours` the planner's own plan."""

    _tiling: Tiling = field(init=False, repr=False, compare=False)  # these two describe a flat tiling
    _kernel: Convention = field(init=False, repr=False, compare=False)
    ours: Plan
    template: str | None
    _fields: Mapping[str, int] = field(repr=False)
    _product: Product = field(repr=False)

    @property
    def block_dim(self) -> int:
        return self._fields["usedCoreNum"]

    @property
    def fields(self) -> dict[str, int]:
        return dict(self._fields)

    @property
    def vocabulary(self) -> str:
        return CUBE_TILING.name

    @property
    def assumes(self) -> str:
        template = "Norm" if self.template == "norm" else "MDL"
        return f"each core hands one piece of the result to a Matmul object of the {template} template"

    @property
    def output(self) -> TensorSpec:
        return self.tensor

    @property
    def coverage(self) -> None:
        return None

    @property
    def _cut(self) -> Cut | None:
        return cut if is_well_formed(cut := Cut.of(self._fields)) else None

    @property
    def cube(self) -> Drawing | None:
        return self._cut and drawing(self._product, self._cut, Memories.of(self.platform))

    def writer(self, index: int) -> tuple[int, int, int] | None:
        return self._cut and writer(self._product, self._cut, index)

    def estimated(self, l2: str) -> Estimate:
        if not self.ok:
            raise TilingError("plan", "a tiling with an error has no time; mend the report's findings first")
        return estimate_cut(self._product, Cut.of(self._fields), self.platform, l2, self.template != "norm")

    @cached_property
    def estimate(self) -> Estimate | None:
        return self.estimated("cold") if self.ok else None

    @property
    def comparison(self) -> Comparison | None:
        if self.estimate is None:
            return None
        own = estimate(self.ours)
        ratio = self.estimate.time_us / own.time_us
        return {
            "time_us": self.estimate.time_us,
            "our_time_us": own.time_us,
            "ratio": ratio,
            "reasons": list(self._reasons(self.estimate, own)) if ratio > NOTICEABLE else [],
            "our_fields": Cut.of(self.ours.values)._asdict(),
        }

    def _reasons(self, estimated: Estimate, own: Estimate) -> Iterator[str]:
        assert isinstance(self.ours.variant, matmul.CubeVariant)
        cut, our_cut, mdl = Cut.of(self._fields), Cut.of(self.ours.values), self.template != "norm"
        done = busiest(INTS, self._product, cut, mdl)
        ours = busiest(INTS, self.ours.variant.product(self.ours), our_cut)
        lost = estimated.time_us - own.time_us
        # A resource is named if it accounts for a tenth of the difference.
        slower = {name for name, time in estimated.parts_us.items() if time - own.parts_us[name] > lost / 10}
        told = False
        for applies, reason in (
            (
                cut.usedCoreNum * NOTICEABLE < our_cut.usedCoreNum,
                f"it uses {cut.usedCoreNum:,} of the cores, and ours {our_cut.usedCoreNum:,}",
            ),
            (
                "cube" in slower and done.fractals > ours.fractals * NOTICEABLE,
                f"its largest piece has {done.fractals / ours.fractals:.2f} times the fractals to multiply",
            ),
            (
                "cube" in slower and done.mmads * ours.fractals > ours.mmads * done.fractals * NOTICEABLE,
                f"its base blocks are small: a piece takes {done.mmads:,} Mmads, and ours {ours.mmads:,}",
            ),
            (
                "load" in slower and _loaded(done) > _loaded(ours) * NOTICEABLE,
                f"a piece loads {_loaded(done):,} B, and ours {_loaded(ours):,}: it passes over A and B "
                f"{done.a.passes:,} and {done.b.passes:,} times, "
                f"and ours {ours.a.passes:,} and {ours.b.passes:,}",
            ),
            *(
                (
                    "load" in slower and _row(mine) * NOTICEABLE < min(_row(other), BURST_BYTES),
                    f"it loads {name} in rows of {_row(mine):,} B, and ours in rows of {_row(other):,}",
                )
                for name, mine, other in (("A", done.a, ours.a), ("B", done.b, ours.b))
            ),
            *(
                (
                    depth <= (load if mdl else 1) and moved.transfers > 1,
                    f"{name} has one buffer in L1, so the cube waits for its {moved.transfers:,} loads",
                )
                for name, depth, load, moved in (
                    ("A", cut.depthA1, cut.stepM * cut.stepKa, done.a),
                    ("B", cut.depthB1, cut.stepN * cut.stepKb, done.b),
                )
            ),
            (min(cut.dbL0A, cut.dbL0B) < 2, "L0A or L0B has one buffer, so the cube waits for every block"),
            (
                _first_loads(done) > 1.5 * _first_loads(ours),
                f"its cube waits for a first {_first_loads(done):,} B, and ours for {_first_loads(ours):,}",
            ),
            ("l0" in slower and estimated.bound == "l0", "it moves more from L1 into L0"),
            (
                "store" in slower or (cut.dbL0C < our_cut.dbL0C and done.c.transfers > 1),
                f"it stores rows of {_row(done.c):,} B with dbL0C {cut.dbL0C}, "
                f"and ours rows of {_row(ours.c):,} with dbL0C {our_cut.dbL0C}",
            ),
            ("hbm" in slower, "the operand of its inner loop is larger than L2, so it comes from HBM again"),
        ):
            if applies:
                told = True
                yield reason
        if not told:
            yield "less of its loading is hidden behind its computing"

    def to_dict(self) -> dict[str, object]:
        timed = self.estimate and self.estimate.to_dict()
        more = {"cube": self.cube, "estimate": timed, "comparison": self.comparison}
        return super().to_dict() | {name: value for name, value in more.items() if value}


def _loaded(done: Work) -> int:
    return int(done.a.bytes + done.b.bytes)


def _first_loads(done: Work) -> int:
    return int(done.a.bytes // done.a.transfers + done.b.bytes // done.b.transfers)


def _row(moved: Traffic) -> int:
    return int(moved.bytes // moved.rows)


def check_cube(
    given: object,
    shape: object,
    dtype: object,
    platform: PlatformLike | None,
    inputs: Sequence[object] | None,
    attrs: Mapping[str, object] | None,
    template: str | None,
    block_dim: int | None,
    struct: Struct | None,
    renames: Mapping[str, str],
) -> CubeReport:
    template = None if template is None else choice(template, "template", TEMPLATES)
    if inputs is None and shape is None:
        if dtype is None:
            raise TilingError("inputs", "missing; give `inputs`, or `dtype` alone to take the tiling's sizes")
        inputs, dtype = _implied(_read(given, struct, CUBE_TILING, renames), dtype, attrs, platform), None
    ours = plan("matmul", shape, dtype, platform, inputs=inputs, attrs=attrs)
    assert isinstance(ours.variant, matmul.CubeVariant)
    fields, product = _read(given, struct, ours.struct, renames), ours.variant.product(ours)
    # We take a batch that meets one B as one tall matrix. Another kernel may loop over it.
    sizes = Sizes([tensor.shape for tensor in ours.inputs])
    looped = matmul.read(ours.settings, sizes, [tensor.dtype for tensor in ours.inputs], fold=False).product
    if fields["M"] == sizes.value(looped.m):
        product = Product(looped.form, *map(sizes.value, looped[1:]))

    findings = repair.findings(product, fields, ours.platform, template == "mdl", Cut.of(ours.values))
    findings += [repair.finding(fault, {}) for fault in long_rows(product, ours.platform)]
    if block_dim is not None:
        findings += _launch_findings(number(block_dim, "block_dim", "block_dim"), fields["usedCoreNum"])
    findings.sort(key=lambda each: each.severity)
    unchecked = [] if template else ["mdl"]
    return CubeReport(findings, ours.outputs[0], ours.platform, unchecked, ours, template, fields, product)


def _launch_findings(blocks: int, used: int) -> Iterator[Finding]:
    """A block of a mixed kernel has two vector cores, so it takes two pieces at most."""
    if blocks != used:
        text = f"block_dim is {blocks:,}, but usedCoreNum is {used:,}"
        text += "\na kernel for cube cores alone is launched with one block for each"
        yield Finding("block_dim", "error" if 2 * blocks < used else "warning", text, "block_dim", used)


def _implied(
    fields: Mapping[str, int],
    dtype: object,
    attrs: Mapping[str, object] | None,
    platform: PlatformLike | None,
) -> list[TensorSpec]:
    settings, kind = resolve(matmul.OPERATOR, mapping(attrs or {}, "attrs"), platform), dtype_of(dtype)
    m, n, k = (whole(fields[name], f"fields.{name}", 1) for name in ("M", "N", "Ka"))
    shapes = (k, m) if settings.attrs["transA"] else (m, k), (n, k) if settings.attrs["transB"] else (k, n)
    types = bias_types(kind, settings.platform.arch)
    bias = [TensorSpec((n,), kind if kind in types else types[0])] * (fields["isBias"] == 1)
    return [*(TensorSpec(each, kind) for each in shapes), *bias]


def _read(given: object, struct: Struct | None, ours: Struct, renames: Mapping[str, str]) -> dict[str, int]:
    """All 50 fields, and 0 for one that is absent. Other names are left alone, since a log has many."""
    if struct is None and isinstance(given, bytes | bytearray | memoryview):
        given = bytes(given)[: CUBE_TILING.size]
    try:
        pairs = pairs_of(given, struct or CUBE_TILING)
    except TilingError:
        if struct or ours == CUBE_TILING:
            raise
        pairs = pairs_of(given, ours)
    named = [
        (path.rpartition(".")[0], _KNOWN[folded], path, value)
        for path, value in pairs
        if (folded := fold(renames.get(path, path))) in _KNOWN
    ]
    if not named:
        raise TilingError("fields", "found no field of TCubeTiling, such as singleCoreM or baseK")
    # A struct may have an M of its own beside its TCubeTiling, or several of those.
    members = Counter(member for member, *_ in named)
    whole_ones = list(dict.fromkeys(member for member, name, _, _ in named if name == "baseK"))
    chosen = next((member for member in members if renames.get(member) == CUBE_TILING.name), None)
    if chosen is None and len(whole_ones) > 1:
        listed, example = ", ".join(map(show, whole_ones[:4])), show({whole_ones[0]: CUBE_TILING.name})
        raise TilingError("names", f"there are several tilings, {listed}; choose one with {example}")
    member = members.most_common(1)[0][0] if chosen is None else chosen
    fields = {}
    for name in CUBE_FIELDS:
        found = [
            (owner != member, not path.endswith(name), path, x) for owner, n, path, x in named if n == name
        ]
        best = min((each[:2] for each in found), default=None)
        values = list(
            dict.fromkeys(number(_plain(x), path) for *rank, path, x in found if tuple(rank) == best)
        )
        if len(values) > 1:
            raise TilingError("fields", f"{name} is {values[0]:,} and also {values[1]:,}; give one tiling")
        fields[name] = values[0] if values else 0
    return fields


def _plain(value: object) -> object:
    return int(value) if isinstance(value, bool) else value
