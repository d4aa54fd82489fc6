"""`plan("matmul")` and its simulation."""

import pickle

import numpy as np
import pytest

import tiling
from tests.cube.products import operands
from tiling import TilingError, Unsupported


def plan(*shapes, dtype="float16", attrs=None, **keywords):
    return tiling.plan("matmul", inputs=operands(*shapes, dtype=dtype), attrs=attrs, **keywords)


RAGGED = [333, 257], [257, 129], [129]


@pytest.mark.parametrize(
    ("shapes", "dtype", "attrs", "keywords"),
    [
        (RAGGED, "float16", {}, {}),
        (([300, 700], [700, 530], [530]), "float16", {}, {"cores": 2}),
        (([1100, 301], [290, 1100]), "float32", {"transA": 1, "transB": 1}, {"cores": 1}),
        (([1, 2049], [2049, 1000], [1, 1000]), "bfloat16", {}, {"platform": "A5"}),
        (([2, 1, 3, 65, 33], [5, 3, 65, 17], [17]), "int8", {"transA": 1}, {}),
        (([2, 3, 5, 70], [2, 1, 70, 9]), "float16", {"output_dtype": "float32"}, {}),
        (([65], [30, 7, 65]), "float32", {"transB": 1}, {}),
        (([3, 4, 65], [65]), "int8", {}, {}),
    ],
)
def test_values_agree_with_numpy_and_traffic_with_the_estimate(shapes, dtype, attrs, keywords):
    planned = plan(*shapes, dtype=dtype, attrs=attrs, **keywords)
    run = tiling.simulate(planned)
    assert (planned.findings, run.findings, run.compared) == ([], [], True)
    a, b, *bias = (x.astype(np.float64) for x in run.inputs)
    a, b = (x.swapaxes(-1, -2) if attrs.get(flag) else x for x, flag in ((a, "transA"), (b, "transB")))
    expected, relative = a @ b + sum(bias), {"float16": 1e-3, "bfloat16": 8e-3, "float32": 1e-6, "int8": 0}
    assert run.outputs[0].shape == expected.shape
    np.testing.assert_allclose(run.outputs[0].astype(np.float64), expected, relative[dtype], 1e-7)
    work = run.estimate.work
    assert (run.stats["bytes_out"], run.stats["cores"]) == (work["bytes_out"], planned.block_dim)
    if not bias:
        assert (run.stats["bytes_in"], run.stats["copies"]) == (
            work["bytes_in"],
            work["loads"] + work["stores"],
        )


@pytest.mark.parametrize("order", [0, 1])
@pytest.mark.parametrize(
    ("step_m", "step_n", "step_ka", "step_kb"), [(2, 1, 9, 3), (1, 3, 1, 9), (7, 2, 9, 9)]
)
def test_a_tiling_of_ones_own_loads_what_its_estimate_counts(order, step_m, step_n, step_ka, step_kb):
    planned = plan([100, 130], [130, 70], cores=1)
    fields = {"baseM": 16, "baseN": 16, "baseK": 16, "iterateOrder": order, "stepM": step_m, "stepN": step_n}
    fields |= {"stepKa": step_ka, "stepKb": step_kb, "depthA1": step_m * step_ka, "depthB1": step_n * step_kb}
    run = tiling.simulate(planned, fields=fields)
    report = tiling.check({**planned.fields, **fields}, op="matmul", inputs=planned.inputs, template="mdl")
    assert (run.findings, report.findings) == ([], [])
    assert run.stats["bytes_in"] == report.estimate.work["bytes_in"]


@pytest.mark.parametrize(
    ("fields", "codes"),
    [
        ({"usedCoreNum": 3}, {"gap", "mismatch"}),
        ({"singleCoreM": 17}, {"gap", "mismatch"}),
        ({"singleCoreK": 256}, {"gap", "mismatch"}),
        ({"Ka": 256}, {"gap", "mismatch"}),
        ({"isBias": 0}, {"mismatch"}),
        ({"M": 334}, {"past_end"}),
        ({"baseK": 4096}, {"l0_overflow", "l1_overflow"}),
        ({"baseM": 0}, {"bad_count", "gap", "mismatch"}),
        ({"singleCoreN": 0}, {"bad_count", "gap", "mismatch"}),
        ({"N": 2**31 - 1}, {"past_end", "gap", "mismatch"}),
        ({"singleCoreK": 2**31 - 1}, {"past_end", "gap", "mismatch"}),
        ({"block_dim": 30}, {"block_dim"}),
    ],
)
def test_a_wrong_tiling_shows(fields, codes):
    assert {finding.code for finding in tiling.simulate(plan(*RAGGED), fields=fields).findings} == codes


