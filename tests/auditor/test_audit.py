"""`audit` and its command: the report, the reference, and cases that are run again."""

import json
import shlex

import numpy as np
import pytest
from typer.testing import CliRunner

import tiling
from app.cli.main import app
from tests.auditor.folders import CHIP, EXAMPLE, FLAT, ROWS, host, write
from tests.compiler import needs_compiler, private_cache  # noqa: F401
from tiling import TilingError
from tiling.auditor.shrinking import shrink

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
    assert not tiling.audit(folder, inputs=[{"shape": [1]}, {"shape": [1], "values": [2]}]).ok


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
