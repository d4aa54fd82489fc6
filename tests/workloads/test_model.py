"""plan_model and simulate_model on small graphs, judged by ONNX's reference evaluator or by NumPy."""

import json
import pickle
import tracemalloc

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

import tiling
from tiling import TilingError

F32 = np.float32


def model_of(signature, body, opset=18, **constants):
    """A model from ONNX's text syntax. Its nodes have no names, so they are called Add_0, Relu_1, ..."""
    header = f'<ir_version: 9, opset_import: ["": {opset}, "my": 1]>'
    model = onnx.parser.parse_model(f"{header} g {signature} {{ {body} }}")
    model.graph.initializer.extend(numpy_helper.from_array(np.asarray(v), n) for n, v in constants.items())
    return model


def floats(*shape, seed=0):
    return np.random.default_rng(seed).uniform(-2, 2, shape).astype(F32)


def run(model, feeds, expected=None, **options):
    """The plan, once its outputs are seen to be right and every node to be accounted for."""
    planned = tiling.plan_model(model, **options)
    result = tiling.simulate_model(planned, feeds)
    assert result.findings == []
    with np.errstate(all="ignore"):
        expected = ReferenceEvaluator(model).run(None, feeds) if expected is None else expected
    for actual, wanted in zip(result.outputs, expected, strict=True):
        np.testing.assert_allclose(actual, wanted, 1e-4, 1e-5, strict=True)
    assert planned.totals["nodes"] == len(result.ran) == len(model.graph.node)
    assert [n for n, where in result.ran.items() if where == "reference"] == [s.node for s in planned.skipped]
    return planned


def groups(planned):
    return [kernel.nodes for kernel in planned.kernels]


def reasons(planned):
    return {skipped.node: skipped.reason for skipped in planned.skipped}


def test_a_graph_with_every_kind_of_node():
    model = model_of(
        "(float[batch, 8] x) => (float[?, ?, ?] y)",
        """m = Einsum<equation = "ik,kj->ij">(x, w)  a = Add(m, bias)  r = Relu(a)  s = Shape<end = 1>(r)
        t = Concat<axis = 0>(s, rest)
        v = Reshape(r, t)  d = Dropout(v)  y = Softmax(d)""",
        w=floats(8, 6),
        bias=floats(6),
        rest=[2, -1],
    )
    before = model.SerializeToString()
    planned = run(model, {"x": floats(5, 8)}, dims={"batch": 5}, platform="Ascend950")
    assert model.SerializeToString() == before
    assert groups(planned) == [["Add_1", "Relu_2", "Reshape_5", "Dropout_6", "Softmax_7"]]
    assert (planned.kernels[0].inputs, planned.kernels[0].outputs) == (["m", "bias"], ["y"])
    assert planned.kernels[0].plan.platform == planned.platform != tiling.plan("abs", [1], "fp16").platform
    assert [(s.node, s.op) for s in planned.skipped] == [("Einsum_0", "Einsum")]
    assert [folded.node for folded in planned.folded] == ["Shape_3", "Concat_4"]
    assert planned.constant("t").tolist() == [5, 2, -1]
    shown = json.loads(json.dumps(planned.to_dict()))
    assert (shown["format_version"], shown["totals"]["kernels"], shown["dims"]) == (1, 1, {"batch": 5})
    assert pickle.loads(pickle.dumps(planned)).to_dict() == planned.to_dict()
    apart = run(model, {"x": floats(5, 8)}, dims={"batch": 5}, fuse=False)
    assert groups(apart) == [["Add_1"], ["Relu_2"], ["Softmax_7"]]
    assert [view.node for view in apart.views] == ["Reshape_5", "Dropout_6"]


def test_names_are_kept_and_made_unique():
    model = model_of("(float[4] x) => (float[4] y)", "a = Abs(x)  b = Neg(a)  c = Neg(b)  y = Neg(c)")
    for node, name in zip(model.graph.node, ["", "Abs_0", "twin", "twin"], strict=True):
        node.name = name
    assert groups(tiling.plan_model(model)) == [["Abs_0_", "Abs_0", "twin", "twin_3"]]


