"""`check`: judges a hand-written flat tiling, in its author's own field names."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import platform_profiles
from platform_profiles import DEFAULT, Platform, PlatformLike
from tiling import ops
from tiling.checker.convention import Convention
from tiling.checker.reading import number, pairs_of, renames_of, struct_of, tiling_of
from tiling.checker.rules import judge
from tiling.checker.vocabulary import Tiling, fold
from tiling.core import limits
from tiling.core.dtypes import dtype_of
from tiling.core.errors import TilingError, choice, whole
from tiling.core.findings import Finding, all_ok
from tiling.core.layout import Struct, int_range
from tiling.core.shapes import TensorSpec, shape_of
from tiling.ops.custom import bytes_per_element
from tiling.planner import refuse_unknown, resolve
from tiling.respell import scalars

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

    def writer(self, index: int) -> tuple[int, int, int] | None:
        """The first core, loop and offset that write a flat index; None if none does."""
        return self._kernel.coverage(self._tiling).writer(index)

    def to_dict(self) -> dict[str, Any]:
        return {
            **self.tensor.to_dict(),
            "platform": self.platform.summary(),
            "block_dim": self.block_dim,
            "fields": self.fields,
            "unchecked": list(self.unchecked),
            "findings": [finding.to_dict() for finding in self.findings],
            "ok": self.ok,
        }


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
    **unknown: Any,
) -> Report:
    """Replay a flat tiling by arithmetic, and name each field at fault.

    `fields` is a mapping, JSON, a log line of name=value pairs or, with `struct`, bytes, hex or int64
    words. `copy` is how the kernel moves data. `op="real"` brings that kernel's own copies and buffers.
    """
    if unknown:
        refuse_unknown(unknown, check)
    if shape is None or dtype is None:
        raise TilingError(
            "shape" if shape is None else "dtype", "missing; give the tensor's `shape` and `dtype`"
        )
    tensor = TensorSpec(shape_of(shape), dtype_of(dtype))
    chip = platform_profiles.get(DEFAULT if platform is None else platform)
    padded = copy is not None and choice(copy, "copy", COPIES) == "DataCopyPad"
    layout = None if struct is None else struct_of(struct, struct_name)
    pairs = pairs_of(fields, layout)
    tiling = tiling_of(pairs, block_dim, renames_of(names))

    findings = list(_widths(pairs, layout)) if layout else []
    operator = ops.get("custom" if op is None else op)
    if operator.convention:
        others = {fold(name): value for name, value in pairs}
        kernel = operator.convention(resolve(operator, {}, chip), tensor, others)
    elif operator.name == "custom":
        per_element = ub_bytes_per_element
        if per_element is not None:
            per_element = bytes_per_element(per_element, "ub_bytes_per_element")
        fixed = whole(ub_fixed_bytes or 0, "ub_fixed_bytes", 0, limits.ELEMENTS)
        kernel = Convention(tensor.elements, tensor.dtype.itemsize, chip, padded, per_element, fixed)
        if padded and not chip.has_datacopypad:
            text = f"{chip.name} has no DataCopyPad: the call compiles, and copies nothing\nuse DataCopy"
            findings.append(Finding("unsupported", "error", text))
    else:
        raise TilingError("op", f'only "real" has conventions of its own; leave `op` out for {operator.name}')
    unchecked = ["ub_overflow"] if kernel.ub_bytes_per_element is None else []
    return Report(findings + judge(tiling, kernel), tensor, chip, unchecked, tiling, kernel)


def _widths(pairs: list[tuple[str, Any]], struct: Struct) -> Iterator[Finding]:
    """Values that the struct's integer fields cannot hold."""
    ctypes = {fold(path): member.type for path, member in scalars(struct)}
    for name, value in dict(pairs).items():
        ctype = ctypes.get(fold(name), "")
        if (span := int_range(ctype)) and (given := number(value, name)) not in span:
            seen = (given - span.start) % (span.stop - span.start) + span.start
            text = f"{name} is {given:,}, which does not fit its {ctype}: the kernel would read {seen:,}"
            yield Finding("int_overflow", "error", f"{text}\ndeclare it as int64_t", name)
