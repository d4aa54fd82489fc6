"""A faulty kernel for each finding, a sound one beside it, and agreement with the NumPy engine."""

import numpy as np
import pytest

import tiling
from tests.compiler import (
    by_key,
    custom,
    needs_compiler,
    private_cache,  # noqa: F401
)

pytestmark = needs_compiler

# One core, with x and y of 64 floats. `load` and `store` order themselves; `a` and `b` hold 256 floats.
SETUP = """
    GlobalTensor<float> X, Y, W;
    X.SetGlobalBuffer((float*)x); Y.SetGlobalBuffer((float*)y); W.SetGlobalBuffer((float*)workspace);
    TPipe pipe; TBuf<> first, second, more; TQue<TPosition::VECIN, 1> in, other;
    pipe.InitBuffer(first, 1024);
    pipe.InitBuffer(second, 1024);
    pipe.InitBuffer(in, 1, 256);
    auto a = first.Get<float>(), b = second.Get<float>();
    auto bits = b.ReinterpretCast<uint8_t>();
    auto load = [&](int n = 64) { DataCopy(a, X, n); PipeBarrier<PIPE_ALL>(); };
    auto store = [&](int n = 64) { PipeBarrier<PIPE_ALL>(); DataCopy(Y, a, n); };
    auto copy = [&] { load(); store(); PipeBarrier<PIPE_ALL>(); };
"""
PAIR = "SetFlag<HardEvent::{0}>(0); WaitFlag<HardEvent::{0}>(0);".format
SELECT = "Duplicate(b, 0.f, 64); Select(a, bits, a, a, SELMODE::VSEL_TENSOR_TENSOR_MODE, 64);"
CASES = {
    "copy();": "",
    "load(); store(56);": "gap",
    "copy(); DataCopy(Y[8], a, 8);": "",
    "load(); store(); DataCopy(Y[8], a, 8);": "race",
    "load(); store(); DataCopy(Y[8], a[8], 8);": "race:warning",
    "load(); store(); DataCopy(b, Y, 8);": "race",
    "load(); DataCopy(Y, b, 64); PipeBarrier<PIPE_MTE3>(); DataCopy(Y, a, 64);": "",
    "load(80); store();": "past_end",
    "load(72); store();": "past_end:warning",
    "copy(); DataCopy(Y[1ull << 32], a, 64); DataCopy(b, X[-(1ll << 30)], 64);": "past_end",
    "copy(); Y.SetValue(1 << 28, X.GetValue(1 << 28));": "past_end",
    "copy(); DataCopy(GlobalTensor<float>(), a, 8);": "past_end",
    "copy(); ListTensorDesc(x).GetDataPtr<float>(1);": "past_end",
    'copy(); STANDIN_REPORT("past_end", "an index is\\tout of range\\n");': "past_end",
    "copy(); DataCopy(Y[1ull << 60], a, 8);": "int_overflow",
    "copy(); Duplicate(a, 0.f, 257);": "tile_overflow",
    "copy(); Duplicate(a[1 << 30], 0.f, 1 << 30); a.SetValue(1 << 30, 1);": "tile_overflow",
    "copy(); auto at = b.ReinterpretCast<uint32_t>(); Duplicate(at, 1024u, 8); Gather(b[8], a, at, 0, 8);": (
        "tile_overflow"
    ),
    "copy(); pipe.InitBuffer(more, 196352 - 2304);": "",
    "copy(); pipe.InitBuffer(more, 196352 - 2303);": "ub_overflow",
    f"copy(); pipe.InitBuffer(more, 188416 - 2304); {SELECT}": "",
    f"copy(); pipe.InitBuffer(more, 188416 - 2303); {SELECT}": "ub_overflow",
    "copy(); pipe.InitBuffer(more, 196352 - 2304); Tanh(b, a, 64);": "ub_overflow",
    "copy(); Abs(a, a, -1);": "bad_count",
    "copy(); DataCopy(a, X, -8);": "bad_count",
    "copy(); pipe.InitBuffer(more, 0);": "bad_count",
    "copy(); for (;;) DataCopy(a, X, 0);": "bad_count",
    "copy(); DataCopy(a, X, 9);": "misaligned",
    "copy(); Abs(b[1], a, 8);": "misaligned",
    "copy(); Abs(a[8], a, 64);": "aliasing",
    "copy(); Compare(bits, a, a, CMPMODE::EQ, 63);": "misaligned",
    "copy(); DataCopyPad(a, X, DataCopyExtParams(4096, 4, 0, 0, 0), {});": "instruction_limit",
    "copy(); DataCopyPad(a, X, DataCopyExtParams(1, 4, 0, 0, 0), {true, 9, 0, 0.f});": "instruction_limit",
    "copy(); Abs(b, a, 65, 1, {});": "instruction_limit",
    "copy(); auto h = a.ReinterpretCast<bfloat16_t>(); Add(h, h, h, 8);": "unsupported",
    "copy(); Cast(b.ReinterpretCast<bfloat16_t>(), a, RoundMode::CAST_NONE, 8);": "unsupported",
    "copy(); auto i = a.ReinterpretCast<int>(); Compare(bits, i, i, CMPMODE::LT, 64);": "unsupported",
    "load(); Add(a, a, b, 64); store();": "uninitialized",
    "load(); Add(a, a, a, 256); store();": "",
    "copy(); b.GetValue(0);": "uninitialized",
    "DataCopy(a, W, 64); store();": "uninitialized",
    "load(); SetAtomicAdd<float>(); store();": "uninitialized state",
    "copy(); in.DeQue<float>();": "queue",
    "copy(); in.AllocTensor<float>();": "queue",
    "copy(); auto t = in.AllocTensor<float>(); in.AllocTensor<float>(); in.FreeTensor(t);": "queue",
    "copy(); auto t = in.AllocTensor<float>(); in.FreeTensor(t); Abs(t, a, 8);": "queue",
    "copy(); other.AllocTensor<float>();": "queue",
    "copy(); Abs(more.Get<float>(), a, 8);": "queue",
    "copy(); pipe.InitBuffer(other, 7, 32);": "",
    "copy(); pipe.InitBuffer(other, 8, 32);": "queue",
    "copy(); for (int i = 0; i < 62; ++i) pipe.InitBuffer(more, 32);": "queue",
    "copy(); TPipe again;": "queue",
    "copy(); WaitFlag<HardEvent::MTE2_V>(0);": "queue",
    "copy(); SetFlag<HardEvent::MTE2_V>(0);": "queue",
    "DataCopy(a, X, 64); Abs(a, a, 64); store();": "race",
    f"DataCopy(a, X, 64); {PAIR('MTE2_V')} Abs(a, a, 64); {PAIR('V_MTE3')} DataCopy(Y, a, 64);": "",
    f"DataCopy(a, X, 64); {PAIR('V_MTE3')} DataCopy(Y, a, 64);": "race",
    f"DataCopy(a, X, 64); {PAIR('MTE2_S')} DataCopy(Y, a, 64);": "",
    "Duplicate(a, 0.f, 64); a.SetValue(0, 1); DataCopy(Y, a, 64);": "",
    "DataCopy(a, X, 64); load(); store();": "race",
    "load(); DataCopy(W, a, 64); DataCopy(b, W, 64); store();": "race",
    "for (int i = 0; i < 64; ++i) Y.SetValue(i, X(i));": "",
    "for (int i = 0; i < 63; ++i) ((float*)y)[i] = 1;": "gap",
}
SEVERAL_CORES = {
    "if (GetBlockIdx() == 2) { load(); DataCopy(W, a, 64); } SyncAll();"
    "if (GetBlockIdx() == 0) { DataCopy(a, W, 64); store(); }": "",
    "if (GetBlockIdx() == 0) { load(); DataCopy(W, a, 64); }"
    "if (GetBlockIdx() == 2) { DataCopy(a, W, 64); store(); }": "race",
    "if (GetBlockIdx()) SyncAll(); else copy();": "race",
    "if (!GetBlockIdx()) Fill(W, 64, 0.f); SyncAll(); load(); SetAtomicMax<float>(); DataCopy(W, a, 64);"
    "SetAtomicNone(); SyncAll(); if (!GetBlockIdx()) copy();": "",
}
BODIES = [*CASES, *SEVERAL_CORES]
SOURCE = by_key(BODIES, "x y workspace tiling", SETUP)


