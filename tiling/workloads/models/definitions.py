"""Operators that have no kernel of their own, in terms of those that do.

Most are the fused operators of onnxruntime's optimisers, after its docs/ContribOperators.md.
"""

import math
from collections.abc import Callable

import numpy as np
from onnx import TensorProto

from tiling.core.shapes import Shape
from tiling.workloads.models.nodes import Node, Refusal
from tiling.workloads.models.parts import Body
from tiling.workloads.models.values import Values

_MS = "com.microsoft."


def _sum(body: Body, first: str, *others: str) -> str:
    for other in filter(None, others):
        first = body("Add", first, other)
    return first


def _no_statistics(body: Body, *indices: int) -> None:
    if any(map(body.output, indices)):
        raise Refusal(f"{body.node.op} is planned without the statistics that it saves for training")


def _simplified_norm(body: Body) -> None:
    _no_statistics(body, 1)
    body.result(body("RMSNormalization", *body.inputs(2, 2), **body.attrs))


def _skip_norm(body: Body) -> None:
    _no_statistics(body, 1, 2)
    if "Simplified" in body.node.op:
        op, (x, skip, *weights, bias) = "RMSNormalization", body.inputs(4, 3)
    else:
        op, (x, skip, *weights, bias) = "LayerNormalization", body.inputs(5, 3)
    total = _sum(body, x, skip, bias)
    body.result(body(op, total, *filter(None, weights), epsilon=body.attrs.get("epsilon", 1e-12)))
    body.result(total, 3)


def _embedding_norm(body: Body) -> None:
    ids, segments, words, places, kinds, gamma, beta, mask, positions = body.inputs(9, 1)
    if not (words and places and gamma) or len(shape := body.values.fixed_shape(ids)) != 2:
        raise Refusal("it needs ids of two axes, two embeddings and a scale")
    positions = positions or body("Range", *(body.constant(n) for n in (0, shape[1], 1)))
    tables = (words, ids), (places, positions), (kinds, segments)
    total = _sum(body, *(body("Gather", table, rows) for table, rows in tables if table and rows))
    weights = filter(None, (gamma, beta))
    body.result(body("LayerNormalization", total, *weights, epsilon=body.attrs.get("epsilon", 1e-12)))
    body.result(total, 2)
    if body.output(1) and mask:
        body.result(body("ReduceSum", mask, body.constant([1]), keepdims=0), 1)
    elif body.output(1):
        body.result(body.constant(np.zeros(shape[0], np.int32)), 1)


def _gelu(body: Body) -> None:
    approximate = "tanh" if body.node.op == f"{_MS}FastGelu" else "none"
    body.result(body("Gelu", _sum(body, *body.inputs(2, 1)), approximate=approximate))


def _quick_gelu(body: Body) -> None:
    (x,) = body.inputs(1, 1)
    body.result(body("Mul", x, body("Sigmoid", _scaled(body, x, body.attrs.get("alpha", 1.702), x))))


def _scaled(body: Body, x: str, factor: float, like: str) -> str:
    return x if factor == 1 else body("Mul", x, body.constant(factor, like))


def _gemm(body: Body) -> None:
    """For a factor other than 1, or a third input that is no row. FusedGemm adds an activation."""
    (a, b, c), attrs = body.inputs(3, 2), body.attrs
    flags = {flag: attrs.get(flag, 0) for flag in ("transA", "transB")}
    y = _scaled(body, body("Gemm", a, b, **flags), attrs.get("alpha", 1), a)
    if c and (beta := attrs.get("beta", 1)):
        y = body("Add", y, _scaled(body, c, beta, a))
    if activation := attrs.get("activation"):
        prefix = "activation_"
        y = body(
            activation, y, **{k.removeprefix(prefix): v for k, v in attrs.items() if k.startswith(prefix)}
        )
    body.result(y)


def _fused_matmul(body: Body) -> None:
    operands = body.inputs(2, 2)
    for i, side in enumerate("AB"):
        order = list(range(len(body.values.fixed_shape(operands[i]))))
        if body.attrs.get(f"transBatch{side}") and len(order) > 2:
            order = [*order[1:-1], 0, order[-1]]
        if body.attrs.get(f"trans{side}"):
            order[-2:] = order[-2:][::-1]
        if order != sorted(order):
            operands[i] = body("Transpose", operands[i], perm=order)
    body.result(_scaled(body, body("MatMul", *operands), body.attrs.get("alpha", 1), body.node.input(0)))


