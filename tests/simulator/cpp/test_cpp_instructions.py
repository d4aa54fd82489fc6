"""What the stand-in computes, against the instruction table's meanings and against NumPy."""

import math
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest

import platform_profiles
from tests.compiler import (
    by_key,
    custom,
    needs_compiler,
    private_cache,  # noqa: F401
)
from tiling import TensorSpec
from tiling.core.arrays import numpy_dtype
from tiling.core.dtypes import UINT8
from tiling.kernel.instructions import CASTS, COMPARE_MODES, INSTRUCTIONS, has
from tiling.simulator import cpp
from tiling.simulator.launch import Launch

pytestmark = needs_compiler

COUNT, BYTES = 256, 4096
CHIPS = {2201: "Ascend910B2", 3510: "Ascend950PR_9599"}
# A body works on p, q and r, which hold the three inputs, and leaves its result in `out`.
SETUP = """
    TPipe pipe; TBuf<> buffer; GlobalTensor<uint8_t> gm;
    pipe.InitBuffer(buffer, 4 * 4096);
    auto p = buffer.Get<uint8_t>(), q = p[4096], r = q[4096], out = r[4096];
    gm.SetGlobalBuffer(x);
    DataCopy(p, gm, 4 * 4096);
    PipeBarrier<PIPE_ALL>();
    struct Store {
        GM_ADDR y; LocalTensor<uint8_t> out;
        ~Store() {
            GlobalTensor<uint8_t> gm; gm.SetGlobalBuffer(y);
            PipeBarrier<PIPE_ALL>(); DataCopy(gm, out, 4096);
        }
    } store{y, out};
    uint64_t kept;
    auto P = p.ReinterpretCast<float>(), Q = q.ReinterpretCast<float>(), R = r.ReinterpretCast<float>();
    auto O = out.ReinterpretCast<float>();
"""


@cache
def kernel(bodies, arch):
    return cpp.build(by_key(bodies, "x y", SETUP), platform_profiles.get(CHIPS[arch]))["cases"]


def run(bodies, key, arch, operands):
    memory = np.zeros((4, BYTES), np.uint8)
    for row, operand in zip(memory, operands, strict=False):
        row[: operand.nbytes] = operand.view(np.uint8)
    specs = [TensorSpec((4, BYTES), UINT8)], [TensorSpec((BYTES,), UINT8)]
    launch = Launch(platform_profiles.get(CHIPS[arch]), 1, key, b"", custom().struct, [memory], *specs, 0)
    outcome = kernel(bodies, arch).run(launch)
    assert outcome.findings == []
    return outcome.outputs[0]


def values(dtype, rng):
    """Any bits at all, then ordinary numbers, then ties and the special values."""
    kind = numpy_dtype(dtype)
    found = rng.integers(0, 256, 2 * COUNT * kind.itemsize, np.uint8).view(kind)
    found[64:128] = rng.uniform(-4, 4, 64).astype(np.int8 if dtype.is_int else kind).astype(kind)
    special = [0, 1, 2049, 2051, 257, 2**24 + 1, 65519, 65520, 2**31, 2**63 - 1]
    special += [0.5, 1.5, 2.5, np.inf, np.nan, 1 + 2**-11, 1 + 2**-8, 2**-25, 1e-40] * dtype.is_float
    found[128:192] = rng.choice(np.array(special + [-value for value in special]), 64).astype(kind)
    return rng.integers(0, 2, len(found)).astype(bool) if kind == np.bool_ else found


# The sorts, whose results are records, are tested with TopK.
LANEWISE = {name: entry for name, entry in INSTRUCTIONS.items() if entry.result in ("lanes", "bits")}


def table_cases(arch):
    for name, entry in LANEWISE.items():
        modes = COMPARE_MODES if entry.result == "bits" else (None,)
        for dtype in sorted(entry.dtypes.get(arch, ())):
            yield from ((name, dtype, dtype, mode) for mode in modes if has(arch, name, dtype, mode))
    for (source, target), modes in sorted(CASTS[arch].items()):
        yield from (("Cast", source, target, mode) for mode in modes)


