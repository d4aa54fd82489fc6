"""How the C++ engine takes source, builds it and runs it, and what it says when it cannot."""

import doctest
import runpy
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import typer
from typer.testing import CliRunner

import platform_profiles
import tiling
from app.cli.options import grouped
from app.cli.own_kernel import own_kernel, with_arrays
from tests.app.test_cli import run
from tests.compiler import (
    by_key,
    custom,
    needs_compiler,
    private_cache,  # noqa: F401
)
from tiling.simulator import cpp
from tiling.simulator.cpp import compiler
from tiling.simulator.launch import Launch

pytestmark = needs_compiler

EXAMPLES = Path(__file__).parents[3] / "examples"


def kernel(body, parameters="GM_ADDR x, GM_ADDR y", name="k", before=""):
    head = f'#include "kernel_operator.h"\nusing namespace AscendC;\n{before}'
    return f"{head}\n__global__ __aicore__ void {name}({parameters}) {{\n{body}\n}}\n"


def writes(value, **more):
    return kernel(f"GlobalTensor<int> out; out.SetGlobalBuffer((int*)y); out.SetValue(0, {value});", **more)


def written(source, plan=None, **more):
    result = tiling.simulate(plan or custom(1, "int32"), engine="cpp", source=source, **more)
    assert result.findings == []
    return result.outputs[0].item()


def test_the_example_has_its_fault_and_its_fix():
    plan = custom(100_003, "float16", struct=(EXAMPLES / "scale_tiling.h").read_text())
    x = np.arange(100_003, dtype="float32").astype("int8").astype("float16")
    options = {"engine": "cpp", "source": EXAMPLES / "scale.cpp", "expected": [2 * x]}
    found = tiling.simulate(plan, [x], **options).findings
    assert {f.code: f.elements for f in found} == {"gap": 3, "misaligned": None, "mismatch": 3}
    fixed = tiling.simulate(plan, [x], defines={"FIXED": None}, **options)
    assert (fixed.findings, fixed.compared) == ([], True)


def test_the_manual_shows_real_output(monkeypatch, capsys):
    monkeypatch.chdir(EXAMPLES.parent)
    failed, attempted = doctest.testfile("../../../docs/cpp-engine.md")
    assert (failed, attempted > 0) == (0, True)
    with pytest.raises(SystemExit, match="1"):
        runpy.run_path("examples/find_fault.py")
    assert "error[mismatch]" in capsys.readouterr().out
    session = (EXAMPLES / "README.md").read_text().split("$ ascend-tiling ")[1].split("```")[0]
    command, shown = session.replace("\\\n", "").split("\n...\n")
    status, output, _ = run(command)
    assert (status, shown in output) == (1, True)


def test_the_options_of_the_command(tmp_path):
    app, results = typer.Typer(), []

    @app.command()
    @grouped(options=own_kernel)
    def simulate(options: dict):
        results.append(tiling.simulate(custom(), **with_arrays(options, custom())))

    (tmp_path / "k.cpp").write_text(writes("A * 10 + B"))
    np.save(tmp_path / "y.npy", np.array([41], "int32"))
    words = ["--engine", "cpp", "--source", str(tmp_path / "k.cpp"), "--entry", "k", "--output", "1:int32"]
    words += ["--define", "A=4", "--define", "B", "--expected", str(tmp_path / "y.npy")]
    CliRunner().invoke(app, words, catch_exceptions=False)
    assert (results[0].findings, results[0].compared) == ([], True)


def test_a_templated_entry_with_macros_from_its_tensors():
    value = "N * 1000 + sizeof(DTYPE_MASK) * 100 + sizeof(DTYPE_X) * 10 + (ORIG_DTYPE_X == DT_BF16)"
    source = writes(
        value, parameters="GM_ADDR x, GM_ADDR mask, GM_ADDR y", name="sqrt", before="template <int N>"
    )
    options = {"inputs": [np.ones(3), np.ones(5, bool)], "outputs": [{"shape": [], "dtype": "int32"}]}
    assert written(source, entry="sqrt<7>", **options) == 7180
    assert written(source, entry="sqrt<7>", defines={"DTYPE_X": "bf16"}, **options) == 7121


