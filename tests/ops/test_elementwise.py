"""Each elementwise operator, simulated, against plain NumPy."""

import numpy as np
import pytest

import tiling
from tests.oracles import elementwise as oracle
from tests.oracles.elementwise import CASTABLE, FLOATS, INTS, array, assert_close, on_chip, wide

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

TINY = {"cores": 3, "ub_bytes": 8192}
CHIPS = [TINY, "Ascend310B4", "Ascend950PR_9599"]
N = 2501


def run(op, *inputs, platform=TINY, **attrs):
    result = tiling.simulate(tiling.plan(op, inputs=inputs, attrs=attrs, platform=platform), inputs)
    assert result.findings == []
    return result.outputs[0]


@pytest.mark.parametrize("chip", CHIPS, ids=str)
@pytest.mark.parametrize("dtype", FLOATS)
def test_floats(dtype, chip):
    a, b = array([N], dtype, 1), array([N], dtype, 2)
    for op, function in oracle.UNARY.items():
        expected = function(wide(a)) if op == "identity" else on_chip(function(wide(a)), dtype, chip)
        assert_close(run(op, a, platform=chip), expected, dtype, 2e-6 * (op == "gelu") + 1e-30)
    for op, function in oracle.BINARY.items():
        expected = function(wide(a), wide(b))
        result = "bool" if expected.dtype == bool else dtype
        assert_close(run(op, a, b, platform=chip), on_chip(expected, result, chip), result)


@pytest.mark.parametrize("chip", CHIPS, ids=str)
@pytest.mark.parametrize("dtype", INTS)
def test_integers_wrap(dtype, chip):
    a, b = array([N], dtype, 1), array([N], dtype, 2)
    for op in ("abs", "neg", "relu"):
        assert_close(run(op, a, platform=chip), oracle.UNARY[op](a), dtype)
    for op in oracle.BINARY.keys() - {"div", "mean"}:
        expected = oracle.BINARY[op](a, b)
        assert_close(run(op, a, b, platform=chip), expected, expected.dtype.name)
    assert_close(run("clip", a, platform=chip, min=-5, max=10**12), np.maximum(a, -5), dtype)


@pytest.mark.parametrize(
    ("dtype", "chip"), [("int16", TINY), ("int16", "ascend950"), ("int32", "ascend950")], ids=str
)
def test_integer_division_rounds_toward_zero(dtype, chip):
    a, b = array([N], dtype, 1), array([N], dtype, 2)
    b[(b == 0) | (b == -1)] = 7
    assert_close(run("div", a, b, platform=chip), np.trunc(a / b), dtype)


@pytest.mark.parametrize("chip", CHIPS, ids=str)
def test_logic_and_where(chip):
    a, b = array([N], "bool", 1), array([N], "bool", 2)
    assert_close(run("not", a, platform=chip), ~a, "bool")
    for op, function in {**oracle.LOGIC, "equal": np.equal}.items():
        assert_close(run(op, a, b, platform=chip), function(a, b), "bool")
    for dtype in (*FLOATS, *INTS, "bool"):
        x, y = array([N], dtype, 3), array([N], dtype, 4)
        assert_close(run("where", a, x, y, platform=chip), np.where(a, x, y), dtype)


@pytest.mark.parametrize("chip", CHIPS, ids=str)
@pytest.mark.parametrize("source", CASTABLE)
def test_cast(source, chip):
    for target in CASTABLE:
        x = array([N], source)
        if source in FLOATS and target not in (*FLOATS, "bool"):
            info = np.iinfo(target)  # ONNX leaves a float out of range undefined
            x[~((wide(x) >= info.min) & (wide(x) <= info.max))] = 2.5
        actual = run("cast", x, to=target, platform=chip)
        expected = wide(x) if source == target else on_chip(wide(x), target, chip)
        np.testing.assert_array_equal(wide(actual), wide(expected.astype(oracle.dtype(target))))


def test_a_float_out_of_range_saturates():
    x = np.array([1e9, -1e9, np.nan, np.inf, 127.99, -0.99], np.float32)
    assert run("cast", x, to="int8").tolist() == [127, -128, 0, 127, 127, 0]


