"""Faults that people really make: each kernel in faults/ is faulty as it stands, and right with FIXED."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest

import tiling
from tests.compiler import by_key, needs_compiler, private_cache  # noqa: F401
from tiling import Output, Workspace
from tiling.simulator import CompiledKernel

pytestmark = needs_compiler

FAULTS = Path(__file__).with_name("faults")
RESERVED = 16 * 2**20
# The code, a part of the line that it is at, the size of x, the blocks, and the right y.
KERNELS = {
    "atomic_left_on": ("state", "SetAtomicAdd", 64, 1, lambda x: x),
    "clear_then_atomic": ("race", "DataCopy(y, a", 128, 2, lambda x: x[:64] + x[64:]),
    "clear_then_store": ("race", "DataCopy(y, a", 32, 1, lambda x: np.pad(x, (0, 32))),
    "fixed_scratch": ("tile_overflow", "ReduceMax", 16384, 1, lambda x: x.max(keepdims=True)),
    "repeats_wrap": ("int_overflow", "PICK(repeats", 257 * 64, 1, lambda x: 2 * x),
    "shared_cache_line": ("race", "SetValue", 2, 2, lambda x: x),
    "unflushed_scalar_store": ("race", "DataCopy(a, w", 16, 2, lambda x: x),
    "unset_member": ("uninitialized", "op.hasBias", 64, 1, lambda x: x),
    "vector_barrier": ("race", "Adds", 64, 1, lambda x: 2 * x + 1),
    "vector_to_scalar": ("race", "GetValue", 64, 1, lambda x: x - x.max()),
    "workspace_for_64": ("past_end", "DataCopy(w", 72 * 8, 72, lambda x: x),
}


def run(name, fixed, auto_sync=False):
    _, _, size, blocks, right = KERNELS[name]
    x = np.random.default_rng(0).uniform(-3, 3, size).astype("float32")
    workspace = {"unflushed_scalar_store": 64, "workspace_for_64": 32 * (72 if fixed else 64)}
    args = [x, Output(right(x).shape, "float32")] + [Workspace(RESERVED + workspace.get(name, 0))] * (
        name in workspace
    )
    options = {"defines": {"FIXED": 1}, "expected": [right(x)]} if fixed else {}
    platform = "Ascend950PR_9599" if blocks == 72 else None
    return tiling.run(FAULTS / f"{name}.cpp", args, blocks, platform, auto_sync=auto_sync, **options)


@pytest.mark.parametrize("name", KERNELS)
def test_a_fault_is_found_at_its_line_and_its_fix_is_clean(name):
    code, text, *_ = KERNELS[name]
    (finding,) = run(name, fixed=False).findings
    assert (finding.code, finding.severity, finding.file) == (code, "error", str(FAULTS / f"{name}.cpp"))
    assert text in Path(finding.file).read_text().split("\n")[finding.line - 1]
    assert run(name, fixed=True).findings == []


@pytest.mark.parametrize("name", ["vector_barrier", "vector_to_scalar"])
def test_the_compiler_orders_these_under_auto_sync(name):
    assert run(name, fixed=False, auto_sync=True).findings == []


def test_a_wrap_is_named_with_both_values():
    assert (
        "given 257 at repeats_wrap.cpp:11, which wraps to 1 in its uint8_t"
        in run("repeats_wrap", False).findings[0].message
    )


# x and y have 64 floats, and `a` and `b` 4,096. `n` is 1, which the compiler cannot know.
SETUP = """
    GlobalTensor<float> X, Y, W;
    X.SetGlobalBuffer((float*)x); Y.SetGlobalBuffer((float*)y); W.SetGlobalBuffer((float*)workspace);
    TPipe pipe; TBuf<> first, second; pipe.InitBuffer(first, 16384); pipe.InitBuffer(second, 16384);
    auto a = first.Get<float>(), b = second.Get<float>();
    auto flags = W.ReinterpretCast<int>(); auto local = b.ReinterpretCast<int>();
    int64_t n = GetBlockNum() / 2, core = GetBlockIdx();
    auto all = [] { PipeBarrier<PIPE_ALL>(); };
    struct Sizes {
        uint8_t kept;
        Sizes(int64_t given) : kept(given) {}
        uint8_t Repeats(int64_t count) { return count / 64; }
        void Twice(LocalTensor<float> t, const uint8_t& often) { Muls(t, t, 2.f, 64, often, {}); }
        void Copy(LocalTensor<float> t, GlobalTensor<float> g, DataCopyParams q) { DataCopy(t, g, q); }
        void Double(LocalTensor<float> t, uint8_t times) { Muls(t, t, 2.f, 64, times, {}); }
    };
    auto flush = [&] { DataCacheCleanAndInvalid<float, CacheLine::ENTIRE_DATA_CACHE>(W); };
    auto store = [&] { all(); DataCopy(Y, a, 64); };
    Duplicate(a, 1.f, 4096); all();
