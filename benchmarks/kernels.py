"""A cached run of a hand-written kernel against NumPy, in wall time, since it runs in a child process."""

import resource
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

import tiling

ELEMENTS = 2**24
ADD = """
#include "kernel_operator.h"
using namespace AscendC;
extern "C" __global__ __aicore__ void add(GM_ADDR x, GM_ADDR y, GM_ADDR z) {
    constexpr int TILE = 4096;
    int64_t share = (1 << 24) / GetBlockNum(), first = share * GetBlockIdx();
    GlobalTensor<float> X, Y, Z;
    X.SetGlobalBuffer((float*)x), Y.SetGlobalBuffer((float*)y), Z.SetGlobalBuffer((float*)z);
    TPipe pipe;
    TQue<TPosition::VECIN, 1> inX, inY;
    TQue<TPosition::VECOUT, 1> out;
    pipe.InitBuffer(inX, 2, TILE * 4), pipe.InitBuffer(inY, 2, TILE * 4), pipe.InitBuffer(out, 2, TILE * 4);
    for (int64_t at = first; at < first + share; at += TILE) {
        auto a = inX.AllocTensor<float>(), b = inY.AllocTensor<float>(), c = out.AllocTensor<float>();
        DataCopy(a, X[at], TILE), DataCopy(b, Y[at], TILE);
        inX.EnQue(a), inY.EnQue(b);
        a = inX.DeQue<float>(), b = inY.DeQue<float>();
        Add(c, a, b, TILE);
        out.EnQue(c), inX.FreeTensor(a), inY.FreeTensor(b);
        c = out.DeQue<float>();
        DataCopy(Z[at], c, TILE);
        out.FreeTensor(c);
    }
}
"""


def run_add(x, y):
    assert tiling.run(ADD, [x, y, tiling.Output([ELEMENTS], "float32")], 32).ok


def seconds(function):
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def time_over_numpy():
    x, y = np.ones((2, ELEMENTS), "float32")
    run_add(x, y)
    rounds = [(seconds(lambda: run_add(x, y)), seconds(lambda: x + y)) for _ in range(5)]
    subject, baseline = map(min, zip(*rounds, strict=True))
    return subject / baseline


def memory_over_tensors():
    """The peaks of a fresh Python and of its child, added, although they do not coincide."""
    run_add(*np.ones((2, ELEMENTS), "float32"))  # so that the compiler is not among the children
    done = subprocess.run(
        [sys.executable, "-m", __name__], cwd=Path(__file__).parents[1], capture_output=True, check=True
    )
    return int(done.stdout) / (3 * 4 * ELEMENTS)


ROWS = [
    ("`run` of a 2^24 float32 add, cached, time over `x + y`", time_over_numpy, "<=", 100),
    ("`run` of the same, peak memory over the three tensors'", memory_over_tensors, "<=", 4),
]

if __name__ == "__main__":
    run_add(*np.ones((2, ELEMENTS), "float32"))
    print(
        1024
        * sum(resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    )
