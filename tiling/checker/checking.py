"""`check`: judges a hand-written flat tiling, in its author's own field names."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypedDict

import platform_profiles
from platform_profiles import DEFAULT, Platform, PlatformLike
from tiling import ops
from tiling.core import limits
from tiling.core.dtypes import DType, dtype_of
from tiling.core.errors import TilingError, choice, known_keywords, whole
from tiling.core.findings import Finding, all_ok
from tiling.core.shapes import Shape, TensorSpec, shape_of
from tiling.cost.estimating import Estimable, Estimate
from tiling.cube.drawing import Drawing
from tiling.flat.chart import chart
from tiling.flat.convention import Convention
from tiling.flat.coverage import Coverage
from tiling.flat.derived import spelled_out
from tiling.flat.rules import judge
from tiling.ops.custom import bytes_per_element
from tiling.ops.real import PARTS
from tiling.planner import resolve
from tiling.structs.layout import Struct, int_range, scalars
from tiling.structs.reading import number, pairs_of, renames_of, struct_of, tiling_of
from tiling.structs.user_fields import Tiling, fold
from tiling.structs.vocabularies import BLOCK_DIM, COURSE, GUIDE, closest

COPIES = ("DataCopy", "DataCopyPad")


class Comparison(TypedDict):
    time_us: float
    our_time_us: float
    ratio: float
    reasons: list[str]
    our_fields: dict[str, int]


@dataclass(frozen=True)
class Report(Estimable):
    """The verdict on one tiling. `unchecked` lists the codes that could not be judged from what was given."""

    findings: list[Finding]
    tensor: TensorSpec
    platform: Platform
    unchecked: list[str]
    _tiling: Tiling = field(repr=False)
    _kernel: Convention = field(repr=False)

    @property
    def ok(self) -> bool:
        return all_ok(self.findings)

    @property
    def block_dim(self) -> int:
        return self._tiling.values["block_dim"]

    @property
    def fields(self) -> dict[str, int]:
        """The fields of the split, as they were read."""
        names = self._tiling.names
        return {names[role]: value for role, value in self._tiling.values.items() if role != "block_dim"}

    @property
    def vocabulary(self) -> str:
        return self._tiling.vocabulary.name

    @property
    def assumes(self) -> str:
        """What the kernel is taken to do with the fields."""
        return self._tiling.vocabulary.assumes.format(buffering=self._tiling.buffering)

    @property
    def output(self) -> TensorSpec:
        """What the kernel writes: the tensor itself, or its real part."""
        shape, dtype = self.tensor
        return self.tensor if dtype.itemsize == self._kernel.itemsize else TensorSpec(shape, PARTS[dtype])

    @property
    def coverage(self) -> dict[str, Any] | None:
        """As in a plan. None if the launch fails, since no core runs then."""
        return chart(self._coverage()) if 1 <= self.block_dim <= limits.BLOCK_DIM else None

    @property
    def cube(self) -> Drawing | None:
        """For a matrix product: as in a plan. None if a field has no usable value."""
        return None

    @property
    def estimate(self) -> Estimate | None:
        """For a matrix product without an error: its time."""
        return None

    @property
    def comparison(self) -> Comparison | None:
        """With `estimate`: the time of the planner's own tiling, the ratio, and the reasons for it."""
        return None

    def estimated(self, l2: str) -> Estimate:
        raise TilingError("plan", "the report on a flat tiling has no time; `run` gives that of its kernel")

    def writer(self, index: int) -> tuple[int, int, int] | None:
        return self._coverage().writer(index)

    def _coverage(self) -> Coverage:
        return self._kernel.coverage(spelled_out(self._tiling, self._kernel))

    def to_dict(self) -> dict[str, Any]:
        return {
            **self.tensor.to_dict(),
            "platform": self.platform.summary(),
            "block_dim": self.block_dim,
            "fields": self.fields,
            "vocabulary": self.vocabulary,
            "assumes": self.assumes,
            "coverage": self.coverage,
            "unchecked": list(self.unchecked),
            "findings": [finding.to_dict() for finding in self.findings],
            "ok": self.ok,
        }


