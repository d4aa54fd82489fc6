"""An operator call as the vendor's files record it."""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tiling.core.attrs import fold_name
from tiling.core.dtypes import DType
from tiling.core.errors import TilingError, show
from tiling.core.findings import plural
from tiling.core.shapes import Shape, TensorSpec
from tiling.plans import Plan

# GE and ACL number their dtypes alike, and unlike ONNX.
_DTYPE_NUMBERS = {
    **dict(enumerate(("float32", "float16", "int8", "int32", "uint8"))),
    **dict(enumerate(("int16", "uint16", "uint32", "int64", "uint64", "float64", "bool"), 6)),
    **{16: "complex64", 17: "complex128", 27: "bfloat16", 33: "complex32"},
}
_INDICES = (("topk", 1), ("shape", 0), ("argmax", 0), ("argmin", 0))  # outputs, by operator and place


class Recorded(NamedTuple):
    """An output, as far as the file states it."""

    shape: Shape | None
    dtype: DType | None

    def __str__(self) -> str:
        return f"{self.dtype or ''}{'' if self.shape is None else list(self.shape)}"


@dataclass
class Call:
    """Translation rewrites `op`, `inputs` and `attrs` until they are a request of ours."""

    vendor: str  # the operator's name in the file, folded
    op: str
    inputs: list[TensorSpec]
    outputs: list[Recorded]
    attrs: dict[str, Any] = field(default_factory=dict)
    profiled: bool = False  # a profile records no attributes, so a missing one need not be the default
    notes: list[str] = field(default_factory=list)
    formats: list[str] = field(default_factory=list)  # of the tensors, the first input's first

    @property
    def name(self) -> str:
        """The same for a kernel and for its aclnn call."""
        return self.vendor.removeprefix("aclnn")

    def take(self, *names: str, default: Any = None) -> Any:
        """Removes an attribute, under any of its names and in any case, and returns its value."""
        keys = [key for key in self.attrs if fold_name(key) in map(fold_name, names)]
        if len(keys) > 1:
            raise TilingError("attrs", f"{names[0]} is given twice, under two of its names")
        value = self.attrs.pop(keys[0]) if keys else None
        return default if value is None else value

    def take_dtype(self, *names: str) -> object:
        """An attribute that names a type; if it is missing, the output's."""
        value = self.take(*names, default=self.output_dtype())
        if type(value) is int and value not in _DTYPE_NUMBERS:
            raise TilingError(f"attrs.{names[0]}", f"GE data type {show(value)} is not supported")
        return _DTYPE_NUMBERS[value] if type(value) is int else value

    def take_or_assume(self, default: object, *names: str) -> Any:
        """An attribute with the vendor's default. For a profile that is an assumption, so it is noted."""
        if (value := self.take(*names)) is None and self.profiled:
            self.notes.append(f"{names[0]} is not recorded; planned with {default}")
        return default if value is None else value

    def take_axis(self, default: int | None, *names: str) -> Any:
        """Of an operator whose output does not show its axis."""
        value, rank = self.take(*names), len(self.input().shape)
        if value is None and (self.profiled or default is None) and rank > 1:
            raise TilingError(
                "attrs.axis", f"is not recorded, and the output of a {self.op} does not show it"
            )
        return (default or 0) if value is None else value

    def fuse(self, expression: str) -> None:
        self.op, self.attrs["expr"] = "fused", expression
        self.notes.append(f"planned as {expression}")

    def discard(self, *names: str) -> None:
        """Removes attributes that have no bearing on the plan."""
        for name in names:
            self.take(name)

    def input(self, index: int = 0) -> TensorSpec:
        if index >= len(self.inputs):
            raise TilingError("inputs", f"{self.op} needs more than {plural(len(self.inputs), 'input')}")
        return self.inputs[index]

    def output_shapes(self, attr: str) -> list[Shape]:
        """The recorded shapes, from which the missing `attr` is to be inferred."""
        shapes = [output.shape for output in self.outputs if output.shape is not None]
        if not shapes or len(shapes) < len(self.outputs):
            raise TilingError(f"attrs.{attr}", "is not recorded, nor is an output shape to infer it from")
        return shapes

    def output_dtype(self) -> DType | None:
        return self.outputs[0].dtype if self.outputs else None

    def confirm(self, plan: Plan) -> None:
        """Refuses a plan whose outputs are not the recorded ones, since it is for another computation."""
        if self.outputs and len(self.outputs) != len(plan.outputs):
            counts = f"{plural(len(self.outputs), 'output')}, but the plan has {len(plan.outputs):,}"
            raise TilingError("outputs", f"the file records {counts}")
        for index, (recorded, ours) in enumerate(zip(self.outputs, plan.outputs, strict=False)):
            shape, dtype = (
                ours.shape if recorded.shape is None else recorded.shape,
                recorded.dtype or ours.dtype,
            )
            if (shape, dtype) == ours:
                continue
            difference = f"the file records the output {recorded}, but the plan gives {ours}"
            # The vendor writes a scalar as [1] too, and its indices may be int32 where ONNX's are int64.
            scalar = ours.elements == math.prod(shape) == 1 and not (shape and ours.shape)
            indices = (plan.op, index) in _INDICES and dtype.is_int
            if not ((shape == ours.shape or scalar) and (dtype == ours.dtype or indices)):
                raise TilingError("outputs", difference)
            self.notes.append(difference)