MACRO_STRUCT = (
    """
BEGIN_TILING_DATA_DEF(Inner) TILING_DATA_FIELD_DEF_ARR(uint8_t, 3, bytes); END_TILING_DATA_DEF;
BEGIN_TILING_DATA_DEF(Own)
  TILING_DATA_FIELD_DEF(uint8_t, first); TILING_DATA_FIELD_DEF_STRUCT(Inner, inner);
"""
    + "".join(f"  TILING_DATA_FIELD_DEF(uint32_t, {name});\n" for name in custom().fields)
    + "END_TILING_DATA_DEF;\n"
)


@pytest.mark.parametrize(
    ("parameters", "read"),
    [("GM_ADDR w, GM_ADDR t", "GET_TILING_DATA(data, t);"), ("Own data", "")],
    ids=["by address", "by value"],
)
def test_the_struct_that_the_vendors_build_would_generate(parameters, read):
    extra = {"first": 1, "inner": {"bytes": [2, 3, 4]}}
    plan = custom(1, "int32", struct=MACRO_STRUCT, tile=64, attrs={"extra": extra})
    before = f'#include "register/tilingdata_base.h"\n{MACRO_STRUCT}'
    body = f"{read} *(int*)y = data.tileDataNum * 100 + data.inner.bytes[2] * 10 + data.first;"
    assert written(kernel(body, f"GM_ADDR x, GM_ADDR y, {parameters}", before=before), plan) == 6441


def test_one_parameter_takes_a_list_of_tensors():
    body = """ListTensorDesc list(x); TensorDesc<int> last; uint64_t shape[2];
        last.SetShapeAddr(shape); list.GetDesc(last, list.GetSize() - 1);
        *(int*)y = list.GetSize() * 100 + last.GetShape(1) * 10 + list.GetDataPtr<int>(0)[1];"""
    source, outputs = by_key([body], "x y workspace tiling"), [{"shape": [1], "dtype": "int32"}]
    tensors = [np.full((2, size), size, "int32") for size in (4, 5, 6)]
    assert written(source, inputs=tensors, outputs=outputs) == 364
    assert written(source, inputs=tensors[:1], outputs=outputs) == 144


def test_what_a_kernel_prints_stays_out_of_standard_output(capfd):
    assert written(writes('AscendC::printf("core %d\\n", int(GetBlockIdx()))')) == 7
    assert capfd.readouterr() == ("", "core 0\n")


@pytest.fixture
def builds(monkeypatch):
    """The compiler's runs that link a kernel."""
    runs, invoke = [], compiler.invoke

    def counted(arguments, folder):
        runs.extend(word for word in arguments if word == "-shared")
        return invoke(arguments, folder)

    monkeypatch.setattr(compiler, "invoke", counted)
    return runs


def test_builds_are_cached_by_content_included_files_too(tmp_path, builds):
    folder = tmp_path / '头文件 "a" $b'
    folder.mkdir()
    (folder / "value.h").write_bytes("// 注释\r\n#define VALUE 41\r\n".encode("gbk"))
    (tmp_path / "k.cpp").write_text(writes("VALUE", before='#include "value.h"'), encoding="utf-8-sig")

    def value(_=None):
        return written(tmp_path / "k.cpp", include_dirs=[folder])

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(value, range(3))) == [41] * 3
    before = len(builds)
    assert (value(), len(builds)) == (41, before)
    (folder / "value.h").write_text("#define VALUE 42\n")
    assert (value(), len(builds)) == (42, before + 1)


def test_a_bundle_is_built_once_and_run_by_name():
    files = {
        f"op_kernel/{name}.cpp": writes(len(name), name=name, before='extern "C"') for name in ("exp", "sqrt")
    }
    files |= {"a.cpp": '#include "op_kernel/exp.cpp"\n#include "op_kernel/sqrt.cpp"', "b.cpp": writes(1)}
    files["op_host/exp.cpp"] = "#include <not_for_the_kernel.h>"
    plan = custom(1, "int32")
    kernels = cpp.build(files, plan.platform)
    launch = Launch(
        plan.platform, 1, 0, b"", plan.struct, [np.ones(1, "int32")], plan.inputs, plan.outputs, 0
    )
    assert {name: each.run(launch).outputs[0].item() for name, each in kernels.items()} == {
        "exp": 3,
        "sqrt": 4,
        "k": 1,
    }
    assert kernels["exp"].library == kernels["sqrt"].library != kernels["k"].library
    assert written(files, entry="sqrt") == 4


def refusal(source, plan=None, **more):
    with pytest.raises(tiling.TilingError) as caught:
        tiling.simulate(plan or custom(), engine="cpp", source=source, **more)
    return str(caught.value)


