"""Nodes that are planned as several, and nodes that are not known at all."""

import math

import numpy as np
import onnx
import pytest
from onnx import helper

import tiling
from tests.workloads.test_model import F32, floats, groups, model_of, reasons, run

X, SKIP = floats(2, 3, 8), floats(2, 3, 8, seed=1)
G, B, BIAS = (floats(8, seed=seed) for seed in (2, 3, 4))
W = floats(5, 8, seed=5)
erf = np.vectorize(math.erf, [F32])


def microsoft(signature, body, **constants):
    model = model_of(signature, body, 13, **constants)
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    return model


def rms(x, epsilon):
    return x / np.sqrt((x * x).mean(-1, keepdims=True) + F32(epsilon))


def standard(x, epsilon):
    return rms(x - x.mean(-1, keepdims=True), epsilon)


def tanh_gelu(x):
    return x * (1 + np.tanh(F32(math.sqrt(2 / math.pi)) * (x + F32(0.044715) * x**3))) / 2


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("y = SimplifiedLayerNormalization<epsilon = 0.5>(x, g)", [rms(X, 0.5) * G]),
        ("y = LayerNormalization<epsilon = 0.5>(x, g, b)", [standard(X, 0.5) * G + B]),
        (
            "y, , , z = com.microsoft.SkipSimplifiedLayerNormalization<epsilon = 0.5>(x, s, g, bias)",
            [rms(X + SKIP + BIAS, 0.5) * G, X + SKIP + BIAS],
        ),
        ("y = com.microsoft.SkipLayerNormalization(x, s, g, b)", [standard(X + SKIP, 0) * G + B]),
        ("y = com.microsoft.QuickGelu(x)", [X / (1 + np.exp(F32(-1.702) * X))]),
        ("y = com.microsoft.FastGelu(x, bias)", [tanh_gelu(X + BIAS)]),
        ("y = com.microsoft.BiasGelu(x, bias)", [(X + BIAS) * (1 + erf((X + BIAS) / math.sqrt(2))) / 2]),
        ("y = Softsign(x)", [X / (1 + abs(X))]),
    ],
    ids=lambda value: value.partition("= ")[2][:45] if isinstance(value, str) else "",
)
def test_a_fused_operator_is_one_kernel(body, expected):
    outputs = ", ".join(f"float[] {name}" for name in "yz"[: len(expected)])
    model = microsoft(f"(float[2, 3, 8] x, float[2, 3, 8] s) => ({outputs})", body, g=G, b=B, bias=BIAS)
    planned = run(model, {"x": X, "s": SKIP}, expected)
    (node,) = model.graph.node
    assert groups(planned) == [[f"{node.op_type}_0"]]
    assert planned.kernels[0].ops[0].endswith(node.op_type)


def test_a_fused_product():
    body = "m = com.microsoft.FusedMatMul<alpha = 0.25, transB = 1>(x, w)  y = Relu(m)"
    model = microsoft("(float[2, 3, 8] x, float[5, 8] w) => (float[] y)", body)
    planned = run(model, {"x": X, "w": W}, [np.maximum(X @ W.T / 4, 0)])
    assert groups(planned) == [["FusedMatMul_0"], ["Relu_1"]]


def test_embeddings_with_their_norm():
    ids, mask = np.array([[4, 0, 2], [1, 1, 3]], np.int32), np.array([[1, 1, 1], [1, 0, 0]], np.int32)
    body = "y, n = com.microsoft.EmbedLayerNormalization(ids, , w, p, , g, b, mask)"
    signature = "(int32[2, 3] ids, int32[2, 3] mask) => (float[] y, int32[] n)"
    model = microsoft(signature, body, w=W, p=W[::-1] / 2, g=G, b=B)
    expected = [standard(W[ids] + W[::-1][:3] / 2, 0) * G + B, np.array([3, 1], np.int32)]
    assert not run(model, {"ids": ids, "mask": mask}, expected).skipped


@pytest.mark.parametrize(
    "body",
    [
        "t = IsNaN(x)  y = Cast<to = 1>(t)",
        "t = IsInf(x)  y = Cast<to = 1>(t)",
        "t = IsInf<detect_positive = 0>(x)  y = Cast<to = 1>(t)",
        "y = Trilu<upper = 0>(x, one)",
    ],
)
def test_standard_operators_in_terms_of_others(body):
    x = np.array([[np.nan, 1, np.inf], [-np.inf, 0, -2]], F32)
    planned = run(model_of("(float[2, 3] x) => (float[] y)", body, one=np.array(1)), {"x": x})
    assert (len(planned.kernels), planned.skipped) == (1, [])


def test_a_node_with_a_refused_part_is_skipped_whole_and_still_runs():
    body = "a = com.microsoft.QuickGelu<alpha = 2.0>(x)  b = Softsign(a)  y = Cast<to = 1>(b)"
    x = X.astype(float)
    gated = x / (1 + np.exp(-2 * x))
    model = microsoft("(double[2, 3, 8] x) => (float[] y)", body)
    planned = run(model, {"x": x}, [(gated / (1 + abs(gated))).astype(F32)])
    assert [skipped.op for skipped in planned.skipped] == ["com.microsoft.QuickGelu", "Softsign", "Cast"]
    assert "a part of it is not planned" in planned.skipped[0].reason


@pytest.mark.parametrize(
    ("body", "shape"),
    [
        ("a = com.microsoft.MatMulNBits<K = 8, N = 5>(x, w, g)", (2, 3, 5)),
        ("a = com.microsoft.GroupQueryAttention<num_heads = 2, kv_num_heads = 1>(x)", (2, 3, 4)),
        ("a = com.microsoft.MultiHeadAttention<num_heads = 2>(x, x, x)", (2, 3, 8)),
    ],
)
def test_the_nodes_after_an_attention_are_planned(body, shape):
    planned = tiling.plan_model(
        microsoft("(float[2, 3, 8] x) => (float[] y)", f"{body}  y = Relu(a)", w=W, g=G)
    )
    assert (groups(planned), planned.tensor("y")) == ([["Relu_1"]], (shape, "float32"))


def unknown(*declared):
    body = "r = Relu(x)  a = my.Thing(r)  b = Exp(a)  c = Neg(b)  y = Add(c, r)"
    model = model_of("(float[batch, seq] x) => (float[] y)", body)
    model.graph.value_info.extend(
        helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, s) for n, s in declared
    )
    return tiling.plan_model(model, dims={"batch": 2, "seq": 5})


def test_the_node_that_first_lost_a_shape_is_named():
    planned = unknown(("a", ["batch", "width"]))
    for node in ("Exp_2", "Neg_3", "Add_4"):
        assert "first lost at node 'Thing_1' (my.Thing)" in reasons(planned)[node]
        assert "--dim width=1" in reasons(planned)[node]
    with pytest.raises(tiling.TilingError, match="first lost at node 'Thing_1'"):
        planned.tensor("c")
    assert {"a", "b", "c"}.isdisjoint(planned.tensors)


@pytest.mark.parametrize(
    "declared",
    [
        [("a", ["batch", "seq"])],
        [("a", ["batch * seq // 5", "(seq - 1) + 1"])],
        [("r", ["unk__1", "unk__2"]), ("a", ["unk__1", "unk__2"])],
    ],
)
def test_a_declared_shape_is_found_from_its_names(declared):
    assert list(reasons(unknown(*declared))) == ["Thing_1"]