@pytest.mark.parametrize("exponent", [0, 1, 2, 3, 7, -1, -2, 0.5, -0.5, 2.5])
@pytest.mark.parametrize("dtype", FLOATS)
def test_pow(dtype, exponent):
    x = array([N], dtype)
    expected = np.sqrt(wide(x)) if exponent == 0.5 else np.power(wide(x), np.full(N, float(exponent)))
    assert_close(run("pow", x, exponent=exponent), expected, dtype)


def test_attributes():
    x = array([N], "float32")
    assert_close(run("leaky_relu", x, alpha=2.0), np.where(x < 0, 2 * x, x), "float32")
    assert_close(run("clip", x, min=-1, max=0.5), np.clip(x, -1, 0.5), "float32")
    assert_close(run("clip", x, min=2, max=1), np.where(np.isnan(x), x, 1), "float32")
    assert_close(run("clip", x, np.float32(0), np.float32(6)), np.clip(x, 0, 6), "float32")
    inner = (2 / np.pi) ** 0.5 * (wide(x) + 0.044715 * wide(x) ** 3)
    assert_close(run("gelu", x, approximate="tanh"), wide(x) * (1 + np.tanh(inner)) / 2, "float32", 1e-7)
    assert_close(run("pow", array([N], "int32"), exponent=3), array([N], "int32") ** 3, "int32")


@pytest.mark.parametrize("op", ["tanh", "erf"])
def test_the_rational_fits_hold_everywhere(op):
    x = np.concatenate([np.linspace(-10, 10, 100_001), np.logspace(-30, 30, 2000)]).astype(np.float32)
    np.testing.assert_allclose(run(op, x, platform="A2"), oracle.UNARY[op](wide(x)), 5e-7)


@pytest.mark.parametrize(
    ("dtypes", "result"),
    [
        (("float16", "bfloat16"), "float32"),
        (("bfloat16", "float32"), "float32"),
        (("int16", "int32"), "int32"),
    ],
)
def test_mixed_types_are_promoted(dtypes, result):
    a, b = array([7, 300], dtypes[0]), array([300], dtypes[1])
    assert_close(run("add", a, b), wide(a) + wide(b), result)


@pytest.mark.parametrize("count", [1, 4, 5, 9, 70])
def test_more_inputs_than_the_queues_hold(count):
    shapes = [(6, 5, 40), (6, 5, 40), (40,), (6, 1, 1), (), (5, 1), (6, 1, 40)]
    for chosen in (shapes[:1], shapes):
        xs = [array(chosen[i % len(chosen)], "float16", i, special=False) for i in range(count)]
        total = sum(map(wide, xs))
        assert_close(run("sum", *xs, platform="A2"), total, "float16", 1e-4)
        assert_close(run("mean", *xs, platform="A2"), total / count, "float16", 1e-4)


@pytest.mark.parametrize("axis", [None, 0, 1, -1])
@pytest.mark.parametrize("target", ["int8", "uint8", "int16"])
@pytest.mark.parametrize("dtype", FLOATS)
def test_quantization(dtype, target, axis):
    x = array([5, 33, 7], dtype, special=False)
    shape = () if axis is None else (x.shape[axis],)
    scale, zero = np.abs(array(shape, dtype, 1, special=False) / 40).astype(x.dtype), array(shape, target, 2)
    along = [-1 if axis is not None and axis % 3 == i else 1 for i in range(3)]
    info, attrs = np.iinfo(target), {} if axis is None else {"axis": axis}
    expected = np.clip(np.rint(wide(x / scale.reshape(along))) + zero.reshape(along), info.min, info.max)
    q = run("quantize_linear", x, scale, zero, **attrs)
    assert_close(q, expected, target)
    restored = (q.astype(float) - zero.reshape(along)) * wide(scale).reshape(along)
    assert_close(run("dequantize_linear", q, scale, zero, **attrs), restored, dtype)


def test_quantization_without_a_zero_point():
    x, scale = np.array([0, 2, 3, 5, 1000, -254], np.float32), np.float32(2)
    assert run("QuantizeLinear", x, scale).tolist() == [0, 1, 2, 2, 255, 0]
    assert run("QuantizeLinear", x, scale, output_dtype=3).tolist() == [0, 1, 2, 2, 127, -127]
    assert run("DequantizeLinear", np.array([-3, 70000], np.int32), scale).tolist() == [-6, 140000]


