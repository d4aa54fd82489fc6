"""`tiling.run`: how it takes arguments and source, what it says when it cannot, and what it counts."""

import json
import pickle

import numpy as np
import pytest

import tiling
from tests.app.test_cli import run as command
from tests.compiler import by_key, needs_compiler, private_cache  # noqa: F401
from tiling import InOut, Output, TensorSpec, Workspace
from tiling.core.dtypes import FLOAT16
from tiling.simulator import CompiledKernel, KernelStopped

pytestmark = needs_compiler

HEAD = '#include "kernel_operator.h"\nusing namespace AscendC;\n'
ONE = Output([1], "int32")


def kernel(parameters, body, before=""):
    return f"{HEAD}{before}\n__global__ __aicore__ void k({parameters}) {{\n{body}\n}}\n"


def value(source, args, **more):
    result = tiling.run(source, args, 1, **more)
    assert result.findings == []
    return result.outputs[0].item()


EVERY_KIND = kernel(
    "GM_ADDR out, int8_t small, GM_ADDR x, float scale, GM_ADDR absent, GM_ADDR list,"
    "GM_ADDR both, GM_ADDR tiling",
    """GET_TILING_DATA_WITH_STRUCT(own::Tiling, t, tiling);
    ListTensorDesc items(list);
    *(int*)out = small + ((int*)x)[1] * scale + !absent + items.GetSize() * 100
        + t.inner.sizes[1] + t.total + t.last;
    *(int*)both += 1;""",
    "namespace own { struct Inner { uint16_t sizes[2]; };\n"
    "struct Tiling { uint8_t flag; Inner inner; int64_t total, last = 4; }; }",
)
FIELDS = {"flag": 1, "inner": {"sizes": [7, 1000]}, "total": 20000}


def every_kind(**changes):
    x = np.array([0, 20], ">i4")
    given = {
        "out": ONE,
        "small": -3,
        "x": x,
        "scale": 2,
        "absent": None,
        "list": [x],
        "both": InOut(x[1:].copy()),
    }
    return list((given | {"tiling": FIELDS} | changes).values())


def test_each_kind_of_argument_reaches_its_parameter():
    args = every_kind()
    result = tiling.run(EVERY_KIND, args, 1, expected=[[21142], [21]])
    assert (result.findings, result.compared, args[6].array[0]) == ([], True, 20)
    packed = np.array([1, 0, 1000, 0, 5, 0, 0, 0, 0, 0, 0, 0], "<u2").tobytes()
    assert tiling.run(EVERY_KIND, every_kind(tiling=packed), 1).outputs[0][0] == 1143
    assert pickle.loads(pickle.dumps(result)).to_dict() == json.loads(json.dumps(result.to_dict()))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"more": 1}, r"k takes 8 arguments \(out, small, x, .*\), but is given 9"),
        ({"small": 200}, "small is given 200, which its type, int8, cannot hold"),
        ({"small": 1.5}, "small is given 1.5"),
        ({"small": np.ones(1)}, "small has type int8, but is given no number"),
        ({"x": 5}, "x is an address, but is given a number"),
        ({"x": "x.npy"}, r"args\[2\]: must be an array"),
        ({"list": [1, 2]}, r"args\[5\]\[0\]: must be an array"),
        ({"tiling": np.ones(3)}, "given neither bytes nor a mapping"),
        ({"tiling": FIELDS | {"flag": 256}}, "flag is given 256"),
        ({"tiling": FIELDS | {"totl": 1}}, "own::Tiling has no field totl; .*total"),
        ({"tiling": {"flag": 1}}, "lacks inner, total"),
        ({"tiling": FIELDS | {"inner": {"sizes": [1, 2, 3]}}}, r"the struct has no inner.sizes\[2\]"),
        ({"tiling": {"a; evil()": 1}}, "is no name of a field"),
    ],
)
def test_an_argument_that_does_not_fit(changes, message):
    with pytest.raises(tiling.TilingError, match=message):
        tiling.run(EVERY_KIND, every_kind(**changes), 1)


