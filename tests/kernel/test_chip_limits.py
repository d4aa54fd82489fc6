"""What single chips do differently, on every engine that can run it."""

import numpy as np
import pytest

import platform_profiles
import tiling
from tests.codegen.test_generate_programs import agree, planned
from tests.compiler import (
    needs_compiler,
    private_cache,  # noqa: F401
)
from tests.kernel.test_repeats import kernel
from tiling.core.dtypes import FLOAT16, FLOAT32, UINT32
from tiling.core.shapes import TensorSpec
from tiling.kernel.builder import Builder
from tiling.kernel.findings import Inspector

pytestmark = needs_compiler
ENGINES = ("numpy", "cpp")


def source_of(plan):
    return "".join(text for name, text in tiling.generate(plan).items() if name.startswith("op_kernel/"))


@pytest.mark.parametrize(
    ("chip", "results"),
    [("Ascend910B2", [np.inf, np.nan, np.inf]), ("Ascend310P3", [65504, 0, 35584])],
)
def test_float16_saturates_on_the_older_chips(chip, results, tmp_path):
    calls = [
        ("Exp", [0, 0], [], 2, 1, (8, 8), (1, 1)),
        ("WholeReduceSum", [2, 16], [], 4, 1, (1, 8), (1, 1)),
    ]
    plan = kernel(FLOAT16, calls, chip)
    x = np.ones(plan.inputs[0].shape, "float16")
    x[:2], x[16:20] = [20, np.nan], [60000, 60000, -30000, 100]
    [(run, _, _)] = agree([plan], [[x]], tmp_path)
    np.testing.assert_array_equal(run.outputs[0][:3], results)


def test_a_saturated_result_is_no_mismatch():
    x = np.float16([20, 1, np.nan, 0] * 4)
    for chip in ("Ascend310P3", "Ascend310B1", "Ascend910A"):
        run = tiling.simulate(tiling.plan("exp", inputs=[x], platform=chip), [x])
        assert (run.findings, run.outputs[0][[0, 2, 3]].tolist()) == ([], [65504, 0, 1])


def codes_everywhere(k, inputs, output):
    plan = planned(k, inputs, output)
    runs = [tiling.simulate(plan, compare=False, engine=engine) for engine in ENGINES]
    static = Inspector(plan.variant.program, plan.platform).findings(plan.values, 1)
    return [{finding.code for finding in findings} for findings in (static, *(run.findings for run in runs))]


@pytest.mark.parametrize(("elements", "codes"), [(2**16, set()), (2**16 + 16, {"instruction_limit"})])
def test_gather_has_16_bit_indices_on_the_950(elements, codes):
    k = Builder(platform_profiles.get("Ascend950PR_9599"))
    x, y = k.tensor("x", "input", FLOAT16), k.tensor("y", "output", FLOAT16)
    table, offsets = k.buffer("table", 2 * elements, FLOAT16), k.buffer("offsets", 64, UINT32)
    k.copy(table, x, elements)
    k.sync("MTE2", "V")
    k.call("Duplicate", offsets, 2 * (elements - 1), count=16)
    k.call("Gather", picked := k.buffer("picked", 32, FLOAT16), table, offsets, count=16)
    k.sync("V", "MTE3")
    k.copy(y, picked, 16)
    assert codes_everywhere(k, [TensorSpec((elements,), FLOAT16)], TensorSpec((16,), FLOAT16)) == [codes] * 3


@pytest.mark.parametrize(
    ("mode", "repeats", "codes"),
    [("normal", 255, set()), ("normal", 256, {"instruction_limit"}), ("counter", 256, set())],
)
def test_gather_mask_has_255_repeats_on_the_310p(mode, repeats, codes):
    k, count = Builder(platform_profiles.get("Ascend310P3")), 32 * repeats
    x, y = k.tensor("x", "input", FLOAT32), k.tensor("y", "output", FLOAT32)
    k.copy(pairs := k.buffer("pairs", 8 * count, FLOAT32), x, 2 * count)
    k.sync("MTE2", "V")
    k.call("GatherMask", pairs, pairs, count=count, mode=mode)
    k.sync("V", "MTE3")
    k.copy(y, pairs, count)
    assert (
        codes_everywhere(k, [TensorSpec((2 * count,), FLOAT32)], TensorSpec((count,), FLOAT32)) == [codes] * 3
    )