"""
MEMBER = "struct Op { uint32_t count; float scale; void Init() {} } op; op.Init();"
ONE_CORE = {
    "Abs(a, a, 64); Abs(a, a, 64);": "race",
    "Abs(a, a, 64); PipeBarrier<PIPE_V>(); Abs(a, a, 64);": "",
    "Duplicate(a, 0.f, 3); Duplicate(a[8], 0.f, 8); Abs(b, a[16], 8);": "",
    "a.SetValue(0, 1); Abs(b, a, 8);": "race",
    "a(0) = 1; DataCopy(Y, a, 8);": "race",
    "DataCopy(a, X, 8); b(0) = a(0);": "race",
    "ReduceSum(b, a, a, 64); a(0) = b(0); store();": "",
    "DataCopy(Y, a, 8); Y.GetValue(0);": "race",
    "Y.SetValue(0, 1); all(); DataCopy(a, Y, 8);": "race",
    "uint8_t repeats = 256 * n + 1; Abs(b, a, 64, repeats, {});": "int_overflow",
    "Abs(b, a, 64, static_cast<uint8_t>(256 * n), {});": "int_overflow",
    "Abs(b, a, 64, 2, UnaryRepeatParams(1, 1, 8, 256 * n + 8));": "int_overflow",
    "Abs(b, a, 64, 1, UnaryRepeatParams(1, 1, 8, 256 * n + 8));": "",
    "DataCopyPad(b, X, {1, (uint16_t)(65536 * n + 32), 0, 0}, DataCopyPadParams());": "int_overflow",
    "DataCopyParams p; p.blockLen = 65536 * n + 1; DataCopy(b, X, p);": "int_overflow",
    "long gap = 65536 * n, rows = 2; DataCopyParams p(rows, n, gap, n); DataCopy(b, X, p);": "int_overflow",
    "uint8_t hash = 256 * n + 1; Abs(b, a, 64, 1, {}); b.SetSize(hash);": "",
    "uint8_t unused = 256 * n + 1; if (n > 5) Abs(b, a, 64, unused, {});\nAbs(b, a, 64, 1, {});": "",
    "uint8_t wide = 256 * n + 8; if (n > 5) Abs(b, a, 64, 2, {1, 1, wide, wide});\nAbs(b, a, 64, 2, {});": "",
    "UnaryRepeatParams p; p.dstRepStride = 256 * n + 1; Abs(b, a, 64, 1, {});": "",
    "uint8_t step = 256 * n + 8;\nUnaryRepeatParams p{1, 1, step, 8};\nAbs(b, a, 64, 2, p);": "int_overflow",
    "uint8_t late = 256 * n + 8;\nAbs(b,\na, 64, 2,\n{1, 1, late, 8}\n);": "int_overflow",
    "Sizes(n).Copy(b, X, DataCopyParams(1, 65536 * n + 1, 0, 0));": "int_overflow",
    "uint8_t lent = 256 * n + 1; Sizes(n).Twice(a, lent);": "int_overflow",
    "uint8_t r1 = 257 * n, r2 = 257 * n;\nif (n) Abs(b, a, 64, r1, {});\nelse Abs(b, a, 64, r2, {});": (
        "int_overflow"
    ),
    "uint16_t skip = 65536 * n + 1; DataCopyParams p{1, 1, skip, 0}; DataCopy(b, X, p);": "",
    "DataCopyParams p{1, 1, 0, 0}; p.srcStride = 65536 * n + 1; DataCopy(b, X, p);": "",
    "uint16_t many = 65536 * n + 2; DataCopy(b, X, {many, 1, 0, 0});": "int_overflow",
    "uint8_t cast = static_cast<uint8_t>(256 * n + 1); Abs(b, a, 64, cast, {});": "int_overflow",
    "auto first = (uint8_t)(256 * n);\nint then = n ? first : 1; Abs(b, a, 64, then, {});": "int_overflow",
    "uint8_t direct(257 * n); Abs(b, a, 64, direct, {});": "int_overflow",
    "Sizes(n).Double(a, 256 * n + 2);": "int_overflow",
    "Sizes(n).Double(a, n + 2);": "",
    "Abs(b, a, 64, Sizes(n).Repeats(64 * 257), {});": "int_overflow",
    "Abs(b, a, 64, Sizes(257 * n).kept, {});": "int_overflow",
    "uint16_t length = 65536 * n + 8; DataCopy(b, X, length);": "int_overflow",
    "uint8_t turns = 256 * n + 1; CompareScalar(b.ReinterpretCast<uint8_t>(), a, 0.f, CMPMODE::NE, 64, turns,"
    "{});": "int_overflow",
    "uint16_t length = 65536 * n + 8; Abs(b, a, length);": "int_overflow",
    "DataCopy(a[8], a, 256);": "aliasing:warning",
    "DataCopy(b.ReinterpretCast<int4b_t>(), X.ReinterpretCast<int4b_t>(), 32);": "",
    "DataCopy(X, a, 8);": "ambiguous:warning",
    "DataCopy(Y, b, 8);": "uninitialized:warning",
    "uint32_t maybe; if (n > 5) maybe = 1; if (maybe) store();": "uninitialized",
    "ReduceMax(b, a, a, 4096); store();": "aliasing",
    "ReduceMax(a, a, a, 4096); all(); DataCopyPad(Y, a, DataCopyParams(1, 4, 0, 0));": "",
    "ReduceMax(b, a, a[1024], 4096);": "aliasing",
    "ReduceSum(b, a, b[4088], 64, 9, 8);": "tile_overflow",
    "Duplicate(b, 1.f, 64); all(); Tanh(b[64], b, a.ReinterpretCast<uint8_t>(), 64); store();": "aliasing",
    "Compares(b.ReinterpretCast<uint8_t>(), a[4000], 0.f, CMPMODE::NE, 128);": "tile_overflow:warning",
    "Abs(b, a[4000], 256);": "tile_overflow",
    "Abs(a[64], a, 64, 2, {});": "aliasing",
    "Add(a, a, a[128], 64, 2, {});": "",
    "auto at = b.ReinterpretCast<uint32_t>(); Duplicate(at, 0u, 8); Duplicate(at[8], 32u, 8); all();"
    "Gather(a, a, at, 0, 16);": "aliasing:warning",
    "auto at = b.ReinterpretCast<uint32_t>(); Duplicate(at, 32u, 8); Duplicate(at[8], 0u, 8); all();"
    "Gather(a, a, at, 0, 16);": "aliasing",
    "void (*f)(const LocalTensor<float>&, const LocalTensor<float>&, const int&) = Sqrt; f(b[8], a, 4096);": (
        "tile_overflow"
    ),
    "store(); Duplicate(a, 1.f, 64);": "race:warning",
    "store(); Duplicate(a, 2.f, 64);": "race",
    "DataCopy(a, X, 64); store(); Duplicate(a, 1.f, 64);": "race",
    "store(); Abs(a, a, 64);": "race",
    "a(63) = 2; store(); Duplicate(a, 1.f, 64);": "race",
    "a(63) = 2; store(); Duplicate(a, 1.f, 63, 1, 1, 8);": "race:warning",
    "auto at = b.ReinterpretCast<uint32_t>(); Duplicate(at, 0u, 8); all();"
    "DataCopyPad(Y, a, DataCopyParams(1, 4, 0, 0)); Gather(a, a, at, 0, 8);": "aliasing:warning race:warning",
    "auto at = b.ReinterpretCast<uint32_t>(); Duplicate(at, 0u, 8); all();"
    "DataCopyPad(Y, a, DataCopyParams(1, 8, 0, 0)); Gather(a, a, at, 0, 8);": "aliasing:warning race",
    "Duplicate(b, 0.f, 8); Abs(b, a, 8);": "race:warning",
    "a(0) = 1; SetFlag<HardEvent::V_MTE3>(0); WaitFlag<HardEvent::V_MTE3>(0);"
    "DataCopy(Y, a, 8);": "race:warning",
    "for (int i : {0, 1}) SetFlag<HardEvent::V_S>(0);"
    "for (int i : {0, 1}) WaitFlag<HardEvent::V_S>(0);": "queue:warning",
    "pipe.InitBuffer(first, 196608 - 32768);": "ub_overflow:warning",
    "pipe.InitBuffer(first, 196609 - 32768);": "ub_overflow",
    "SetMaskCount();": "state:warning",
    f"{MEMBER} Muls(a, a, op.scale, 64); store();": "uninitialized",
    f"{MEMBER} if (op.count > 0) store();": "uninitialized",
    f"{MEMBER} Op other = op; other.Init(); store();": "",
    "((float*)y)[1 << 20] = 1;": "past_end",
    "a(0) = ((float*)x)[-1];": "past_end",
    "((float*)a.GetPhyAddr())[3] = 2; Abs(b, a, 8);": "race",
    "auto f = a.ReinterpretCast<bool>(); DataCopy(Y.ReinterpretCast<bool>(), f, 32);": "",
    "TBufPool<TPosition::LCM> pool; pipe.InitBufPool(pool, 64); pool.InitBuffer(first, 96);": "ub_overflow",
}
TWO_CORES = {
    "DataCopy(Y, a, 8);": "overlap:warning",
    "DataCopy(Y[8 * core], a, 16);": "overlap",
    "DataCopy(Y[8 * core], a, 16); SyncAll(); SetAtomicAdd<float>(); DataCopy(Y, a, 16); SetAtomicNone();": (
        "overlap:warning"
    ),
    "Duplicate(a, float(core), 8); all(); DataCopy(Y, a, 8);": "overlap",
    "if (core) SyncAll(); DataCopy(Y, a, 8); if (!core) SyncAll();": "",
    "Y.SetValue(16 * core, 1);": "",
    "Y.SetValue(0, 1); Y.SetValue(5, 1); Y.SetValue(16 + 16 * core, 1);": "overlap:warning",
    "Y.SetValue(0, 1); Y.SetValue(5 + core, 1);": "overlap:warning race",
    "for (int i = 15 * core; i < 16 + 16 * core; ++i) Y.SetValue(i, 1);": "overlap:warning race",
    "Y.SetValue(0, core);": "overlap",
    "static volatile int turn; if (core) turn = 1; else while (!turn) {}": "",
    "KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY); SyncAll();": "race",
    "KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_AIV_1_0); SyncAll();": "",
    "DataCopy(W, a, 16); SyncAll(flags, local);": "",
    "if (core) { DataCopy(W, a, 64); IBSet(flags, local, 1, 0); }"
    "else { IBWait(flags, local, 1, 0); DataCopy(a, W, 64); store(); }": "",
    "if (!core) Fill(W, 64, 0.f); SyncAll(); if (core) { W.SetValue(0, 1); flush(); }"
    "else do flush(); while (!W.GetValue(0));": "race:warning",
    "if (!core) Fill(W, 64, 0.f); SyncAll(); W.SetValue(16 * core, 1); flush(); if (!core) return;"
    "for (int i = 0; i < 2;) flush(), i = W.GetValue(16 - 16 * i) ? i + 1 : 0;": "",
    "if (core) Y.SetValue(8, 1); else DataCopy(Y, a, 8);": "race:warning",
    "if (core) Y.SetValue(16, 1); else DataCopy(Y, a, 16);": "",
    "if (!core) IBWait(flags, local, 1, 0);": "race",
}
BODIES = {f"if (!core) {{ {body} }}": code for body, code in ONE_CORE.items()} | TWO_CORES


@cache
def compiled():
    return CompiledKernel(by_key(BODIES, "x y workspace", SETUP))


@pytest.mark.parametrize(("key", "body"), list(enumerate(BODIES)))
def test_other_faults_of_the_same_kinds(key, body):
    args = [np.ones(64, "float32"), Output([64], "float32", partial=True), Workspace(RESERVED + 256)]
    found = compiled().run(args, 2, key, auto_sync=False).findings
    assert {f.code + ":warning" * (f.severity == "warning") for f in found} == set(BODIES[body].split())
    assert all(f.file == "kernel.cpp" and f.line for f in found)


# Each core copies 16 floats from its start. The options pick DataCopyPad, add the core's number,
# and leave the last lanes of core 0 unwritten.
SHARES = """
#include "kernel_operator.h"
using namespace AscendC;
extern "C" __global__ __aicore__ void shares(GM_ADDR x, GM_ADDR y, GM_ADDR starts, GM_ADDR options) {
    GlobalTensor<float> X, Y;
    int start = ((int*)starts)[GetBlockIdx()], count = 16;
    int pads = ((int*)options)[0], adds = ((int*)options)[1], skips = ((int*)options)[2];
    X.SetGlobalBuffer((float*)x + start); Y.SetGlobalBuffer((float*)y + start);
    TPipe pipe; TBuf<> buffer; pipe.InitBuffer(buffer, 128);
    auto a = buffer.Get<float>(), loaded = a[16];
    DataCopy(loaded, X, count); PipeBarrier<PIPE_ALL>();
    Adds(a, loaded, float(adds * GetBlockIdx()), count - (GetBlockIdx() ? 0 : skips));
    PipeBarrier<PIPE_ALL>();
    if (pads) DataCopyPad(Y, a, DataCopyParams(1, 4 * count, 0, 0));
    else DataCopy(Y, a, count);
}
"""


@pytest.mark.parametrize(
    ("size", "starts", "options", "severity"),
    [
        pytest.param(45, [0, 16, 29], [0, 0, 0], "warning", id="moved back"),
        pytest.param(45, [0, 16, 29], [0, 1, 0], "error", id="with other values"),
        pytest.param(45, [0, 16, 29], [1, 0, 0], "error", id="DataCopyPad has no need to"),
        pytest.param(29, [0, 13], [0, 0, 3], "error", id="over lanes that were never computed"),
        pytest.param(37, [0, 16, 21], [0, 0, 0], "error", id="by more than a block"),
        pytest.param(45, [0, 13, 29], [0, 0, 0], "error", id="not the last share"),
        pytest.param(46, [0, 15, 30], [0, 0, 0], "error", id="every share is rounded up"),
        pytest.param(24, [0, 12], [0, 0, 0], "error", id="the tensor is whole blocks"),
    ],
)
def test_only_the_last_share_of_a_ragged_tensor_may_be_moved_back(size, starts, options, severity):
    x = np.arange(size, dtype="float32")
    args = [x, Output([size], "float32"), np.array(starts, "int32"), np.array(options, "int32")]
    found = tiling.run(SHARES, args, len(starts)).findings
    assert [each.severity for each in found if each.code == "overlap"] == [severity]


def test_a_share_may_be_moved_back_by_less_than_a_block_of_a_narrower_input():
    starts, options = np.array([0, 16, 21], "int32"), np.zeros(12, "int8")
    run = tiling.run(SHARES, [np.arange(37, dtype="float32"), Output([37], "float32"), starts, options], 3)
    assert [each.severity for each in run.findings if each.code == "overlap"] == ["warning"]


@pytest.mark.parametrize(("old", "new", "severity"), [("int", "float", "warning"), ("float", "int", "error")])
def test_the_950_takes_only_the_cast_none_of_its_predecessor(old, new, severity):
    body = f"""GlobalTensor<{old}> X; GlobalTensor<{new}> Y;
        X.SetGlobalBuffer(({old}*)x); Y.SetGlobalBuffer(({new}*)y);
        TPipe pipe; TBuf<> buffer; pipe.InitBuffer(buffer, 64);
        auto a = buffer.Get<{old}>(); auto b = buffer.Get<{new}>()[8];
        DataCopy(a, X, 8); PipeBarrier<PIPE_ALL>();
        Cast(b, a, RoundMode::CAST_NONE, 8); PipeBarrier<PIPE_ALL>();
        DataCopy(Y, b, 8);"""
    x = (2**24 + np.arange(8)).astype(f"{old}32")
    run = tiling.run(by_key([body], "x y", ""), [x, Output([8], f"{new}32")], 1, "Ascend950PR_9599")
    assert [each.severity for each in run.findings if each.code == "unsupported"] == [severity]
    assert np.array_equal(run.outputs[0], x.astype(f"{new}32")) == (severity == "warning")
