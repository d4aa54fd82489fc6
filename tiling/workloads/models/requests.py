"""An ONNX node, of any opset, as a request to the planner."""

import math
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx

from tiling import ops
from tiling.core.arrays import numpy_dtype
from tiling.core.attrs import fold_name
from tiling.core.dtypes import BFLOAT16, FLOATS
from tiling.core.errors import show
from tiling.core.shapes import TensorSpec
from tiling.graph.pointwise import CASTABLE
from tiling.workloads.models.nodes import Node, Refusal, omitted_bounds
from tiling.workloads.models.values import Values

_OURS = {fold_name(name): name for name in ops.names()} | {"castlike": "cast"}
_OURS |= dict.fromkeys(("gemm", "matmulinteger"), "matmul")
# The inputs after the first that are attributes here, as they were in ONNX's earlier opsets.
_CONSTANT_INPUTS = {
    **dict.fromkeys(("ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin"), ("axes",)),
    **dict.fromkeys(("ReduceL2", "ReduceLogSumExp", "ReduceSumSquare"), ("axes",)),
    "CumSum": ("axis",),
    "Expand": ("shape",),
    "Slice": ("starts", "ends", "axes", "steps"),
    "Split": ("split",),
    "Tile": ("repeats",),
    "TopK": ("k",),
}
_FLOAT8_ATTRS = ("saturate", "round_mode")


@dataclass
class Request:
    op: str
    inputs: list[str]
    attrs: dict[str, Any]
    seen_as: list[TensorSpec] | None = None  # the inputs, where the kernel takes them in other shapes


def has_operator(node: Node) -> bool:
    return not node.domain and onnx.defs.has(node.op) and fold_name(node.op) in _OURS


def operator_of(node: Node) -> str:
    if not has_operator(node):
        raise Refusal(f"there is no operator for {node.op}")
    return _OURS[fold_name(node.op)]


def request_of(node: Node, values: Values) -> Request:
    """Attributes pass through by name, so the planner refuses one whose meaning it does not know."""
    attrs = {name: value for name, value in node.attrs().items() if name not in _FLOAT8_ATTRS}
    request = Request(operator_of(node), node.reads, attrs)
    if names := _CONSTANT_INPUTS.get(node.op):
        request.inputs = node.reads[:1]
        for index, name in enumerate(names, 1):
            if node.input(index):
                attrs[name] = _constant(values, node.input(index), name)
    if adjust := _SPECIAL.get(node.op):
        adjust(request, node, values)
    return request


def is_training(node: Node, values: Values) -> bool:
    """Of a Dropout. Before opset 12 it has no such input, and drops nothing."""
    return bool(node.input(2) and np.any(_constant(values, node.input(2), "training_mode")))


def one_number(values: Values, name: str, rank: int) -> int | float | None:
    """A constant of one finite element, if it adds no axis to a tensor of this rank."""
    shape = values.shape(name)
    if shape is None or len(shape) > rank or math.prod(shape) != 1 or (array := values.known(name)) is None:
        return None
    number = array.item()
    return number if type(number) in (int, float) and math.isfinite(number) else None


def as_bias(values: Values, name: str) -> str:
    """Atlas A2 and A3 take no bias of bfloat16, so a constant one is widened beforehand."""
    widens = values.is_constant(name) and values.spec(name).dtype == BFLOAT16
    return values.as_float32(name) if widens else name


def _constant(values: Values, name: str, role: str) -> Any:
    if (array := values.known(name)) is None:
        raise Refusal(f"`{role}` must be a constant, but {show(name)} is not known before the model runs")
    return array.tolist()


def _cast(request: Request, node: Node, values: Values) -> None:
    request.inputs, request.attrs["to"] = [node.input(0)], values.spec(node.writes[0]).dtype


def _clip(request: Request, node: Node, values: Values) -> None:
    bounds = {side: node.input(index) for index, side in enumerate(("min", "max"), 1) if node.input(index)}
    numbers = {side: one_number(values, name, 1) for side, name in bounds.items()}
    if (dtype := values.spec(node.input(0)).dtype) in FLOATS:
        request.attrs |= omitted_bounds(node, numpy_dtype(dtype))
    if None not in numbers.values():
        request.inputs = [node.input(0)]
        request.attrs |= numbers
    elif "min" not in bounds:  # the second input of clip is its lower bound
        x = f"max(x0, {request.attrs['min']!r})" if dtype in FLOATS else "x0"
        request.op, request.attrs = "fused", {"expr": f"min({x}, x1)"}


