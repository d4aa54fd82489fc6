"""A bundle is for direct launch: its tiling functions are built and called, and its launches parsed."""

import re
import subprocess

import tiling
from tests.codegen.compiled import compile_with, write
from tests.compiler import needs_compiler
from tiling.simulator.cpp import INCLUDE_DIR


def planned(rows, columns, eps=1e-6):
    x, line = ({"shape": shape, "dtype": "float16"} for shape in ([rows, columns], [columns]))
    return [
        tiling.plan("gelu", inputs=[x]),
        tiling.plan("add", inputs=[x, line]),
        tiling.plan("slice", inputs=[x], attrs={"starts": [3], "ends": [40], "axes": [1]}),
        tiling.plan("slice", inputs=[x], attrs={"starts": [5], "ends": [30], "axes": [1]}),
        tiling.plan("fused", inputs=[x], attrs={"expr": "x0 + eps", "params": {"eps": eps}}),
    ]


PLANS = planned(70, 512)


@needs_compiler
def test_each_kernel_has_a_tiling_function_for_other_shapes(tmp_path):
    rows = write(tiling.generate(PLANS, units=2), tmp_path)["kernels"]
    others, calls = planned(3001, 77, eps=0.25), []
    for row, plan in zip(rows, others, strict=True):
        shapes = ", ".join(f"Dims{{{', '.join(map(str, spec.shape))}}}" for spec in plan.inputs)
        attrs = ", {0.25f}" * (plan.op == "fused")
        calls.append(f"Show({row['tiling_function']}({{{shapes}}}, {{48, 196352}}, launch{attrs}));")
    calls.append(f"Show({rows[1]['tiling_function']}({{Dims{{8, 9}}, Dims{{8}}}}, {{48, 196352}}, launch));")
    (tmp_path / "main.cpp").write_text(f"""#include <cstdio>
#include "include/kernels.h"
#include "include/kernels_tiling.h"
using namespace ascend_kernels;
Launch launch;
void Show(bool served) {{
    printf("%d ", served ? int(launch.blockDim) : -1);
    for (size_t i = 0; served && i < launch.tilingData.size(); ++i) printf("%02x", launch.tilingData[i]);
    printf(" %d\\n", served ? int(launch.outputs[0][1]) : -1);
}}
int main() {{ {" ".join(calls)} }}""")
    flags = "-std=c++17", "-Wall", "-Wextra", "-Werror", "-ftrapv"
    compile_with("g++", *flags, tmp_path / "main.cpp", "-o", tmp_path / "main")
    expected = [f"{p.block_dim} {p.tiling_data.hex()} {p.outputs[0].shape[1]}" for p in others]
    assert subprocess.check_output([tmp_path / "main"], text=True).splitlines() == [*expected, "-1  -1"]


@needs_compiler
def test_launch_functions_agree_with_their_header_and_their_kernels(tmp_path):
    files = tiling.generate(PLANS[:2], units=1)
    [unit] = write(files, tmp_path)["units"]
    assert not re.search("TILING_KEY|REGISTER_TILING|GET_TILING", files[unit])
    assert f"    {unit}\n" in files["CMakeLists.txt"]
    # g++ knows no launch, but can check it as a call.
    text, launches = re.subn("<<<blockDim, nullptr, stream>>>", "", files[unit])
    text = re.sub("#if defined.__clang__.*", "#if 1", text)
    (tmp_path / "calls.cpp").write_text(f'#include "include/kernels.h"\n{text}')
    compile_with("g++", "-std=c++20", "-fsyntax-only", "-isystem", INCLUDE_DIR, tmp_path / "calls.cpp")
    assert launches == 2


def test_the_kernels_of_a_unit_have_one_task_type():
    plans = [PLANS[0], tiling.plan("reduce_sum", [2**22], "float32")]
    types = re.findall(
        r"TASK_TYPE_DEFAULT\((\w+)", tiling.generate(plans, units=1)["op_kernel/kernels_0.cpp"]
    )
    assert types == ["KERNEL_TYPE_MIX_AIV_1_0"] * 2
