"""Faults that people really make: each kernel in faults/ is faulty as it stands, and right with FIXED."""

from pathlib import Path

import numpy as np
import pytest

import tiling
from tests.compiler import needs_compiler, private_cache  # noqa: F401
from tiling import Output, Workspace

pytestmark = needs_compiler

FAULTS = Path(__file__).with_name("faults")
RESERVED = 16 * 2**20
# The code, a part of the line that it is at, the size of x, the blocks, and the right y.
KERNELS = {
    "atomic_left_on": ("state", "SetAtomicAdd", 64, 1, lambda x: x),
    "clear_then_atomic": ("race", "DataCopy(y, a", 128, 2, lambda x: x[:64] + x[64:]),
    "clear_then_store": ("race", "DataCopy(y, a", 32, 1, lambda x: np.pad(x, (0, 32))),
    "fixed_scratch": ("tile_overflow", "ReduceMax", 16384, 1, lambda x: x.max(keepdims=True)),
    "repeats_wrap": ("int_overflow", "PICK(repeats", 257 * 64, 1, lambda x: 2 * x),
    "shared_cache_line": ("race", "SetValue", 2, 2, lambda x: x),
    "unflushed_scalar_store": ("race", "DataCopy(a, w", 16, 2, lambda x: x),
    "unset_member": ("uninitialized", "op.hasBias", 64, 1, lambda x: x),
    "vector_barrier": ("race", "Adds", 64, 1, lambda x: 2 * x + 1),
    "vector_to_scalar": ("race", "GetValue", 64, 1, lambda x: x - x.max()),
    "workspace_for_64": ("past_end", "DataCopy(w", 72 * 8, 72, lambda x: x),
}


def run(name, fixed, auto_sync=False):
    _, _, size, blocks, right = KERNELS[name]
    x = np.random.default_rng(0).uniform(-3, 3, size).astype("float32")
    workspace = {"unflushed_scalar_store": 64, "workspace_for_64": 32 * (72 if fixed else 64)}
    args = [x, Output(right(x).shape, "float32")] + [Workspace(RESERVED + workspace.get(name, 0))] * (
        name in workspace
    )
    options = {"defines": {"FIXED": 1}, "expected": [right(x)]} if fixed else {}
    platform = "Ascend950PR_9599" if blocks == 72 else None
    return tiling.run(FAULTS / f"{name}.cpp", args, blocks, platform, auto_sync=auto_sync, **options)


@pytest.mark.parametrize("name", KERNELS)
def test_a_fault_is_found_at_its_line_and_its_fix_is_clean(name):
    code, text, *_ = KERNELS[name]
    (finding,) = run(name, fixed=False).findings
    assert (finding.code, finding.severity, finding.file) == (code, "error", str(FAULTS / f"{name}.cpp"))
    assert text in Path(finding.file).read_text().split("\n")[finding.line - 1]
    assert run(name, fixed=True).findings == []


@pytest.mark.parametrize("name", ["vector_barrier", "vector_to_scalar"])
def test_the_compiler_orders_these_under_auto_sync(name):
    assert run(name, fixed=False, auto_sync=True).findings == []


def test_a_wrap_is_named_with_both_values():
    assert (
        "given 257 at repeats_wrap.cpp:11, which wraps to 1 in its uint8_t"
        in run("repeats_wrap", False).findings[0].message
    )
