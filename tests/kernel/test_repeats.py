"""The mask and repeat form: its values on all three engines, its limits, and its unwritten lanes."""

import random

import numpy as np
import pytest

import platform_profiles
import tiling
from tests.codegen.compiled import SANITISED, AscendC, C
from tests.codegen.test_generate_programs import planned
from tests.compiler import (
    needs_compiler,
    private_cache,  # noqa: F401
)
from tests.oracles import repeats as oracle
from tiling.core.dtypes import BFLOAT16, FLOAT16, FLOAT32, INT8, INT16, INT32
from tiling.core.shapes import TensorSpec
from tiling.cost import work
from tiling.kernel.builder import Builder
from tiling.kernel.instructions import INSTRUCTIONS, has

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

BLOCKS = 384  # of the one buffer
REDUCTIONS = [f"{scope}Reduce{kind}" for scope in ("Block", "Whole") for kind in ("Sum", "Max", "Min")]
NAMES = [*oracle.BINARY, *oracle.OTHER, *REDUCTIONS, "Brcb", "TransDataTo5HD"]


def kernel(dtype, calls, chip="Ascend910B2", loaded=None, stored=None):
    """Loads a buffer, makes the calls within it, and stores it."""
    k, size = Builder(platform_profiles.get(chip)), BLOCKS * 32 // dtype.itemsize
    x, y, ub = (
        k.tensor("x", "input", dtype),
        k.tensor("y", "output", dtype),
        k.buffer("ub", BLOCKS * 32, dtype),
    )
    k.copy(ub, x, loaded or size)
    k.sync("MTE2", "V")
    for name, starts, scalars, mask, times, strides, block_strides in calls:
        operands = [*(ub[start] for start in starts), *scalars]
        k.repeat(name, *operands, mask=mask, times=times, strides=strides, block_strides=block_strides)
    k.sync("V", "MTE3")
    k.copy(y, ub, stored or size)
    return planned(k, [TensorSpec((size,), dtype)], TensorSpec((stored or size,), dtype))


