"""Programs written for the printers: every instruction and cast, and statements that no operator uses."""

import math

import numpy as np
import pytest

import platform_profiles
import tiling
from tests.codegen.compiled import SANITISED, AscendC, C, assert_same, with_extremes
from tests.compiler import (
    needs_compiler,
    private_cache,  # noqa: F401
)
from tiling.core.arrays import numpy_dtype
from tiling.core.dtypes import BFLOAT16, FLOAT16, FLOAT32, INT32, UINT8, UINT32
from tiling.core.frozen import FrozenDict
from tiling.core.integers import INTS
from tiling.core.shapes import TensorSpec
from tiling.flat.partition import split
from tiling.kernel.builder import Builder
from tiling.kernel.expr import CORE, CORES, field, maximum, select
from tiling.kernel.instructions import CASTS, COMPARE_MODES, INSTRUCTIONS
from tiling.kernel.program import Copy
from tiling.ops.traced import Candidate, Host
from tiling.plans import Plan, Settings, Variant
from tiling.structs.layout import Field, Struct

pytestmark = [needs_compiler, pytest.mark.filterwarnings("ignore::RuntimeWarning")]

A2, A5 = map(platform_profiles.get, ("Ascend910B2", "Ascend950PR_9599"))
STRUCT = Struct("T", (Field("scale", "float"), Field("big", "uint32_t"), Field("steps", "int16_t", (4,))))
FIELDS = FrozenDict(scale=0.1, big=2**32 - 1, steps=(3, -2, 0, 0))
N = 512


class Written(Variant):
    key, buffering, program = 7, 1, None
    findings = verdicts = locate = lambda *_: []

    def workspace_size(self, plan):
        return 256


def planned(k, inputs, output, cores=1):
    variant = Written()
    variant.program = k.program("Written", STRUCT)
    settings, dealt = Settings("written", FrozenDict(), k.platform), split(INTS, cores, 1, cores, 1, False)
    variant.host = host = Host(settings, tuple(inputs))
    host.outputs, host.candidates = [output], [Candidate(variant, dealt, FIELDS)]
    return Plan(settings, tuple(inputs), (output,), variant, dealt, FIELDS)


def calls(platform, source, result, forms):
    """Each (name, mode, operands) in turn, into its own row of the output."""
    k = Builder(platform)
    xs, y = [k.tensor(name, "input", source) for name in "uv"], k.tensor("y", "output", result)
    held = [k.buffer(name, N * source.itemsize, source) for name in "ab"]
    out = k.buffer("out", N * result.itemsize, result)
    for local, x in zip(held, xs, strict=True):
        k.copy(local, x, N)
    k.sync("MTE2", "V")
    width = N // 8 if INSTRUCTIONS[forms[0][0]].result == "bits" else N
    for row, (name, mode, kinds) in enumerate(forms):
        operands = [held[i] if kind == "lanes" else 3 for i, kind in enumerate(kinds)]
        k.call(name, out, *operands, count=N, mode=mode)
        k.sync("V", "MTE3")
        k.copy(y[row * width], out, width)
        k.sync("MTE3", "V")
    return planned(k, [TensorSpec((N,), source)] * 2, TensorSpec((len(forms), width), result))