def _constant_of_shape(request: Request, node: Node, values: Values) -> None:
    y, value = values.spec(node.writes[0]), request.attrs.get("value")
    number = 0 if value is None else values.source.array(value).item()
    request.inputs, request.attrs = [], {"shape": y.shape, "dtype": y.dtype, "value": number}


def _dropout(request: Request, node: Node, values: Values) -> None:
    request.inputs, request.attrs = [node.input(0)], {"mask": len(node.writes) > 1}
    if is_training(node, values):
        ratio = _constant(values, node.input(1), "ratio") if node.input(1) else None
        request.attrs |= node.attrs() | {"training_mode": 1, "ratio": ratio}
        _seeded(request, node, values)


def _gemm(request: Request, node: Node, values: Values) -> None:
    request.inputs[2:] = [as_bias(values, name) for name in request.inputs[2:]]


def _matmul_integer(request: Request, node: Node, values: Values) -> None:
    if any(np.any(_constant(values, name, "zero_point")) for name in node.reads[2:]):
        raise Refusal("matmul takes no zero points other than 0")
    del request.inputs[2:]


def _seeded(request: Request, node: Node, values: Values) -> None:
    """Nodes without a seed must not all draw the same numbers."""
    request.attrs.setdefault("seed", zlib.crc32(node.name.encode()))


def _pow(request: Request, node: Node, values: Values) -> None:
    base, exponent = values.spec(node.input(0)), node.input(1)
    if (number := one_number(values, exponent, len(base.shape))) is not None:
        request.inputs, request.attrs["exponent"] = [node.input(0)], number
        return
    if base.dtype in FLOATS and values.is_constant(exponent) and values.spec(exponent).dtype not in CASTABLE:
        request.inputs[1] = values.as_float32(exponent)


def _layer_normalization(request: Request, node: Node, values: Values) -> None:
    if len(node.writes) > 1 and not node.proto.output[1]:
        raise Refusal("InvStdDev is written only together with Mean")
    request.attrs["num_outputs"] = len(node.writes)


def _batch_normalization(request: Request, node: Node, values: Values) -> None:
    """Before opset 14, further outputs mean training."""
    if node.opset < 14 and len(node.writes) > 1:
        raise Refusal("BatchNormalization in training is supported from opset 14 on")
    if request.attrs.get("spatial") == 1:
        del request.attrs["spatial"]
    request.attrs.pop("is_test", None)


def _pad(request: Request, node: Node, values: Values) -> None:
    """The value stays an input if it is not known before the model runs."""
    request.inputs = node.reads[:1]
    for index, name in enumerate(("pads", "constant_value", "axes"), 1):
        if name == "constant_value" and node.input(index) and values.known(node.input(index)) is None:
            request.inputs.append(node.input(index))
        elif node.input(index):
            constant = _constant(values, node.input(index), name)
            request.attrs[name] = np.asarray(constant).item() if name == "constant_value" else constant


def _quantization(request: Request, node: Node, values: Values) -> None:
    """For both attributes, 0 means that the inputs decide."""
    request.attrs["output_dtype"] = request.attrs.get("output_dtype") or None
    if request.attrs.get("precision") in (0, values.types[node.input(1)].tensor_type.elem_type):
        del request.attrs["precision"]


def _softmax(request: Request, node: Node, values: Values) -> None:
    """Before opset 13, a row is all the axes from `axis` on."""
    if node.opset < 13:
        (shape, dtype), axis = values.spec(node.input(0)), request.attrs.get("axis", 1)
        request.seen_as = [TensorSpec((*shape[:axis], math.prod(shape[axis:])), dtype)]
        request.attrs["axis"] = -1


def _split(request: Request, node: Node, values: Values) -> None:
    request.attrs["split"] = request.attrs.get("split") or None
    request.attrs.setdefault("num_outputs", len(node.proto.output))


_SPECIAL: dict[str, Callable[[Request, Node, Values], None]] = {
    "BatchNormalization": _batch_normalization,
    "Cast": _cast,
    "CastLike": _cast,
    "Clip": _clip,
    "ConstantOfShape": _constant_of_shape,
    "DequantizeLinear": _quantization,
    "Dropout": _dropout,
    "Gemm": _gemm,
    "LayerNormalization": _layer_normalization,
    "LogSoftmax": _softmax,
    "MatMulInteger": _matmul_integer,
    "Pad": _pad,
    "Pow": _pow,
    "QuantizeLinear": _quantization,
    "RandomUniform": _seeded,
    "RandomUniformLike": _seeded,
    "Softmax": _softmax,
    "Split": _split,
}
