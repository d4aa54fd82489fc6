"""The NumPy engine on `real` and `custom`, its agreement with the checker, and its doors."""

import json

import numpy as np
import pytest
from fastapi.testclient import TestClient
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

import tiling
from app.cli.main import app as cli
from app.main import app

REAL = ["complex32", "complex64", "float16", "float32"]
SHARED = {"gap", "overlap", "past_end", "tile_overflow", "ub_overflow", "misaligned"}


def by_code(result):
    """Of two findings with one code, the first: for `past_end` that is the writes'."""
    return {finding.code: finding for finding in reversed(result.findings)}


def vendor(shape):
    return tiling.simulate(tiling.plan("real", shape, "complex64", strategy="cann"))


def test_every_core_starts_at_zero():
    result = vendor([96, 1024])
    found = by_code(result)
    assert found.keys() == {"gap", "overlap", "mismatch"}
    assert found["gap"].elements == found["mismatch"].elements == 96_256
    assert np.count_nonzero(result.outputs[0] != result.inputs[0].real) == 96_256
    assert (found["overlap"].elements, found["overlap"].core, found["overlap"].loop) == (2048, 1, 0)


def test_the_round_up_runs_past_the_output():
    past = by_code(vendor([1_000_003]))
    assert past.keys() == {"past_end"}
    assert (past["past_end"].bytes, past["past_end"].core, past["past_end"].loop) == (116, 47, 3)
    assert (past["past_end"].severity, past["past_end"].instruction) == ("error", "DataCopyPad")


def test_one_pass_overflows_its_tile():
    assert by_code(vendor([5001])).keys() == {"tile_overflow"}


@pytest.mark.parametrize("shape", [[96, 1024], [1_000_003], [5001], [], [0]], ids=str)
@pytest.mark.parametrize("dtype", REAL)
def test_exact_plans_are_clean(shape, dtype):
    result = tiling.simulate(tiling.plan("real", shape, dtype))
    x = result.inputs[0]
    assert result.findings == []
    np.testing.assert_array_equal(result.outputs[0], x[..., 0] if dtype == "complex32" else x.real)


chips = st.fixed_dictionaries(
    {
        "cores": st.integers(1, 6),
        "ub_bytes": st.sampled_from([2048, 8192]),
        "base": st.sampled_from(["Ascend910B2", "Ascend310P3", "Ascend310B1"]),
    }
)
mutable = ["tailBlockNum", "ubPartDataNum", "smallCoreDataNum", "smallCoreLoopNum", "smallCoreTailDataNum"]
mutable += ["bigCoreDataNum", "bigCoreLoopNum", "bigCoreTailDataNum", "useNonInplace"]


@given(
    st.integers(1, 5000),
    st.sampled_from(REAL),
    chips,
    st.sampled_from(["exact", "cann"]),
    st.dictionaries(
        st.sampled_from(mutable), st.sampled_from([-64, -32, -1, 1, 2, 8, 32, 64, 512]), max_size=2
    ),
)
def test_checker_and_simulator_agree_on_real(elements, dtype, chip, strategy, nudges):
    plan = tiling.plan("real", [elements], dtype, chip, strategy=strategy)
    changed = {name: max(plan.fields[name] + nudge, 0) for name, nudge in nudges.items()}
    report = tiling.check({**plan.fields, **changed}, [elements], dtype, chip, op="real")
    result = tiling.simulate(plan, fields=changed)
    checked, simulated = by_code(report), by_code(result)
    # The simulator stops a core that has run far off its tensor, and so misses its last passes.
    if any("stopped" in finding.message for finding in result.findings):
        assert any(finding.code in ("past_end", "bad_count") for finding in report.findings)
        return
    # DataCopy drops the rest of a block, which the checker does not follow into buffers or other cores.
    if "misaligned" in checked and not plan.platform.has_datacopypad:
        assert "misaligned" in simulated
        return
    assert checked.keys() & SHARED == simulated.keys() & SHARED
    for code in checked.keys() & {"gap", "overlap"}:
        assert (checked[code].elements, checked[code].index) == (
            simulated[code].elements,
            simulated[code].index,
        )
    if "past_end" in checked:
        assert checked["past_end"].severity == simulated["past_end"].severity
    assert not report.ok or "mismatch" not in simulated


