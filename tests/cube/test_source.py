"""A product's generated project, and kernels around the `Matmul` object on the C++ engine."""

import json

import numpy as np
import pytest

import tiling
from tests.codegen.projects import differences, loaded, other_inputs
from tests.compiler import needs_compiler, private_cache  # noqa: F401
from tests.cube.products import operands

OWN_KERNEL = """
#define ASCENDC_CUBE_ONLY
#include "kernel_operator.h"
#include "lib/matmul_intf.h"
using namespace AscendC;
template <class T> using InGm = MatmulType<TPosition::GM, CubeFormat::ND, T>;

extern "C" __global__ __aicore__ void mm(GM_ADDR a, GM_ADDR b, GM_ADDR c, GM_ADDR workspace, GM_ADDR tiling) {
    GET_TILING_DATA_WITH_STRUCT(TCubeTiling, t, tiling);
    GlobalTensor<half> left, right, result;
    left.SetGlobalBuffer((__gm__ half*)a), right.SetGlobalBuffer((__gm__ half*)b);
    result.SetGlobalBuffer((__gm__ half*)c);
    TPipe pipe;
    Matmul<InGm<half>, InGm<half>, InGm<half>> object;
    REGIST_MATMUL_OBJ(&pipe, GetSysWorkSpacePtr(), object, &t);
    int row = GetBlockIdx() * t.singleCoreM;  // and no SetTail for the last core
    object.SetTensorA(left[row * t.Ka]), object.SetTensorB(right);
    while (object.Iterate()) object.GetTensorC(result[row * t.N]);
    object.End();
}
"""


@needs_compiler
def test_the_tiling_function_plans_any_shape_as_the_planner_does(tmp_path):
    plan = tiling.plan("matmul", inputs=operands([3, 50, 70], [3, 70, 90], [90]))
    operator = loaded(plan, tmp_path, "910B3")
    found, served = differences(operator, plan, other_inputs(plan, 100))
    assert (found, served > 50) == ([], True)
    a, b, bias = (np.full(shape, 0.5, np.float16) for shape in ([5, 33, 24], [5, 24, 100], [100]))
    run = operator.run([a, b, bias])
    assert run.findings == []
    np.testing.assert_array_equal(run.outputs[0], a @ b + bias)


@needs_compiler
def test_a_project_for_few_cube_cores_serves_a_chip_with_many_and_is_audited(tmp_path):
    plan = tiling.plan("matmul", inputs=operands([50, 70], [70, 90]), platform={"cube_cores": 3})
    operator = loaded(plan, tmp_path, {"cube_cores": 17})
    assert differences(operator, plan, other_inputs(plan, 100))[0] == []
    report = tiling.audit(tmp_path, reference="matmul", seconds=1).to_dict()
    assert (report["findings"], report["compared"] > 0) == ([], True)


@needs_compiler
@pytest.mark.parametrize(("rows", "codes"), [(96, set()), (95, {"past_end"})])
def test_a_kernel_of_ones_own_runs_on_a_plans_tiling(rows, codes):
    plan = tiling.plan("matmul", inputs=operands([rows, 40], [40, 16]), cores=2)
    run = tiling.simulate(plan, engine="cpp", source=OWN_KERNEL, fields={"baseM": 16, "iterateOrder": 1})
    assert (run.compared, {finding.code for finding in run.findings}) == (True, codes)
    assert run.estimate is None  # since the engine counts the work of vector cores alone


@pytest.mark.parametrize("units", [1, 3])
def test_cube_and_vector_kernels_never_share_a_file(units):
    plans = [tiling.plan(op, [64, 64], "float16") for op in ("add", "matmul", "relu")]
    files = tiling.generate(plans, units=units)
    rows = json.loads(files["manifest.json"])["kernels"]
    assert ["KERNEL_TYPE_AIC_ONLY" in files[row["unit"]] for row in rows] == [False, True, False]
    assert "KERNEL_TYPE_AIV_ONLY" not in files[rows[1]["unit"]]
