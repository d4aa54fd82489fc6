"""Binding symbolic dimensions."""

import ast
import operator
import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence

from onnx import TensorShapeProto, TypeProto, ValueInfoProto

from tiling.core import limits
from tiling.core.errors import TilingError, nearest, show

_ARITHMETIC: dict[type, Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
}
FORMULA_CHARS = 200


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


def learn(declared: TypeProto, shape: Sequence[int], sizes: dict[str, int]) -> None:
    """In ONNX a name stands for one size throughout a model, so an inferred shape tells that of its names."""
    if len(declared.tensor_type.shape.dim) == len(shape):
        for dim, size in zip(declared.tensor_type.shape.dim, shape, strict=True):
            if dim.dim_param not in ("", "?"):
                sizes.setdefault(dim.dim_param, size)


def bound(declared: TypeProto, sizes: Mapping[str, int]) -> TypeProto:
    """A type with the sizes of its names put in, and of formulas such as `past + seq`."""
    result = TypeProto()
    result.CopyFrom(declared)
    for dim in result.tensor_type.shape.dim:
        if dim.dim_param and (size := _size_of(dim.dim_param, sizes)) is not None:
            dim.dim_value = size
    return result


def _size_of(formula: str, sizes: Mapping[str, int]) -> int | None:
    def value(node: ast.expr) -> int:
        match node:
            case ast.Constant(int(number)):
                return number
            case ast.Name(name):
                return sizes[name]
            case ast.BinOp():
                return _ARITHMETIC[type(node.op)](value(node.left), value(node.right))
        raise ValueError

    if formula in sizes or len(formula) > FORMULA_CHARS:
        return sizes.get(formula)
    try:
        size = value(ast.parse(formula.strip(), mode="eval").body)
    except (SyntaxError, ValueError, KeyError, ZeroDivisionError):
        return None
    return size if 0 <= size <= limits.ELEMENTS else None
