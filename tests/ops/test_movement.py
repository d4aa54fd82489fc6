"""Concat, Split, Gather, Shape and ConstantOfShape, simulated, against plain NumPy."""

import json
import math
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tiling
from tests.compiler import (
    needs_compiler,
    private_cache,  # noqa: F401
)
from tests.oracles import elementwise as oracle

TINY = {"cores": 3, "ub_bytes": 4096}
CHIPS = [TINY, TINY, {"cores": 3, "ub_bytes": 2048}, "Ascend910B2", "Ascend950PR_9599", "Ascend310B4"]
DTYPES = ["bool", "int8", "uint8", "float16", "bfloat16", "int16", "float32", "uint32", "int64", "float64"]
DTYPES += ["complex64"]

fewer = settings(max_examples=settings().max_examples // 3)  # each example is a whole simulation
dims = st.sampled_from([0, 1, 1, 2, 3, 3, 5, 8, 17, 33, 70])
shapes = st.lists(dims, min_size=1, max_size=4).filter(lambda shape: math.prod(filter(None, shape)) < 6000)
options = st.fixed_dictionaries(
    {"platform": st.sampled_from(CHIPS)}, optional={"buffering": st.just(1), "cores": st.just(2)}
)


def noise(shape, name, seed=0):
    """Any bits at all, NaNs among them."""
    dtype = oracle.dtype(name)
    data = np.random.default_rng(seed).integers(0, 256, math.prod(shape) * dtype.itemsize, np.uint8)
    return (data % 2 if name == "bool" else data).view(dtype).reshape(shape)


def spec(*shape, dtype="float16"):
    return {"shape": shape, "dtype": dtype}


def run(op, inputs, expected, attrs, engine="numpy", **options):
    plan = tiling.plan(op, inputs=inputs, attrs=attrs, **options)
    result = tiling.simulate(plan, inputs, engine=engine)
    assert plan.findings == result.findings == []
    assert [(y.shape, y.dtype) for y in result.outputs] == [(y.shape, y.dtype) for y in expected]
    assert [y.tobytes() for y in result.outputs] == [y.tobytes() for y in expected]
    return plan, result.stats


def there_and_back(shape, axis, sizes, name, **options):
    parts = [noise([*shape[:axis], size, *shape[axis:]], name, i) for i, size in enumerate(sizes)]
    whole = np.concatenate(parts, axis)
    return [
        run("concat", parts, [whole], {"axis": axis}, **options),
        run("split", [whole], parts, {"axis": axis - whole.ndim, "split": sizes}, **options),
    ]


def gather(shape, axis, index_shape, name="float16", index_dtype="int64", **options):
    x = noise(shape, name)
    indices = np.random.default_rng(1).integers(-shape[axis], shape[axis], index_shape, index_dtype)
    return run("gather", [x, indices], [np.take(x, indices, axis)], {"axis": axis}, **options)


def is_gathered(plan):
    """Whether the key names the kernel that rearranges a tile inside UB."""
    return str(plan.tiling_key)[0] == "5"


def assert_efficient(plan, stats, least):
    moved = stats["bytes_in"] + stats["bytes_out"]
    assert stats["cores"] >= 40
    assert moved <= 1.25 * least
    assert moved >= 2048 * stats["copies"]
    assert moved >= 128 * stats["bursts"]
    assert stats["scalar_accesses"] <= plan.outputs[0].elements / 100


@fewer
@given(shapes, st.integers(0, 4), st.lists(dims, min_size=1, max_size=5), st.sampled_from(DTYPES), options)
def test_concat_and_split(shape, axis, sizes, name, options):
    there_and_back(shape[:3], min(axis, len(shape[:3])), sizes, name, **options)


@pytest.mark.parametrize("chip", CHIPS[1:], ids=str)
@pytest.mark.parametrize("name", ["int8", "float16", "float32", "int64"])
def test_narrow_parts_are_packed(name, chip):
    for plan, _ in there_and_back([1001], 1, [1, 0, 2], name, platform=chip):
        assert is_gathered(plan) != (name == "int64" and chip == CHIPS[2])


@pytest.mark.parametrize("width", [31, 32, 33])
@pytest.mark.parametrize("other", [1, 300])
def test_rows_around_a_block(width, other):
    there_and_back([130], 1, [width, other, width], "int8")
    gather([other, width], 0, [130], "int8")


@pytest.mark.parametrize("count", [255, 256, 4095, 4096, 65536])
def test_counts_at_instruction_limits_on_one_core(count):
    there_and_back([count], 1, [1, 2], "float16", cores=1)
    there_and_back([count], 1, [1, 255], "int8", cores=1, buffering=1)
    there_and_back([2], 1, [count, 1], "float32", cores=1)
    gather([50], 0, [count], cores=1)
    gather([count, 300], 1, [], "int8", cores=1, buffering=1)


def test_one_row_more_than_cores():
    there_and_back([49], 1, [3000, 1001], "float16")
    gather([500, 4001], 0, [49])


def test_exact_fit_tail():
    for plan, _ in there_and_back([], 0, [1024, 5120], "float16", platform=TINY, tile=512):
        assert (plan.fields["tileColumnNum"], plan.partition["small"]["loops"]) == (512, 4)


@pytest.mark.parametrize("rows", [1, 3])
def test_rows_longer_than_ub_use_every_core(rows):
    for _, stats in there_and_back([rows], 1, [300001, 7, 150000], "float16"):
        assert stats["cores"] == 48
    assert gather([2, 450001], 0, [rows])[1]["cores"] == 48


@pytest.mark.parametrize(("count", "rows"), [(300, 1), (300, 40), (2001, 2)])
def test_many_parts(count, rows):
    sizes = [i % 4 if i < 150 or i >= count - 150 else 0 for i in range(count)]
    there_and_back([rows], 1, sizes, "float16")


@pytest.mark.parametrize("name", ["int8", "float16", "float32", "int64"])
def test_many_narrow_parts_are_packed_a_few_at_a_time(name):
    platform = {"cores": 3, "ub_bytes": 131072}
    for plan, _ in there_and_back([150], 1, [0, 3, 7, 0, 0, 1, 5] * 25 + [0], name, platform=platform):
        assert is_gathered(plan)
        assert plan.fields["tileColumnNum"] < plan.fields["columnNum"]


def test_the_number_of_parts_is_a_field():
    few, many = (tiling.plan("concat", inputs=[spec(9, 99)] * n, attrs={"axis": 1}) for n in (2, 600))
    assert len(list(few.variant.program.statements())) == len(list(many.variant.program.statements()))


@pytest.mark.parametrize("count", [513, 2000, 4096])
def test_the_struct_of_many_parts_stays_under_16_kib(count):
    sizes = [1_000_000 - i for i in range(count)]
    plan = tiling.plan("split", [3, sum(sizes)], "int8", attrs={"axis": 1, "split": sizes})
    assert (plan.ok, len(plan.tiling_data) < 16384) == (True, True)


def test_grouped_starts_beyond_16_bits():
    there_and_back([], 0, [70_000 * (i % 1000 == 18) + i % 2 for i in range(2001)], "int8", cores=2)


@pytest.mark.parametrize(("target", "tile"), [(1, 16), (100, 96), (512, 512), (10**9, 1024)])
def test_a_tile_is_moved_to_the_nearest_that_works(target, tile):
    plans = [plan for plan, _ in there_and_back([], 0, [700, 900], "float16", platform=TINY, tile=target)]
    attrs = {"shape": [1601], "dtype": "float16"}
    plans.append(run("constant_of_shape", [], [np.zeros(1601, "f2")], attrs, platform=TINY, tile=target)[0])
    assert [plan.fields["tileDataNum"] for plan in plans] == [tile] * 3
    assert gather([9, 3], 0, [200], platform=TINY, tile=target)[0].fields["tileDataNum"] < tile + 64


@pytest.mark.parametrize(
    ("length", "sizes"), [(6, [2, 2, 2]), (7, [3, 3, 1]), (6, [2, 2, 2, 0]), (0, [0, 0])]
)
def test_num_outputs(length, sizes):
    plan = tiling.plan("split", [length, 5], "int8", attrs={"num_outputs": len(sizes)})
    assert [y.shape for y in plan.outputs] == [(size, 5) for size in sizes]


@pytest.mark.parametrize(("rows", "widths"), [(700000, [3, 5]), (1400, [10] * 300)])
def test_narrow_concat_and_split_are_efficient(rows, widths):
    for plan, stats in there_and_back([rows], 1, widths, "float16"):
        assert_efficient(plan, stats, 2 * rows * sum(widths) * 2)


@fewer
@given(shapes, st.integers(0, 3), shapes | st.just([]), st.sampled_from(DTYPES), st.booleans(), options)
def test_gather(shape, axis, index_shape, name, wide, options):
    axis %= len(shape)
    shape[axis] = max(shape[axis], 1)
    while math.prod(shape) // shape[axis] * math.prod(index_shape) > 4000:
        index_shape = index_shape[1:]
    gather(shape, axis, index_shape, name, "int64" if wide else "int32", **options)


@fewer
@given(shapes, shapes | st.just([]), st.integers(0, 3), st.integers(1, 3), st.sampled_from(DTYPES), options)
def test_gather_nd(shape, rows, batch_dims, depth, name, options):
    batch_dims %= len(shape)
    batches, depth = shape[:batch_dims], min(depth, len(shape) - batch_dims)
    lengths = shape[batch_dims : batch_dims + depth] = [max(n, 1) for n in shape[batch_dims:][:depth]]
    while math.prod(filter(None, shape + rows)) // math.prod(lengths) > 3000 and rows:
        rows = rows[1:]
    x, sizes = noise(shape, name), np.array(lengths)
    indices = np.random.default_rng(1).integers(-sizes, sizes, [*batches, *rows, depth])
    expected = np.empty([*batches, *rows, *shape[batch_dims + depth :]], x.dtype)
    for at in np.ndindex(*batches, *rows):
        expected[(*at, ...)] = x[(*at[:batch_dims], *indices[at], ...)]
    run("GatherND", [x, indices], [expected], {"batch_dims": batch_dims}, **options)


def test_gather_nd_checks_each_index_against_its_own_axis():
    x, indices = noise([9, 2], "float16"), np.array([[8, 1], [0, 2]], np.int32)
    (finding,) = tiling.simulate(tiling.plan("gather_nd", inputs=[x, indices]), [x, indices]).findings
    assert finding.code == "past_end"


@pytest.mark.parametrize(("name", "size"), [("float16", 100_000), ("float16", 65_536), ("int8", 70_000)])
def test_the_950_gathers_past_its_16_bit_indices(name, size):
    plan, _ = gather([size], 0, [3000], name, platform="Ascend950PR_9599", cores=1)
    assert is_gathered(plan) == (size <= 2**16)


@pytest.mark.parametrize(("shape", "in_ub"), [([900, 200], False), ([10, 3], True)])
@pytest.mark.parametrize("place", [0, 333, 699])
def test_an_index_out_of_range_is_a_finding(shape, in_ub, place):
    x, size = noise(shape, "float16"), shape[0]
    for dtype, bad in [("int32", size), ("int32", -size - 1), ("int64", 2**32), ("int64", -(2**63))]:
        indices = np.resize(np.array([-size, size - 1], dtype), 700)
        indices[place] = bad
        plan = tiling.plan("gather", inputs=[x, indices])
        assert is_gathered(plan) == in_ub
        (finding,) = tiling.simulate(plan, [x, indices]).findings
        assert (finding.code, finding.severity) == ("past_end", "error")
        assert "an index is outside" in finding.message


@pytest.mark.parametrize(
    ("shape", "axis", "index_shape"), [([8000, 768], 0, [12, 512]), ([4500, 1000], 1, [1000])]
)
def test_gathers_are_efficient(shape, axis, index_shape):
    plan, stats = gather(shape, axis, index_shape)
    assert_efficient(plan, stats, 2 * plan.outputs[0].nbytes)


@fewer
@given(st.lists(st.integers(0, 3), max_size=6), st.integers(-8, 8), st.none() | st.integers(-8, 8), options)
def test_shape(shape, start, end, options):
    expected = np.array(shape[start:end], np.int64)
    run("shape", [noise(shape, "int8")], [expected], {"start": start, "end": end}, **options)


@fewer
@given(shapes | st.just([]), st.sampled_from(DTYPES), st.integers(0, 99), options)
def test_constant_of_shape(shape, name, seed, options):
    value = np.nan_to_num(noise([1], name, seed)) if name != "bfloat16" else np.array([seed / 7], name)
    run("ConstantOfShape", [], [np.full(shape, value[0])], {"shape": shape, "value": value}, **options)


@pytest.mark.parametrize("value", [None, -0.0, 0.1, -math.inf, "nan", True])
@pytest.mark.parametrize("name", ["float16", "bfloat16", "float64"])
def test_constants_survive_json_and_pickle(name, value):
    plan = tiling.plan("constant_of_shape", [5], name, attrs={"value": value})
    expected = np.full(5, 0 if value is None else float(value), oracle.dtype(name))
    attrs = json.loads(json.dumps(plan.to_dict(), allow_nan=False))["attrs"]
    assert run("constant_of_shape", [], [expected], attrs)[0] == plan == pickle.loads(pickle.dumps(plan))


def test_a_long_integer_written_as_text_keeps_every_digit():
    run(
        "constant_of_shape",
        [],
        [np.full(3, 2**62 + 1)],
        {"shape": [3], "dtype": "int64", "value": str(2**62 + 1)},
    )


@pytest.mark.parametrize(
    ("op", "inputs", "attrs"),
    [
        ("concat", [spec(2**33, 3), spec(2**33, 5)], {"axis": 1}),
        ("concat", [spec(5, 2**33), spec(5, 3)], {"axis": 1}),
        ("split", [spec(5, 2**34)], {"axis": 1, "num_outputs": 4096}),
        ("gather", [spec(5, 2**33, 64), spec(2**20, dtype="int64")], {"axis": 1}),
        ("gather", [spec(2**33, 8), spec(3, dtype="int32")], {"axis": 1}),
        ("constant_of_shape", [], {"shape": [2**48]}),
    ],
)
def test_huge_tensors_plan(op, inputs, attrs):
    plan = tiling.plan(op, inputs=inputs, attrs=attrs)
    assert (plan.ok, plan.block_dim) == (True, 48)
    assert plan.struct.unpack(plan.tiling_data)["tileDataNum"] > 0
    if inputs and inputs[0]["shape"][0] == 5:  # rows further apart than a copy's gap reaches
        assert plan.fields["tilePlaneNum" if op == "gather" else "tileRowNum"] == 1


@pytest.mark.parametrize(
    ("op", "inputs", "attrs"),
    [
        ("concat", [spec(900, 3), spec(900, 5)], {"axis": 1}),
        ("concat", [spec(9, 1500), spec(9, 70)], {"axis": 1}),
        ("concat", [spec(20, 3, dtype="int32"), spec(20, 5, dtype="int32")] * 30, {"axis": 1}),
        ("split", [spec(9, 1570)], {"axis": 1, "split": [1500, 70]}),
        ("gather", [spec(7, 900, 40), spec(30, dtype="int32")], {"axis": 1}),
        ("gather", [spec(4, 9, 3), spec(500, dtype="int32")], {"axis": 1}),
    ],
)
def test_locate_names_the_core_that_writes(op, inputs, attrs):
    plan = tiling.plan(op, inputs=inputs, attrs=attrs, platform={"cores": 3, "ub_bytes": 8192})
    full, first = (tiling.simulate(plan, fields={"block_dim": n}).outputs[0].ravel() for n in (3, 1))
    for index in range(0, full.size, 37):
        assert (tiling.locate(plan, index).core == 0) == (first[index].tobytes() == full[index].tobytes())


@pytest.mark.parametrize(
    ("op", "inputs", "attrs", "options", "message"),
    [
        ("concat", [spec(8, 3), spec(9, 5)], {"axis": 1}, {}, r"\[9, 5\].*\[8, 3\].*axis 1"),
        ("concat", [spec(8, 3), spec(8)], {"axis": 1}, {}, r"\[8\].*\[8, 3\]"),
        ("concat", [spec(8), spec(8, dtype="int8")], {"axis": 0}, {}, "int8.*float16"),
        ("concat", [spec(8, 3)], {"concat_dim": -3}, {}, r"-3.*\[8, 3\].*-2 to 1"),
        ("concat", [spec(2**48)] * 2, {"axis": 0}, {}, r"2\^48"),
        ("concat", [spec(8, dtype="complex128")], {"axis": 0}, {}, "1, 2, 4 or 8 bytes"),
        ("concat", [spec(8)], {"axis": 0}, {"platform": "Ascend310P3"}, "no DataCopyPad"),
        ("concat", [spec(8)], {"axis": 0}, {"platform": {"cores": 1, "ub_bytes": 63}}, "too small"),
        ("split", [spec(8)], {}, {}, "`split`.*`num_outputs`"),
        ("split", [spec(8)], {"split": [3, 4]}, {}, r"to 8.*\[3, 4\] adds up to 7"),
        ("split", [spec(8)], {"split": [9, -1]}, {}, "0 or more"),
        ("split", [spec(8)], {"split": [4, 4], "num_outputs": 3}, {}, "is 3.*2 sizes"),
        ("split", [spec(5)], {"num_outputs": 4}, {}, "3 parts of 2"),
        ("split", [spec(9999)], {"num_outputs": 4097}, {}, "4,096"),
        ("gather", [spec(8), spec(2)], {}, {}, "int32 or int64, not float16"),
        ("gather", [spec(), spec(2, dtype="int32")], {}, {}, "a scalar has no axis"),
        ("gather", [spec(0, 3), spec(2, dtype="int32")], {}, {}, "is empty"),
        ("gather_nd", [spec(8), spec(dtype="int32")], {}, {}, "an axis at least"),
        ("gather_nd", [spec(8, 3), spec(5, 3, dtype="int32")], {}, {}, "1 to 2 indices.*not 3"),
        ("gather_nd", [spec(8, 3), spec(5, 1, dtype="int32")], {"batch_dims": 1}, {}, "must agree"),
        ("gather_nd", [spec(8, 3), spec(8, 1, dtype="int32")], {"batch_dims": 2}, {}, "0 to 1.*not 2"),
        ("constant_of_shape", [], {"shape": [2], "dtype": "int8", "value": 128}, {}, "-128 to 127"),
        ("constant_of_shape", [], {"shape": [2], "dtype": "int32", "value": 0.5}, {}, "0.5 is no value"),
        ("constant_of_shape", [], {"shape": [2], "dtype": "fp16", "value": 1e6}, {}, "no value of float16"),
        ("constant_of_shape", [], {"shape": [2], "value": [1, 2]}, {}, "one number"),
    ],
)
def test_refusals(op, inputs, attrs, options, message):
    with pytest.raises(tiling.TilingError, match=message):
        tiling.plan(op, inputs=inputs, attrs=attrs, **options)


@needs_compiler
def test_the_compiled_engine_agrees():
    there_and_back([301], 1, [3, 0, 5], "float16", platform=TINY, engine="cpp")
    gather([5, 9, 3], 1, [300], platform=TINY, engine="cpp")