def drawn(spec, rng):
    """Any bits, small numbers with ties, and the extremes. No zero divides an integer."""
    dtype = numpy_dtype(spec.dtype)
    values = rng.integers(0, 256, spec.nbytes, np.uint8).view(dtype)
    values[N // 2 :] = (rng.integers(-600, 600, N // 2) / 2).astype(np.float32).astype(dtype)
    values = with_extremes(values)
    return values if spec.dtype.is_float else np.where(values == 0, 1, values).astype(dtype)


def agree(plans, inputs, tmp_path):
    """Yields what NumPy, Ascend C and C report besides their equal outputs."""
    ascend, c = AscendC(plans), C(plans, tmp_path, SANITISED)
    for index, (plan, given) in enumerate(zip(plans, inputs, strict=True)):
        expected, outcome = tiling.simulate(plan, given, compare=False), ascend.run(index, given)
        status, outputs = c.run(index, given)
        assert_same(outcome.outputs, expected.outputs, plan)
        assert_same(outputs, expected.outputs, plan)
        yield expected, outcome, status


def test_every_lanewise_instruction_and_cast(tmp_path, capfd):
    groups = {}
    for name, entry in INSTRUCTIONS.items():
        for dtype in sorted(entry.dtypes.get(A5.arch, set()) - {"bool"}):
            if entry.result == "bits":
                forms = [(name, mode, entry.operands) for mode in COMPARE_MODES]
                groups.setdefault((dtype, UINT8, "bits"), []).extend(forms)
            elif {entry.result, *entry.operands} <= {"lanes", "scalar"}:
                groups.setdefault((dtype, dtype, name in ("Exp", "Ln", "Rsqrt")), []).append(
                    (name, None, entry.operands)
                )
    for (source, result), modes in sorted(CASTS[A5.arch].items()):
        groups[source, result, "cast"] = [("Cast", mode, ["lanes"]) for mode in modes]
    plans, rng = [calls(A5, *key[:2], forms) for key, forms in groups.items()], np.random.default_rng(1)
    inputs = [[drawn(spec, rng) for spec in plan.inputs] for plan in plans]
    for expected, outcome, status in agree(plans, inputs, tmp_path):
        assert (expected.findings, outcome.findings, status) == ([], [], 0)
    assert capfd.readouterr().err == ""


def scalars():
    """Names that leave their block or phase, or are C's own; narrow fields; each kind of scalar operand."""
    k = Builder(A2)
    x, y = k.tensor("x", "input", FLOAT32), k.tensor("y", "output", FLOAT32)
    shared = k.tensor("shared", "workspace", FLOAT32)
    row, small = k.buffer("row", 128, FLOAT32), k.buffer("small", 32, FLOAT16)
    k.let("neverRead", k.let("norThis", CORE + 1) * 2)
    total = k.let("double", 0)
    with k.stage("Duplicate"):
        k.emit(Copy(row, x[CORE * 5], 5, True, left=1, right=field("steps", 0) - 1, fill=-math.inf))
        first = k.get_value("first", row[1])
        k.require(first < 100, "past_end", 'x is 100% "too" large */ ??/')
        rounds = k.let("rounds", 3)
        with k.loop("i", rounds) as i:
            k.assign(rounds, rounds - 1)
            k.assign(total, total + field("steps", i) * (i - CORES) - (i - (CORE - 4)))
    k.sync("MTE2", "MTE3")
    k.copy(shared[CORE * 8], row, 8)
    k.sync_all()
    k.copy(row[8], shared[(CORE + 1) % CORES * 8], 8)
    k.set_value(small, first * field("scale"))
    k.set_value(small.view(BFLOAT16)[1], total)
    k.set_value(small.view(UINT32)[1], field("big"))
    k.set_value(small.view(INT32)[2], -(2**31))
    values = [
        k.get_value("asHalf", small),
        k.get_value("asBfloat", small.view(BFLOAT16)[1]),
        (k.get_value("word", small.view(UINT32)[1]) + field("big")) // 2**20,
        k.get_value("least", small.view(INT32)[2]) * 4,
        select((field("big") > field("steps", 1)) & ((CORE > 0) | (total < 0)), maximum(first, 0.25), 2),
        -7 // (CORE + 2) + -7 % (CORE + 2),
        total,
        math.nan,
    ]
    for place, value in enumerate(values):
        k.set_value(row[16 + place], value)
    k.sync("MTE2", "MTE3")
    k.copy(y[CORE * 24], row, 24)
    return planned(k, [TensorSpec((10,), FLOAT32)], TensorSpec((2, 24), FLOAT32), cores=2)


def test_scalar_code_padding_phases_and_require(tmp_path, capfd):
    plan, x = scalars(), np.arange(1, 11, dtype="float32")
    sound, refused = agree([plan, plan], [[x], [x * 20]], tmp_path)
    assert (sound[0].findings, sound[1].findings, sound[2]) == ([], [], 0)
    assert sound[0].outputs[0][0, :9].tolist() == [-math.inf, 1, 2, 3, 4, 5, *[-math.inf] * 3]
    assert [[(f.code, f.core) for f in run.findings] for run in refused[:2]] == [[("past_end", 1)]] * 2
    assert refused[2] == 2
    assert capfd.readouterr().err == ""
    text = "".join(tiling.generate(plan).values())
    assert "KERNEL_TYPE_MIX_AIV_1_0" in text
    assert "neverRead" not in text
    assert "norThis" not in text


def test_rows_of_whole_blocks(tmp_path):
    k = Builder(platform_profiles.get("Ascend310P3"))
    x, y = k.tensor("x", "input", INT32), k.tensor("y", "output", INT32)
    rows = k.buffer("rows", 4 * 96, INT32)
    k.copy(rows, x[8], 16, rows=3, gm_pitch=40, ub_pitch=32)
    k.sync("MTE2", "MTE3")
    k.copy(y, rows, 16, rows=3, gm_pitch=16, ub_pitch=32)
    plan = planned(k, [TensorSpec((3, 40), INT32)], TensorSpec((3, 16), INT32))
    given = np.arange(120, dtype="int32").reshape(3, 40)
    [(expected, outcome, status)] = agree([plan], [[given]], tmp_path)
    assert (expected.findings, outcome.findings, status) == ([], [], 0)
    assert expected.outputs[0].tolist() == given[:, 8:24].tolist()