def spelled(name, dtype, result, mode):
    entry = INSTRUCTIONS[name]
    arguments = ["out" if entry.result == "bits" else f"out.ReinterpretCast<{result.ctype}>()"]
    for tensor, kind in zip("pqr", entry.operands, strict=False):
        ctype = {"bits": "uint8_t", "offsets": "uint32_t"}.get(kind, dtype.ctype)
        arguments.append(f"{tensor}.ReinterpretCast<{ctype}>()" + ".GetValue(70)" * (kind == "scalar"))
    last = {
        "Cast": f"RoundMode::CAST_{mode}, {COUNT}",
        "Select": f"SELMODE::VSEL_TENSOR_TENSOR_MODE, {COUNT}",
        "Gather": f"0, {COUNT}",
        "GatherMask": f"1, true, {2 * COUNT}, {{1, 1, 8, 0}}, kept",
    }.get(name, f"CMPMODE::{mode}, {COUNT}" if mode else COUNT)
    return f"{name}({', '.join(arguments)}, {last});"


@cache
def table(arch):
    """The 950 has nearly everything, so the other chip adds only what is its own."""
    cases = [case for case in table_cases(arch) if arch == 3510 or case not in table(3510)[0]]
    return cases, tuple(spelled(*case) for case in cases)


@pytest.mark.parametrize("name", LANEWISE)
@np.errstate(all="ignore")
def test_an_instruction_means_what_the_table_says(name):
    entry, rng = INSTRUCTIONS[name], np.random.default_rng(0)
    chosen = [
        (arch, key, case) for arch in CHIPS for key, case in enumerate(table(arch)[0]) if case[0] == name
    ]
    assert chosen
    for arch, key, (_, dtype, result, mode) in chosen:
        stored, given = [], []
        for kind in entry.operands:
            data = values(UINT8 if kind == "bits" else dtype, rng)
            if kind == "offsets":
                data = rng.integers(0, COUNT, COUNT, np.uint32) * np.uint32(dtype.itemsize)
            if kind == "scalar" and name.startswith("Shift"):
                data[70] = 3
            views = {"scalar": data[70], "lanes": data[:COUNT]}
            stored.append(data)
            given.append(
                np.unpackbits(data, count=COUNT, bitorder="little")
                if kind == "bits"
                else views.get(kind, data)
            )
        call = SimpleNamespace(mode=mode, dtype=dtype, result=numpy_dtype(result), count=COUNT)
        want, out = (
            np.broadcast_to(entry.meaning(np, call, *given), COUNT),
            run(table(arch)[1], key, arch, stored),
        )
        if entry.result == "bits":
            got = np.unpackbits(out, count=COUNT, bitorder="little")
        else:
            got, want = out.view(call.result)[:COUNT], want.astype(call.result)
        if name == "Reciprocal" and dtype.is_int:  # NumPy leaves 1 / 0 to the host
            got, want = got[given[0] != 0], want[given[0] != 0]
        if result.is_float:
            info = np.finfo(call.result) if name in ("Exp", "Ln", "Rsqrt") else None
            close = {"rtol": 4 * info.eps, "atol": info.smallest_subnormal} if info else {"rtol": 0}
            np.testing.assert_allclose(
                got.astype(float), want.astype(float), err_msg=table(arch)[1][key], **close
            )
        else:
            np.testing.assert_array_equal(got, want, table(arch)[1][key])


def masked(p, keep):
    return np.where(keep, np.abs(p[: len(keep)]), 0)


