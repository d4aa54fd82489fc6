"""`audit` and its command: the report, the reference, and cases that are run again."""

import json
import shlex
from dataclasses import replace

import numpy as np
import pytest
from typer.testing import CliRunner

import tiling
from app.cli.main import app
from tests.auditor.folders import CHIP, EXAMPLE, FLAT, ROWS, host, write
from tests.compiler import needs_compiler, private_cache  # noqa: F401
from tiling import TilingError
from tiling.auditor import trials
from tiling.auditor.shrinking import along_one_axis, shrink
from tiling.auditor.values import NotComparable, Reference

pytestmark = needs_compiler


def command(*words):
    return CliRunner().invoke(app, ["audit", *map(str, words)])


def alike(size, dtype="float32"):
    return [{"shape": [size], "dtype": dtype}] * 2


def test_the_example_is_shrunk_and_its_command_shows_it_again():
    before = {path: path.stat().st_mtime_ns for path in EXAMPLE.rglob("*")}
    report = tiling.audit(EXAMPLE, CHIP, alike("n"), {"n": (1, 3000)}, seconds=600)
    (finding,) = report.to_dict()["findings"]
    # A tile holds 512 elements, and a core first gets exactly that many when 4 x 256 are too few.
    assert (finding["code"], finding["inputs"]) == ("gap", alike(1025))
    assert finding["tiling"]["fields"] == {"total": 1025, "perCore": 512, "tile": 512}
    assert report.reference == "add"
    assert not any("infer" in text for text in report.unchecked)
    again = command(*shlex.split(finding["command"])[2:])
    assert again.exit_code == 1
    assert "error[gap]: 1,024 of 1,025 elements of z are never written" in again.output
    assert command(*shlex.split(finding["command"])[2:], "--define", "FIXED").exit_code == 0
    assert {path: path.stat().st_mtime_ns for path in EXAMPLE.rglob("*")} == before


def test_the_seed_fixes_the_report():
    more = {"dims": {"n": (1, 70)}, "attrs": {"fault": 3}, "seed": 5, "seconds": 600}
    first, second = (tiling.audit(FLAT, CHIP, alike("n"), **more).to_dict() for _ in range(2))
    assert json.dumps(first) == json.dumps(second)
    assert first["format_version"] == 1
    assert any("give a `reference`" in text for text in first["unchecked"])


def test_a_short_audit_says_what_it_left():
    report = tiling.audit(FLAT, CHIP, alike("n"), seconds=1e-9)
    assert report.cases == 1
    assert any("the time ran out" in text for text in report.unchecked)


@pytest.mark.parametrize(
    ("reference", "ok"),
    [
        ("alpha * x + y", True),
        ("2 * x0 + x1", True),
        ("add", False),
        (lambda x, y, alpha, **_: [alpha * x + y], True),
        (lambda x, y, alpha, **_: alpha * x + y + 0.01, False),
    ],
)
def test_references(reference, ok):
    report = tiling.audit(FLAT, CHIP, alike(700), reference=reference)
    assert (report.cases, report.compared, report.ok) == (1, 1, ok)


def test_our_operator_is_not_trusted_where_its_defaults_may_differ():
    definition = replace(tiling.load_operator(ROWS, CHIP).definition, name="HardSigmoidV2", attrs=())
    x = np.linspace(-2, 2, 64, dtype=np.float32)
    ours, theirs = x / 5 + 0.5, x / 6 + 0.5
    reference = Reference(None, definition, {})
    with pytest.raises(NotComparable, match="perhaps in its default alpha"):
        reference.mismatches(None, 0, [[x]], [theirs])
    assert reference.mismatches(None, 0, [[x.astype("float16")]], [ours.astype("float16")]) == []
    with pytest.raises(NotComparable):
        reference.mismatches(None, 0, [[x]], [ours * 1.002])
    assert [each.code for each in reference.mismatches(None, 0, [[x]], [ours * 1.1])] == ["mismatch"]
    assert reference.mismatches(None, 0, [[x]], [ours]) == []
    assert [each.code for each in reference.mismatches(None, 0, [[x]], [theirs])] == ["mismatch"]