@pytest.mark.parametrize("dtype", ["bool", "uint16", "float64", "complex32", "complex64", "complex128"])
@pytest.mark.parametrize("chip", CHIPS, ids=str)
def test_identity_moves_any_type(dtype, chip):
    result = tiling.simulate(tiling.plan("identity", [3, 1001], dtype, chip))
    assert result.findings == []
    assert result.outputs[0].tobytes() == result.inputs[0].tobytes()


def test_each_dtype_and_variant_has_its_own_key():
    keys = [
        tiling.plan(
            "add", inputs=[{"shape": [64, 70_000], "dtype": a}, {"shape": shape, "dtype": b}]
        ).tiling_key
        for a in FLOATS
        for b in FLOATS
        for shape in ([64, 70_000], [], [64, 1])
    ]
    assert len(set(keys)) == len(keys)
    assert tiling.plan("add", [8], "float32").tiling_key == 30303


@pytest.mark.parametrize(
    ("op", "inputs", "attrs", "chip", "words"),
    [
        ("add", [([2, 3], "f16"), ([4, 3], "f16")], {}, "A2", "axis -2 is 2 in one and 4 in the other"),
        ("add", [([2], "f16"), ([2], "int32")], {}, "A2", "cannot mix float16 and int32"),
        ("add", [([2], "bool"), ([2], "bool")], {}, "A2", "not bool"),
        ("add", [([2], "f16")], {}, "A2", "takes 2 inputs, not 1"),
        ("add", [([2**30, 1], "f16"), ([2**30], "f16")], {}, "A2", "limit of 2\\^48"),
        ("exp", [([2], "int32")], {}, "A2", "exp takes float16, bfloat16, float32, not int32"),
        ("add", [([2], "int64")] * 2, {}, "310P3", "Ascend310P3 has no "),
        ("abs", [([16], "bf16")], {}, "310P3", "no Cast from bfloat16 to float32"),
        ("abs", [([16], "f16")], {}, "Ascend035", "Ascend035 has no Abs for float16"),
        ("cast", [([2], "f16")], {}, "A2", "attrs.to"),
        ("cast", [([2], "f16")], {"to": "double"}, "A2", "not to float64"),
        ("pow", [([2], "int32")], {"exponent": -1}, "A2", "whole exponent"),
        ("where", [([2], "f16")] * 3, {}, "A2", "bool as its condition"),
        ("quantize_linear", [([2, 3], "f32"), ([2], "f32")], {}, "A2", "\\[3\\] for axis 1"),
        ("quantize_linear", [([2, 3], "f32"), ([2], "f32")], {"axis": 2}, "A2", "axis 2 is out of range"),
        ("gelu", [([2], "f32")], {}, {"cores": 1, "ub_bytes": 128}, "too small for one tile"),
    ],
)
def test_refusals(op, inputs, attrs, chip, words):
    with pytest.raises(tiling.TilingError, match=words):
        tiling.plan(op, inputs=[{"shape": s, "dtype": d} for s, d in inputs], attrs=attrs, platform=chip)


@pytest.mark.parametrize("chip", ["Ascend910A", "Ascend310P3", "Ascend035"])
def test_older_chips_get_it_right_or_refuse_by_name(chip):
    requests = [(op, {}) for op in (*oracle.UNARY, *oracle.BINARY, "where", "dequantize_linear")]
    for op, attrs in requests + [("cast", {"to": to}) for to in CASTABLE]:
        for dtype in set(CASTABLE) & set(tiling.ops.get(op).dtypes):
            try:
                outcome = tiling.simulate(tiling.plan(op, [256], dtype, chip, attrs=attrs)).ok
            except tiling.TilingError as error:
                outcome = f"{chip} has no " in str(error)
            assert outcome, (op, dtype, attrs)


def test_gelu_holds_everywhere():
    x = np.concatenate(
        [np.linspace(-12, 12, 100_001), np.logspace(-30, 30, 500), -np.logspace(-30, 30, 500)]
    ).astype(np.float32)
    assert (abs(run("gelu", x, platform="A2") - oracle.UNARY["gelu"](wide(x))) <= 2e-7 * abs(x)).all()


def test_a_row_at_a_time_without_data_copy_pad():
    """Each row's store is rounded up to a block, so the next row's store must wait for it."""
    x, y = array([9, 20], "float16", special=False), array([9, 1], "float16", special=False)
    result = tiling.simulate(tiling.plan("add", inputs=[x, y], platform="Ascend910A"), [x, y])
    assert result.ok
    assert_close(result.outputs[0], wide(x) + wide(y), "float16")