READS = kernel(
    "GM_ADDR y, GM_ADDR tiling", "GET_TILING_DATA(t, tiling); *(int*)y = t.totalLength / t.tileNum;"
)
HOST = """BEGIN_TILING_DATA_DEF(Other) TILING_DATA_FIELD_DEF(float, scale); END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(OtherOp, Other)
BEGIN_TILING_DATA_DEF(TilingData)
TILING_DATA_FIELD_DEF(uint8_t, tileNum); TILING_DATA_FIELD_DEF(uint64_t, totalLength);
TILING_DATA_FIELD_DEF_STRUCT(SoftMaxTiling, softmax);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(K, TilingData)"""


def test_the_struct_of_a_kernel_that_defines_none():
    args = [ONE, {"totalLength": 64, "tileNum": 8}]
    assert value({"op_kernel/k.cpp": READS + "Other other;", "op_host/k_tiling.h": HOST}, args) == 8
    guessed = tiling.run(READS, args, 1)
    assert ([f.code for f in guessed.findings], guessed.ok, guessed.outputs[0][0]) == (["ambiguous"], True, 8)


def test_a_file_that_also_holds_its_host(tmp_path):
    (tmp_path / "k.asc").write_text(
        f"""#include "acl/acl.h"\n#include <torch/extension.h>\n#include "adv_api/math/sin.h"\n{HEAD}
        using namespace at;
        struct Sizes {{ int n; }};
        inline int twice(int n) {{ return 2 * n; }}
        // __global__ void commented(GM_ADDR y) {{}}
        namespace device {{
        template <class T> __global__ __vector__ void k(__gm__ T* y, Sizes sizes) {{ *y = twice(sizes.n); }}
        }}
        at::Tensor k(at::Tensor y) {{ aclrtStream s; device::k<int><<<1, nullptr, s>>>(y, {{1}}); return y; }}
        TORCH_LIBRARY(own, m) {{ m.def("k", &k); }}
        int main() {{ aclInit(nullptr); }}"""
    )
    assert value(tmp_path / "k.asc", [ONE, {"n": 21}], entry="k<int>") == 42


def test_a_dtype_that_is_tested_but_undefined():
    source = kernel(
        "GM_ADDR in, GM_ADDR out",
        "#if ORIG_DTYPE_X == DT_FLOAT\n*(int*)out = 1;\n#else\n*(int*)out = 2;\n#endif",
    )
    args = [np.ones(1, "int32"), ONE]
    with pytest.raises(tiling.TilingError, match=r"defines: kernel.cpp:5 tests ORIG_DTYPE_X"):
        tiling.run(source, args, 1)
    assert value(source, args, defines={"DTYPE_X": "float16"}) == 2


def test_a_key_gives_a_template_its_arguments():
    declared = """#include "ascendc/host_api/tiling/template_argument.h"
    ASCENDC_TPL_ARGS_DECL(Op, ASCENDC_TPL_UINT_DECL(mode, 2, ASCENDC_TPL_UI_LIST, 5, 7),
        ASCENDC_TPL_DATATYPE_DECL(T, C_DT_FLOAT, C_DT_FLOAT16), ASCENDC_TPL_BOOL_DECL(odd, 0, 1));
    ASCENDC_TPL_SEL(ASCENDC_TPL_ARGS_SEL(ASCENDC_TPL_UINT_SEL(mode, ASCENDC_TPL_UI_LIST, 7),
        ASCENDC_TPL_DATATYPE_SEL(T, C_DT_FLOAT16), ASCENDC_TPL_BOOL_SEL(odd, 0, 1)));
    template <uint32_t mode, class T, bool odd>"""
    compiled = CompiledKernel(kernel("GM_ADDR y", "*(int*)y = mode * 100 + sizeof(T) * 10 + odd;", declared))
    assert compiled.keys == [0b101, 1 << 10 | 0b101]
    assert compiled.run([ONE], 1, compiled.keys[1]).outputs[0][0] == 721
    assert [f.code for f in compiled.run([ONE], 1, 0b100).findings] == ["tiling_key"]