X = floats(2, 3, 4)


def softmax(rows):
    return (np.exp(rows) / np.exp(rows).sum(-1, keepdims=True)).reshape(X.shape)


@pytest.mark.parametrize(
    ("opset", "body", "expected"),
    [
        (9, "y = Softmax(x)", softmax(X.reshape(2, 12))),
        (11, "y = Softmax<axis = 0>(x)", softmax(X.reshape(1, 24))),
        (12, "y = Softmax<axis = -1>(x)", softmax(X)),
        (13, "y = Softmax(x)", softmax(X)),
        (9, "y = Slice<starts = [1], ends = [99], axes = [2]>(x)", X[..., 1:]),
        (10, "y = Slice(x, one, zero, , back)", X[1:0:-1]),
        (9, "y = Clip<min = -1.0>(x)", np.maximum(X, -1)),
        (11, "m = ReduceMean<keepdims = 0>(x)  y = Clip(x, , m)", np.minimum(X, X.mean())),
        (11, "y = ReduceSum<axes = [1]>(x)", X.sum(1, keepdims=True)),
        (13, "y = ReduceSum(x, one)", X.sum(1, keepdims=True)),
        (17, "y = ReduceMax<axes = [1], keepdims = 0>(x)", X.max(1)),
        (9, "y, i = TopK<k = 1>(x)", X.max(-1, keepdims=True)),
        (11, "a, y = Split<axis = 1, split = [1, 2]>(x)", X[:, 1:]),
        (13, "a, y = Split<axis = 2>(x)", X[..., 2:]),
        (9, "u = Unsqueeze<axes = [0, 4]>(x)  y = Squeeze<axes = [0]>(u)", X[..., None]),
        (9, "y, mask = Dropout<ratio = 0.5>(x)", X),
        (13, "r = ReduceMin<keepdims = 0>(x)  y = Dropout(x, r)", X),
    ],
)
def test_opset_differences(opset, body, expected):
    model = model_of("(float[2, 3, 4] x) => (float[] y)", body, opset, zero=[0], one=[1], back=[-1])
    assert not run(model, {"x": X}, [expected]).skipped


def test_pow_with_a_tensor_exponent_keeps_the_special_cases():
    bases = np.array([-np.inf, -2.5, -1, -0.0, 0, 0.5, 1, 3, np.inf, np.nan], F32)[:, None]
    exponents = np.array([-np.inf, -3, -2, -0.5, 0, 0.5, 1, 2, 3, 1e10, np.inf], F32)
    model = model_of("(float[10, 1] x, float[11] e) => (float[10, 11] y)", "p = Pow(x, e)  y = Neg(p)")
    with np.errstate(all="ignore"):
        expected = -np.power(bases.astype(float), exponents).astype(F32)
    assert groups(run(model, {"x": bases, "e": exponents}, [expected])) == [["Pow_0", "Neg_1"]]


def test_quantization_is_fused_unless_its_scale_has_an_axis():
    body = "q = QuantizeLinear(x, scale, zero)  d = DequantizeLinear(q, scale, zero)  y = Relu(d)"
    for shape, kernels in (((), 1), ((3,), 3)):
        constants = {"scale": np.full(shape, 0.1, F32), "zero": np.ones(shape, np.int8)}
        model = model_of("(float[2, 3, 4] x) => (float[] y)", body, 19, **constants)
        assert len(run(model, {"x": X}).kernels) == kernels


def test_random_nodes_are_not_folded_and_differ():
    body = "y = RandomUniform<shape = [64]>()  z = RandomUniform<shape = [64]>()  d = Dropout(ones, half, on)"
    constants = {"ones": np.ones(64, F32), "half": F32(0.5), "on": True}
    planned = tiling.plan_model(model_of("() => (float[] y, float[] z, float[] d)", body, **constants))
    y, z, d = tiling.simulate_model(planned, {}).outputs
    assert (len(planned.kernels), set(d.tolist())) == (3, {0, 2})
    assert not np.array_equal(y, z)


