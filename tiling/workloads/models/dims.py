"""Binding symbolic dimensions."""

import shlex
from collections.abc import Iterable, Mapping, Sequence

from onnx import TensorShapeProto, TypeProto, ValueInfoProto

from tiling.core.errors import TilingError, nearest, show


def is_fixed(dim: TensorShapeProto.Dimension) -> bool:
    """Some exporters write -1 for a dimension that they leave open."""
    return bool(dim.HasField("dim_value") and dim.dim_value >= 0)


def option(names: Iterable[str]) -> str:
    """How to bind dimensions, on the command line and in Python."""
    ones = dict.fromkeys(names, 1)
    return " ".join(f"--dim {shlex.quote(f'{name}=1')}" for name in ones) + f" (in Python, dims={ones})"


def bind(
    inputs: Sequence[ValueInfoProto], others: Iterable[ValueInfoProto], sizes: Mapping[str, int]
) -> dict[str, TypeProto]:
    """The declared types, with `sizes` put in. An input's open dimension without a name is `input[axis]`."""
    fed = {value.name for value in inputs}
    types: dict[str, TypeProto] = {}
    known: dict[str, None] = {}
    unbound: dict[str, str] = {}
    for value in (*others, *inputs):
        types[value.name] = TypeProto()
        types[value.name].CopyFrom(value.type)
        for axis, dim in enumerate(types[value.name].tensor_type.shape.dim):
            if is_fixed(dim):
                continue
            name = dim.dim_param if dim.dim_param != "?" else ""
            if name := name or (f"{value.name}[{axis}]" if value.name in fed else ""):
                known[name] = None
            if name and name in sizes:
                dim.dim_value = sizes[name]
            elif value.name in fed:
                unbound.setdefault(name, f"{show(name)} (axis {axis} of input {show(value.name)})")
    for name in sizes:
        if name not in known:
            hint = nearest(name, known) if known else "all its shapes are fixed"
            raise TilingError("dims", f"the model has no dimension {show(name)}; {hint}")
    if unbound:
        raise TilingError(
            "dims", f"no size is given for {', '.join(unbound.values())}\nbind with {option(unbound)}"
        )
    return types