def drawn_call(name, dtype, rng):
    """The result and the sources each have a third of the buffer, unless they coincide as the rules allow."""
    block, operands = 32 // dtype.itemsize, INSTRUCTIONS[name].operands
    tensors = 1 + operands.count("lanes")
    starts = [(BLOCKS // 3 * i + rng.randrange(3)) * block for i in range(tensors)]
    strides = [rng.choice((0, 1, 8, 9)) for _ in starts]
    block_strides = [rng.choice((1, 1, 4)), *(rng.choice((0, 1, 1, 2)) for _ in starts[1:])]
    mask = rng.choice((1, block, 3 * block + 5, 8 * block, rng.randint(1, 8 * block)))
    if name == "Brcb":
        mask, strides, block_strides = 8, strides[:1], block_strides[:1]
    elif name == "TransDataTo5HD":
        mask, block_strides[0] = 16, rng.choice((2, 4))
    elif name in REDUCTIONS:
        starts[0] += rng.randrange(3) * (1 if name.startswith("Whole") else 8)
    elif tensors > 1 and rng.random() < 0.5:
        accumulates = name in ("Add", "Sub", "Mul", "Max", "Min") and dtype != INT16
        starts[-1], block_strides[-1] = starts[0], block_strides[0]
        strides[0] = strides[-1] = 0 if accumulates else 1 if block_strides[0] == 4 else 8
    return name, starts, [3] * operands.count("scalar"), mask, rng.randint(1, 4), strides, block_strides


@pytest.fixture(scope="module")
def cases():
    """Plans, their inputs, and what the oracle makes of those."""
    rng, found = random.Random(1), []
    for dtype in (FLOAT16, FLOAT32, INT16, INT32):
        for name in (name for name in NAMES if has(2201, name, dtype)):
            calls = [drawn_call(name, dtype, rng) for _ in range(6)]
            plan = kernel(dtype, calls)
            given = np.random.default_rng(len(found)).uniform(-9, 9, plan.inputs[0].shape).astype(dtype)
            wanted = given.copy()
            with np.errstate(all="ignore"):
                for call in calls:
                    oracle.run(wanted, *call)
            found.append((plan, given, wanted))
    return found


def test_numpy_computes_what_the_pages_say(cases):
    for plan, given, wanted in cases:
        run = tiling.simulate(plan, [given], compare=False)
        assert run.findings == [], plan.variant.program.phases
        np.testing.assert_array_equal(run.outputs[0], wanted, str(plan.variant.program.phases))


@needs_compiler
def test_c_computes_what_the_pages_say(cases, tmp_path):
    built = C([plan for plan, _, _ in cases], tmp_path, SANITISED)
    for index, (plan, given, wanted) in enumerate(cases):
        np.testing.assert_array_equal(
            built.run(index, [given])[1][0], wanted, str(plan.variant.program.phases)
        )


@needs_compiler
def test_ascend_c_computes_what_the_pages_say(cases):
    built = AscendC([plan for plan, _, _ in cases])
    for index, (plan, given, wanted) in enumerate(cases):
        outcome = built.run(index, [given])
        assert outcome.findings == [], plan.variant.program.phases
        np.testing.assert_array_equal(outcome.outputs[0], wanted, str(plan.variant.program.phases))


def codes(plan):
    size, dtype = plan.inputs[0].shape, plan.inputs[0].dtype
    return [finding.code for finding in tiling.simulate(plan, [np.ones(size, dtype)], compare=False).findings]


@pytest.mark.parametrize(
    ("code", "call"),
    [
        ("instruction_limit", ("Abs", [0, 64], [], 65, 1, (8, 8), (1, 1))),
        ("instruction_limit", ("Abs", [0, 64], [], 8, 256, (0, 0), (1, 1))),
        ("instruction_limit", ("Abs", [0, 64], [], 8, 2, (256, 0), (1, 1))),
        ("instruction_limit", ("Abs", [0, 64], [], 64, 1, (8, 8), (0, 1))),
        ("instruction_limit", ("Add", [0, 64, 64], [], 16, 1, (8, 8, 8), (1, 256, 1))),
        (None, ("Abs", [0, 64], [], 16, 1, (8, 8), (1, 256))),
        (None, ("WholeReduceSum", [1, 64], [], 8, 2, (1, 256), (1, 1))),
        ("bad_count", ("Abs", [0, 64], [], 8, -1, (8, 8), (1, 1))),
        (None, ("Abs", [0, 64], [], 8, 0, (8, 8), (1, 1))),
        ("misaligned", ("Abs", [4, 128], [], 8, 1, (8, 8), (1, 1))),
        ("misaligned", ("BlockReduceSum", [4, 128], [], 64, 1, (1, 8), (1, 1))),
        ("tile_overflow", ("Abs", [0, 64], [], 8, 3, (200, 1), (1, 1))),
        ("aliasing", ("Abs", [8, 0], [], 64, 1, (8, 8), (1, 1))),
        ("aliasing", ("Abs", [64, 0], [], 64, 2, (8, 8), (1, 1))),
        (None, ("Abs", [0, 64], [], 64, 2, (8, 8), (1, 1))),
        ("aliasing", ("Add", [0, 0, 64], [], 64, 2, (0, 0, 8), (1, 1, 1))),
        ("aliasing", ("Div", [0, 64, 0], [], 64, 2, (0, 8, 0), (1, 1, 1))),
        (None, ("Add", [0, 64, 0], [], 64, 2, (0, 8, 0), (1, 1, 1))),
        (None, ("BlockReduceMax", [0, 0], [], 64, 9, (1, 8), (1, 1))),
        ("aliasing", ("Brcb", [0, 0], [], 8, 1, (8,), (1,))),
    ],
)
def test_limits(code, call):
    assert codes(kernel(FLOAT32, [call])) == [code] * bool(code)


@pytest.mark.parametrize(
    ("reaches", "call"),
    [
        (False, ("Adds", [0, 0], [1], 64, 4, (8, 8), (1, 1))),
        (True, ("Add", [0, 0, 64], [], 8, 1, (8, 8, 8), (1, 1, 1))),
        (True, ("Max", [0, 56, 0], [], 8, 2, (0, 1, 0), (1, 1, 1))),
        (False, ("WholeReduceSum", [0, 8], [], 56, 1, (1, 8), (1, 1))),
        (True, ("WholeReduceSum", [0, 8], [], 57, 1, (1, 8), (1, 1))),
        (False, ("BlockReduceSum", [8, 16], [], 64, 1, (1, 8), (1, 1))),
        (True, ("Brcb", [0, 64], [], 8, 1, (8,), (1,))),
        (False, ("TransDataTo5HD", [0, 0], [], 16, 1, (0, 0), (2, 1))),
        (True, ("TransDataTo5HD", [0, 512], [], 16, 1, (0, 0), (2, 0))),
    ],
)
def test_an_unwritten_lane_is_an_error_only_in_gm(reaches, call):
    assert codes(kernel(FLOAT32, [call], loaded=64, stored=8)) == ["uninitialized"] * reaches


@pytest.mark.parametrize(
    ("chip", "last"), [("Ascend910B2", 1), ("Ascend310B1", -65504), ("Ascend950PR_9599", -np.inf)]
)
def test_a_block_outside_the_mask(chip, last):
    plan = kernel(FLOAT16, [("BlockReduceMax", [0, 128], [], 17, 1, (1, 8), (1, 1))], chip)
    run = tiling.simulate(plan, [np.ones(plan.inputs[0].shape, "float16")], compare=False)
    assert (run.findings, run.outputs[0][:9].tolist()) == ([], [1, 1, *[last] * 6, 1])


def test_what_each_chip_has():
    archs = (1001, 2002, 2201, 3002, 3510)
    assert [has(arch, "Brcb", FLOAT32) for arch in archs] == [False, True, True, False, True]
    assert [has(arch, "WholeReduceMax", FLOAT16) for arch in archs] == [False, False, True, True, True]
    assert [has(arch, "BlockReduceSum", FLOAT32) for arch in archs] == [False, True, True, True, True]
    assert [has(arch, "TransDataTo5HD", BFLOAT16) for arch in archs] == [False, False, False, False, True]
    assert [has(3510, "Add", INT8, repeats=repeats) for repeats in (False, True)] == [True, False]


@pytest.mark.parametrize(
    ("name", "dtype", "cycles"),
    [
        ("Abs", FLOAT32, 1),
        ("Exp", FLOAT32, 2),
        ("Exp", FLOAT16, 4),
        ("BlockReduceSum", FLOAT32, 1),
        ("BlockReduceSum", FLOAT16, 7),
        ("WholeReduceMax", FLOAT32, 7),
        ("TransDataTo5HD", FLOAT32, 2),
    ],
)
def test_a_repeat_takes_its_whole_time_under_any_mask(name, dtype, cycles):
    plan = kernel(dtype, [(name, [0, 1024], [], 16, 5, (1, 1), (8, 1))])
    assert work.total(work.tally(plan))["vector_cycles"] == 5 * cycles
