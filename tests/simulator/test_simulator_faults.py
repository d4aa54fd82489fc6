"""Small kernels with one planted fault each, and the hardware rules that a sound kernel relies on."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

import platform_profiles
import tiling
from tiling.core.dtypes import FLOAT16, FLOAT32, INT8, INT32, UINT8, UINT32
from tiling.core.findings import CODES
from tiling.core.shapes import TensorSpec
from tiling.kernel.builder import Builder
from tiling.kernel.expr import CORE, equal, field
from tiling.kernel.program import Copy
from tiling.simulator.launch import Launch
from tiling.simulator.numpy import engine
from tiling.structs.layout import Field, Struct

N = 64
X = np.arange(N, dtype=np.float32) + 1
STRUCT = Struct("T", (Field("n", "uint32_t"),))


def run(write, chip="Ascend910B2", block_dim=1, x=X, output=FLOAT32, elements=N):
    k = Builder(platform_profiles.get("Ascend910B2"))
    write(k, k.tensor("x", "input", FLOAT32), k.tensor("y", "output", output))
    specs = [TensorSpec(x.shape, FLOAT32)], [TensorSpec((elements,), output)]
    launch = Launch(
        platform_profiles.get(chip), block_dim, 0, STRUCT.pack({"n": N}), STRUCT, [x], *specs, 256
    )
    return engine.run(k.program("K", STRUCT), launch)


def staged(compute=None, load=None, store=None):
    """A sound kernel of one pass, with any of its three steps replaced."""

    def write(k, x, y):
        source, result = k.queue("in", "VECIN", 1, 4 * N), k.queue("out", "VECOUT", 1, 4 * N)
        a = k.alloc(source, "a", FLOAT32)
        (load or (lambda k, a, x: k.copy(a, x, N)))(k, a, x)
        k.enque(a)
        a, b = k.deque(source, "a", FLOAT32), k.alloc(result, "b", y.dtype)
        (compute or (lambda k, b, a: k.call("Adds", b, a, 0, count=N)))(k, b, a)
        k.enque(b)
        k.free(a)
        b = k.deque(result, "b", y.dtype)
        (store or (lambda k, y, b: k.copy(y, b, N)))(k, y, b)
        k.free(b)

    return write


def then(*writers):
    def write(*args):
        for writer in writers:
            writer(*args)

    return write


def through_tbuf(ordered):
    def write(k, x, y):
        a = k.buffer("a", 4 * N, FLOAT32)
        k.copy(a, x, N)
        if ordered:
            k.sync("MTE2", "MTE3")
        k.copy(y, a, N)

    return write


def through_workspace(ordered):
    """Each of two cores writes one half of the workspace, and stores the other half."""

    def write(k, x, y):
        a, space, half = k.buffer("a", 4 * N, FLOAT32), k.tensor("space", "workspace", FLOAT32), N // 2
        k.copy(a, x[CORE * half], half)
        k.sync("MTE2", "MTE3")
        k.copy(space[CORE * half], a, half)
        k.sync_all() if ordered else k.sync("MTE3", "MTE2")
        k.copy(a, space[(1 - CORE) * half], half)
        k.sync("MTE2", "MTE3")
        k.copy(y[(1 - CORE) * half], a, half)

    return write


def select(filler_bytes):
    def compute(k, b, a):
        mask = k.buffer("mask", 32, UINT8)
        k.buffer("filler", filler_bytes, UINT8)
        k.call("Compares", mask, a, 0, count=N, mode="GT")
        k.call("Select", b, mask, a, 0, count=N)

    return staged(compute)


def gather(offset):
    def compute(k, b, a):
        table = k.buffer("table", 4 * N, UINT32)
        k.call("Duplicate", table, offset, count=N)
        k.call("Gather", b, a, table, count=N)

    return staged(compute)


def alloc_twice(k, x, y):
    queue = k.queue("q", "VECIN", 1, 32)
    k.alloc(queue, "c", FLOAT32)
    k.alloc(queue, "d", FLOAT32)


def enque_twice(k, x, y):
    queue = k.queue("q", "VECIN", 2, 32)
    for name in "cd":
        k.enque(k.alloc(queue, name, FLOAT32))
    for name in "cd":
        k.free(k.deque(queue, name, FLOAT32))


def buffers(position, count):
    return then(staged(), lambda k, x, y: k.queue("more", position, count, 32))


FAULTS = [
    ("gap", "DataCopyPad", staged(store=lambda k, y, b: k.copy(y, b, N - 1))),
    ("overlap", "DataCopyPad", staged(store=lambda k, y, b: (k.copy(y, b, N), k.copy(y[8], b, 8)))),
    ("past_end", "DataCopyPad", staged(store=lambda k, y, b: (k.copy(y, b, N), k.copy(y[N], b, 9)))),
    ("past_end", "assert", then(staged(), lambda k, x, y: k.require(field("n") < N, "past_end", "an index"))),
    ("tile_overflow", "Adds", staged(lambda k, b, a: k.call("Adds", b, a, 0, count=N + 8))),
    ("tile_overflow", "Gather", gather(4 * N)),
    ("ub_overflow", "InitBuffer", then(staged(), lambda k, x, y: k.buffer("big", 196_352 - 480, UINT8))),
    ("ub_overflow", "Select", select(188_416 - 512)),
    (
        "bad_count",
        "Abs",
        staged(lambda k, b, a: (k.call("Abs", b, a, count=N), k.call("Abs", b, a, count=-1))),
    ),
    (
        "misaligned",
        "Abs",
        staged(lambda k, b, a: (k.call("Abs", b, a, count=N), k.call("Abs", b[1], a, count=8))),
    ),
    (
        "aliasing",
        "Abs",
        staged(lambda k, b, a: (k.call("Abs", b, a, count=N), k.call("Abs", b[8], b, count=16))),
    ),
    ("misaligned", "Gather", gather(2)),
    ("misaligned", "DataCopy", staged(store=lambda k, y, b: k.emit(Copy(y, b, N + 7, padded=False)))),
    (
        "int_overflow",
        "assignment",
        then(staged(), lambda k, x, y: k.let("at", field("n") * 2**26, "uint32_t")),
    ),
    (
        "instruction_limit",
        "DataCopyPad",
        staged(load=lambda k, a, x: (k.copy(a, x, N), k.copy(a, x, 1, rows=4096))),
    ),
    (
        "unsupported",
        "Div",
        staged(lambda k, b, a: (k.call("Abs", b, a, count=N), k.call("Div", *[b.view(INT32)] * 3, count=N))),
    ),
    ("uninitialized", "DataCopyPad", staged(load=lambda k, a, x: k.copy(a, x, N - 8))),
    (
        "queue",
        "FreeTensor",
        then(staged(), lambda k, x, y: k.alloc(k.queue("q", "VECIN", 1, 32), "c", FLOAT32)),
    ),
    ("queue", "DeQue", then(staged(), lambda k, x, y: k.deque(k.queue("q", "VECIN", 1, 32), "c", FLOAT32))),
    ("queue", "AllocTensor", then(staged(), alloc_twice)),
    ("queue", "EnQue", then(staged(), enque_twice)),
    ("queue", "InitBuffer", buffers("VECIN", 8)),
    ("queue", "InitBuffer", buffers("VECCALC", 63)),
    ("race", "DataCopyPad", through_tbuf(ordered=False)),
    ("race", "DataCopyPad", staged(load=lambda k, a, x: (k.copy(a, x, N), k.copy(a, x, 8)))),
]


@pytest.mark.parametrize(("code", "instruction", "write"), FAULTS, ids=[f"{c}-{i}" for c, i, _ in FAULTS])
def test_a_planted_fault_is_the_only_kind_found(code, instruction, write):
    findings = [f for f in run(write).findings if (f.code, code) != ("misaligned", "tile_overflow")]
    assert {(f.code, f.severity, f.core, f.instruction) for f in findings} == {
        (code, "error", 0, instruction)
    }


@pytest.mark.parametrize(
    "write",
    [staged(), through_tbuf(True), select(188_416 - 544), buffers("VECIN", 7), buffers("VECCALC", 62)],
)
def test_their_sound_twins(write):
    outcome = run(write)
    assert outcome.findings == []
    assert outcome.outputs[0].tolist() == X.tolist()


def test_cores_meet_only_at_sync_all():
    ordered = run(through_workspace(True), block_dim=2)
    assert (ordered.findings, ordered.outputs[0].tolist()) == ([], X.tolist())
    assert "race" in {f.code for f in run(through_workspace(False), block_dim=2).findings}
    assert "block_dim" in {f.code for f in run(through_workspace(True), "Ascend310B1", block_dim=2).findings}


def test_faulty_plans_raise_the_remaining_codes():
    plan = tiling.plan("abs", [10_000], "float32")
    found = {
        f.code
        for block_dim in (0, 1)
        for f in tiling.simulate(plan, fields={"block_dim": block_dim}).findings
    }
    assert found == {"block_dim", "gap", "mismatch"}
    of_other_tools = {"raised", "tiling_key", "state", "l0_overflow", "l1_overflow", "ambiguous"}
    assert found | {code for code, _, _ in FAULTS} == CODES.keys() - of_other_tools


def test_repeats_are_folded():
    plan = tiling.plan("real", [4096], "float32", cores=4, tile=64)
    result = tiling.simulate(plan, fields={"smallCoreTailDataNum": 72, "bigCoreTailDataNum": 72})
    load = next(f for f in result.findings if f.code == "tile_overflow")
    assert (load.core, load.loop, load.count, load.bytes) == (0, 15, 8, 32)


def test_a_chip_without_datacopypad_copies_nothing():
    outcome = run(staged(), "Ascend310P3")
    assert {f.code for f in outcome.findings} == {"unsupported", "gap"}


def rounded_rows(ordered, second=5):
    """Two rows of 5 elements, each stored as a block whose last three lanes were never written."""

    def write(k, x, y):
        a = k.buffer("a", 64, FLOAT32)
        k.call("Duplicate", a, 1, count=5)
        k.call("Duplicate", a[8], 2, count=5)
        k.sync("V", "MTE3")
        k.emit(Copy(y, a, 8, padded=False))
        if ordered:
            k.sync("MTE3", "MTE3")
        k.emit(Copy(y[second], a[8], 8, padded=False))

    return run(write, "Ascend310P3", elements=second + 5)


def test_the_next_store_may_overwrite_the_excess_of_a_row():
    outcome = rounded_rows(ordered=True)
    assert [(f.code, f.severity) for f in outcome.findings] == [("past_end", "warning")]
    assert (outcome.outputs[0].tolist(), outcome.stats["bytes_out"]) == ([1] * 5 + [2] * 5, 64)
    assert {f.code for f in rounded_rows(ordered=False).findings} == {"past_end", "overlap", "uninitialized"}
    assert {f.code: f.elements for f in rounded_rows(True, second=6).findings}["uninitialized"] == 1
    assert "overlap" in {f.code for f in rounded_rows(True, second=0).findings}


def test_a_core_keeps_its_own_ub_from_phase_to_phase_and_sees_no_other():
    def write(k, x, y):
        a = k.buffer("a", 64, FLOAT32)
        k.call("Duplicate", a, CORE, count=8)
        with k.when(CORE < 1):
            k.set_value(a[8], 7)
        k.sync_all()
        k.copy(y[CORE * 9], a, 9)

    outcome = run(write, block_dim=2, elements=18)
    assert outcome.outputs[0][:17].tolist() == [0] * 8 + [7] + [1] * 8
    assert [(f.code, f.core, f.elements) for f in outcome.findings] == [("uninitialized", 1, 1)]


def test_memory_does_not_grow_with_cores_times_ub():
    chip = platform_profiles.get({"cores": 64, "ub_bytes": 2**22})

    def write(k, x, y):
        a = k.buffer("a", chip.ub_bytes, FLOAT32)
        k.copy(a, x[CORE], 1)
        k.sync_all()
        k.copy(y[CORE], a, 1)

    tracemalloc.start()
    outcome = run(write, chip, block_dim=N)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (outcome.findings, outcome.outputs[0].tolist()) == ([], X.tolist())
    assert peak < 3 * chip.ub_bytes


def test_a_loop_that_comes_again_has_its_own_values_faults_and_variables():
    def write(k, x, y):
        a = k.buffer("a", 4 * N, FLOAT32)
        k.call("Duplicate", a, 0, count=N)
        last = k.let("last", 0)
        with k.loop("turn", 6) as turn:
            k.set_value(a[N - 1], 0)
            step = k.let("step", turn % 2 + 1)
            with k.loop("i", 2) as i:
                k.call("Adds", a[i * 8], a[i * 8], step, count=8)
                k.assign(last, step * 10 + i)
            k.call("Adds", a[16], a[16], last, count=8)
            with k.when(equal(turn, 4)):
                k.sync("V", "MTE3")
                k.copy(y, a, N)

    outcome = run(write)
    assert outcome.outputs[0][:24].tolist() == [7] * 16 + [11 * 3 + 21 * 2] * 8
    assert [(f.code, f.loop, f.count) for f in outcome.findings] == [("race", 5, 3)]
    assert outcome.stats["vector_instructions"] == 19


def test_datacopy_rounds_down():
    outcome = run(staged(store=lambda k, y, b: k.emit(Copy(y, b, N - 1, padded=False))))
    assert {f.code: f.elements for f in outcome.findings} == {"gap": 8, "misaligned": None}


@pytest.mark.parametrize(
    ("padding", "first_row"),
    [({}, [1, 2, 3, 1, 1, 1, 1, 1]), ({"left": 2, "right": 1, "fill": -7}, [-7, -7, 1, 2, 3, -7, -7, -7])],
)
def test_the_filler_of_a_padded_load(padding, first_row):
    outcome = run(staged(load=lambda k, a, x: k.emit(Copy(a, x, 3, True, rows=8, gm_gap=2, **padding))))
    assert outcome.findings == []
    assert outcome.outputs[0][:8].tolist() == first_row
    assert outcome.outputs[0][8 + padding.get("left", 0)] == 6
    assert (outcome.stats["copies"], outcome.stats["bursts"], outcome.stats["bytes_in"]) == (2, 9, 96)


def test_padding_without_a_value_is_unwritten():
    outcome = run(staged(load=lambda k, a, x: k.emit(replace(Copy(a, x, 3, True, rows=8), right=1))))
    assert [(f.code, f.elements) for f in outcome.findings] == [("uninitialized", 40)]


HALVES = [2.5, -2.5, 3.5, -0.4, 1e10, np.nan]
BETWEEN = [2049, -2049, 2051, 2048.5, 1e6, 1]  # float16 has steps of 2 from 2048


@pytest.mark.parametrize(
    ("to", "mode", "values", "expected"),
    [
        (INT32, "RINT", HALVES, [2, -2, 4, 0, 2**31 - 1, 0]),
        (INT32, "ROUND", HALVES, [3, -3, 4, 0, 2**31 - 1, 0]),
        (INT32, "FLOOR", HALVES, [2, -3, 3, -1, 2**31 - 1, 0]),
        (INT32, "CEIL", HALVES, [3, -2, 4, 0, 2**31 - 1, 0]),
        (FLOAT16, "NONE", BETWEEN, [2048, -2048, 2052, 2048, np.inf, 1]),
        (FLOAT16, "ROUND", BETWEEN, [2050, -2050, 2052, 2048, np.inf, 1]),
        (FLOAT16, "FLOOR", BETWEEN, [2048, -2050, 2050, 2048, 65504, 1]),
        (FLOAT16, "CEIL", BETWEEN, [2050, -2048, 2052, 2050, np.inf, 1]),
        (FLOAT16, "TRUNC", BETWEEN, [2048, -2048, 2050, 2048, 65504, 1]),
        (FLOAT16, "ODD", BETWEEN, [2050, -2050, 2050, 2050, 65504, 1]),
    ],
)
def test_round_modes(to, mode, values, expected):
    write = staged(lambda k, b, a: k.call("Cast", b, a, count=N, mode=mode))
    outcome = run(write, x=np.resize(np.float32(values), N), output=to)
    assert (outcome.findings, outcome.outputs[0][:6].tolist()) == ([], expected)


def test_there_is_no_cast_from_float32_to_int8():
    outcome = run(staged(lambda k, b, a: k.call("Cast", b, a, count=N, mode="RINT")), output=INT8)
    assert (
        "Ascend910B2 has no Cast from float32 to int8"
        in outcome.findings[0].message + outcome.findings[1].message
    )
