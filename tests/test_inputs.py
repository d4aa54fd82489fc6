"""Requests as users write them, and the refusals. Chip spellings are in test_platforms.py."""

import copy
import json
import pickle
import struct
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import ml_dtypes
import numpy as np
import pytest

import tiling
from tiling import TilingError
from tiling.planner import restore

BUDGET = {"ub_bytes_per_element": 12}


def custom(shape=(1000003,), dtype="float16", attrs=(), **keywords):
    return tiling.plan("custom", shape, dtype, attrs=BUDGET | dict(attrs), **keywords)


def covered(plan):
    split = plan.partition
    small_cores = plan.block_dim - split["big_cores"]
    return split["big_cores"] * split["big"]["elements"] + small_cores * split["small"]["elements"]


class TorchDtype:
    """Like torch.float16, it has no name and prints with its module."""

    def __repr__(self):
        return "torch.float16"


class TorchSize(tuple):
    pass


DTYPES = {
    "float16": "torch.float16 torch.half fp16 FP16 f16 DT_FLOAT16 ge::DT_FLOAT16 ACL_FLOAT16 "
    "half FLOAT16 np.float16",
    "float32": "float torch.float32 fp32 FP32 f32 DT_FLOAT DT_FLOAT32 DT_FP32 ACL_FLOAT FLOAT",
    "bfloat16": "torch.bfloat16 bf16 DT_BF16 ACL_BF16 bfloat16_t",
    "float64": "double DT_DOUBLE ACL_DOUBLE",
    "bool": "DT_BOOL ACL_BOOL BOOL",
    "complex32": "DT_COMPLEX32",
    "complex64": "torch.complex64",
} | {
    f"{u}int{n}": f"{u or 'i'}{n} DT_{u.upper()}INT{n} ACL_{u.upper()}INT{n} {u}int{n}_t {u.upper()}INT{n}"
    for u in ("", "u")
    for n in (8, 16, 32, 64)
}


@pytest.mark.parametrize("name", DTYPES)
def test_dtype_spellings(name):
    for spelling in (name, *DTYPES[name].split()):
        assert custom(dtype=spelling).to_dict()["inputs"][0]["dtype"] == name, spelling


@pytest.mark.parametrize(
    ("dtype", "name"),
    [
        (np.float16, "float16"),
        (np.dtype("<i8"), "int64"),
        (np.dtype(float), "float64"),
        (np.bool_, "bool"),
        (ml_dtypes.bfloat16, "bfloat16"),
        (np.dtype(ml_dtypes.bfloat16), "bfloat16"),
        (TorchDtype(), "float16"),
    ],
)
def test_dtype_objects(dtype, name):
    assert custom(dtype=dtype).inputs[0].dtype == name


@pytest.mark.parametrize(
    ("spellings", "words"),
    [
        (["int4", "hifloat8", "float8_e4m3fn", "float8_e5m2", "DT_FLOAT8_E5M2"], "not supported"),
        (["DT_UNDEFINED"], "absent input"),
        (["numbertype", "realnumbertype", "quantizedtype", "BasicType", "IndexNumberType", "all"], "group"),
        (["flaot16", "float61"], "did you mean .*float16"),
        ([1, True, ["float16"]], "must be a name"),
        ([np.dtype("U3"), object(), ""], "unknown dtype"),
    ],
)
def test_refused_dtypes(spellings, words):
    for spelling in spellings:
        with pytest.raises(TilingError, match=f"^dtype: .*{words}"):
            custom(dtype=spelling)