BY_KEY = kernel(
    "GM_ADDR x, GM_ADDR y, uint64_t count",
    """GlobalTensor<half> X, Y; X.SetGlobalBuffer((half*)x); Y.SetGlobalBuffer((half*)y);
    TPipe pipe; TQueBind<TPosition::VECIN, TPosition::VECOUT, 1> queue; pipe.InitBuffer(queue, 2, 65536);
    if (TILING_KEY_IS(1)) for (uint64_t at = 0; at < count; at += 32768) {
        auto tile = queue.AllocTensor<half>();
        DataCopy(tile, X[at], 32768);
        queue.EnQue(tile), tile = queue.DeQue<half>();
        DataCopy(Y[uint32_t(at)], tile, 32768);
        queue.FreeTensor(tile);
    }
    if (TILING_KEY_IS(2)) Y.SetValue(((int*)x)[0], 1);
    if (TILING_KEY_IS(3)) Y.SetValue(64 / count, 1);
    if (TILING_KEY_IS(4)) while (count) {}""",
)


def test_a_run_on_addresses_alone():
    def run(count, key=1):
        return tiling.run(
            BY_KEY, [TensorSpec((count,), FLOAT16), Output([count], "float16"), count], 1, tiling_key=key
        )

    assert run(65536).findings == []
    wrapped = run(2**32 + 32768)
    assert [(f.code, f.elements) for f in wrapped.findings] == [("gap", 32768)]
    assert wrapped.stats["bytes_out"] == 2**33 + 65536
    with pytest.raises(tiling.Unsupported, match=r"reads its data at kernel\.cpp:14"):
        run(32768, key=2)


def test_no_branch_a_crash_and_a_hang():
    compiled, args = CompiledKernel(BY_KEY), [TensorSpec((1,), "int32"), ONE]
    (finding,) = compiled.run([*args, 1], 1, 9).findings
    assert (finding.code, finding.message) == (
        "tiling_key",
        "the kernel has no branch for key 9; it has 1, 2, 3, 4",
    )
    with pytest.raises(KernelStopped, match=r"division by zero \(in kernel.cpp:15\)") as crash:
        compiled.run([*args, 0], 1, 3)
    with pytest.raises(KernelStopped, match=r"time_limit: the kernel was stopped after 0\.3 s") as hang:
        compiled.run([*args, 1], 1, 4, time_limit=0.3)
    assert (crash.value.finding.line, hang.value.finding.line) == (15, 16)


@pytest.mark.parametrize(("turns", "is_stuck"), [("1 << 20", False), ("1ll << 60", True)])
def test_a_kernel_that_finishes_one_core_after_another_is_only_slow(turns, is_stuck):
    source = by_key([f"for (int64_t i = 0; i < {turns}; ++i) GetBlockIdx();"], "x", "")
    with pytest.raises(KernelStopped) as stop:
        tiling.run(source, [ONE], 65535, time_limit=0.4)
    assert ("left GM alone" in str(stop.value)) == is_stuck


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        ("MicroAPI::RegTensor<float> r;", "the register API"),
        ("copy_gm_to_ubuf(y, y, 0, 1, 1, 0, 0);", "the C API"),
        ("Simt::GetThreadIdx();", "SIMT"),
        ("TBuf<TPosition::A1> b;", "the cube unit"),
    ],
)
def test_other_kinds_of_kernel_are_refused_by_name(body, kind):
    with pytest.raises(tiling.Unsupported, match=f"it uses {kind}"):
        tiling.run(kernel("GM_ADDR y", body), [ONE], 1)


def test_the_workspace_includes_the_reserved_part():
    compiled = CompiledKernel(kernel("GM_ADDR w", "((int*)GetUserWorkspace(w))[63] = 1;"))
    sizes = 16 * 2**20 + 256, 16 * 2**20 + 128, 256
    assert [compiled.run([Workspace(size)], 1).ok for size in sizes] == [True, False, False]


