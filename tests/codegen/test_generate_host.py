"""Generated host code, compiled against a small context, returns what the planner does."""

import json
import random
import subprocess
from pathlib import Path

import pytest

import tiling
from tests.codegen.compiled import compile_with, write
from tests.compiler import needs_compiler
from tiling.codegen.names import pascal
from tiling.core import dtypes

pytestmark = needs_compiler

CONTEXT = Path(__file__).parent / "host_context"
_RANDOM = random.Random(5)
SIZES = [*range(100), 2**48, *(int(2 ** _RANDOM.uniform(6, 48)) for _ in range(449))]
SIZES += [_RANDOM.randrange(2**14) * _RANDOM.choice((1, 32, 512)) for _ in range(450)]


def tensors(*specs):
    return [{"shape": shape, "dtype": dtype} for shape, dtype in specs]


def same_shape(op, dtype, **request):
    return lambda n: tiling.plan(op, [n], dtype, **request)


def custom(strategy="exact", **attrs):
    return same_shape("custom", "float16", strategy=strategy, attrs={"ub_bytes_per_element": 12, **attrs})


ANY_SIZE = {
    **{f"real {dtype}": same_shape("real", dtype) for dtype in tiling.ops.get("real").dtypes},
    "real, the vendor's": same_shape("real", "complex64", strategy="cann"),
    "real in whole blocks": same_shape("real", "complex32", platform="Ascend310P3"),
    "real, pinned": same_shape("real", "complex64", tile=12000 // 32 * 32),
    "add float16": same_shape("add", "float16"),
    "add int32": same_shape("add", "int32"),
    "less, pinned": same_shape("less", "float32", cores=7, tile=1024, buffering=1),
    "fused": same_shape("fused", "bfloat16", attrs={"expr": "relu(x0 + x1) * 0.5"}),
    "custom": custom(),
    "custom by grain": custom("cann", core_rule="grain_up", grain=1024, unused_big="zero"),
}
SINGLE = custom(ub_bytes_per_element_single=6.5)
FIXED = [
    tiling.plan("add", inputs=tensors(([300, 20], "float16"), ([300, 1], "float16"))),
    tiling.plan("split", [8, 9], "float32", attrs={"axis": 1, "split": [4, 5]}),
    tiling.plan("concat", inputs=tensors(([8, 3], "int8"), ([8, 5], "int8")), attrs={"axis": 1}),
    tiling.plan("random_uniform", [1000], "float32", attrs={"seed": 1, "high": 0.3}),
    tiling.plan("transpose", [1, 1], "float16"),
]
TWO_PHASES = tiling.plan("reduce_sum", [2**22], "float32")
SCALED = tiling.plan("add", inputs=tensors(([], "float16"), ([64], "float16")))
PLANS = [*(make(4096) for make in ANY_SIZE.values()), SINGLE(4096), *FIXED, TWO_PHASES, SCALED]


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    """Calls the operator that was generated for a plan, with each list of inputs."""
    folder = tmp_path_factory.mktemp("host")
    manifest = write(tiling.generate(PLANS), folder)
    sources = [name for name in manifest["files"] if name.endswith(("_tiling.cpp", "_infershape.cpp"))]
    (folder / "all.cpp").write_text("".join(f'#include "{name}"\n' for name in [*sources, "main.cpp"]))
    flags = ["-std=c++17", "-Wall", "-Wextra", "-Werror", "-ftrapv", f"-I{CONTEXT}"]
    compile_with("g++", *flags, folder / "all.cpp", "-o", folder / "host")

    def call(plan, calls, cores=None, ub_bytes=None):
        op = pascal(manifest["kernels"][PLANS.index(plan)]["kernel"])
        head = [op, cores or plan.platform.cores, ub_bytes or plan.platform.ub_bytes]
        lines = [
            [*head, len(inputs), *(n for s, d in inputs for n in (dtypes.ALL.index(d), len(s), *s))]
            for inputs in calls
        ]
        text = "\n".join(" ".join(map(str, line)) for line in lines)
        done = subprocess.run([folder / "host"], input=text, capture_output=True, text=True, check=True)
        return list(map(json.loads, done.stdout.splitlines()))

    return call


def launch(plan):
    outputs = [[dtypes.ALL.index(spec.dtype), *spec.shape] for spec in plan.outputs]
    return [plan.block_dim, plan.tiling_key, plan.workspace_size, 0, plan.tiling_data.hex(), *outputs]


def planned(make, size):
    try:
        return launch(make(size))
    except tiling.TilingError:
        return None


@pytest.mark.parametrize("name", ANY_SIZE)
def test_the_planners_bytes_on_a_thousand_sizes(host, name):
    make = ANY_SIZE[name]
    plan = make(4096)
    results = host(plan, [[([size], spec.dtype) for spec in plan.inputs] for size in SIZES])
    assert len(results) == 1000
    assert results == [planned(make, size) for size in SIZES]


def test_a_size_that_needs_other_buffers_is_refused(host):
    results = host(SINGLE(4096), [[([size], "float16")] for size in SIZES])
    assert results == [launch(plan) if plan.buffering == 1 else None for plan in map(SINGLE, SIZES)]
    assert 100 < results.count(None) < 900


def test_any_rank_and_a_scalar_operand(host):
    calls = [
        [([3, 5, 7001], "float16")] * 2,
        [([], "float16")] * 2,
        [([1], "float16"), ([9, 10001], "float16")],
    ]
    assert host(SCALED, calls) == [launch(tiling.plan("add", inputs=tensors(*call))) for call in calls]


def test_other_inputs_are_refused(host):
    shapes = ([2, 3], [3, 2]), ([4, 1], [1, 4]), ([8], []), ([1, 1], [8]), ([-1], [-1]), ([2**40, 2**40],) * 2
    calls = [[(a, "float16"), (b, "float16")] for a, b in shapes]
    calls += [[([8], "float32")] * 2, [([8], "float16")], [([8], "float16"), ([8], "int32")]]
    assert host(SCALED, calls) == [None] * len(calls)


def test_a_smaller_chip(host):
    plan = ANY_SIZE["add float16"](4096)
    inputs = [[([10**6], "float16")] * 2]
    assert host(plan, inputs, cores=40) == [launch(tiling.plan("add", [10**6], "float16", "Ascend910B4"))]
    assert host(plan, inputs, ub_bytes=131072) == [None]


@pytest.mark.parametrize("plan", FIXED, ids=lambda plan: plan.op)
def test_planned_values_serve_the_planned_shape_alone(host, plan):
    other = [([size + 1 for size in shape], dtype) for shape, dtype in plan.inputs] or [([1], "float32")]
    assert host(plan, [plan.inputs, other]) == [launch(plan), None]


def test_two_phases_take_the_frameworks_workspace_and_all_their_cores(host):
    expected = launch(TWO_PHASES)
    expected[2:4] = TWO_PHASES.variant.workspace_size(TWO_PHASES) + 16 * 2**20, 1
    assert host(TWO_PHASES, [TWO_PHASES.inputs]) == [expected]
    assert host(TWO_PHASES, [TWO_PHASES.inputs], cores=TWO_PHASES.block_dim - 1) == [None]
