"""A generated tiling function, built with -O2 and called through the auditor's context."""

import subprocess
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import tiling
from tiling.auditor.host.headers import INCLUDE_DIR, write_forwarding_headers
from tiling.codegen.folder import write_files

# Every call has another shape. It prints the microseconds of processor time that one takes.
MAIN = """
#define main serve_calls
#include "runtime/main.cpp"
#undef main
#include "op_host/timed_tiling.cpp"

int main() {
    using namespace standin;
    chip.arch = 2201, chip.cores = 48, chip.ub_bytes = 196352;
    std::istringstream words("%s");
    read_tensors(words, call.inputs);
    const auto tiling = gert::OpImplRegisterV2::named("Timed").tiling;
    constexpr int CALLS = 1000000;
    const clock_t start = clock();
    for (int64_t i = 0; i < CALLS; ++i) {
        for (gert::Tensor& input : call.inputs.present) {
            gert::Shape& shape = input.standin_shape.MutableStorageShape();
            shape.SetDim(0, 2 + i * 37 %% 4093);
            shape.SetDim(shape.GetDimNum() - 1, 2 + i * 101 %% 20011);
        }
        gert::TilingContext context;
        if (tiling(&context) != ge::GRAPH_SUCCESS) return 1;
    }
    printf("%%f", 1e6 * (clock() - start) / CLOCKS_PER_SEC / CALLS);
}
"""


def microseconds(op, *shapes):
    plan = tiling.plan(op, inputs=[{"shape": shape, "dtype": "float16"} for shape in shapes])
    tensors = (f"1 DT_FLOAT16 ND {len(shape)} {' '.join(map(str, shape))} -" for shape in shapes)
    with TemporaryDirectory() as name:
        folder = Path(name)
        write_files(tiling.generate(plan, name="timed"), folder)
        write_forwarding_headers(folder / "cann")
        (folder / "main.cpp").write_text(MAIN % " ".join([str(len(shapes)), *tensors]))
        flags = ["-std=c++17", "-O2", "-w", "-Icann", f"-I{INCLUDE_DIR}"]
        subprocess.run(["g++", *flags, "main.cpp", "-ldl", "-o", "timed"], cwd=folder, check=True)
        return float(subprocess.check_output([folder / "timed"]))


ROWS = [
    (
        "The generated tiling function of softmax, microseconds a call",
        partial(microseconds, "softmax", [512, 4096]),
        "<=",
        2,
    ),
    (
        "The generated tiling function of RMSNorm, the same",
        partial(microseconds, "rms_norm", [512, 4096], [4096]),
        "<=",
        2,
    ),
]