@pytest.mark.parametrize("count", [1, 3])
def test_a_tensor_list_on_the_310b(count):
    inputs = [{"shape": [5, 7], "dtype": "float16"}] * count
    plan = tiling.plan("concat", inputs=inputs, attrs={"axis": 1}, platform="Ascend310B1")
    assert "ListTensorDesc " not in source_of(plan)
    assert tiling.simulate(plan, engine="cpp").findings == []


def test_the_first_910_reads_its_tiling_without_the_macros():
    plan = tiling.plan("abs", [4096], "float16", "Ascend910A")
    assert not any(macro in source_of(plan) for macro in ("REGISTER_TILING_DEFAULT", "GET_TILING_DATA"))
    assert (
        "TILING_DATA_FIELD_DEF_ARR(uint8_t, 64, bytes)" in tiling.generate(plan)["op_host/abs_op_tiling.cpp"]
    )
    assert tiling.simulate(plan, engine="cpp").findings == []


def test_checks_use_the_assert_that_cann_8_1_has():
    source = source_of(tiling.plan("gather", [9, 16], "float32"))
    assert (" assert(" in source, "ascendc_assert" in source) == (True, False)


def test_real_keeps_gather_mask_within_255_repeats_on_the_310p():
    plan = tiling.plan("real", [2**20], "complex64", "Ascend310P3", buffering=1)
    assert plan.findings == tiling.simulate(plan).findings == []


@pytest.mark.parametrize(
    ("platform", "code"),
    [("Ascend910A", "unsupported"), ({"name": "Ascend950PR_9599", "ub_bytes": 524288}, "ub_overflow")],
    ids=["first 910", "950"],
)
def test_real_has_a_finding_where_gather_mask_cannot_run(platform, code):
    plan = tiling.plan("real", [2**23], "complex64", platform)
    assert (plan.ok, code in {finding.code for finding in plan.findings}) == (False, True)


def test_the_struct_of_a_sum_does_not_grow_with_its_inputs():
    few, many = (tiling.plan("sum", inputs=[{"shape": [7, 40], "dtype": "float16"}] * n) for n in (2, 100))
    assert len(few.tiling_data) == len(many.tiling_data)


def test_very_many_inputs_take_no_room_on_the_stack():
    plan = tiling.plan("sum", inputs=[{"shape": [40], "dtype": "float32"}] * 257)
    assert source_of(plan).count("Gm;") == 1
    result = tiling.simulate(plan, engine="cpp")
    assert (result.compared, result.findings) == (True, [])


def test_a_struct_beyond_16_kib_is_read_in_gm():
    sizes = [2**24 * (i == 18) + i % 2 for i in range(2001)]
    plan = tiling.plan("split", [sum(sizes)], "int8", attrs={"axis": 0, "split": sizes})
    assert (len(plan.tiling_data) > 16384, "GET_TILING_DATA" in source_of(plan)) == (True, False)
    result = tiling.simulate(plan, engine="cpp")
    assert (result.compared, result.findings) == (True, [])


def test_a_kernel_that_reads_the_tiling_pointer_is_not_built_for_static_shapes():
    sizes = [2**24 * (i == 18) + i % 2 for i in range(2001)]
    for plan, flag in (
        (tiling.plan("abs", [4096], "float16"), "true"),
        (tiling.plan("abs", [4096], "float16", "Ascend910A"), "false"),
        (tiling.plan("split", [sum(sizes)], "int8", attrs={"axis": 0, "split": sizes}), "false"),
    ):
        assert f"DynamicCompileStaticFlag({flag})" in tiling.generate(plan, name="own")["op_host/own_def.cpp"]


def test_the_310b_copies_bfloat16_as_integers():
    plan = tiling.plan("identity", [1001], "bfloat16", "Ascend310B4")
    assert "GlobalTensor<bfloat16_t>" not in source_of(plan)
    result = tiling.simulate(plan, engine="cpp")
    assert (result.compared, result.findings) == (True, [])