LANE = np.arange(128) % 64
WORDS = "ReinterpretCast<uint32_t>()"
BY_HAND = {
    **{
        f"{name}(O, P, r, 256);": lambda p, q, function=function: function(p[:256])
        for name, function in {
            "Atan": np.arctan,
            "Ceil": np.ceil,
            "Cos": np.cos,
            "Erf": np.vectorize(math.erf),
            "Floor": np.floor,
            "Round": np.rint,
            "Sigmoid": lambda x: 1 / (1 + np.exp(-x)),
            "Sign": np.sign,
            "Sin": np.sin,
            "Tan": np.tan,
            "Tanh": np.tanh,
            "Trunc": np.trunc,
        }.items()
    },
    "Abs(P, P, 64); Log(O, P, 64);": lambda p, q: np.log(np.abs(p[:64])),
    "DataCopy(O, Q, 64); Axpy(O, P, 3.f, 64);": lambda p, q: (q + 3 * p)[:64],
    "DataCopy(O, Q, 64); MulAddDst(O, P, P, 64);": lambda p, q: (q + p * p)[:64],
    "DataCopy(O, P, DataCopyParams(2, 1, 1, 0));": lambda p, q: np.r_[p[:8], p[16:24]],
    "Abs(O, P, 10, 2, {});": lambda p, q: masked(p, LANE < 10),
    "uint64_t m[] = {0x5555555555555555, 0}; Abs(O, P, m, 2, {});": lambda p, q: masked(p, LANE % 2 == 0),
    "Abs(O, P, 64, 1, {1, 2, 8, 8});": lambda p, q: np.abs(p[:128].reshape(8, 16)[:, :8]),
    "Add(O, P, O, 64, 4, {1, 1, 1, 0, 8, 0});": lambda p, q: p[:256].reshape(4, 64).sum(0),
    "SetMaskCount(); SetVectorMask<float, MaskMode::COUNTER>(100);"
    "Abs<float, false>(O, P, MASK_PLACEHOLDER, 1, {}); SetMaskNorm();": lambda p, q: np.abs(p[:100]),
    "SetMaskCount(); Copy(O, P, 72, 3, {1, 1, 9, 0}); SetMaskNorm();": lambda p, q: np.tile(p[:72], 3),
    "Copy(O, P, 16, 3, {1, 1, 2, 0});": lambda p, q: np.tile(p[:16], 3),
    "CompareScalar(r, P, 0.f, CMPMODE::GT, 64);"
    "Select(O, r, Q, 7.f, SELMODE::VSEL_TENSOR_SCALAR_MODE, 64);": lambda p, q: np.where(p > 0, q, 7)[:64],
    "Compare(r, P, Q, CMPMODE::GT, 64); Select(O, r, P, Q, SELMODE::VSEL_CMPMASK_SPR, 128);": (
        lambda p, q: np.where((p > q)[LANE], p[:128], q[:128])
    ),
    "GatherMask(O, P, 5, false, 0, {1, 2, 8, 0}, kept);": lambda p, q: p[2:128:4],
    f"Compare(r, P, Q, CMPMODE::LT, 64); GatherMask(O, P, R.{WORDS}, true, 64, {{1, 1, 8, 0}}, kept);": (
        lambda p, q: p[:64][(p < q)[:64]]
    ),
    "Brcb(O, P, 2, {});": lambda p, q: np.repeat(p[:16], 8),
    "uint32_t to[] = {3, 5}, from[] = {3, 1}; Broadcast<float, 2, 1>(O, P, to, from);": (
        lambda p, q: np.repeat(p[:3], 5)
    ),
    "uint32_t to[] = {3, 8}, from[] = {1, 8}; Broadcast<float, 2, 0>(O, P, to, from);": (
        lambda p, q: np.tile(p[:8], 3)
    ),
    "WholeReduceSum(O, P, 50, 3, 1, 1, 9);": lambda p, q: p[:216].reshape(3, 72)[:, :50].sum(1),
    "WholeReduceMin(O, P, 64, 3, 2, 1, 8, ReduceOrder::ORDER_ONLY_VALUE);": (
        lambda p, q: np.c_[p[:192].reshape(3, 64).min(1), [0] * 3]
    ),
    f"WholeReduceMax(O, P, 64, 1, 1, 1, 8); O(1) = O.{WORDS}(1);": lambda p, q: [
        p[:64].max(),
        p[:64].argmax(),
    ],
    "BlockReduceSum(O, P, 2, 64, 1, 1, 8);": lambda p, q: p[:128].reshape(16, 8).sum(1),
    "BlockReduceMax(O, P, 1, 20, 1, 2, 8);": lambda p, q: [p[:8].max(), p[16:24].max(), p[32:36].max()],
    "PairReduceSum(O, P, 2, 64, 1, 1, 8);": lambda p, q: p[:128:2] + p[1:128:2],
    "uint64_t to[16], from[16];"
    "for (int i = 0; i < 16; ++i) to[i] = O[8 * i].GetPhyAddr(), from[i] = P[24 * i].GetPhyAddr();"
    "TransDataTo5HD<float>(to, from, {false, false, 3, 16, 1});": lambda p, q: p[:384].reshape(16, 24).T,
    "auto h = r.ReinterpretCast<half>(); CreateVecIndex(h, half(0), 256); Transpose(h, h);"
    "Cast(O, h, RoundMode::CAST_NONE, 256);": lambda p, q: np.arange(256).reshape(16, 16).T,
    "Power(O, P, 2.f, 64);": lambda p, q: p[:64] ** 2,
    "Fmod(O, P, Q, 64);": lambda p, q: np.fmod(p, q)[:64],
    "SwiGLU(O, P, Q, 2.f, 64);": lambda p, q: (p * q / (1 + np.exp(-2 * q)))[:64],
    "DataCopy(O, Q, 64); FusedMulAdd(O, P, P, 64);": lambda p, q: (q * p + p)[:64],
    "O.SetSize(16); O = P - Q;": lambda p, q: (p - q)[:16],
    "SoftMax(O, P, r, {}, {3, 8, 3, 8});": lambda p, q: (
        (e := np.exp(p[:24].reshape(3, 8))) / e.sum(1)[:, None]
    ),
    "RmsNorm(O, P, Q, 0.5f, {1, 3, 8, 8});": (
        lambda p, q: (x := p[:24].reshape(3, 8)) / np.sqrt((x * x).mean(1)[:, None] + 0.5) * q[:8]
    ),
    "LayerNorm(O, R, O[24], P, Q, Q[8], 0.5f, LayerNormPara{3, 8, 8}, {});": lambda p, q: np.r_[
        (normed(p) * q[:8] + q[8:16]).ravel(), (p[:24].reshape(3, 8).var(1) + 0.5) ** -0.5
    ],
    "Normalize(O, R, Q, Q, P, Q, Q, 4.f, {1, 8, 8});": (
        lambda p, q: (p[:8] - q[0]) / np.sqrt(q[0] + 4) * q[:8] + q[:8]
    ),
    "DeepNorm(O, R, R[8], P, Q, Q, P, 2.f, 0.5f, {1, 3, 8, 8});": lambda p, q: (
        normed(2 * p + q) * p[:8] + q[:8]
    ),
    "LayerNorm(O, R, R[8], P, Q, Q, 0.5f, {1, 3, 8, 8}); LayerNormGrad(O, R[64], Q, P, R[8], R, P, 0.5f,"
    "{0, 1, 3, 8, 8}); LayerNormGradBeta(O[24], O[32], R[64], Q, {0, 1, 3, 8, 8});": lambda p, q: np.r_[
        [
            ((normed(p[:24] + d) - normed(p[:24] - d)) * p[:8]).ravel() @ q[:24] / 2e-5
            for d in np.eye(24) * 1e-5
        ],
        (normed(p) * q[:24].reshape(3, 8)).sum(0),
        q[:24].reshape(3, 8).sum(0),
    ],
    "auto i = r.ReinterpretCast<int8_t>(); i.SetSize(32); for (int j = 0; j < 32; ++j) i(j) = j;"
    "AscendAntiQuant<int8_t, float, false>(O, i, P, Q, 4, {2, 8, 2, 8});": (
        lambda p, q: (np.arange(32).reshape(2, 2, 8) + p[:16].reshape(2, 1, 8)) * q[:16].reshape(2, 1, 8)
    ),
    "GlobalTensor<float> X; X.SetGlobalBuffer((float*)x);"
    "SliceInfo to[] = {{0, 15, 0, 1, 16}, {0, 1, 0, 1, 2}}, from[] = {{2, 20, 3, 1, 30}, {1, 3, 1, 1, 4}};"
    "DataCopy(O, X, to, from, 2);": lambda p, q: p[:120].reshape(4, 30)[1::2][:, np.r_[2:10, 13:21]],
    "auto i = r.ReinterpretCast<int8_t>(); CreateVecIndex(Q, 0.f, 32); AscendQuant(i, Q, Q, -3.f, 4, 32);"
    "for (int j = 0; j < 32; ++j) O(j) = i(j);": lambda p, q: np.arange(32) * (np.arange(32) % 4) - 3,
    "Mean(O, P, {3, 8, 5});": lambda p, q: p[:24].reshape(3, 8)[:, :5].mean(1),
    "uint32_t shape[] = {3, 5}; ReduceMax<float, Pattern::Reduce::RA>(O, P, shape, true);": (
        lambda p, q: p[:24].reshape(3, 8)[:, :5].max(0)
    ),
    "CumSum(O, R, P, {2, 8});": lambda p, q: p[:16].reshape(2, 8).cumsum(1),
    "TopK(O, r.ReinterpretCast<int>(), P, {}, {}, 3, {}, {1, 32, 20});": lambda p, q: np.sort(p[:20])[:-4:-1],
    "Pad(O, P, {1, 2, 9}, {2, 5, 5});": (
        lambda p, q: np.pad(p[:10].reshape(2, 5), ((0, 0), (1, 2)), constant_values=9)
    ),
    "WholeReduceSum(R, P, 64, 3, 1, 1, 8); O(0) = GetAccVal<float>();": lambda p, q: p[:192].sum(),
    "Compare(P, Q, CMPMODE::GT, 64, {}); Select<float, SELMODE::VSEL_CMPMASK_SPR>(O, P, Q, 1, {});": (
        lambda p, q: np.maximum(p, q)[:64]
    ),
    "ReduceSum(O, P, R, 201);": lambda p, q: p[:201].sum(),
    "ReduceMin(O, P, R, 201);": lambda p, q: p[:201].min(),
    f"ReduceMax(O, P, R, 201, true); O(1) = O.{WORDS}(1);": lambda p, q: [p[:201].max(), p[:201].argmax()],
    f"Sort<float, true>(R, P, Q.{WORDS}, Q, 2); Extract(O, O[64].{WORDS}, R, 2);": (
        lambda p, q: np.r_[np.sort(p[:64])[::-1], q[np.argsort(-p[:64])]]
    ),
    f"Sort32(O, P, Q.{WORDS}, 1);": lambda p, q: np.c_[p, q][np.argsort(-p[:32])],
    f"Sort32(R, P, Q.{WORDS}, 3); uint16_t n[] = {{32, 32, 32, 0}};"
    "MrgSort(O, {R, R[64], R[128], R}, {n, false, 7, 1});": lambda p, q: np.c_[p, q][np.argsort(-p[:96])],
    f"Sort32(R, P, Q.{WORDS}, 2); uint16_t n[] = {{32, 32, 0, 0}};"
    "MrgSort(O, {R, R[64], R, R}, {n, true, 3, 1});": (
        lambda p, q: np.c_[p, q][np.argsort(-p[:64])][: np.sum(p[:64] >= max(p[:32].min(), p[32:64].min()))]
    ),
    "auto i = r.ReinterpretCast<int>(); auto h = q.ReinterpretCast<half>(); CreateVecIndex(i, 0, 8);"
    "SetDeqScale(half(0.5)); Cast(h, i, RoundMode::CAST_NONE, 8); Cast(O, h, RoundMode::CAST_NONE, 8);": (
        lambda p, q: np.arange(8) / 2
    ),
    "GlobalTensor<float> X; X.SetGlobalBuffer((float*)x);"
    "DataCopyPad(O, X, DataCopyExtParams(2, 12, 4, 0, 0), {});": (
        lambda p, q: p[[0, 1, 2, 0, 0, 0, 0, 0, 4, 5, 6, 4, 4, 4, 4, 4]]
    ),
    "GlobalTensor<float> X; X.SetGlobalBuffer((float*)x);"
    "DataCopyPad(O, X, DataCopyExtParams(1, 12, 0, 0, 0), {true, 1, 1, 9.f});": (
        lambda p, q: np.r_[9, p[:3], [9] * 4]
    ),
}