@pytest.mark.parametrize("dtype", ["bool", "bfloat16", "int64", "complex128"])
@pytest.mark.parametrize("chip", ["A2", "Ascend310B1", "Ascend035", "Ascend910A"])
def test_custom_runs_as_a_copy(dtype, chip):
    plan = tiling.plan("custom", [100_003], dtype, chip, attrs={"ub_bytes_per_element": 64})
    result = tiling.simulate(plan)
    assert {f.code for f in result.findings} == {f.code for f in plan.findings} <= {"past_end"}
    assert result.ok
    assert result.outputs[0].tobytes() == result.inputs[0].tobytes()


def test_overrides_take_the_names_of_the_users_struct():
    names = [
        kind + name
        for kind in ("former", "tail")
        for name in ("Num", "Length", "TileNum", "TileLength", "LastTileLength")
    ]
    header = "struct T { " + " ".join(f"uint32_t {name};" for name in names) + " };"
    plan = tiling.plan(
        "custom", [4000], "float32", attrs={"ub_bytes_per_element": 8}, tile=64, cores=3, struct=header
    )
    assert tiling.simulate(plan).findings == []
    short = tiling.simulate(plan, fields={"tailLastTileLength": 0})
    assert by_code(short)["gap"].elements == plan.fields["tailLastTileLength"] * plan.fields["tailNum"]
    wrapped = by_code(tiling.simulate(plan, fields={"tailLength": 2**32 + plan.fields["tailLength"]}))
    assert wrapped.keys() == {"int_overflow"}


def test_a_runaway_loop_is_stopped():
    found = by_code(
        tiling.simulate(tiling.plan("real", [100], "float32"), fields={"smallCoreLoopNum": 2**40})
    )
    assert found["past_end"].severity == "error"
    assert "stopped" in found["bad_count"].message


def test_stats_and_seed():
    plan = tiling.plan("add", [3000], "float32", cores=2, tile=1024)
    result = tiling.simulate(plan, seed=5)
    expected = {"cores": 2, "copies": 12, "bursts": 12, "bytes_in": 24_000, "bytes_out": 12_000}
    assert result.stats == expected | {"vector_instructions": 4, "scalar_accesses": 0}
    assert (result.inputs[0] == tiling.simulate(plan, seed=5).inputs[0]).all()
    assert (result.inputs[0] != tiling.simulate(plan, seed=6).inputs[0]).any()


@pytest.mark.parametrize(
    ("op", "attrs", "wrong"),
    [("exp", {}, 1.00001), ("fused", {"expr": "1 / (tanh(x0) - x0)"}, -1), ("gelu", {}, 1.001)],
)
def test_the_reference_is_not_lenient(op, attrs, wrong):
    plan = tiling.plan(op, [1000], "float32", attrs=attrs)
    x = np.linspace(0.5, 3, 1000, dtype=np.float32)
    right = tiling.simulate(plan, [x]).outputs[0]
    assert plan.variant.verdicts(plan, [x], [right * np.float32(wrong)])[0].wrong.all()


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"inputs": [np.zeros(8, np.float32)]}, "a list of 2 arrays"),
        ({"inputs": [np.zeros(8), np.zeros(8)]}, r"inputs\[0\]: is float64\[8\], but must be float32\[8\]"),
        ({"fields": {"tileDatNum": 8}}, "did you mean tileDataNum"),
        ({"trace": 1}, "trace: must be a whole number from 0 to 0"),
        ({"max_bytes": 95}, "96 B, above the limit of 95 B"),
        ({"source": "k.cpp"}, 'engine "cpp"'),
        ({"sead": 1}, "did you mean seed"),
        ({"time_limit": 1e-9}, "stopped after"),
    ],
)
def test_refusals(keywords, words):
    with pytest.raises(tiling.TilingError, match=words):
        tiling.simulate(tiling.plan("add", [8], "float32"), **keywords)