@known_keywords
def check(
    fields: Mapping[str, Any] | str | bytes,
    shape: Any = None,
    dtype: Any = None,
    platform: PlatformLike | None = DEFAULT,
    *,
    block_dim: int | None = None,
    ub_bytes_per_element: float | None = None,
    ub_fixed_bytes: int | None = 0,
    copy: str | None = "DataCopy",
    op: str | None = None,
    struct: str | Struct | None = None,
    struct_name: str | None = None,
    names: Mapping[str, str] | None = None,
    buffering: int | None = None,
    inputs: Sequence[object] | None = None,
    attrs: Mapping[str, object] | None = None,
    template: str | None = None,
) -> Report:
    """Replay a flat tiling by arithmetic, and name each field at fault.

    `fields` is a mapping, JSON, a log line of name=value pairs or, with `struct`, bytes, hex or int64
    words. `copy` is how the kernel moves data. `op="real"` brings that kernel's own copies and buffers,
    in place of `copy` and the UB budget. `buffering` is the BUFFER_NUM of the course's kernel, 2 by default.

    With `op="matmul"` the fields are a TCubeTiling, and `inputs` and `attrs` are as for `plan`.
    `template` is "mdl", which adds that template's rules, or "norm".
    """
    if op is not None and ops.get(op).name == "matmul":
        from tiling.checker.cube import check_cube  # which builds on this module

        flat = {"ub_bytes_per_element": ub_bytes_per_element, "ub_fixed_bytes": ub_fixed_bytes or None}
        _refuse_given(flat | {"buffering": buffering}, "applies to a flat tiling, not to a TCubeTiling")
        layout = None if struct is None else struct_of(struct, struct_name)
        request = shape, dtype, platform, inputs, attrs, template, block_dim
        return check_cube(fields, *request, layout, dict(renames_of(names)))
    _refuse_given({"inputs": inputs, "attrs": attrs or None, "template": template}, 'needs op="matmul"')
    if shape is None or dtype is None:
        raise TilingError(
            "shape" if shape is None else "dtype", "missing; give the tensor's `shape` and `dtype`"
        )
    tensor = TensorSpec(shape_of(shape), dtype_of(dtype))
    checker = Checker(
        tensor.dtype,
        platform,
        block_dim=block_dim,
        ub_bytes_per_element=ub_bytes_per_element,
        ub_fixed_bytes=ub_fixed_bytes,
        copy=copy,
        op=op,
        struct=struct,
        struct_name=struct_name,
        names=names,
        buffering=buffering,
    )
    return checker.report(fields, tensor.shape)


def _refuse_given(keywords: Mapping[str, object], reason: str) -> None:
    for name, value in keywords.items():
        if value is not None:
            raise TilingError(name, reason)