def normed(values):
    rows = values[:24].reshape(3, 8)
    return (rows - rows.mean(1)[:, None]) / np.sqrt(rows.var(1)[:, None] + 0.5)


ON_THE_950 = {
    "Subs(O, P, Q[3], 64);": lambda p, q: p[:64] - q[3],
    "static constexpr BinaryConfig first{0}; Divs<BinaryDefaultType, true, first>(O, P[1], Q, 64);": (
        lambda p, q: p[1] / q[:64]
    ),
    "Compares(r, P, Q[2], CMPMODE::GT, 64);"
    "Select<BinaryDefaultType, uint8_t, DEFAULT_BINARY_CONFIG>(O, r, P, Q[2],"
    "SELMODE::VSEL_TENSOR_SCALAR_MODE, 64);": lambda p, q: np.maximum(p[:64], q[2]),
    "GlobalTensor<float> X; X.SetGlobalBuffer((float*)x);"
    "DataCopyPad(O, X, DataCopyExtParams(1, 12, 0, 0, 0), {true, 0, 0, 9.f});": (
        lambda p, q: np.r_[p[:3], [9] * 5]
    ),
    "Duplicate(O, P[5], 9);": lambda p, q: [p[5]] * 9,
    "Interleave(O, O[16], P, Q, 16);": lambda p, q: np.c_[p, q][:16],
    "DeInterleave(O, O[16], P, Q, 16);": lambda p, q: np.r_[p[:16], q[:16]].reshape(16, 2).T,
    "DeInterleave(O, O[16], P, 32);": lambda p, q: p[:32].reshape(16, 2).T,
}


@pytest.mark.parametrize(
    ("arch", "cases", "key"),
    [
        (arch, cases, key)
        for arch, cases in ((2201, BY_HAND), (3510, ON_THE_950))
        for key in range(len(cases))
    ],
)
def test_the_calls_that_only_people_write(arch, cases, key):
    p, q = np.random.default_rng(key).uniform(-3, 3, (2, 1024)).astype(np.float32)
    want = np.ravel([*cases.values()][key](p.astype(float), q.astype(float)))
    got = run(tuple(cases), key, arch, [p, q]).view(np.float32)
    np.testing.assert_allclose(got, np.pad(want, (0, len(got) - len(want))), rtol=1e-5, atol=1e-5)