def run(body, cores=1, **more):
    options = {"source": SOURCE, "tiling_key": BODIES.index(body), "workspace_size": 256}
    return tiling.simulate(custom(), engine="cpp", fields={"block_dim": cores}, **options, **more)


def codes(result):
    return {f.code + ":warning" * (f.severity == "warning") for f in result.findings}


@pytest.mark.parametrize(("body", "code"), CASES.items())
def test_one_core(body, code):
    assert codes(run(body)) == set(code.split())


@pytest.mark.parametrize(("body", "code"), SEVERAL_CORES.items())
def test_several_cores(body, code):
    result = run(body, cores=3)
    assert codes(result) == set(code.split())
    np.testing.assert_array_equal(result.outputs[0], result.inputs[0])


def test_sync_all_needs_a_core_for_every_block():
    assert "block_dim" in codes(run(next(iter(SEVERAL_CORES)), cores=49))


def test_a_finding_names_the_buffer_and_the_line_and_folds_repeats():
    body = "copy(); Duplicate(a, 0.f, 257);"
    (finding,) = (f for f in run(body, cores=3).findings if f.code == "tile_overflow")
    line = next(number for number, text in enumerate(SOURCE.split("\n"), 1) if body in text)
    assert (finding.instruction, finding.core, finding.bytes, finding.count) == ("Duplicate", 0, 4, 3)
    assert "do not fit first, a buffer of 1,024 B" in finding.message
    assert f"kernel.cpp:{line})" in finding.message


