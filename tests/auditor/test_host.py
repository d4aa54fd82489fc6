"""`load_operator`: the host stand-in, and how a folder is read."""

import struct

import numpy as np
import pytest

import tiling
from tests.auditor.folders import CHIP, EXAMPLE, FLAT, ROWS, host, write
from tests.compiler import needs_compiler, private_cache  # noqa: F401
from tiling import TilingError, Unsupported

pytestmark = needs_compiler

UNARY = 'Input("x").DataType({DT_FLOAT}); Output("y").DataType({DT_FLOAT});'


def f32(*shape):
    return {"shape": list(shape), "dtype": "float32"}


def test_a_plain_struct_and_a_templated_key():
    operator = tiling.load_operator(FLAT, CHIP)
    assert (operator.name, operator.inputs, operator.outputs) == ("FlatAxpy", ["x", "y"], ["z"])
    assert operator.attrs == {"alpha": 2.0, "fault": 0}
    small, large = (operator.tile([f32(n)] * 2, {"alpha": 0.5}) for n in (100, 5000))
    shares = [{"loops": 3, "tail": 136}, {"loops": 3, "tail": 256}]
    assert large.fields == {"fault": 0, "perCore": 1280, "shares": shares, "tile": 512, "alpha": 0.5}
    assert large.tiling_data == struct.pack("<6qIf", 0, 1280, 3, 136, 3, 256, 512, 0.5)
    assert (large.block_dim, large.outputs) == (4, [tiling.TensorSpec((5000,), "float32")])
    # The declared list is 2, 1, 3, and a key holds the position in it.
    assert (small.tiling_key, large.tiling_key) == (1, 0)


def test_a_macro_struct_has_the_layout_that_cann_gives_it():
    answer = tiling.load_operator(ROWS, CHIP).tile([f32(9, 10), f32(10)])
    assert answer.fields == {"fault": 0, "split": {"perCore": 3}, "shape": [9, 10], "padded": 16}
    assert answer.tiling_data == struct.pack("<B7x I4x 2I H6x", 0, 3, 9, 10, 16)


def test_run():
    x, y = np.arange(3000, dtype=np.float32), np.ones(3000, np.float32)
    operator = tiling.load_operator(FLAT, CHIP)
    result = operator.run([x, y], {"alpha": 3}, expected=[3 * x + y])
    assert result.ok
    assert result.compared
    np.testing.assert_array_equal(result.outputs[0], 3 * x + y)
    assert not operator.run([x, y], expected=[3 * x + y]).ok
    on_addresses = operator.run([tiling.TensorSpec((3000,), "float32")] * 2)
    assert (on_addresses.outputs, on_addresses.estimate.time_us) == ([], result.estimate.time_us)


@pytest.mark.parametrize(
    ("inputs", "attrs", "message"),
    [
        ([f32(0)] * 2, None, r"refuses them: .*flat_axpy_tiling.cpp:21: x is empty"),
        ([f32(0)] * 2, {"fault": 1}, r"crashes on them, at .*flat_axpy_tiling.cpp:25: .* divides by zero"),
        ([f32(4)], None, r"2 parameters \(x, y\), but 1 are given"),
        ([f32(4), None], None, "y is required"),
        (
            [f32(4), {"shape": [4], "dtype": "f16"}],
            None,
            r"accepted: \(float32, float32\), \(float16, float16\)",
        ),
        ([f32(4)] * 2, {"alpah": 1}, "did you mean alpha"),
        ([f32(4)] * 2, {"fault": 0.5}, "must be of type int"),
    ],
)
def test_bad_calls_leave_the_operator_usable(inputs, attrs, message):
    operator = tiling.load_operator(FLAT, CHIP)
    with pytest.raises(TilingError, match=message):
        operator.tile(inputs, attrs)
    assert operator.tile([f32(4)] * 2).block_dim == 1


