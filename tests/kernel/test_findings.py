"""Findings that are worked out from a program, held to what a simulation finds."""

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import platform_profiles
import tiling
from tests.simulator.test_simulator_faults import FAULTS, STRUCT, N, staged, through_workspace
from tiling.core.dtypes import FLOAT32
from tiling.kernel.builder import Builder
from tiling.kernel.expr import CORE, CORES, equal, field, select
from tiling.kernel.findings import Inspector

A2 = platform_profiles.get("Ascend910B2")
# These show only in addresses in GM, in data, or in the order of statements.
DYNAMIC = ("gap", "overlap", "past_end", "uninitialized", "race", "aliasing", "Gather", "assignment")
STATIC = [
    (code, instruction, write)
    for code, instruction, write in FAULTS
    if code not in DYNAMIC and instruction not in DYNAMIC and (code != "queue" or instruction == "InitBuffer")
]


def found(write, n=N, block_dim=1):
    k = Builder(A2)
    write(k, k.tensor("x", "input", FLOAT32), k.tensor("y", "output", FLOAT32))
    return {
        (f.code, f.instruction) for f in Inspector(k.program("K", STRUCT), A2).findings({"n": n}, block_dim)
    }


@pytest.mark.parametrize(("code", "instruction", "write"), STATIC, ids=[f"{c}-{i}" for c, i, _ in STATIC])
def test_a_planted_fault_is_found_without_a_simulation(code, instruction, write):
    assert found(write) == {(code, instruction)}


def test_fields_and_blocks():
    assert found(staged()) == found(through_workspace(True), block_dim=A2.cores) == set()
    assert found(staged(), n=2**32) == {("int_overflow", None)}
    assert found(through_workspace(True), block_dim=A2.cores + 1) == {("block_dim", "SyncAll")}


def test_the_last_of_billions_of_passes_is_checked():
    def compute(k, b, a):
        with k.loop("i", field("n")) as i, k.loop("j", field("n")) as j:
            is_last = equal(i + j, 2 * field("n") - 2) & equal(CORE, CORES - 1)
            k.repeat("Abs", b, a, mask=select(is_last, 65, 64), times=1, strides=(8, 8))

    assert found(staged(compute), n=2**31, block_dim=7) == {("instruction_limit", "Abs")}


def errors(result):
    return {finding.code for finding in result.findings if finding.severity == "error"}


@pytest.mark.parametrize(
    ("codes", "request_"),
    [
        ({"unsupported"}, {"platform": "Ascend910A"}),
        ({"ub_overflow"}, {"platform": {"base": "Ascend950PR_9599", "ub_bytes": 524288}}),
        ({"instruction_limit"}, {"platform": "Ascend310P3", "tile": 8192}),
        ({"instruction_limit"}, {"platform": "Ascend310P3", "buffering": 1, "strategy": "cann"}),
        (set(), {"platform": "Ascend310P3", "buffering": 1}),
    ],
)
def test_real_at_each_chips_limits(codes, request_):
    plan = tiling.plan("real", [2**21 + 32], "complex64", cores=8, **request_)
    assert errors(plan) == codes
    if "unsupported" not in codes:
        assert errors(tiling.simulate(plan)) - {"mismatch", "uninitialized"} == codes


def test_a_sound_plan_vouches_only_for_shorter_passes():
    plans = [tiling.plan("real", [n], "complex64", "Ascend310P3", tile=8192) for n in (8160, 32, 8192, 8160)]
    assert [plan.ok for plan in plans] == [True, True, False, True]


def test_gather_from_a_long_table_on_the_950():
    inputs = [{"shape": [100_000], "dtype": "float16"}, {"shape": [20_000], "dtype": "int32"}]
    plan = tiling.plan("gather", inputs=inputs, platform="Ascend950PR_9599", cores=1)
    assert plan.findings == tiling.simulate(plan).findings == []


def tensors(*shapes, last=None):
    def inputs(rows, columns, dtype):
        sizes = {"r": rows, "c": columns, "1": 1}
        specs = [{"shape": [sizes[axis] for axis in shape], "dtype": dtype} for shape in shapes]
        specs[-1]["dtype"] = last or dtype
        return specs

    return inputs


REQUESTS = [
    ("real", tensors("rc"), {}),
    ("real", tensors("rc", last="complex64"), {}),
    ("custom", tensors("rc"), {"ub_bytes_per_element": 8}),
    ("custom", tensors("rc"), {"ub_bytes_per_element": 1}),
    ("gelu", tensors("rc"), {}),
    ("add", tensors("rc", "c"), {}),
    ("mul", tensors("rc", "r1"), {}),
    ("fused", tensors("rc", "rc"), {"expr": "where(x0 > x1, x0, 0.5 * x1)"}),
    ("transpose", tensors("rc"), {"perm": [1, 0]}),
    ("slice", tensors("rc"), {"starts": [1], "ends": [10**6], "axes": [1], "steps": [2]}),
    ("concat", tensors("rc", "r1"), {"axis": 1}),
    ("gather", tensors("c", "r", last="int32"), {}),
    ("topk", tensors("rc"), {"k": 1}),
    ("random_uniform_like", tensors("rc"), {"seed": 1}),
    *((op, tensors("rc"), {"axes": [axis]}) for op in ("reduce_sum", "reduce_max") for axis in (0, 1)),
    *(("softmax", tensors("rc"), {"axis": axis}) for axis in (0, 1)),
]
BY_ARCH = {}
for name in platform_profiles.names():
    BY_ARCH.setdefault(platform_profiles.get(name).arch, []).append(name)
platforms = st.fixed_dictionaries(
    {"base": st.sampled_from(list(BY_ARCH.values())).flatmap(st.sampled_from)},
    optional={
        "cores": st.integers(1, 100),
        "ub_bytes": st.sampled_from([8192, 40_000, 262_144, 524_288, 2**22]),
    },
)
shapes = st.one_of(
    st.tuples(st.integers(1, 70), st.integers(1, 300)),
    st.tuples(st.integers(1, 3), st.integers(30_000, 140_000)),
    st.tuples(st.integers(1000, 3000), st.integers(1, 40)),
)
pins = st.fixed_dictionaries(
    {},
    optional={
        "cores": st.integers(1, 5),
        "buffering": st.integers(1, 2),
        "tile": st.sampled_from([1024, 16384]),
    },
)


@given(st.sampled_from(REQUESTS), shapes, st.sampled_from(["float16", "float32"]), platforms, pins)
def test_a_plan_is_ok_exactly_when_its_simulation_has_no_error(request_, shape, dtype, platform, pins):
    op, inputs, attrs = request_
    try:
        plan = tiling.plan(op, inputs=inputs(*shape, dtype), attrs=attrs, platform=platform, **pins)
    except tiling.TilingError:
        assume(False)
    try:
        run = tiling.simulate(plan)
    except tiling.Unsupported:
        assert "unsupported" in errors(plan)
    else:
        assert plan.ok == run.ok, (plan.findings, run.findings)