@pytest.mark.parametrize(
    ("dtypes", "codes"),
    [(["float16", "float32"], []), (["float32", "float32"], ["mismatch"]), (["float32"], ["mismatch"])],
)
def test_a_further_output_is_held_to_the_precision_of_the_first(dtypes, codes):
    reference = Reference(lambda x, gamma: [x] * len(dtypes), tiling.load_operator(ROWS, CHIP).definition, {})
    x = np.linspace(1, 2, 64, dtype="float16")
    *others, last = (x.astype(dtype) for dtype in dtypes)
    assert [each.code for each in reference.mismatches(None, 0, [[x], [x]], [*others, last * 1.001])] == codes


def test_cancellation_is_no_fault():
    x = np.array([1.001], np.float16)
    report = tiling.audit(
        FLAT, CHIP, [x, -np.float16(0.3) * x], attrs={"alpha": 0.3}, reference="0.3 * x + y"
    )
    assert (report.compared, report.ok) == (1, True)


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ({"reference": lambda x: x}, "reference: .* raises TypeError"),
        ({"reference": lambda x, y, **_: x[:3]}, r"gives \[3\] for output 0"),
        ({"reference": 3}, "reference: must be"),
        ({"reference": "softmx"}, "reference: .*did you mean softmax"),
        ({"seconds": 0}, "seconds: must be a positive"),
        ({"dims": {"m": (1, 2)}}, "dims: unknown key"),
        ({"auto_sync": "no"}, "auto_sync: must be"),
    ],
)
def test_bad_requests(more, message):
    with pytest.raises(TilingError, match=message):
        tiling.audit(FLAT, CHIP, alike(700), **more)


def test_a_refused_case_is_no_fault_and_is_not_called_checked():
    report = tiling.audit(ROWS, CHIP, [{"shape": [2, 5000]}, {"shape": [5000]}])
    assert (report.ok, report.cases, report.refused) == (True, 0, 1)
    assert any("only rows that fit UB" in text for text in report.unchecked)


def test_auto_sync_overrides_the_folder():
    inputs = [{"shape": [2, 8]}, {"shape": [8]}]
    assert not tiling.audit(ROWS, CHIP, inputs, attrs={"fault": 6}).ok
    assert tiling.audit(ROWS, CHIP, inputs, attrs={"fault": 6}, auto_sync=True).ok


def test_an_operator_in_place_with_an_index(tmp_path):
    definition = """
        Input("var").DataType({DT_FLOAT}); Input("shift").DataType({DT_INT32});
        Output("copy").DataType({DT_FLOAT}); Output("var").DataType({DT_FLOAT});"""
    kernel = """#include "kernel_operator.h"
        extern "C" __global__ __aicore__ void probe(
            GM_ADDR var, GM_ADDR shift, GM_ADDR copy, GM_ADDR again, GM_ADDR workspace, GM_ADDR tiling) {
            AscendC::GlobalTensor<float> in, out, same;
            AscendC::GlobalTensor<int32_t> at;
            in.SetGlobalBuffer((float*)var), out.SetGlobalBuffer((float*)copy);
            same.SetGlobalBuffer((float*)again), at.SetGlobalBuffer((int32_t*)shift);
            out.SetValue(0, in.GetValue(at.GetValue(0) * 1000 - 1000));
            same.SetValue(0, 7);
        }"""
    folder = write(tmp_path, {"op_host/probe.cpp": host(definition), "op_kernel/probe.cpp": kernel})
    run = tiling.load_operator(folder).run([np.float32([3]), np.int32([1])], expected=[[3], [7]])
    assert run.ok
    assert [each.tolist() for each in run.outputs] == [[3], [7]]
    # Only 1 is a valid shift, which the audit cannot know.
    report = tiling.audit(folder, inputs=[{"shape": [1]}, {"shape": [1]}])
    assert report.ok
    assert any("depends on the values of an integer or scalar input" in text for text in report.unchecked)
    assert any("does not infer them" in text for text in report.unchecked)
    assert not tiling.audit(folder, inputs=[{"shape": [1]}, {"shape": [1], "values": [2]}]).ok