STOPS = {
    "SyncAll(); *(volatile int*)8 = 1;": "crashed on core 0, whose last call was SyncAll",
    "struct R { static int f(int n) { return f(n + 1) + 1; } }; R::f(0);": "a stack overflow",
    "__builtin_abort();": "abort or a failed assert",
    "__builtin_exit(0);": "ended the process, with exit status 0",
    "Trap();": "calls Trap at kernel.cpp:",
    "assert(true); assert(GetBlockIdx() < 0);": "an assert fails at kernel.cpp:",
    'ascendc_assert(false, "%d is odd", 7);': "on core 0: 7 is odd",
    "for (;;);": "time_limit: the kernel was stopped after 0.5 s on core 0",
    "GET_TILING_DATA_WITH_STRUCT(int, t, tiling);": "of 4 B, but the plan's has 64 B",
    "GET_TILING_DATA_WITH_STRUCT(int, t, x);": "not the entry's last argument",
    "GlobalTensor<float> one; one.SetGlobalBuffer((float*)x);": "one parameter for 2 tensors",
}


@pytest.mark.parametrize(("key", "message"), [*enumerate(STOPS.values()), (99, "no branch for key 99")])
def test_a_kernel_that_does_not_finish(key, message):
    source, inputs = by_key(STOPS, "x y workspace tiling"), [np.ones(64, "float32")] * 2
    assert message in refusal(
        source, inputs=inputs, tiling_key=key, time_limit=0.5 if "0.5" in message else None
    )


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (kernel("int n = ;"), {}, "source: it does not compile\nsource/kernel.cpp:5:9: error: expected"),
        (kernel("AscendC::Mmad();"), {}, "it uses the cube unit (Mmad)"),
        (kernel("TPipe p; p.InitSpmBuffer();"), {}, "declares InitSpmBuffer"),
        (kernel("LocalTensor<half> t; Muls(t, t, 2.0f, 8);"), {}, "fit no form of this call"),
        (kernel("uint64_t n = GetBlockIdx(); DataCopyParams p{1, n, 0, 0};"), {}, "narrowing conversion"),
        (kernel("DTYPE_GAMMA g;"), {}, "defines: DTYPE_GAMMA names no parameter"),
        (kernel("elsewhere();", before="void elsewhere();"), {}, "elsewhere() is declared but not defined"),
        (kernel("", before='#include "absent.h"'), {}, "include_dirs: absent.h is neither"),
        ("int n;\n", {}, "defines no entry"),
        (kernel("") + kernel("", name="j"), {}, "2 entries; name one: k, j"),
        (kernel(""), {"entry": "add"}, "has no entry 'add'"),
        (kernel(""), {"entry": "k); evil("}, "must be a name"),
        (kernel("", before="template <int N>"), {}, "such as k<0>"),
        (
            kernel("", "GM_ADDR a, GM_ADDR b, GM_ADDR c"),
            {},
            "takes 3 tensors (a, b, c), but there are 1 input",
        ),
        (kernel("", "GM_ADDR x, int n, GM_ADDR y"), {}, "takes n by value"),
        ("absent.cpp", {}, "'absent.cpp' is no file"),
        (5, {}, "must be a path"),
        ({"../k.cpp": ""}, {}, "must be a relative path"),
        ({"k.h": ""}, {}, "has no file that ends in .cpp"),
        (kernel(""), {"defines": {"A B": 1}}, "no name for a macro"),
        (kernel(""), {"defines": {"A": "1\n#include <x>"}}, "one line of C++"),
        (kernel(""), {"include_dirs": ["absent"]}, "absent is no folder"),
    ],
    ids=lambda value: value[-40:] if isinstance(value, str) and "\n" not in value else "",
)
def test_source_that_cannot_be_built(source, options, message):
    assert message in refusal(source, **options)


def test_source_in_another_encoding(tmp_path):
    (tmp_path / "k.cpp").write_text(kernel(""), encoding="utf-16")
    assert "save it as UTF-8" in refusal(tmp_path / "k.cpp")


def test_a_chip_without_the_api():
    with pytest.raises(tiling.TilingError, match="has no Ascend C vector API"):
        cpp.build(kernel(""), platform_profiles.get("Ascend031"))


def test_no_compiler(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "needs g++ 11 or later" in refusal(kernel(""))


def test_no_place_for_the_cache(monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    assert "set XDG_CACHE_HOME" in refusal(kernel(""))