def test_a_refused_node_does_not_stop_the_rest():
    model = model_of(
        "(float[4] x, uint64[4] n, int64[1] k) => (float[] y, float[] z, uint64[] m, float[] t, float[] w)",
        """a = my.Thing(x)  y = Relu(a)  b = my.Relu(x)  z = Relu(b)  m = Mul(n, n)  t, i = TopK(x, k)
        w = Add(x, three)""",
        three=floats(3),
    )
    model.graph.value_info.append(helper.make_tensor_value_info("b", onnx.TensorProto.FLOAT, [4]))
    planned = tiling.plan_model(model)
    assert groups(planned) == [["Relu_3"]]
    expected = [
        "no operator for my.Thing",
        "shape of 'a'",
        "my.Relu",
        "not uint64",
        "`k` must be",
        "Incompatible",
    ]
    for skipped, text in zip(planned.skipped, expected, strict=True):
        assert text in skipped.reason
    with pytest.raises(TilingError, match=r"cannot run node 'Thing_0' \(my.Thing\)"):
        tiling.simulate_model(planned, {"x": floats(4), "n": [1, 2, 3, 4], "k": [1]})


def test_a_shape_that_depends_on_data_can_be_bound():
    model = model_of(
        "(float[4] x) => (float[1, count] y) <int64[1, count] n>", "n = NonZero(x)  y = Cast<to = 1>(n)"
    )
    feeds = {"x": np.array([0, 1, 0, 2], F32)}
    assert "--dim count=1" in reasons(run(model, feeds))["Cast_1"]
    assert groups(run(model, feeds, dims={"count": 2})) == [["Cast_1"]]
    with pytest.raises(TilingError, match=r"shape \[1, 2\], but the plan is for \[1, 3\]"):
        run(model, feeds, dims={"count": 3})


def test_a_declared_shape_is_checked_against_the_feeds():
    model = model_of(
        "(float[6] x, int64[2] s) => (float[2, 3] y, float[2, 3] z)",
        "y = Reshape(x, s)  z = ConstantOfShape(s)",
    )
    planned = run(model, {"x": floats(6), "s": np.array([2, 3])})
    assert (len(planned.views), len(planned.kernels)) == (1, 1)
    with pytest.raises(TilingError, match=r"shape \[3, 2\], but the plan is for \[2, 3\]"):
        tiling.simulate_model(planned, {"x": floats(6), "s": [3, 2]})


def test_local_functions_are_inlined():
    model = model_of("(float[4] x) => (float[4] y)", "y = my.Swish(x)")
    text = '<domain: "my", opset_import: ["": 18]> Swish (a) => (b) { s = Sigmoid(a)  b = Mul(a, s) }'
    model.functions.append(onnx.parser.parse_function(text))
    planned, x = tiling.plan_model(model), floats(4)
    assert [kernel.ops for kernel in planned.kernels] == [["Sigmoid", "Mul"]]
    np.testing.assert_allclose(
        tiling.simulate_model(planned, {"x": x}).outputs[0], x / (1 + np.exp(-x)), 1e-5
    )


def test_a_sparse_initializer():
    model = model_of("(float[2, 2] x) => (float[2, 2] y)", "y = Add(x, w)")
    parts = numpy_helper.from_array(np.array([5], F32), "w"), numpy_helper.from_array(np.array([[1, 0]]))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, [2, 2]))
    run(model, {"x": np.ones((2, 2), F32)}, [np.array([[1, 1], [6, 1]], F32)])


