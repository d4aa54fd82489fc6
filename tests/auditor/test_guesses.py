"""`audit` guesses the shapes that a host does not check, and must not blame the kernel for a wrong guess."""

import pytest

import tiling
from tests.auditor.folders import CHIP, host, write
from tests.compiler import needs_compiler, private_cache  # noqa: F401

pytestmark = needs_compiler

STRUCT = "struct Data { int64_t rows, cols, flag; };"
SMALL = {"rows": (0, 40), "cols": (0, 40)}


def folder(root, statements, sizes_from=0, infers=True, has_own_interface=False, checks="", name="other"):
    """An operator of x and other, whose host looks at one of them alone. y has an element for each row."""
    definition = """
        Input("x").DataType({DT_FLOAT}); Input("other").DataType({DT_FLOAT});
        Output("y").DataType({DT_FLOAT}); Output("spare").DataType({DT_FLOAT});
        Attr("return_spare").AttrType(OPTIONAL).Bool(true);
        Attr("keep_dims").AttrType(OPTIONAL).Bool(false);"""
    rows = "(shape.GetDimNum() > 1 ? shape[0] : 1)"
    inference = f"""SetInferShape([](gert::InferShapeContext* c) -> graphStatus {{
            auto& shape = *c->GetInputShape({sizes_from});
            *c->GetOutputShape(0) = {{{rows}}}, *c->GetOutputShape(1) = {{1}};
            return 0;
        }});"""
    definition = definition.replace("other", name)
    body = f"""{checks}
        auto& shape = context->GetInputShape({sizes_from})->GetStorageShape();
        *context->GetTilingData<Data>() = {{{rows}, shape[shape.GetDimNum() - 1],
                                           *context->GetAttrs()->GetBool(0)}};"""
    kernel = f"""#include "kernel_operator.h"
        {STRUCT}
        extern "C" __global__ __aicore__ void probe(
            GM_ADDR first, GM_ADDR second, GM_ADDR result, GM_ADDR spare, GM_ADDR, GM_ADDR tiling) {{
            GET_TILING_DATA_WITH_STRUCT(Data, data, tiling);
            float *x = (float*)first, *other = (float*)second, *y = (float*)result;
            int64_t cols = data.cols;
            if (data.flag) *(float*)spare = 1;
            for (int64_t row = 0; row < data.rows; ++row) {{ {statements} }}
        }}"""
    files = {
        "op_host/probe.cpp": host(definition + inference * infers, body, STRUCT),
        "op_kernel/probe.cpp": kernel,
    }
    return write(root, files | {"op_api/aclnn_probe.cpp": ""} if has_own_interface else files)


def findings(report):
    return {(finding.code, finding.severity) for finding in report.findings}


@pytest.mark.parametrize(("index", "shape"), [("row", "[rows]"), ("cols - 1", "[cols]"), ("0", "[1]")])
def test_an_input_gets_the_axis_that_the_kernel_reads_it_along(tmp_path, index, shape):
    report = tiling.audit(folder(tmp_path, f"y[row] = other[{index}];"), CHIP, seconds=1e-9)
    assert report.patterns == [f"[rows, cols], {shape}"]


def test_a_vector_that_the_host_demands_gets_the_axis_that_it_is_read_along(tmp_path):
    checks = "if (context->GetInputShape(1)->GetStorageShape().GetDimNum() != 1) return ge::GRAPH_FAILED;"
    path = folder(tmp_path, "y[row] = other[row];", checks=checks, name="mean")
    assert tiling.audit(path, CHIP, seconds=1e-9).patterns == ["[rows, cols], [rows]"]


def test_an_input_that_the_host_counts_by_row_is_not_tried_as_a_weight_too(tmp_path):
    checks = "context->GetWorkspaceSizes(1)[0] = context->GetInputShape(1)->GetStorageShape()[0];"
    path = folder(tmp_path, "y[row] = other[row];", checks=checks)
    assert tiling.audit(path, CHIP, seconds=1e-9).patterns == ["[rows, cols], [rows]"]


def test_the_input_that_the_host_tiles_is_not_taken_for_a_weight(tmp_path):
    path = folder(tmp_path, "y[row] = x[row * cols] + other[row * cols];", sizes_from=1)
    assert tiling.audit(path, CHIP, seconds=1e-9).patterns == ["[rows, cols], [rows, cols]"]


@pytest.mark.parametrize(("has_own_interface", "severity"), [(False, "error"), (True, "warning")])
def test_a_hand_written_interface_may_refuse_what_the_host_accepts(tmp_path, has_own_interface, severity):
    square = folder(tmp_path, "y[row] = x[cols * cols - 1];", has_own_interface=has_own_interface)
    assert findings(tiling.audit(square, CHIP, seconds=1e-9)) == {("past_end", severity)}
    assert not tiling.audit(square, CHIP, [{"shape": [2, 30]}] * 2).ok


def test_a_wrong_guess_at_a_shape_excuses_no_other_kind_of_fault(tmp_path):
    statements = "y[row] = x[cols * cols - 1]; AscendC::SetAtomicAdd<float>();"
    report = tiling.audit(folder(tmp_path, statements, has_own_interface=True), CHIP, seconds=1e-9)
    assert findings(report) == {("past_end", "warning"), ("state", "error")}


@pytest.mark.parametrize(("has_own_interface", "severity"), [(False, "error"), (True, "warning")])
def test_a_hand_written_interface_may_deal_with_empty_inputs(tmp_path, has_own_interface, severity):
    path = folder(tmp_path, "if (cols) y[row] = 1;", has_own_interface=has_own_interface)
    report = tiling.audit(path, CHIP, [{"shape": [3, "cols"]}] * 2, {"cols": (0, 2)})
    assert findings(report) == {("gap", severity)}


@pytest.mark.parametrize(("has_own_interface", "severity"), [(False, "error"), (True, "warning")])
def test_a_kernel_that_rejects_the_usual_case(tmp_path, has_own_interface, severity):
    statements = 'ascendc_assert(cols != 256, "not square"); y[row] = x[100 * cols];'
    path = folder(tmp_path, statements, has_own_interface=has_own_interface)
    report = tiling.audit(path, CHIP, dims={"rows": 1, "cols": (255, 256)})
    assert findings(report) == {("raised", "warning"), ("past_end", severity)}


def test_an_output_may_be_unused_only_while_a_flag_for_outputs_is_off(tmp_path):
    path, inputs = folder(tmp_path, "y[row] = 1;"), [{"shape": [2, 8]}] * 2
    assert findings(tiling.audit(path, CHIP, inputs, attrs={"return_spare": False})) == {("gap", "warning")}
    assert findings(tiling.audit(folder(tmp_path, ""), CHIP, inputs)) == {("gap", "error")}


def test_a_bias_that_is_read_by_row_is_a_fault(tmp_path):
    path = folder(tmp_path, "y[row] = other[row];", name="bias")
    report = tiling.audit(path, CHIP, dims={"rows": 40, "cols": 1})
    assert (report.patterns, report.ok) == (["[rows, cols], [cols]"], False)


def test_what_follows_from_a_wrong_guess_at_an_output_is_unchecked(tmp_path):
    path = folder(tmp_path, "y[row * row] = 1;", infers=False)
    report = tiling.audit(path, CHIP, [{"shape": ["rows", "cols"]}] * 2, SMALL, seconds=2)
    assert report.ok
    assert any(text.startswith("past_end") and "does not infer" in text for text in report.unchecked)