def test_a_partial_output_is_compared_where_it_is_written():
    source = kernel("GM_ADDR y", "((int*)y)[1] = 5;")
    assert tiling.run(source, [Output([3], "int32", partial=True)], 1, expected=[[0, 5, 0]]).findings == []
    (finding,) = tiling.run(source, [Output([3], "int32", partial=True)], 1, expected=[[0, 6, 0]]).findings
    assert (finding.code, finding.index, finding.file, finding.line) == ("mismatch", 1, "kernel.cpp", 5)


@pytest.mark.parametrize(
    ("op", "shape", "dtype"),
    [
        ("gelu", [100_003], "float16"),
        ("softmax", [97, 1000], "float32"),
        ("reduce_sum", [300, 700], "float16"),
    ],
)
def test_both_engines_count_and_price_a_generated_kernel_alike(op, shape, dtype):
    plan = tiling.plan(op, shape=shape, dtype=dtype)
    own, other = tiling.simulate(plan, engine="cpp"), tiling.simulate(plan)
    assert (own.findings, own.stats) == ([], other.stats)
    assert own.estimate.time_us == pytest.approx(other.estimate.time_us, rel=0.05)


def test_the_costliest_line_comes_first():
    body = """TPipe pipe; TBuf<> buffer; pipe.InitBuffer(buffer, 65536); auto a = buffer.Get<float>();
    Duplicate(a, 1.f, 16384);
    for (int i = 0; i < 9; ++i) Exp(a, a, 16384);"""
    estimate = tiling.run(kernel("", body), [], 1).estimate
    assert ([at["line"] for at in estimate.lines], estimate.bound) == ([7, 6], "vector")
    assert estimate.work["vector_cycles"] == 16384 // 64 + 9 * 16384 // 32


def run_command(folder, last, save="y.npy"):
    (folder / "k.cpp").write_text(EVERY_KIND)
    np.save(folder / "x.npy", np.array([0, 20], "int32"))
    args = f"out:1:i32 -3 in:2:i32:{folder}/x.npy 2 none list:in:4:f16+in:2,2:f16 inout:1:i32 {last}"
    words = f"run {folder}/k.cpp --block-dim 1 " + " ".join(f"--arg {each}" for each in args.split())
    status, output, error = command(f"{words} --save {folder}/{save} --save {folder}/z.npy")
    return status, error if status else output


def test_the_command(tmp_path):
    fields = "tiling:flag=1,inner.sizes=7,1000,total=20000"
    status, output = run_command(tmp_path, fields)
    assert (status, np.load(tmp_path / "y.npy")[0], "k.cpp:8" in output) == (0, 21242, True)
    status, error = run_command(tmp_path, "big")
    assert (status, "cannot read 'big'" in error) == (2, True)
    status, error = run_command(tmp_path, fields, save="x.npy")
    assert (status, "overwritten" in error) == (2, True)


@pytest.mark.parametrize(
    ("name", "content", "outcome"),
    [
        ("t.json", "\ufeff" + json.dumps(FIELDS, indent=1), 21142),
        ("t.json", json.dumps({"format_version": 1, "fields": FIELDS}), 21142),
        ("t.bin", "\1\0\0\0\7" + "\0" * 19, 145),
        ("t.json", "[1, 2]", "must hold one JSON object"),
        ("t.txt", "flag=1", "must be a .json file of the fields, or a .bin file"),
    ],
)
def test_the_command_never_takes_text_for_a_structs_bytes(tmp_path, name, content, outcome):
    (tmp_path / name).write_text(content, encoding="utf-8")
    status, error = run_command(tmp_path, f"tiling:{tmp_path / name}")
    if isinstance(outcome, str):
        assert (status, outcome in " ".join(error.split())) == (2, True)
    else:
        assert (status, np.load(tmp_path / "y.npy")[0]) == (0, outcome + 100)