def test_planning_neither_reads_weights_nor_folds_large_constants():
    model = model_of(
        "(float[2048, 2048] x) => (float[] y, float[] z)",
        "t = Transpose(w)  y = Add(x, t)  c = ConstantOfShape(huge)  s = ReduceSum(c)  z = Mul(y, s)",
        w=np.ones((2048, 2048), F32),
        huge=[2**20, 2**20],
    )
    tiling.plan_model(model)
    tracemalloc.start()
    planned = tiling.plan_model(model)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**20
    assert (len(planned.folded), len(planned.kernels)) == (3, 1)
    with pytest.raises(TilingError, match="'c' takes 4,398,046,511,104 B, above the limit"):
        planned.constant("s")


def test_a_deep_chain_of_constants_is_folded():
    body = " ".join(f"s{i + 1} = Abs(s{i})" for i in range(1200)) + " y = Reshape(x, s1200)"
    planned = run(model_of("(float[6] x) => (float[] y)", body, s0=[-2, 3]), {"x": floats(6)})
    assert len(planned.folded) == 1200


OPEN = model_of("(float[batch, ?, 4] x) => (float[] y)", "y = Relu(x)")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, r"'batch' \(axis 0 of input 'x'\).*\n.*--dim batch=1 --dim 'x\[1\]=1'"),
        ({"dims": {"bach": 1}}, "no dimension 'bach'; did you mean batch"),
        ({"dims": {"batch": -1}}, "dims.batch: must be a whole number"),
        ({"dims": [1]}, "dims: must be a mapping"),
        ({"fuse": "no"}, "fuse: must be True or False"),
        ({"strategy": "cann"}, "strategy: must be one of exact, tuned"),
        ({"cores": 0}, "cores: must be a whole number"),
        ({"dim": {}}, "did you mean dims"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(TilingError, match=message):
        tiling.plan_model(OPEN, **options)


@pytest.mark.parametrize(
    ("feeds", "message"),
    [
        ({}, "no array is given for the input 'x'"),
        ({"x": X, "z": X}, "unknown key 'z'"),
        ({"x": X[:1]}, r"is float32\[1, 3, 4\], but the plan is for float32\[2, 3, 4\]"),
        ({"x": X.astype(float)}, "is float64"),
        ({"x": "text"}, "is no array of float32"),
        ([X], "must be a mapping"),
    ],
)
def test_bad_feeds(feeds, message):
    planned = tiling.plan_model(OPEN, dims={"batch": 2, "x[1]": 3})
    with pytest.raises(TilingError, match=message):
        tiling.simulate_model(planned, feeds)


def test_a_kernels_finding_names_its_node():
    model = model_of("(int64[1] i) => (float[] y)", "y = Gather(w, i)", w=floats(4, 8))
    result = tiling.simulate_model(tiling.plan_model(model), {"i": [400]})
    assert not result.ok
    assert result.to_dict()["findings"][0]["message"].startswith("node 'Gather_0': ")


@pytest.mark.parametrize(("kind", "value"), [("int32", [1.5, 2]), ("bool", [0, 2])])
def test_plain_numbers_are_not_truncated(kind, value):
    planned = tiling.plan_model(model_of(f"({kind}[2] x) => (float[2] y)", "y = Cast<to=1>(x)"))
    assert tiling.simulate_model(planned, {"x": [0, 1.0]}).outputs[0].tolist() == [0, 1]
    with pytest.raises(TilingError, match=f"has values that {kind} cannot hold"):
        tiling.simulate_model(planned, {"x": value})


@pytest.mark.parametrize("op", ["Softmax", "LogSoftmax", "Hardmax"])
@pytest.mark.parametrize(("attribute", "rows"), [("", 2), ("<axis=0>", 1), ("<axis=-1>", 6)])
def test_the_old_softmaxes_keep_their_rows_when_skipped_or_folded(op, attribute, rows):
    x = floats(2, 3, 4).astype(float)
    powers = np.exp(x.reshape(rows, -1))
    shares = powers / powers.sum(1, keepdims=True)
    y = {"Softmax": shares, "LogSoftmax": np.log(shares), "Hardmax": shares == shares.max(1, keepdims=True)}
    body = f"y = {op}{attribute}(x) z = {op}{attribute}(c)"
    model = model_of("(double[2, 3, 4] x) => (double[] y, double[] z)", body, 11, c=x)
    planned = run(model, {"x": x}, [y[op].reshape(x.shape).astype(float)] * 2)
    assert (len(planned.skipped), len(planned.folded)) == (1, 1)


@pytest.mark.parametrize(("axes", "shape"), [([3, 0], (1, 4, 9, 1)), ([1, 0], (1, 1, 4, 9))])
def test_the_old_unsqueeze_folds_with_its_axes_in_any_order(axes, shape):
    model = model_of("() => (float[] y)", f"y = Unsqueeze<axes={axes}>(c)", 11, c=floats(4, 9))
    run(model, {}, [floats(4, 9).reshape(shape)])


LAYERS = model_of(
    "(float[2048, 512] x) => (float[] y)",
    "a = Exp(x)  b = Hardmax(a)  c = Exp(b)  d = Hardmax(c)  y = ReduceMax(d)",
)


def test_strategy_and_cores_reach_every_kernel():
    exact, tuned = (tiling.plan_model(LAYERS, strategy=name, cores=7) for name in ("exact", "tuned"))
    assert {(k.plan.strategy, k.plan.block_dim <= 7) for k in tuned.kernels} == {("tuned", True)}
    assert {k.plan.block_dim for k in exact.kernels} == {7}
    assert tiling.estimate(tuned).time_us <= tiling.estimate(exact).time_us
    assert (tuned.to_dict()["strategy"], tuned.to_dict()["cores"]) == ("tuned", 7)


@pytest.mark.parametrize("l2", ["cold", "warm"])
def test_a_models_estimate_is_the_sum_over_its_kernels(l2):
    planned = tiling.plan_model(LAYERS)
    total, each = tiling.estimate(planned, l2), [tiling.estimate(k.plan, l2) for k in planned.kernels]
    assert total.time_us == pytest.approx(sum(one.time_us for one in each))
    assert total.work["bytes_in"] == sum(one.work["bytes_in"] for one in each)
    assert [(row["name"], row["indices"]) for row in total.kernels] == [
        ("Exp_0", (0, 1)),
        ("ReduceMax_4", (2,)),
    ]
    assert (total.skipped, "2 skipped nodes" in total.note) == (2, True)
    assert json.loads(json.dumps(total.to_dict()))["kernels"][0]["launches"] == 2
    assert (
        tiling.estimate(tiling.plan_model(model_of("(float[2] x) => (float[] y)", "y = Flatten(x)"))).time_us
        == 0
    )


def test_tensors_can_be_looked_up():
    planned = tiling.plan_model(LAYERS)
    assert planned.tensor("b") == planned.tensors["b"] == ((2048, 512), "float32")
    assert planned.to_dict()["tensors"]["y"] == {"shape": [1, 1], "dtype": "float32", "source": "step"}
    with pytest.raises(TilingError, match="has no tensor 'z'"):
        planned.tensor("z")


@pytest.mark.parametrize(("kind", "dtype"), [("float", F32), ("float16", np.float16), ("double", np.float64)])
@pytest.mark.parametrize(
    ("operands", "low", "high"),
    [("", None, None), (", one", 1, None), (", , one", None, 1), (", , b", None, 2)],
)
def test_an_omitted_bound_of_clip_is_the_largest_finite_value(kind, dtype, operands, low, high):
    model = model_of(f"({kind}[3] x, {kind} b) => ({kind}[3] y)", f"y = Clip(x{operands})", one=dtype(1))
    x, largest = np.array([-np.inf, 1.5, np.inf], dtype), np.finfo(dtype).max
    run(model, {"x": x, "b": np.array(2, dtype)}, [np.clip(x, low or -largest, high or largest)])
