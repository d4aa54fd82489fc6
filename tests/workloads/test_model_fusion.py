"""Which nodes share a kernel, and that the results stay those of ONNX's reference evaluator."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tiling
from benchmarks.decoders import decoder
from tests.workloads.test_model import F32, floats, groups, model_of, run


def vector_kernels(planned):
    return [kernel for kernel in planned.kernels if kernel.plan.op != "matmul"]


@pytest.mark.parametrize(
    ("outputs", "body", "expected"),
    [
        ("y", "a = Exp(x)  b = Sigmoid(a)  y = Mul(a, b)", [3]),
        ("y, float[4, 4] a", "a = Exp(x)  b = Neg(a)  y = Abs(b)", [3]),
        ("y", "a = Exp(x)  m = Hardmax(a)  y = Add(a, m)", [1, 1]),
        ("y", "a = Exp(x)  s = ReduceSum(a)  y = Div(a, s)", [3]),
        ("y", "a = Exp(x)  v = Flatten(a)  y = Add(a, v)", [3]),
        ("y, float[] v", "a = Exp(x)  v = Flatten<axis = 0>(a)  y = Neg(a)", [2]),
        ("y, float[4, 4] z", "a = Exp(x)  y = Neg(a)  z = Abs(a)", [3]),
        ("y", "a = Exp(x)  t = Transpose(a)  y = Add(t, a)", [3]),
        ("y", "a, b = Split<axis = 1, num_outputs = 2>(x)  n = Neg(b)  y = Concat<axis = 1>(n, a)", [3]),
        ("y", "a = Softmax<axis = 0>(x)  y = Softmax<axis = 1>(a)", [1, 1]),
        ("y", "t = Transpose(x)  v = Flatten<axis = 0>(t)  y = Neg(v)", [1, 1]),
    ],
)
def test_what_shares_a_kernel(outputs, body, expected):
    planned = run(model_of(f"(float[4, 4] x) => (float[] {outputs})", body), {"x": floats(4, 4)})
    assert list(map(len, groups(planned))) == expected


@pytest.mark.parametrize("condition", [True, False])
def test_a_value_that_a_subgraph_captures_is_written(condition):
    model = model_of(
        "(float[4] x, bool c) => (float[4] y)",
        """a = Exp(x)  b = Neg(a)
        i = If(c) <then_branch = t () => (float[4] p) { p = Abs(x) }, else_branch = e () => (float[4] q) {
            q = If(c) <then_branch = u () => (float[4] r) { r = Abs(x) },
                       else_branch = v () => (float[4] s) { s = Sqrt(a) }> }>
        y = Add(b, i)""",
    )
    planned = run(model, {"x": floats(4), "c": np.array(condition)})
    assert groups(planned) == [["Exp_0"], ["Neg_1", "Add_3"]]


def test_numbers_keep_their_type_and_rank_in_an_expression():
    model = model_of(
        "(float[4] x) => (float[1, 4] y, int32[4] z)",
        """a = Mul(x, half)  c = Less(a, half)  w = Where(c, half, low)  y = Add(w, ranked)
        i = Cast<to = 6>(x)  z = Mul(i, three)""",
        half=F32(0.5),
        low=F32(-np.inf),
        ranked=np.ones((1, 1), F32),
        three=np.int32(3),
    )
    planned = run(model, {"x": floats(4)})
    assert [kernel.inputs for kernel in planned.kernels] == [["x", "half", "low", "ranked"], ["x"]]


@pytest.mark.parametrize("step", ["v{1} = Neg(v{0})", "v{1} = Max(v{0}, v{0})"])
def test_a_long_chain_is_cut_within_the_expression_limits(step):
    body = " ".join(step.format(i, i + 1) for i in range(300))
    planned = run(model_of("(float[9] v0) => (float[9] v300)", body), {"v0": floats(9)})
    assert 3 <= len(planned.kernels) <= 40
    assert not planned.skipped


def test_a_refused_group_falls_back_to_smaller_ones():
    """One kernel reduces along one set of axes."""
    body = (
        "a = Exp(x)  b = Softmax<axis = 0>(a)  c = Neg(b)  d = Softmax<axis = 1>(c)  e = Neg(d)  y = Abs(e)"
    )
    planned = run(model_of("(float[3, 3] x) => (float[3, 3] y)", body), {"x": floats(3, 3)})
    assert list(map(len, groups(planned))) == [3, 3]


STEPS = [
    *("Add({}, {})", "Sub({}, {})", "Max({}, {})", "MatMul({}, {})", "Mean({}, {}, row)", "Mul({}, half)"),
    *("Tanh({})", "LeakyRelu<alpha = 0.3>({})", "Clip({}, , half)", "Transpose({})", "Softmax({})"),
    *("Identity({})", "Flatten({})", "Dropout({})", "Pow({}, two)", "Sub(row, {})"),
    *("Softmax<axis = 0>({})", "Slice({}, back, front, back, back)", "Cast<to = 1>({})"),
]


@settings(max_examples=12)
@given(st.data())
def test_random_graphs_agree_with_the_reference(data):
    count, body = data.draw(st.integers(2, 9)), ""
    for i in range(count):
        operands = [f"v{data.draw(st.integers(max(i - 2, 0), i))}" for _ in range(2)]
        body += f" v{i + 1} = {data.draw(st.sampled_from(STEPS)).format(*operands)}"
    outputs = ", ".join(f"float[3, 3] v{i}" for i in sorted({count, data.draw(st.integers(0, count))}))
    constants = {"row": floats(3) / 4, "half": F32(0.5), "two": F32(2), "back": [-1], "front": [-9]}
    model = model_of(f"(float[3, 3] v0) => ({outputs})", body, **constants)
    planned = run(model, {"v0": floats(3, 3) / 4})
    assert not planned.skipped


@pytest.mark.parametrize(("seq", "past"), [(9, 3), (1, 0)])
def test_a_decoder(seq, past):
    model, dims = decoder(1), {"batch": 2, "seq": seq, "past": past, "total": seq + past}
    shapes = {
        v.name: [dims.get(d.dim_param, d.dim_value) for d in v.type.tensor_type.shape.dim]
        for v in model.graph.input
    }
    planned = run(
        model, {name: floats(*shape, seed=len(name)) / 2 for name, shape in shapes.items()}, dims=dims
    )
    assert not planned.skipped
    assert len(vector_kernels(planned)) <= 9
    assert sum("ReduceMean" in kernel.ops and len(kernel.outputs) == 2 for kernel in planned.kernels) == 1


def test_layers_share_their_plans():
    dims = {"batch": 2, "seq": 9, "past": 3, "total": 12}
    two, five = (tiling.plan_model(decoder(layers), dims=dims).totals for layers in (2, 5))
    assert five["distinct_plans"] == two["distinct_plans"] < two["kernels"]


@pytest.mark.parametrize(("columns", "kernels"), [(256, 1), (2**20, 2)])
def test_a_broadcast_value_is_computed_again_only_if_that_pays(columns, kernels):
    """A tile holds part of one long row, so a fused kernel would work the chain out for every row."""
    body = " ".join(f"v{i + 1} = Erf(v{i})" for i in range(4)) + " y = Mul(x, v4)"
    model = model_of(f"(float[16, {columns}] x, float[{columns}] v0) => (float[] y)", body)
    planned, apart = (tiling.plan_model(model, fuse=fuse) for fuse in (True, False))
    assert len(planned.kernels) == kernels
    assert tiling.estimate(planned).time_us < tiling.estimate(apart).time_us


@pytest.mark.parametrize(
    "body",
    [
        "y = Cast<to = 1>(x)",
        "y = CastLike(x, x)",
        "y = Transpose<perm = [1, 0, 2]>(x)",
        "e = Expand(x, ones)  y = Flatten(e)",
        "s = Slice(x, zero, far, last)  y = Flatten(s)",
        "s = Slice(x, far, far, last)  c = Concat<axis = 2>(s, x)  y = Flatten(c)",
    ],
)
@pytest.mark.parametrize("fuse", [True, False])
def test_what_moves_nothing_launches_nothing(body, fuse):
    model = model_of("(float[3, 1, 4] x) => (float[] y)", body, ones=[1] * 4, zero=[0], far=[99], last=[2])
    planned = run(model, {"x": floats(3, 1, 4)}, fuse=fuse)
    assert planned.steps == planned.views != []


def test_a_reversal_is_no_view():
    body = "s = Slice(x, back, front, , back)  y = Flatten(s)"
    planned = run(
        model_of("(float[3, 4] x) => (float[] y)", body, back=[-1], front=[-9]), {"x": floats(3, 4)}
    )
    assert groups(planned) == [["Slice_0"]]


def test_a_repeated_node_is_computed_once():
    body = "a = Exp(x)  m = Hardmax(a)  b = Exp(x)  n = Hardmax<axis = 0>(b)  y = Add(m, n)"
    planned = run(model_of("(float[3, 4] x) => (float[] y)", body), {"x": floats(3, 4)})
    assert groups(planned) == [["Exp_0"], ["Add_4"]]
    assert [(view.node, view.inputs) for view in planned.views] == [("Exp_2", ["a"])]


@pytest.mark.parametrize(
    "body",
    [
        "w = Cast<to = 1>(x)  s = Mul(w, third)  h = Cast<to = 10>(s)  u = Cast<to = 1>(h)  y = Sub(u, s)",
        "s = Mul(x, x)  u = Cast<to = 1>(s)  y = Neg(u)",
        "s = Mul(x, x)  h = Cast<to = 10>(s)  d = Sub(h, x)  y = Cast<to = 1>(d)",
        "s = Div(x, three)  p = Cast<to = 10>(s)  q = Mul(p, three)  e = Equal(q, x)  y = Cast<to = 1>(e)",
    ],
)
def test_a_cast_rounds_as_it_does_without_fusion(body):
    model = model_of("(float16[999] x) => (float[999] y)", body, third=F32(1 / 3), three=np.float16(3))
    feeds = {"x": floats(999).astype(np.float16)}
    fused, apart = (tiling.plan_model(model, fuse=fuse) for fuse in (True, False))
    assert len(fused.kernels) == 1
    (actual,), (expected,) = (tiling.simulate_model(each, feeds).outputs for each in (fused, apart))
    assert len(set(expected.tolist())) > 1
    np.testing.assert_array_equal(actual, expected)