def test_lists_optional_inputs_values_and_attributes(tmp_path):
    definition = """
        Input("xs").ParamType(DYNAMIC).DataType({DT_FLOAT});
        Input("bias").ParamType(OPTIONAL).DataType({DT_FLOAT});
        Input("axis").DataType({DT_INT64}).ValueDepend(REQUIRED);
        Output("ys").ParamType(DYNAMIC).DataType({DT_FLOAT});
        Attr("mode").String();
        Attr("pads").AttrType(OPTIONAL).ListInt({1, 2, 3});
        Attr("groups").AttrType(OPTIONAL).ListListInt({{4}, {5, 6}});"""
    body = """
        static int calls = 0;
        auto* attrs = context->GetAttrs();
        if (string(attrs->GetStr(0)) == "hang") for (volatile int i = 0;; i = 1) {}
        *context->GetTilingData<Seen>() = {
            ++calls, int(context->GetInputInstanceInfo(0)->GetInstanceNum()),
            context->GetOptionalInputShape(1) != nullptr,
            *context->GetRequiredInputTensor(2)->GetData<int64_t>(), attrs->GetStr(0)[1],
            attrs->GetListInt(1)->GetData()[2],
            static_cast<const int64_t*>(attrs->GetListListInt(2)->Get(1)->GetData())[1],
            Ops::Base::fp16_t(0.1f).val, Ops::Base::bfloat16(-3.3f)};"""
    before = """#include "util/fp16.h"
        struct Seen { int calls, count; bool bias; int64_t axis; char letter; int64_t pad, group;
                      uint16_t bits; float rounded; };"""
    operator = tiling.load_operator(write(tmp_path, {"op_host/probe.cpp": host(definition, body, before)}))
    inputs = [[f32(2), f32(3), f32(4)], None, np.array([7])]
    with pytest.raises(TilingError, match=r"no default for mode \(str\)"):
        operator.tile(inputs)
    with pytest.raises(TilingError, match="give that input as an array"):
        operator.tile([*inputs[:2], {"shape": [1], "dtype": "int64"}], {"mode": "a b"})
    with pytest.raises(TilingError, match="does not return within 2 s"):
        operator.tile(inputs, {"mode": "hang"})
    seen = {"calls": 1, "count": 3, "bias": False, "axis": 7, "letter": ord(" "), "pad": 3, "group": 6}
    seen |= {"bits": np.float16(0.1).view(np.uint16), "rounded": -3.296875}
    for _ in range(2):  # each call starts from fresh static variables
        answer = operator.tile(inputs, {"mode": "a b"})
        assert answer.fields == seen
    assert [spec.shape for spec in answer.outputs] == [(2,), (3,), (4,)]


def test_a_repository_gives_common_headers_dependencies_and_settings(tmp_path):
    tile = """#include "op_host/shared.h"
        static ge::graphStatus Tile(gert::TilingContext* context) { return context->SetBlockDim(%s); }
        IMPL_OP_OPTILING(Probe).Tiling(Tile);"""
    chips = 'AICore().AddConfig("ascend950"); AICore().AddConfig("ascend310p");'
    files = {
        "common/inc/op_host/shared.h": "constexpr int SHARED = 20;",
        "scripts/kernel/binary_config/ascendc_config.json": (
            '[{"name": "Probe", "compute_units": ["ascend310p"], "auto_sync": false}]'
        ),
        "math/probe/CMakeLists.txt": "add_modules_sources(OPTYPE probe DEPENDENCIES utils)",
        "math/probe/op_host/probe_def.cpp": host(UNARY + chips).replace("AICore().SetTiling(Tile);", ""),
        "math/probe/op_host/op_api/aclnn_probe.cpp": "#error not for the host",
        "other/utils/op_host/arch22/tiling.cpp": tile % "SHARED + 2",
        "other/utils/op_host/arch35/tiling.cpp": tile % "SHARED + 15",
    }
    folder = write(tmp_path, files) / "math/probe"
    newer, older = tiling.load_operator(folder), tiling.load_operator(folder, "310P3")
    assert (newer.platform.arch, newer.tile([f32(1)]).block_dim, newer.auto_sync) == (3510, 35, True)
    assert (older.tile([f32(1)]).block_dim, older.auto_sync) == (22, False)