@pytest.fixture(scope="module")
def lenient(tmp_path_factory):
    """A host that never checks its second input, which needs one element for each row."""
    definition = """
        Input("x").DataType({DT_FLOAT}); Input("mean").DataType({DT_FLOAT});
        Input("extra").ParamType(OPTIONAL).DataType({DT_FLOAT});
        Output("y").DataType({DT_FLOAT}); Output("spare").DataType({DT_FLOAT});
        Attr("mode").AttrType(OPTIONAL).Int(0);
        SetInferShape([](gert::InferShapeContext* c) -> graphStatus {
            *c->GetOutputShape(0) = *c->GetInputShape(1), *c->GetOutputShape(1) = {1};
            return 0;
        });"""
    body = """
        int64_t rows = context->GetInputShape(0)->GetStorageShape()[0];
        *context->GetTilingData<Data>() = {rows, *context->GetAttrs()->GetInt(0)};"""
    struct = "struct Data { int64_t rows, mode; };"
    kernel = """#include "kernel_operator.h"
        DECLARATION
        extern "C" __global__ __aicore__ void probe(
            GM_ADDR x, GM_ADDR mean, GM_ADDR extra, GM_ADDR y, GM_ADDR spare, GM_ADDR, GM_ADDR tiling) {
        #ifndef __CCE_KT_TEST__
            GET_TILING_DATA_WITH_STRUCT(Data, data, tiling);
            for (int64_t row = 0; row < data.rows; ++row) ((float*)y)[row] = ((float*)mean)[row];
            if (extra) *(float*)spare = 1;
            ascendc_assert(data.mode != 1, "not this mode");
            while (data.mode == 2 && data.rows > 16) {}
        #endif
        }""".replace("DECLARATION", struct)
    files = {"op_host/probe.cpp": host(definition, body, struct), "op_kernel/probe.cpp": kernel}
    return write(tmp_path_factory.mktemp("lenient"), files)


def test_shapes_that_only_the_host_accepts_are_no_fault(lenient):
    report = tiling.audit(lenient, CHIP, seconds=1e-9)
    assert report.ok
    assert all(pattern.startswith("[rows, cols], [rows], ") for pattern in report.patterns)


def test_what_may_be_meant_is_a_warning(lenient):
    inputs = [{"shape": [3, 8]}, {"shape": [3]}]
    for mode, code, reason in ((0, "gap", "optional input is absent"), (1, "raised", "rejects these inputs")):
        (finding,) = tiling.audit(lenient, CHIP, inputs, attrs={"mode": mode}).findings
        assert (finding.code, finding.severity) == (code, "warning")
        assert reason in finding.message


def test_a_kernel_that_spins_is_told_from_a_slow_one(lenient, monkeypatch):
    monkeypatch.setattr(trials, "_SHORTEST_LIMIT", 0.1)
    monkeypatch.setattr(trials, "_HANG_FACTOR", 10**6)  # so that its slowness alone proves nothing
    monkeypatch.setattr(trials, "_LONGEST_LIMIT", 1)
    inputs = [{"shape": ["rows", 8]}, {"shape": ["rows"]}, {"shape": [1]}]
    report = tiling.audit(lenient, CHIP, inputs, {"rows": (16, 17)}, {"mode": 2}, seconds=600)
    (finding,) = report.findings
    assert (finding.code, finding.severity, finding.inputs[1]["shape"]) == ("raised", "error", [17])


def test_several_folders(tmp_path):
    options = ("--input", "1025:f32", "--input", "1025:f32", "--chip-cores", 4, "--ub-bytes", 12288)
    result = command(FLAT, EXAMPLE, tmp_path, *options)
    assert result.exit_code == 1
    table = result.stdout.splitlines()[-3:]
    assert [table[0].split()[-1], table[1].split()[-1]] == ["none", "gap"]
    assert "not audited" in table[2]
    result = command(FLAT, tmp_path, *options, "--json")
    assert result.exit_code == 2
    assert [each["ok"] for each in json.loads(result.stdout)] == [True, False]


def test_shrinking_keeps_a_remainder():
    def fails(point):
        return point[0] > 48 and point[1] >= 700 and point[1] % 16 == 5

    assert shrink((4001, 90005), (1, 1), (1, 1), fails) == (49, 709)


def test_elements_move_to_one_axis():
    assert along_one_axis((10, 48), (1, 16), (1, 16)) == [(30, 16), (1, 480)]