def _rotary_embedding(body: Body) -> None:
    x, positions, cos, sin = body.inputs(4, 4)
    shape, table, attrs = body.values.fixed_shape(x), body.values.fixed_shape(cos), dict(body.attrs)
    if attrs.pop("is_packed_batching", 0) or attrs.pop("scale", 1) != 1:
        raise Refusal("it is planned without packed batches and without a scale")
    if len(shape) not in (3, 4) or len(table) != 2 or not table[1]:
        raise Refusal("it needs an input of three or four axes, and tables of two")
    if len(shape) == 3 and not attrs.get("num_heads"):
        attrs["num_heads"] = shape[2] // (2 * table[1])
    if len(body.values.fixed_shape(positions)) == 1:  # that of the first token
        steps = body("Range", *(body.constant(n) for n in (0, shape[-2], 1)))
        positions = body("Add", body("Expand", steps, body.constant([shape[0], 1])), positions)
    body.result(body("RotaryEmbedding", x, cos, sin, positions, **attrs))


def _is_nan(body: Body) -> None:
    (x,) = body.inputs(1, 1)
    body.result(body("Not", body("Equal", x, x)))


def _is_inf(body: Body) -> None:
    (x,) = body.inputs(1, 1)
    above, below = (body.attrs.get(f"detect_{side}", 1) for side in ("positive", "negative"))
    sought = math.inf if above else -math.inf if below else math.nan
    body.result(body("Equal", body("Abs", x) if above and below else x, body.constant(sought, x)))


def _trilu(body: Body) -> None:
    """The triangle is cut from a constant, which then selects."""
    x, diagonal = body.inputs(2, 1)
    if diagonal and not body.values.is_constant(diagonal):
        raise Refusal("its diagonal must be a constant")
    ones = body("Expand", body.constant(np.int8(1)), body.constant(body.values.fixed_shape(x)[-2:]))
    kept = body("Cast", body("Trilu", ones, diagonal, **body.attrs), to=TensorProto.BOOL)
    body.result(body("Where", kept, x, body.constant(0, x)))


DEFINITIONS: dict[str, Callable[[Body], None]] = {
    "Gemm": _gemm,
    "IsInf": _is_inf,
    "IsNaN": _is_nan,
    "Trilu": _trilu,
    # onnxruntime puts this one in ONNX's own domain.
    "SimplifiedLayerNormalization": _simplified_norm,
    f"{_MS}SkipLayerNormalization": _skip_norm,
    f"{_MS}SkipSimplifiedLayerNormalization": _skip_norm,
    f"{_MS}EmbedLayerNormalization": _embedding_norm,
    f"{_MS}Gelu": _gelu,
    f"{_MS}BiasGelu": _gelu,
    f"{_MS}FastGelu": _gelu,
    f"{_MS}QuickGelu": _quick_gelu,
    f"{_MS}FusedGemm": _gemm,
    f"{_MS}FusedMatMul": _fused_matmul,
    f"{_MS}RotaryEmbedding": _rotary_embedding,
}


def first_output_shape(node: Node, values: Values) -> Shape | None:
    """Of onnxruntime's operators that are not planned, so that the nodes after them still are."""
    attrs, shapes = node.attrs(), [values.shape(name) if name else () for name in map(node.input, range(3))]
    x, second, third = shapes
    if not x or second is None or third is None or not node.op.startswith(_MS):
        return None
    match node.proto.op_type, attrs:
        case "MatMulNBits", {"N": int(width)}:
            return (*x[:-1], width)
        case "GroupQueryAttention", {"num_heads": int(heads), "kv_num_heads": int(others)}:
            # Without a key, the first input holds the keys and values too.
            return x if second else (*x[:-1], x[-1] * heads // max(heads + 2 * others, 1))
        case "MultiHeadAttention", _ if len(x) == 3:
            return (*x[:2], third[1] * third[3] if len(third) == 4 else (third or x)[-1])
        case "Attention", _ if second:
            return (*x[:-1], attrs.get("qkv_hidden_sizes", [second[-1] // 3])[-1])
    return None
