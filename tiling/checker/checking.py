"""`check`: judges a hand-written flat tiling, in its author's own field names."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import platform_profiles
from platform_profiles import DEFAULT, Platform, PlatformLike
from tiling import ops
from tiling.core import limits
from tiling.core.dtypes import DType, dtype_of
from tiling.core.errors import TilingError, choice, known_keywords, whole
from tiling.core.findings import Finding, all_ok
from tiling.core.shapes import Shape, TensorSpec, shape_of
from tiling.flat.chart import chart
from tiling.flat.convention import Convention
from tiling.flat.coverage import Coverage
from tiling.flat.rules import judge
from tiling.ops.custom import bytes_per_element
from tiling.ops.real import PARTS
from tiling.planner import resolve
from tiling.structs.layout import Struct, int_range, scalars
from tiling.structs.reading import number, pairs_of, renames_of, struct_of, tiling_of
from tiling.structs.user_fields import Tiling, fold

COPIES = ("DataCopy", "DataCopyPad")


@dataclass(frozen=True)
class Report:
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
    def output(self) -> TensorSpec:
        """What the kernel writes: the tensor itself, or its real part."""
        shape, dtype = self.tensor
        return self.tensor if dtype.itemsize == self._kernel.itemsize else TensorSpec(shape, PARTS[dtype])

    @property
    def coverage(self) -> dict[str, Any] | None:
        """As in a plan. None if the launch fails, since no core runs then."""
        return chart(self._coverage()) if 1 <= self.block_dim <= limits.BLOCK_DIM else None

    def _coverage(self) -> Coverage:
        return self._kernel.coverage(self._tiling)

    def to_dict(self) -> dict[str, Any]:
        return {
            **self.tensor.to_dict(),
            "platform": self.platform.summary(),
            "block_dim": self.block_dim,
            "fields": self.fields,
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
) -> Report:
    """Replay a flat tiling by arithmetic, and name each field at fault.

    `fields` is a mapping, JSON, a log line of name=value pairs or, with `struct`, bytes, hex or int64
    words. `copy` is how the kernel moves data. `op="real"` brings that kernel's own copies and buffers,
    in place of `copy` and the UB budget.
    """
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
    )
    return checker.report(fields, tensor.shape)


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
    ) -> None:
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

    def read(self, fields: Any, shape: Shape) -> tuple[Tiling, Convention, list[Finding]]:
        """The split, the kernel that takes it, and what is wrong before that kernel runs."""
        pairs, tensor = pairs_of(fields, self.struct), TensorSpec(shape, self.dtype)
        tiling = tiling_of(pairs, self.block_dim, self.renames)
        # A flag beside the split, such as useNonInplace, may well be True or False.
        pairs = [(name, int(value) if isinstance(value, bool) else value) for name, value in pairs]
        findings = list(self._widths(pairs)) if self.ctypes else []
        if self.own_kernel:
            return tiling, self.own_kernel(tensor, {fold(name): value for name, value in pairs}), findings
        if self.padded and not self.platform.has_datacopypad:
            text = f"{self.platform.name} has no DataCopyPad: the call compiles, and copies nothing"
            findings.append(Finding("unsupported", "error", f"{text}\nuse DataCopy"))
        kernel = Convention(
            tensor.elements, self.dtype.itemsize, self.platform, self.padded, self.per_element, self.fixed
        )
        return tiling, kernel, findings

    @property
    def unchecked(self) -> list[str]:
        return [] if self.own_kernel or self.per_element else ["ub_overflow"]

    def report(self, fields: Any, shape: Shape) -> Report:
        tiling, kernel, findings = self.read(fields, shape)
        findings += judge(tiling, kernel)
        return Report(findings, TensorSpec(shape, self.dtype), self.platform, self.unchecked, tiling, kernel)

    def _widths(self, pairs: list[tuple[str, Any]]) -> Iterator[Finding]:
        """Values that the struct's integer fields cannot hold."""
        for name, value in dict(pairs).items():
            ctype = self.ctypes.get(fold(name), "")
            if (span := int_range(ctype)) and (given := number(value, name)) not in span:
                seen = (given - span.start) % (span.stop - span.start) + span.start
                text = f"{name} is {given:,}, which does not fit its {ctype}: the kernel would read {seen:,}"
                advice = "\ndeclare it as int64_t" if 0 < given < 2**63 else ""
                yield Finding("int_overflow", "error", text + advice, name)