def test_a_huge_plan_is_refused_before_memory_is_taken():
    with pytest.raises(tiling.TilingError, match="limit of 4,294,967,296 B"):
        tiling.simulate(tiling.plan("abs", [2**40], "float32"))


def test_the_command_reads_and_writes_files(tmp_path):
    a, b = np.arange(600, dtype=np.float32).reshape(30, 20), np.arange(30, dtype=np.float32)
    np.save(tmp_path / "a.npy", a)
    b.tofile(tmp_path / "b.bin")
    files = ["--data", tmp_path / "a.npy", "--data", tmp_path / "b.bin", "--save", tmp_path / "y.npy"]
    words = [
        "simulate",
        "add",
        "--input",
        "30,20:f32",
        "--input",
        "30,1:f32",
        *map(str, files),
        "--trace",
        "0",
    ]
    result = CliRunner().invoke(cli, words)
    assert result.exit_code == 0, result.output
    assert "Add yLocal <- x0Local, blocks0, 30 x 20 x float32" in result.output
    np.testing.assert_array_equal(np.load(tmp_path / "y.npy"), a + b[:, None])


def test_three_doors_one_answer():
    request = {"op": "real", "shape": [96, 1024], "dtype": "complex64", "strategy": "cann"}
    expected = tiling.simulate(tiling.plan(**request), seed=3).to_dict()
    words = "simulate real --shape 96,1024 --dtype complex64 --strategy cann --seed 3 --json"
    printed = CliRunner().invoke(cli, words.split())
    assert (printed.exit_code, json.loads(printed.output)) == (1, expected)
    reply = TestClient(app).post("/v1/simulate", json=request | {"seed": 3})
    assert (reply.status_code, reply.json()) == (200, expected)


@pytest.mark.parametrize(
    ("more", "status"),
    [
        ({"shape": [2**23]}, 200),
        ({"shape": [2**23 + 1]}, 422),
        ({"engine": "cpp"}, 422),
        ({"source": "k"}, 422),
    ],
)
def test_the_limits_over_http(more, status):
    body = {"op": "identity", "shape": [8], "dtype": "int8"} | more
    assert TestClient(app).post("/v1/simulate", json=body).status_code == status


@pytest.mark.parametrize("values", [[1.9, 2], ["a", 7], [None, 3], [2**31, 0], [[1], [2, 3]]], ids=str)
def test_a_list_is_never_truncated(values):
    with pytest.raises(tiling.TilingError, match=r"expected\[0\]: is no array of int32"):
        tiling.simulate(tiling.plan("abs", [2], "int32"), [[1, 2]], expected=[values])


def test_an_empty_tensor_that_no_array_can_be():
    with pytest.raises(tiling.TilingError, match="too long for an array"):
        tiling.simulate(tiling.plan("abs", [0, 2**48, 2**48], "float16"))


@pytest.mark.parametrize(
    "name", ["tailBlockNum", "smallCoreDataNum", "smallCoreLoopNum", "smallCoreTailDataNum"]
)
def test_both_call_a_negative_field_a_bad_count(name):
    plan = tiling.plan("real", [251], "float16")
    assert "bad_count" in by_code(tiling.simulate(plan, fields={name: -1}))
    assert "bad_count" in by_code(tiling.check({**plan.fields, name: -1}, [251], "float16", op="real"))


def test_an_overflow_into_the_next_buffer_is_one_fault():
    plan = tiling.plan("real", [301], "complex64", {"cores": 1, "ub_bytes": 8192}, tile=32, strategy="cann")
    assert by_code(tiling.simulate(plan)).keys() - {"mismatch"} == {"tile_overflow"}