def test_the_struct_starts_with_the_vendors():
    flat, batched = plan(*RAGGED), plan([2, 3, 5, 70], [2, 1, 70, 9], attrs={"output_dtype": "float32"})
    assert (len(flat.fields), len(flat.tiling_data), flat.workspace_size) == (50, 200, 2**24)
    assert np.frombuffer(flat.tiling_data, np.int32)[:5].tolist() == [flat.block_dim, 333, 129, 257, 257]
    assert list(batched.fields)[:50] == list(flat.fields)
    # The three matrices of A that meet one B are taken as one.
    assert (batched.fields["M"], list(batched.fields.values())[50:]) == (15, [2, 1, 1])


def test_the_budget_names_each_memory():
    planned = plan(*RAGGED)
    t, budget = planned.fields, {each["memory"]: each for each in planned.to_dict()["cube"]["budget"]}
    assert list(budget) == ["L1", "L0A", "L0B", "L0C", "bias table"]
    assert budget["L0C"]["used"] == t["baseM"] * t["baseN"] * 4 * t["dbL0C"]
    assert (budget["L1"]["used"], budget["L1"]["capacity"]) == (t["shareL1Size"], 524032)


def test_locate_names_the_core_that_a_simulation_misses():
    planned = plan(*RAGGED)
    gap = tiling.simulate(planned, fields={"usedCoreNum": planned.block_dim - 1}, compare=False).findings[0]
    assert tiling.locate(planned, gap.index) == tiling.Location(gap.index, planned.block_dim - 1, 0, 0)


def test_other_names_and_their_attributes():
    inputs = operands([64, 32], [48, 32])
    spellings = {
        "Gemm": "transB",
        "MatMulV2": "transpose_x2",
        "MatMulV3": "transpose_x2",
        "BatchMatMul": "adj_x2",
    }
    (only,) = {tiling.plan(op, inputs=inputs, attrs={name: True}) for op, name in spellings.items()}
    assert (only.outputs[0].shape, pickle.loads(pickle.dumps(only))) == ((64, 48), only)
    assert tiling.plan("matmul", inputs=inputs, attrs={"transB": 1}, strategy="tuned").fields == only.fields


@pytest.mark.parametrize(
    ("shapes", "keywords", "error", "words"),
    [
        (([4, 5], [6, 7]), {}, TilingError, "A has K = 5 and B has K = 6"),
        (([2, 4, 5], [3, 5, 7]), {}, TilingError, "do not broadcast"),
        (([], [5, 7]), {}, TilingError, "no scalar"),
        (([4, 5], [5, 7]), {"tile": 256}, TilingError, "its own blocks"),
        (([4, 5], [5, 7]), {"platform": "310P3"}, Unsupported, "not Ascend310P3"),
        (([4, 5], [5, 7]), {"platform": {"l0c_bytes": 64}}, Unsupported, "too small"),
        (([4, 5], [5, 7]), {"attrs": {"alpha": 0.5}}, Unsupported, "must be 1"),
        (([4, 5], [5, 7]), {"attrs": {"output_dtype": "int8"}}, Unsupported, "float16, float32"),
        (([4, 5], [5, 7], [4, 7]), {}, Unsupported, "an add of its own"),
        (([4, 0], [0, 7]), {}, Unsupported, "no empty matrix"),
        (([2**31, 2], [2, 2]), {}, Unsupported, "up to 2,147,483,647"),
        (([2**20, 2**20], [2**20, 2**20]), {}, Unsupported, "above the limit"),
    ],
)
def test_refusals(shapes, keywords, error, words):
    with pytest.raises(TilingError, match=words) as raised:
        plan(*shapes, **keywords)
    assert raised.type is error


def test_only_the_950_takes_a_bfloat16_bias():
    inputs = [{"shape": shape, "dtype": "bfloat16"} for shape in RAGGED]
    assert tiling.plan("matmul", inputs=inputs, platform="A5").ok
    with pytest.raises(Unsupported, match="takes float32, not bfloat16"):
        tiling.plan("matmul", inputs=inputs)