def test_mismatch_and_trace():
    result = run("copy();", inputs=[np.ones(64, "float32")], expected=[np.zeros(64, "float32")], trace=0)
    assert codes(result) == {"mismatch"}
    assert result.trace[-1].startswith("DataCopy first[0] -> y[0], 1 x 256 B")


# The kernel that the NumPy engine runs for `custom`, written by hand. The engine supplies its struct.
PLAIN_COPY = """
#include "kernel_operator.h"
using namespace AscendC;
extern "C" __global__ __aicore__ void copy(GM_ADDR x, GM_ADDR y, GM_ADDR workspace, GM_ADDR tiling) {
    GET_TILING_DATA(t, tiling);
    int64_t core = GetBlockIdx(), before = core < t.tailBlockNum ? core : t.tailBlockNum;
    int64_t at = before * t.bigCoreDataNum + (core - before) * t.smallCoreDataNum;
    bool big = core < t.tailBlockNum;
    int64_t loops = big ? t.finalBigTileNum : t.finalSmallTileNum;
    GlobalTensor<DTYPE_X> X, Y;
    X.SetGlobalBuffer((DTYPE_X*)x); Y.SetGlobalBuffer((DTYPE_X*)y);
    TPipe pipe; TQueBind<TPosition::VECIN, TPosition::VECOUT, 1> ioQueue;
    pipe.InitBuffer(ioQueue, 2, t.tileDataNum * sizeof(DTYPE_X));
    for (int64_t i = 0; i < loops; ++i, at += t.tileDataNum) {
        int64_t count = i + 1 < loops ? t.tileDataNum : big ? t.bigTailDataNum : t.smallTailDataNum;
        DataCopyExtParams piece(1, count * sizeof(DTYPE_X), 0, 0, 0);
        auto local = ioQueue.AllocTensor<DTYPE_X>();
        DataCopyPad(local, X[at], piece, {});
        ioQueue.EnQue(local);
        local = ioQueue.DeQue<DTYPE_X>();
        DataCopyPad(Y[at], local, piece);
        ioQueue.FreeTensor(local);
    }
}
"""


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"smallTailDataNum": 1},
        {"smallTailDataNum": 500},
        {"bigTailDataNum": -1},
        {"bigCoreDataNum": -16},
        {"finalSmallTileNum": 5},
        {"tileDataNum": 60000},
        {"block_dim": 1},
    ],
    ids=str,
)
def test_both_engines_report_the_same(changes):
    plan = custom(5003, "float16", tile=256, cores=5)
    fields = {name: plan.fields.get(name, 5) + change for name, change in changes.items()}
    own = tiling.simulate(plan, fields=fields, compare=False, engine="cpp", source=PLAIN_COPY)
    other = tiling.simulate(plan, fields=fields, compare=False)

    def facts(result):
        return [{**finding.to_dict(), "message": "", "file": "", "line": 0} for finding in result.findings]

    assert bool(own.findings) == bool(changes)
    assert (facts(own), own.stats) == (facts(other), other.stats)
    assert own.outputs[0].tobytes() == other.outputs[0].tobytes()