@pytest.mark.parametrize(
    ("shape", "spellings"),
    [
        (
            (8, 2048),
            ["8,2048", "[8, 2048]", "(8, 2048)", "{8, 2048}", "8x2048", "8*2048", "8 2048", '"8,2048"'],
        ),
        ((8, 2048), ["torch.Size([8, 2048])", "8\uff0c2048", "\uff088\uff0c2048\uff09"]),
        ((8, 2048), [[8, 2048], TorchSize((8, 2048)), np.array([8, 2048]), (np.int64(8), np.uint16(2048))]),
        ((659,), ["(659,)", "659", 659, np.int32(659)]),
        ((), ["()", "[]", "torch.Size([])", (), []]),
        ((0,), ["0", 0, [0]]),
        ((1,) * 32, [[1] * 32]),
    ],
)
def test_shape_spellings(shape, spellings):
    for spelling in spellings:
        planned = custom(spelling).inputs[0].shape
        assert planned == shape, spelling
        assert all(type(size) is int for size in planned)


@pytest.mark.parametrize(
    ("spellings", "words"),
    [
        ([[-1, 8], "-1,8", -1], "unknown dimension"),
        ([[-2], "[-2]"], "unknown rank"),
        ([[1.5], [8.0], [True], [np.True_], [None], ["8"], [[8]], True, np.array([1.0])], "whole number"),
        (["1.5", "fuzz", "None", "", "8,,2", "[8, 2", "true"], "cannot read"),
        (["1,2;3,4"], "several tensors"),
        (["1,000,003"], "group digits"),
        ([1.5, {8, 2}, b"8", {"n": 8}, np.zeros((2, 2), int)], "must be a"),
        ([[1] * 33], "limit of 32"),
        ([[2**48 + 1], [2**24, 2**24, 2], [10**5000], [0, 2**60]], r"2\^48"),
        ([None], "missing"),
    ],
)
def test_refused_shapes(spellings, words):
    for spelling in spellings:
        with pytest.raises(TilingError, match=f"^shape: .*{words}"):
            custom(spelling)


def test_anything_with_a_shape_and_a_dtype_is_an_input():
    expected = tiling.plan("real", [8, 64], "float16")
    torch_like = SimpleNamespace(shape=TorchSize((8, 64)), dtype=TorchDtype())
    for tensor in (
        np.zeros((8, 64), np.float16),
        torch_like,
        {"shape": "8x64", "dtype": "half"},
        *expected.inputs,
    ):
        assert tiling.plan("real", inputs=[tensor]) == expected


TENSOR = {"shape": [8], "dtype": "float16"}
BY_INPUTS = {"shape": None, "dtype": None}


@pytest.mark.parametrize(
    ("change", "argument", "words"),
    [
        ({"op": "rael"}, "op", "did you mean .*real"),
        ({"op": None}, "op", "must be a name"),
        ({"platfrom": "A2"}, "platfrom", "did you mean platform"),
        ({"dtype": None}, "dtype", "missing"),
        ({"dtype": "complex128"}, "dtype", "AI CPU"),
        ({"dtype": "int8"}, "dtype", "real takes"),
        ({"inputs": [TENSOR]}, "inputs", "not both"),
        (BY_INPUTS | {"inputs": TENSOR}, "inputs", "must be a list"),
        (BY_INPUTS | {"inputs": []}, "inputs", "takes 1 input"),
        (BY_INPUTS | {"inputs": [TENSOR] * 4097}, "inputs", "limit of 4,096"),
        (BY_INPUTS | {"inputs": [None]}, "inputs[0]", "must have"),
        (BY_INPUTS | {"inputs": [TENSOR | {"dtpye": 1}]}, "inputs[0]", "did you mean dtype"),
        ({"attrs": {"axis": 1}}, "attrs", "no attribute 'axis'"),
        ({"attrs": [1]}, "attrs", "mapping"),
        ({"op": "custom"}, "attrs.ub_bytes_per_element", "needs"),
        ({"op": "custom", "attrs": {"ub_bytes_per_element": 0}}, "attrs.ub_bytes_per_element", "positive"),
        ({"op": "custom", "attrs": BUDGET | {"core_rule": "grain_up"}}, "attrs.grain", "needs"),
        ({"op": "custom", "attrs": BUDGET | {"ub_fixed_bytes": 10**6}}, "platform", "too small for one tile"),
        ({"platform": {"ub_bytes": 300}}, "platform", "too small for one tile"),
        ({"strategy": "fast"}, "strategy", "exact, cann"),
        ({"strategy": np.array([1, 2])}, "strategy", "exact, cann"),
        ({"strategy": "cann", "shape": [0]}, "shape", "empty"),
        ({"cores": 0}, "cores", "1 or more"),
        ({"cores": True}, "cores", "not True"),
        ({"tile": 1.5}, "tile", "not 1.5"),
        ({"buffering": 3}, "buffering", "from 1 to 2"),
        ({"struct": " " * (2**20 + 1)}, "struct", "limit"),
        ({"names": {"a": "tileDataNum"}}, "names", "`struct` is needed"),
        ({"attrs": {"extra": {"scale": 1}}}, "attrs.extra", "`struct` is needed"),
    ],
)
def test_refusals(change, argument, words):
    with pytest.raises(TilingError, match=words) as caught:
        tiling.plan(**{"op": "real", **TENSOR, **change})
    assert caught.value.argument == argument
    assert isinstance(caught.value, ValueError)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


