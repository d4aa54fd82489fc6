"""Default plans over shapes, broadcasts, dtypes, chips and random expressions."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import platform_profiles
import tiling
from tests.oracles import elementwise as oracle
from tests.oracles.elementwise import FLOATS, INTS, array, assert_close, saturates, wide

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

FULL = ["Ascend910B2", "Ascend910B4", "Ascend310B1", "Ascend950PR_9599"]
tiny = st.fixed_dictionaries(
    {"cores": st.integers(1, 5), "ub_bytes": st.integers(12_000, 30_000), "base": st.sampled_from(FULL)}
)
chips = st.one_of(tiny, st.sampled_from(FULL), st.sampled_from(platform_profiles.names()[:9]))
sizes = st.one_of(st.integers(1, 9), st.sampled_from([0, 1, 16, 31, 32, 33, 100, 257, 1000, 5003]))
seeds = st.integers(0, 99)


@st.composite
def broadcasts(draw, count):
    full = draw(st.lists(sizes, max_size=5).filter(lambda shape: math.prod(filter(None, shape)) <= 60_000))
    keep = st.sampled_from([True, True, False])
    return [
        [size if draw(keep) else 1 for size in full][draw(st.sampled_from([0, 0, 0, 1, 2])) :]
        for _ in range(count)
    ]


def simulated(op, inputs, chip, **more):
    """The output; None if a chip without DataCopyPad refuses by name."""
    padded = platform_profiles.get(chip).has_datacopypad
    try:
        plan = tiling.plan(op, inputs=inputs, platform=chip, **more)
    except tiling.TilingError as error:
        if padded or " has no " not in str(error):
            raise
        return None
    result = tiling.simulate(plan, inputs)
    kinds = [
        {(finding.code, finding.severity) for finding in found} for found in (plan.findings, result.findings)
    ]
    assert kinds[0] == kinds[1] <= (set() if padded else {("past_end", "warning")}), result.findings
    assert sum(buffer["count"] * buffer["bytes"] for buffer in plan.ub) <= plan.platform.ub_bytes
    return result.outputs[0]


@given(
    broadcasts(2),
    st.sampled_from(FLOATS + INTS),
    st.sampled_from(["sub", "mul", "max", "less"]),
    chips,
    seeds,
    st.sampled_from([1, 2]),
)
def test_binary(shapes, dtype, op, chip, seed, buffering):
    a, b = (array(shape, dtype, seed + i, not saturates(dtype, chip)) for i, shape in enumerate(shapes))
    if (actual := simulated(op, [a, b], chip, buffering=buffering)) is not None:
        assert_close(actual, oracle.BINARY[op](wide(a), wide(b)), "bool" if op == "less" else dtype)


@given(broadcasts(3), st.sampled_from([*FLOATS, *INTS, "bool"]), chips, seeds)
def test_where(shapes, dtype, chip, seed):
    inputs = [
        array(shape, name, seed + i)
        for i, (shape, name) in enumerate(zip(shapes, ["bool", dtype, dtype], strict=True))
    ]
    if (actual := simulated("where", inputs, chip)) is not None:
        assert_close(actual, np.where(*inputs), dtype)


@given(broadcasts(8), st.lists(st.sampled_from(FLOATS), min_size=8, max_size=8), chips, seeds)
def test_many_broadcast_inputs(shapes, dtypes, chip, seed):
    inputs = [
        array(shape, dtype, seed + i, False)
        for i, (shape, dtype) in enumerate(zip(shapes, dtypes, strict=True))
    ]
    if (actual := simulated("sum", inputs, chip)) is not None:
        assert_close(actual, sum(map(wide, inputs)), actual.dtype.name, 1e-4)


def expressions(unary, binary, more=()):
    def grow(inner):
        other = inner | st.sampled_from(["0.5", "2", "-1.25", "0", "3"])
        forms = (
            [f"{name}({{0}})" for name in unary] + [f"({{0}} {sign} {{1}})" for sign in binary] + list(more)
        )
        return st.builds(str.format, st.sampled_from(forms), inner, other, inner)

    return st.recursive(st.sampled_from(["x0", "x1", "x2"]), grow, max_leaves=8)


wild = expressions(
    oracle.UNARY,
    "+-*/",
    [
        "({1} / {0})",
        "({1} - {0})",
        "({0} ** 2)",
        "({0} ** -1.5)",
        "gelu({0}, 'tanh')",
        "clip({0}, -1, 2.1)",
        "cast({0}, 'float16')",
        "cast(cast({0}, int32) * 3, float32)",
        "where({0} > {1}, {2}, {1})",
        "where(({0} <= {1}) ^ ({2} != 1), {1}, {0})",
        "({0} * ({2} == {1}))",
        "max({0}, {1}, {2})",
    ],
)


@given(wild, broadcasts(3), st.lists(st.sampled_from(FLOATS), min_size=3, max_size=3), chips, seeds)
def test_any_expression_matches_the_reference(expr, shapes, dtypes, chip, seed):
    inputs = [
        array(shape, dtype, seed + i) for i, (shape, dtype) in enumerate(zip(shapes, dtypes, strict=True))
    ]
    simulated("fused", inputs, chip, attrs={"expr": expr})


tame = expressions(
    ["abs", "neg", "relu", "sigmoid", "tanh", "erf", "gelu", "leaky_relu"],
    "+-",
    ["({1} * tanh({0}))", "min({0}, {1})"],
)


@given(tame, broadcasts(3), st.sampled_from(FLOATS), chips, seeds)
def test_a_well_conditioned_expression_matches_python(expr, shapes, dtype, chip, seed):
    inputs = [array(shape, dtype, seed + i, special=False) for i, shape in enumerate(shapes)]
    if (actual := simulated("fused", inputs, chip, attrs={"expr": expr})) is not None:
        scope = {**oracle.UNARY, **oracle.BINARY, **{f"x{i}": wide(x) for i, x in enumerate(inputs)}}
        assert_close(actual, eval(expr, scope), dtype, 5e-5)


@given(broadcasts(2), tiny, st.data())
def test_locate_names_the_pass_that_writes_an_element(shapes, chip, data):
    plan = tiling.plan(
        "add", inputs=[{"shape": shape, "dtype": "float32"} for shape in shapes], platform=chip
    )
    if elements := plan.outputs[0].elements:
        index = data.draw(st.integers(0, elements - 1))
        at = tiling.locate(plan, index)
        trace = tiling.simulate(plan, trace=at.core, compare=False).trace
        store = next(line for line in trace[trace.index(f"# loop {at.loop}") :] if " y[" in line).split()
        start, length = int(store[1][2:-1]), int(store[4]) // 4
        pitch = length + (int(store[11]) // 4 if "rows," in store else 0)
        assert start + at.offset // length * pitch + at.offset % length == index