def test_the_scratch_and_tiling_of_high_level_functions(tmp_path):
    """The figures follow by hand from the vendor's formulas."""
    before = """#include "tiling/tiling_api.h"
        namespace optiling {
        BEGIN_TILING_DATA_DEF(Sizes)
        TILING_DATA_FIELD_DEF_ARR(uint32_t, 7, bytes);
        TILING_DATA_FIELD_DEF_STRUCT(SoftMaxTiling, softmax);
        END_TILING_DATA_DEF;
        REGISTER_TILING_DATA_CLASS(Probe, Sizes)
        }"""
    body = """
        using namespace AscendC;
        optiling::Sizes sizes;
        uint32_t* b = sizes.get_bytes();
        ge::Shape shape({20, 100});
        GetAtanMaxMinTmpSize(shape, 2, false, b[0], b[1]);
        GetReduceSumMaxMinTmpSize(shape, ge::DT_FLOAT, ReducePattern::AR, true, false, b[2], b[3]);
        platform_ascendc::PlatformAscendC chip(context->GetPlatformInfo());
        GetBroadCastMaxMinTmpSize(chip, ge::Shape({20, 1}), shape, 4, false, b[4], b[5]);
        SoftMaxTilingFunc(shape, 4, b[6] = 11 * GetSoftMaxMinTmpSize(shape, 4, false), sizes.softmax);
        auto* raw = context->GetRawTilingData();
        sizes.SaveToBuffer(raw->GetData(), raw->GetCapacity()), raw->SetDataSize(sizes.GetDataSize());"""
    kernel = """#include "kernel_operator.h"
        extern "C" __global__ __aicore__ void probe(GM_ADDR x, GM_ADDR y, GM_ADDR workspace, GM_ADDR tiling) {
            GET_TILING_DATA(data, tiling);
            const SoftMaxTiling& softmax = data.softmax;
            *(float*)y = softmax.tailM;
        }"""
    files = {"op_host/probe.cpp": host(UNARY, body, before), "op_kernel/probe.cpp": kernel}
    operator = tiling.load_operator(write(tmp_path, files))
    fields = operator.tile([f32(1)]).fields
    assert fields["bytes"] == [48000, 3072, 5120, 5120, 9088, 3584, 7568]
    assert [fields["softmax"][name] for name in ("srcK", "splitM", "rangeM")] == [100, 8, 2]
    assert operator.run([np.float32([0])]).outputs[0] == 4


@pytest.mark.parametrize(
    "declaration",
    ["Sizes sizes; sizes.SetDataPtr(place);", "Sizes sizes(place);", "static Sizes sizes(place);"],
)
def test_a_macro_struct_that_is_given_its_place_needs_no_saving(tmp_path, declaration):
    before = """BEGIN_TILING_DATA_DEF(Sizes) TILING_DATA_FIELD_DEF(uint32_t, total); END_TILING_DATA_DEF;
        REGISTER_TILING_DATA_CLASS(Probe, Sizes)"""
    body = f"""void* place = context->GetRawTilingData()->GetData();
        {declaration}
        sizes.set_total(7), context->GetRawTilingData()->SetDataSize(sizes.GetDataSize());"""
    operator = tiling.load_operator(write(tmp_path, {"op_host/probe.cpp": host(UNARY, body, before)}))
    assert operator.tile([f32(1)]).fields == {"total": 7}


def test_an_edited_header_is_built_again(tmp_path):
    source = host(UNARY, "context->SetBlockDim(CORES + T);", '#include "cores.h"')
    for cores in (3, 5):
        folder = write(tmp_path, {"op_host/probe.cpp": source, "extra/cores.h": f"#define CORES {cores}"})
        operator = tiling.load_operator(folder, include_dirs=[folder / "extra"], defines={"T": 10})
        assert operator.tile([f32(1)]).block_dim == cores + 10


@pytest.mark.parametrize(
    ("source", "error", "message"),
    [
        ('#include "mine.h"', TilingError, "include_dirs: mine.h is neither in the folder"),
        (host(UNARY, "context->GetMoon();"), TilingError, r"(?s)declares GetMoon.*probe.cpp:6"),
        ("TCubeTiling cube;", Unsupported, "cube unit"),
        ("int nothing;", TilingError, "defines an operator with OP_ADD"),
        (host(UNARY.replace("DT_FLOAT", "DT_INT4")), Unsupported, "DT_INT4"),
        (
            host(UNARY).replace("AICore().SetTiling(Tile);", ""),
            TilingError,
            "check the name in IMPL_OP_OPTILING",
        ),
        (host(UNARY + "abort();"), TilingError, "crash in the definition"),
    ],
    ids=["header", "name", "cube", "no operator", "dtype", "no tiling", "crash"],
)
def test_what_cannot_be_built_says_why(tmp_path, source, error, message):
    with pytest.raises(error, match=message):
        tiling.load_operator(write(tmp_path, {"op_host/probe.cpp": source}))


def test_a_folder_above_names_the_operators_in_it():
    with pytest.raises(TilingError, match="those inside it are add_custom"):
        tiling.load_operator(EXAMPLE.parent)