@pytest.mark.parametrize("platform", ["Ascend910B2", "Ascend310B1"])
@pytest.mark.parametrize(("shape", "elements"), [([], 1), ([0], 0), ([4, 0, 9], 0), ([2**24, 2**24], 2**48)])
def test_scalars_empty_and_huge_tensors(platform, shape, elements):
    for plan in (tiling.plan("real", shape, "complex64", platform), custom(shape, platform=platform)):
        assert plan.ok
        assert plan.block_dim == (plan.platform.cores if elements > 1 else 1)
        assert covered(plan) == elements
        assert plan.struct.unpack(plan.tiling_data) == plan.fields


def test_cores_is_a_ceiling():
    assert [custom(cores=cores).block_dim for cores in (1, 7, 48, 10**30)] == [1, 7, 48, 48]
    assert custom([16], cores=7).block_dim == 1


@pytest.mark.parametrize(("op", "attrs"), [("real", None), ("custom", BUDGET)])
def test_a_pin_is_honoured_or_refused_with_the_largest_that_fits(op, attrs):
    def pinned(**pins):
        return tiling.plan(op, [10**7 + 1], "complex64", attrs=attrs, **pins)

    with pytest.raises(TilingError, match="largest that fits") as caught:
        pinned(tile=10**6)
    largest = int(caught.value.reason.split()[-1])
    for tile in (64, largest):
        assert (pinned(tile=tile).partition["tile"], pinned(tile=tile).ok) == (tile, True)
    for tile in (65, largest + 32):
        with pytest.raises(TilingError, match=f"fits is {largest}"):
            pinned(tile=tile)
    for buffering in (1, 2):
        assert {buffer["count"] for buffer in pinned(buffering=buffering).ub} == {buffering}


def test_a_plan_is_immutable():
    attrs = dict(BUDGET)
    plan = tiling.plan("custom", [1000003], "float16", attrs=attrs, strategy="cann")
    before = copy.deepcopy(plan.to_dict())
    for name in ("block_dim", "fields", "anything"):
        with pytest.raises(AttributeError):
            setattr(plan, name, 1)
    for mapping in (plan.fields, plan.attrs):
        with pytest.raises(TypeError):
            mapping["tileDataNum"] = 1
    for view in (
        attrs,
        plan.partition["big"],
        plan.ub[0],
        plan.findings,
        plan.inputs,
        plan.to_dict()["fields"],
    ):
        view.clear()
    assert plan.to_dict() == before == json.loads(json.dumps(before))


def test_equal_requests_give_equal_plans():
    plans = {custom("8x2048", "fp16"), custom([8, 2048], np.float16, platform="910b2"), custom([8, 2049])}
    assert len(plans) == 2