class Checker:
    """The arguments of `check` but the fields and the shape, resolved once for many tilings."""

    def __init__(
        self,
        dtype: DType,
        platform: PlatformLike | None,
        *,
        block_dim: int | None = None,
        ub_bytes_per_element: float | None = None,
        ub_fixed_bytes: int | None = None,
        copy: str | None = None,
        op: str | None = None,
        struct: str | Struct | None = None,
        struct_name: str | None = None,
        names: Mapping[str, str] | None = None,
        buffering: int | None = None,
    ) -> None:
        self.buffering = None if buffering is None else whole(buffering, "buffering", 1, 2)
        self.unchecked: list[str] = []
        self.dtype, self.block_dim, self.renames = dtype, block_dim, renames_of(names)
        self.platform = platform_profiles.get(DEFAULT if platform is None else platform)
        self.padded = copy is not None and choice(copy, "copy", COPIES) == "DataCopyPad"
        if struct is None and struct_name is not None:
            raise TilingError("struct_name", "applies to your own struct, so `struct` is needed too")
        self.struct = None if struct is None else struct_of(struct, struct_name)
        self.ctypes = {fold(path): f.type for path, f in scalars(self.struct)} if self.struct else {}
        self.per_element = ub_bytes_per_element
        if ub_bytes_per_element is not None:
            self.per_element = bytes_per_element(ub_bytes_per_element, "ub_bytes_per_element")
        self.fixed = (
            0 if ub_fixed_bytes is None else whole(ub_fixed_bytes, "ub_fixed_bytes", 0, limits.ELEMENTS)
        )
        self.own_kernel = None
        if op is not None and (operator := ops.get(op)).name != "custom":
            if not operator.convention:
                reason = f'only "real" has conventions of its own; leave `op` out for {operator.name}'
                raise TilingError("op", reason)
            self.own_kernel = partial(operator.convention, resolve(operator, {}, self.platform))
        if not (self.own_kernel or self.per_element):
            self.unchecked = ["ub_overflow"]

    def read(self, fields: Any, shape: Shape) -> tuple[Tiling, Convention, list[Finding]]:
        """The split, the kernel that takes it, and what is wrong before that kernel runs."""
        pairs, tensor = pairs_of(fields, self.struct), TensorSpec(shape, self.dtype)
        tiling = tiling_of(_in_use(pairs), self.block_dim, self.renames)
        if self.buffering:
            if tiling.short != COURSE.name:
                reason = "applies to {totalLength, tileNum} alone; count buffers in `ub_bytes_per_element`"
                raise TilingError("buffering", reason)
            tiling = replace(tiling, buffering=self.buffering)
        if tiling.short and self.own_kernel:
            raise TilingError("op", f"that kernel does not read the {tiling.short} tiling; leave `op` out")
        if tiling.short and tiling.short != COURSE.name and "tile" not in tiling.values:
            self.unchecked = ["ub_overflow"]
        # A flag beside the split, such as useNonInplace, may well be True or False.
        pairs = [(name, int(value) if isinstance(value, bool) else value) for name, value in pairs]
        findings = list(self._widths(pairs)) if self.ctypes else []
        if self.block_dim is not None:
            findings += self._other_launch(pairs, tiling.values["block_dim"])
        if self.own_kernel:
            return tiling, self.own_kernel(tensor, {fold(name): value for name, value in pairs}), findings
        if self.padded and not self.platform.has_datacopypad:
            text = f"{self.platform.name} has no DataCopyPad: the call compiles, and copies nothing"
            findings.append(Finding("unsupported", "error", f"{text}\nuse DataCopy"))
        kernel = Convention(
            tensor.elements, self.dtype.itemsize, self.platform, self.padded, self.per_element, self.fixed
        )
        return tiling, kernel, findings

    def report(self, fields: Any, shape: Shape) -> Report:
        tiling, kernel, findings = self.read(fields, shape)
        findings += judge(tiling, kernel, may_be_a_slip=True)
        findings.sort(key=lambda finding: finding.severity)
        return Report(
            findings, TensorSpec(shape, self.dtype), self.platform, [*self.unchecked], tiling, kernel
        )

    def _other_launch(self, pairs: list[tuple[str, Any]], block_dim: int) -> list[Finding]:
        """A warning if the fields name another launch than the argument, which outranks them."""
        spellings = closest(tuple(dict(pairs)), self.renames).spellings
        for name, value in pairs:
            given = block_dim
            if spellings[name] in BLOCK_DIM:
                with suppress(TilingError):  # an empty cell names no launch
                    given = number(value, name)
            if given != block_dim:
                text = f"the fields say that {name} is {given:,}, but the argument {block_dim:,} was used"
                text += "\nleave the argument out to check the launch that the fields name"
                return [Finding("ambiguous", "warning", text, name)]
        return []

    def _widths(self, pairs: list[tuple[str, Any]]) -> Iterator[Finding]:
        """Values that the struct's integer fields cannot hold."""
        for name, value in dict(pairs).items():
            ctype = self.ctypes.get(fold(name), "")
            if (span := int_range(ctype)) and (given := number(value, name)) not in span:
                seen = (given - span.start) % (span.stop - span.start) + span.start
                text = f"{name} is {given:,}, which does not fit its {ctype}: the kernel would read {seen:,}"
                advice = "\ndeclare it as int64_t" if 0 < given < 2**63 else ""
                yield Finding("int_overflow", "error", text + advice, name)


def _in_use(pairs: list[tuple[str, Any]]) -> list[tuple[str, Any]]:
    """The guide's struct holds two tilings, and `isEvenCore` says which of them its kernel reads."""
    given = {fold(name): value for name, value in pairs if name[-4:].lower() == "core"}
    if str(given.get("isevencore")).lower() not in ("1", "true"):
        return pairs
    unread = set(map(fold, GUIDE.values()))
    even = [(name, value) for name, value in pairs if fold(name) not in unread]
    return even if closest(tuple(dict(even)), ()).fits else pairs