VOCABULARIES = {
    "smallCoreDataNum bigCoreDataNum finalBigTileNum finalSmallTileNum tileDataNum smallTailDataNum "
    "bigTailDataNum tailBlockNum": [512, 528, 3, 2, 256, 256, 16, 1],
    "smallCoreDataNum bigCoreDataNum ubPartDataNum smallCoreTailDataNum bigCoreTailDataNum smallCoreLoopNum "
    "bigCoreLoopNum tailBlockNum": [512, 528, 256, 256, 16, 2, 3, 1],
    # The guide counts whole tiles alone, and its tailNum counts the small cores.
    "formerNum formerLength formerTileNum formerTileLength formerLastTileLength tailNum tailLength "
    "tailTileNum tailTileLength tailLastTileLength": [1, 528, 2, 256, 16, 3, 512, 2, 256, 0],
}


def header(names, more=""):
    return "struct Mine { " + "".join(f"uint32_t {name}; " for name in names) + more + "};"


@pytest.mark.parametrize(("vocabulary", "values"), VOCABULARIES.items(), ids=["A", "B", "guide"])
def test_fields_follow_the_users_struct(vocabulary, values):
    first, *rest = vocabulary.split()
    plan = custom(
        [528 + 3 * 512],
        attrs={"extra": {"scale": 0.5, "dims": [2, 3]}},
        cores=4,
        tile=256,
        struct=header(["mine", *rest], "float scale; int32_t dims[2]; int32_t mode = 7;"),
        names={"mine": first},
    )
    assert list(plan.fields) == ["mine", *rest, "scale", "dims", "mode"]
    assert plan.tiling_data == struct.pack(f"<{len(values)}If3i", *values, 0.5, 2, 3, 7)
    assert plan.findings == []
    assert {pickle.loads(pickle.dumps(plan)), plan} == {plan}


NAMES = next(iter(VOCABULARIES)).split()


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"struct": header(NAMES[1:])}, "struct: missing smallCoreDataNum"),
        ({"struct": header(NAMES, "float scale;")}, "attrs.extra: scale is no part of the split"),
        ({"struct": header(NAMES, "float scale;"), "attrs": {"extra": {"scael": 1}}}, "did you mean scale"),
        ({"struct": header(NAMES), "attrs": {"extra": {"tileDataNum": 1}}}, "the plan sets it"),
        ({"struct": header(NAMES), "shape": [2**40]}, "uint32_t holds"),
        ({"struct": header(NAMES), "names": {"tile": "tileSpan"}}, "names: 'tileSpan' is no known field"),
    ],
)
def test_a_struct_that_cannot_be_filled(keywords, words):
    with pytest.raises(TilingError, match=words):
        custom(**keywords)


@pytest.mark.parametrize("dims", [np.array([2, 3]), [np.int32(2), np.int32(3)], range(2, 4)])
def test_extra_values_from_numpy_leave_a_plan_hashable(dims):
    def planned(dims):
        return custom(struct=header(NAMES, "int32_t dims[2];"), attrs={"extra": {"dims": dims}})

    assert {planned(dims), planned([2, 3])} == {planned((2, 3))}


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_pickles(protocol):
    for plan in (
        tiling.plan("real", [96, 1024], "c64", strategy="cann"),
        custom(cores=3, tile=64, buffering=1),
    ):
        restored = pickle.loads(pickle.dumps(plan, protocol))
        assert (restored, restored.to_dict()) == (plan, plan.to_dict())


def test_a_pickle_of_a_later_format_is_refused():
    with pytest.raises(TilingError, match="format 99"):
        restore(99, {"op": "real", **TENSOR})


def test_planning_and_checking_load_the_standard_library_alone():
    script = """
import sys
before = set(sys.modules)
import tiling
plan = tiling.plan("real", [96, 1024], "complex64", strategy="cann")
plan.to_dict()
tiling.check(plan.fields, [96, 1024], "complex64", op="real").to_dict()
print(*sorted({name.partition(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names))
"""
    loaded = subprocess.check_output([sys.executable, "-c", script], cwd=Path(__file__).parents[1], text=True)
    assert loaded.split() == ["platform_profiles", "tiling"]
